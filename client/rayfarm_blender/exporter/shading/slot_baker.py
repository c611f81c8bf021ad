"""Bakes graphs to textures for one material slot of a mesh, in the cheapest way that is right."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from mathutils import Matrix

from ..context import Array
from ..options import Json
from . import baking, resolution, unwrapping
from .baking import BAKE_UV_MAP, Shader
from .cache import cached
from .graph import Link, Node, Value, digest, kinds_in, links_in, rewrite
from .node_trees import has_animation, may_move
from .shape import MADE_UVS, ShadedShape, UvSource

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


def _bake_size(wanted: float) -> int:
    return 2 ** math.ceil(math.log2(min(max(wanted, _MIN_SIZE), _MAX_SIZE)))


class SlotBaker:
    def __init__(self, shape: ShadedShape, material: Any, slot: int = 0, slots: int = 1) -> None:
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

    def on_mesh(self, shader: Shader, *, is_color: bool, in_window: bool = False) -> Any:
        """Return an image texture, or the three numbers of a bake that came out uniform."""
        shape, export, links = self.shape, self.export, list(links_in(*shader))
        matrix, camera, lens = self.placement(links), None, None
        if any(map(reads_view, links)) and (camera := export.scene.camera):
            lens = camera.data if camera.type == "CAMERA" else None
            shape.is_animated |= may_move(camera) or bool(lens and has_animation(lens))
            self.warn("what depends on the viewing angle is baked as the camera sees it")
        if "AmbientOcclusion" in kinds_in(*shader):
            self.warn("ambient occlusion is baked from the object alone, without its neighbors")
        source, uvs, size = self._layout
        fields: Json = {"wrap": "clamp"}
        if in_window and self.window is not None:
            low, extent = self.window[0], np.ptp(self.window, axis=0)
            uvs = ((uvs - low) / extent).astype(np.float32)
            # Twice the mean density, because the foreground is nearer than the rest.
            wanted = 2 * self._wanted_size * math.sqrt(extent.prod())
            size = export.options.bake_size or _bake_size(wanted)
            rows = np.column_stack([np.diag(1 / extent), -low / extent])
            fields["transform"] = {"matrix": rows.tolist()}

        def make(folder: Path) -> Json:
            mesh = shape.mesh.copy()
            unwrapping.set_bake_uvs(mesh, uvs)
            baked = baking.bake_image(export, mesh, shader, (size, size), matrix, camera)
            return baking.save_texture(folder, baked, is_color=is_color)

        view = camera and (np.array(camera.matrix_world), lens and (lens.type, lens.lens))
        key = digest(shader, is_color, uvs, np.array(matrix), view)
        # A pattern that moves with a deforming mesh is baked once, for all frames.
        sticks = shape.is_deformed and not any(
            reads_world(link) or link.output in ("Object", "Pointiness") for link in links
        )
        sticks &= not kinds_in(*shader) & {"Attribute", "VertexColor"}
        once = "bake", key, shape.obj.name_full if sticks else shape.content
        if once not in export.memo:
            export.memo[once] = self._texture(*cached(export, (key, shape.content, size), make))
        baked = export.memo[once]
        if not isinstance(baked, dict):
            return baked
        return baked | fields | {"uv_set": shape.uv_set(source)}

    def placement(self, links: list[Link]) -> Matrix:
        """Return the matrix to bake with: as little of the object's as the graph reads."""
        obj = self.shape.obj
        if any(map(reads_world, links)):
            self.shape.reads_object = True
            self.shape.is_animated |= may_move(obj)
            if len(self.export.instance_matrices) > 1:
                self.warn("it reads world space, in which all instances count as their original")
            return obj.matrix_world.copy()
        is_scaled = any(link.node.kind in ("Bump", "Bevel", "AmbientOcclusion") for link in links)
        return Matrix.Diagonal((*self.shape.scale, 1)) if is_scaled else Matrix.Identity(4)

    def _texture(self, folder: Path, result: Json) -> Any:
        if not result["fields"]:
            return result["mean"]
        name = self.export.files.add_file(folder / "texture.png")
        self.export.memo["mean", name] = result["mean"]
        return {"file": name, **result["fields"]}

    @cached_property
    def window(self) -> Array | None:
        """The part of the uvs that gets a second, finer bake, such as a large floor's middle."""
        _, uvs, size = self._layout
        if self._wanted_size <= max(size, _MIN_SIZE):
            return None
        window = resolution.seen_window(self.shape, self.triangles[0], uvs)
        gain = 1 if window is None else 1 / math.sqrt(np.ptp(window, axis=0).prod())
        if self._wanted_size > 4 * size * gain:
            self.warn(f"its bake of {size} pixels may look blurred: raise the bake size")
        return window

    @cached_property
    def _layout(self) -> tuple[UvSource, Array, int]:
        """The uvs to bake on, and the image's size. The other slots' faces lie outside it."""
        shape, export = self.shape, self.export
        size = export.options.bake_size or _bake_size(self._wanted_size)
        source: UvSource = "uv", shape.default_uv_map
        (loops, areas), uvs = self.triangles, shape.uvs(source)
        is_own = np.repeat(self.faces, shape.face_sizes)[:, None]
        if not shape.has_room_for(source) or not unwrapping.suits_baking(uvs[loops], areas):

            def make(folder: Path) -> int:
                made, needed = unwrapping.unwrap(shape, self.faces, size)
                np.save(folder / "uvs.npy", made)
                return needed

            key = "uvs", shape.topology, self._slot
            once = *key, shape.obj.name_full  # So that the frames of a deforming mesh agree.
            if once not in export.memo:
                proportions = shape.scale / shape.scale.max()
                export.memo[once] = cached(export, (*key, shape.positions, proportions, size), make)
            folder, size = export.memo[once]
            source, uvs = MADE_UVS, np.load(folder / "uvs.npy")
            shape.made_uvs = (
                uvs if shape.made_uvs is None else np.where(is_own, uvs, shape.made_uvs)
            )
        return source, np.where(is_own, uvs, np.float32(-1)), size

    @cached_property
    def _wanted_size(self) -> float:
        return resolution.wanted_size(self.shape, self.triangles[1].sum()) or _MAX_SIZE / 2
