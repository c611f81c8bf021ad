"""Has Cycles compute a graph over a mesh, in a scene of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..context import Array, Export
from ..options import Json
from . import images
from .graph import Link, Node, Value, as_color, kinds_in, vector_math
from .node_trees import build

BAKE_UV_MAP = "rayfarm bake"
_RAY_TRACED = {"AmbientOcclusion", "Bevel"}
_MARGIN = 4  # Texels.
_MAX_ROUNDED_WHITE = 1.0001
_OFFSET = 16.0  # Emission cannot be negative, so a signed value is raised by this.


class Shader(NamedTuple):
    """What to bake: the emission of `surface`, or its normal in tangent space."""

    surface: Link
    displacement: Value = None

    @property
    def is_normal(self) -> bool:
        return self.surface.node.kind != "Emission"


def emitting(value: Value) -> Shader:
    return Shader(Link(Node("Emission", {"Color": as_color(value)}), "Emission", "SHADER"))


def with_normal(normal: Value, displacement: Value = None) -> Shader:
    return Shader(Link(Node("BsdfDiffuse", {"Normal": normal}), "BSDF", "SHADER"), displacement)


@contextmanager
def scratch_scene(export: Export) -> Iterator[Any]:
    """Make a Cycles scene that renders one centered sample, and delete it with its objects."""
    scene = bpy.data.scenes.new("rayfarm")
    scene.render.engine, scene.frame_current = "CYCLES", export.frame
    scene.render.threads_mode = export.scene.render.threads_mode
    scene.render.threads = export.scene.render.threads
    scene.cycles.samples, scene.cycles.filter_width = 1, 0.01
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    try:
        yield scene
    finally:
        objects = [*scene.objects]
        data = {each.data for each in objects if each.data.users == 1}
        bpy.data.batch_remove([scene, *objects, *data, *filter(None, [scene.world])])


@contextmanager
def selected(scene: Any, mesh: Any, matrix: Any = None) -> Iterator[Any]:
    """Place a mesh in a scratch scene, and make it what operators work on."""
    obj, layer = bpy.data.objects.new("rayfarm", mesh), scene.view_layers[0]
    scene.collection.objects.link(obj)
    if matrix is not None:
        obj.matrix_world = matrix
    with bpy.context.temp_override(scene=scene, view_layer=layer):
        layer.update()
        layer.objects.active = obj
        obj.select_set(True, view_layer=layer)
        with bpy.context.temp_override(
            object=obj, active_object=obj, selected_objects=[obj], selected_editable_objects=[obj]
        ):
            yield obj


@contextmanager
def _material(mesh: Any, shader: Shader) -> Iterator[Any]:
    """Give all of a mesh's faces a new material, and yield its tree."""
    material = bpy.data.materials.new("rayfarm")
    try:
        if not material.node_tree:
            material.use_nodes = True
        tree = material.node_tree
        tree.nodes.clear()
        output = tree.nodes.new("ShaderNodeOutputMaterial")
        build(tree, output.inputs["Surface"], shader.surface)
        build(tree, output.inputs["Displacement"], shader.displacement)
        material.cycles.emission_sampling = "NONE"
        mesh.materials.clear()
        mesh.materials.append(material)
        yield tree
    finally:
        bpy.data.materials.remove(material)


def bake_image(
    export: Export,
    mesh: Any,
    shader: Shader,
    size: tuple[int, int],
    matrix: Any = None,
    camera: Any = None,
) -> Array:
    """Bake over a mesh's BAKE_UV_MAP, and delete the mesh. Alpha is 0 where nothing was baked."""
    image = bpy.data.images.new("rayfarm", *size, alpha=True, float_buffer=True, is_data=True)
    image.generated_color = 0, 0, 0, 0
    layer = mesh.uv_layers.active = mesh.uv_layers[BAKE_UV_MAP]
    layer.active_render = True
    try:
        with scratch_scene(export) as scene, _material(mesh, shader) as tree:
            target = tree.nodes.active = tree.nodes.new("ShaderNodeTexImage")
            target.image, target.select = image, True
            scene.cycles.samples = 4 if kinds_in(shader.surface) & _RAY_TRACED else 1
            if camera:
                lens = camera.data if camera.type == "CAMERA" else bpy.data.cameras.new("rayfarm")
                scene.camera = bpy.data.objects.new("rayfarm", lens)
                scene.collection.objects.link(scene.camera)
                scene.camera.matrix_world = camera.matrix_world
                scene.render.bake.view_from = "ACTIVE_CAMERA"
                scene.render.resolution_x = export.scene.render.resolution_x
                scene.render.resolution_y = export.scene.render.resolution_y
            with selected(scene, mesh, matrix):
                kind = "NORMAL" if shader.is_normal else "EMIT"
                bpy.ops.object.bake(
                    type=kind, margin=_MARGIN, margin_type="EXTEND", use_clear=False
                )
            return images.pixels(image)
    finally:
        bpy.data.images.remove(image)


def bake_vertices(export: Export, mesh: Any, vector: Value, matrix: Any) -> Array:
    """Return a vector at each vertex of a mesh, and delete the mesh."""
    name = mesh.color_attributes.new("rayfarm", "FLOAT_COLOR", "POINT").name
    mesh.color_attributes.active_color_name = name
    shader = emitting(vector_math("ADD", vector, (_OFFSET,) * 3))
    with scratch_scene(export) as scene, _material(mesh, shader), selected(scene, mesh, matrix):
        bpy.ops.object.bake(type="EMIT", target="VERTEX_COLORS")
        colors = np.empty((len(mesh.vertices), 4), np.float32)
        mesh.color_attributes[name].data.foreach_get("color", colors.ravel())
    return np.where(colors[:, :3].any(axis=1, keepdims=True), colors[:, :3] - _OFFSET, 0)


def quads(corners: Array, uvs: Array) -> Any:
    """Make a mesh to bake on, from arrays with a row for each corner."""
    mesh = bpy.data.meshes.new("rayfarm")
    mesh.from_pydata(corners.tolist(), [], np.arange(len(corners)).reshape(-1, 4).tolist())
    mesh.uv_layers.new(name=BAKE_UV_MAP).uv.foreach_set("vector", uvs.astype("f4").ravel())
    return mesh


UNIT_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def unit_square() -> Any:
    return quads(np.column_stack([UNIT_SQUARE, np.zeros(4)]), UNIT_SQUARE)


def save_texture(folder: Path, baked: Array, *, is_color: bool) -> Json:
    """Write a bake as `texture.png`. Return its `mean`, and the `fields` of its texture, if any."""
    colors, is_baked = np.nan_to_num(baked[..., :3], posinf=0).clip(0), baked[..., 3] > 0
    values = colors[is_baked] if is_baked.any() else colors.reshape(-1, 3)
    mean = values.mean(axis=0, dtype=float)
    if np.ptp(values, axis=0).max() <= 1e-4 * max(mean.max(), 1):
        return {"mean": mean.tolist(), "fields": None}
    colors[~is_baked] = mean  # For faces too small to cover a texel.
    scale = peak if (peak := float(values.max())) > _MAX_ROUNDED_WHITE else 1.0
    colors = np.minimum(colors / scale, 1)
    if is_color:
        colors = np.where(colors > 0.0031308, 1.055 * colors ** (1 / 2.4) - 0.055, 12.92 * colors)
    images.write_png(folder / "texture.png", colors, is_deep=not is_color or scale > 2)
    fields = {"color_space": "srgb" if is_color else "linear", "scale": scale}
    return {"mean": mean.tolist(), "fields": fields}
