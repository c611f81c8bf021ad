"""Bakes graphs to textures for one material slot of a mesh, in the cheapest way that is right."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from mathutils import Matrix, Vector

from ..context import Array
from ..options import Json
from . import baking, unwrapping
from .baking import BAKE_UV_MAP, Shader
from .cache import cached
from .graph import Link, Node, Value, digest, kinds_in, links_in, rewrite
from .node_trees import has_animation, may_move
from .shape import MADE_UVS, Shape, UvSource, rounded_scale

_MIN_SIZE, _MAX_SIZE = 256, 2048
_VIEW_NODES = {"Fresnel", "LayerWeight", "CameraData", "VectorTransform"}
_VIEW_OUTPUTS = {"Incoming", "Camera", "Window", "Reflection"}
_WORLD_OUTPUTS = {"Position", "Normal", "True Normal", "Tangent"}
_SQUARE_UVS = Link(Node("UVMap", {}, {"uv_map": BAKE_UV_MAP}), "UV", "VECTOR")


def reads_view(link: Link) -> bool:
    return link.node.kind in _VIEW_NODES or link.output in _VIEW_OUTPUTS


def reads_world(link: Link) -> bool:
    node = link.node
    is_geometry = node.kind == "NewGeometry" and link.output in _WORLD_OUTPUTS
    is_relative = link.output == "Object" and "object" in node.settings
    return is_geometry or is_relative or node.settings.get("space") == "WORLD" or reads_view(link)


class SlotBaker:
    def __init__(self, shape: Shape, material: Any, slot: int = 0, slots: int = 1) -> None:
        self.shape, self.material, self._slot = shape, material, (slot, slots)
        self.export = shape.export

    def warn(self, message: str) -> None:
        self.export.warn(self.material, message)

    @cached_property
    def faces(self) -> Array:
        return self.shape.faces_of(*self._slot)

    @cached_property
    def triangles(self) -> tuple[Array, Array]:
        return self.shape.triangles_of(self.faces)

    def on_square(self, value: Value, size: tuple[int, int], *, is_color: bool) -> Any:
        """Bake a graph whose uv maps are all taken as the unit square."""
        value = rewrite(value, lambda link: _SQUARE_UVS if link.node.kind == "UVMap" else link)

        def make(folder: Path) -> Json:
            baked = baking.bake_image(
                self.export, baking.unit_square(), baking.emitting(value), size
            )
            return baking.save_texture(folder, baked, is_color=is_color)

        return self._texture(*cached(self.export, ("square", value, size, is_color), make))

    def mean(self, value: Value) -> list[float]:
        """Average a graph over the unit square."""
        baked = self.on_square(value, (32, 32), is_color=True)
        return self.export.memo["mean", baked["file"]] if isinstance(baked, dict) else baked

    def on_mesh(self, shader: Shader, *, is_color: bool) -> Any:
        """Return an image texture, or the three numbers of a bake that came out uniform."""
        shape, export, links = self.shape, self.export, list(links_in(*shader))
        matrix, camera = self.placement(links), None
        if any(map(reads_view, links)) and (camera := export.scene.camera):
            shape.is_animated |= may_move(camera) or has_animation(camera.data)
            self.warn("what depends on the viewing angle is baked as the camera sees it")
        if "AmbientOcclusion" in kinds_in(*shader):
            self.warn("ambient occlusion is baked from the object alone, without its neighbors")
        source, uvs = self._layout

        def make(folder: Path) -> Json:
            mesh = shape.mesh.copy()
            unwrapping.set_bake_uvs(mesh, uvs)
            baked = baking.bake_image(export, mesh, shader, (self._size,) * 2, matrix, camera)
            return baking.save_texture(folder, baked, is_color=is_color)

        view = camera and (np.array(camera.matrix_world), camera.data.type, camera.data.lens)
        key = digest(shader, is_color, uvs, np.array(matrix), view)
        # A pattern that moves with a deforming mesh is baked once, for all frames.
        sticks = shape.is_deformed and not any(
            reads_world(link) or link.output in ("Object", "Pointiness") for link in links
        )
        sticks &= not kinds_in(*shader) & {"Attribute", "VertexColor"}
        once = "bake", key, shape.obj.name_full if sticks else shape.content
        if once not in export.memo:
            export.memo[once] = self._texture(
                *cached(export, (key, shape.content, self._size), make)
            )
        baked = export.memo[once]
        if not isinstance(baked, dict):
            return baked
        return baked | {"uv_set": shape.uv_set(source), "wrap": "clamp"}

    def placement(self, links: list[Link]) -> Matrix:
        """Return the matrix to bake with: as little of the object's as the graph reads."""
        obj = self.shape.obj
        if any(map(reads_world, links)):
            self.shape.reads_object = True
            self.shape.is_animated |= may_move(obj)
            return obj.matrix_world.copy()
        is_scaled = any(link.node.kind in ("Bump", "Bevel", "AmbientOcclusion") for link in links)
        return Matrix.Scale(rounded_scale(obj) if is_scaled else 1, 4)

    def _texture(self, folder: Path, result: Json) -> Any:
        if not result["fields"]:
            return result["mean"]
        name = self.export.files.add_file(folder / "texture.png")
        self.export.memo["mean", name] = result["mean"]
        return {"file": name, **result["fields"]}

    @cached_property
    def _layout(self) -> tuple[UvSource, Array]:
        """The uvs to bake on. Those of the other slots' faces lie outside the image."""
        shape, export = self.shape, self.export
        source: UvSource = "uv", shape.default_uv_map
        (loops, areas), uvs = self.triangles, shape.uvs(source)
        is_own = np.repeat(self.faces, shape.face_sizes)[:, None]
        if not shape.has_room_for(source) or not unwrapping.suits_baking(uvs[loops], areas):

            def make(folder: Path) -> None:
                np.save(folder / "uvs.npy", unwrapping.unwrap(export, shape.mesh, self.faces))

            key = "uvs", shape.topology, self._slot
            once = *key, shape.obj.name_full  # So that the frames of a deforming mesh agree.
            if once not in export.memo:
                export.memo[once] = cached(export, (*key, shape.positions), make)[0]
            source, uvs = MADE_UVS, np.load(export.memo[once] / "uvs.npy")
            shape.made_uvs = (
                uvs if shape.made_uvs is None else np.where(is_own, uvs, shape.made_uvs)
            )
        return source, np.where(is_own, uvs, np.float32(-1))

    @cached_property
    def _size(self) -> int:
        """By default, about one texel for each pixel that the camera sees."""
        export, camera = self.export, self.export.scene.camera
        if export.options.bake_size or not camera or camera.type != "CAMERA":
            return export.options.bake_size or _MAX_SIZE // 2
        obj, render, lens = self.shape.obj, export.scene.render, camera.data
        pixels = max(render.resolution_x, render.resolution_y) * render.resolution_percentage / 100
        low, high = self.shape.positions.min(axis=0), self.shape.positions.max(axis=0)
        eye = camera.matrix_world.translation
        nearest = np.clip(obj.matrix_world.inverted_safe() @ eye, low, high)
        near, middle = (
            (obj.matrix_world @ Vector(p) - eye).length for p in (nearest, (low + high) / 2)
        )
        width = min(3 * near, middle) * lens.sensor_width / lens.lens
        pixel = max(lens.ortho_scale if lens.type == "ORTHO" else width, 1e-6) / pixels
        wanted = math.sqrt(2 * self.triangles[1].sum()) * rounded_scale(obj) / pixel
        if wanted > 4 * _MAX_SIZE:
            self.warn(f"its bake of {_MAX_SIZE} pixels may look blurred: raise the bake size")
        return 2 ** math.ceil(math.log2(min(max(wanted, _MIN_SIZE), _MAX_SIZE)))
