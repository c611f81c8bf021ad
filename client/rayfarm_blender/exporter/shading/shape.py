"""One object's mesh, with the uv sets and the colors that its materials have asked for."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import ATTRIBUTE_TYPES, read
from ..context import TO_Y_UP, Array, Export
from .coordinates import Coordinates
from .graph import digest

UvSource = tuple[Any, ...]  # ("uv", name), ("FLAT" or "BOX", a matrix's rows), or MADE_UVS.
MADE_UVS: UvSource = ("made",)
MAX_UV_SETS = 2


class TooManyUvSets(Exception):
    pass


def rounded_scale(export: Export) -> tuple[float, ...]:
    """The scale along each axis in quarter octaves, so that similar copies share their bakes."""
    matrices = export.instance_matrices
    lengths = np.sqrt((matrices[:, :3, :3] ** 2).sum(axis=1)).mean(axis=0).tolist()
    return tuple(2 ** (round(4 * math.log2(max(each, 1e-9))) / 4) for each in lengths)


class ShadedShape:
    """`mesh` is None for hair and points, which have one uv set at most."""

    def __init__(self, export: Export, obj: Any, mesh: Any) -> None:
        self.export, self.obj, self.mesh = export, obj, mesh
        self.scale = np.array(rounded_scale(export))
        self.mean_scale = float(np.cbrt(self.scale.prod()))
        self.uv_sources: list[UvSource] = []
        self.made_uvs: Array | None = None
        self.color_attribute: str | None = None
        self.normal_map_sets: set[int] = set()
        self.is_animated = False
        self.reads_object = False  # Then another object with this mesh is shaded differently.

    @property
    def is_stretched(self) -> bool:
        return bool(self.scale.max() > 1.3 * self.scale.min())

    @cached_property
    def copies(self) -> Array:
        """The matrices of the instances and linked duplicates that show this mesh's bakes."""
        memo = self.export.memo
        if "duplicates" not in memo:
            memo["duplicates"] = {}
            for each in self.export.scene.objects:
                if each.type == "MESH" and not each.modifiers:
                    memo["duplicates"].setdefault(each.data, []).append(each)
        duplicates = () if self.reads_object else memo["duplicates"].get(self.obj.data, ())
        others = [each.matrix_world for each in duplicates if each != self.obj]
        return np.concatenate(
            [TO_Y_UP.T @ self.export.instance_matrices, np.reshape(others, (-1, 4, 4))]
        )

    @cached_property
    def default_uv_map(self) -> str:
        layers = self.mesh.uv_layers if self.mesh else ()
        return next((layer.name for layer in layers if layer.active_render), "UVMap")

    @cached_property
    def positions(self) -> Array:
        return read(self.mesh.vertices, "co", 3)

    @cached_property
    def loop_vertices(self) -> Array:
        return read(self.mesh.loops, "vertex_index", dtype=np.int32)

    @cached_property
    def face_sizes(self) -> Array:
        return read(self.mesh.polygons, "loop_total", dtype=np.int32)

    @cached_property
    def topology(self) -> str:
        return digest(self.loop_vertices, self.face_sizes, self._face_slots)

    @cached_property
    def content(self) -> str:
        """A digest of all that a shader can read from the mesh."""
        parts = [self.topology, read(self.mesh.corner_normals, "vector", 3), self.to_generated]
        for each in sorted(self.mesh.attributes, key=lambda attribute: attribute.name):
            if each.data_type in ATTRIBUTE_TYPES and not each.name.startswith("."):
                parts += [each.name, read(each.data, *ATTRIBUTE_TYPES[each.data_type])]
        return digest(*parts, self.mesh.color_attributes.default_color_name)

    @cached_property
    def _face_slots(self) -> Array:
        return read(self.mesh.polygons, "material_index", dtype=np.int32)

    def faces_of(self, slot: int, slots: int) -> Array:
        return self._face_slots.clip(0, slots - 1) == slot

    def triangles_of(self, faces: Array) -> tuple[Array, Array]:
        """Return the three loops and the scaled area of each triangle of some faces."""
        triangles = self.mesh.loop_triangles
        is_wanted = faces[read(triangles, "polygon_index", dtype=np.int32)]
        loops = read(triangles, "loops", 3, np.int32)[is_wanted]
        a, b, c = np.moveaxis(self.positions[self.loop_vertices[loops]] * self.scale, 1, 0)
        return loops, np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2

    @cached_property
    def is_deformed(self) -> bool:
        deformers = {"ARMATURE", "CLOTH", "SOFT_BODY", "LATTICE", "CURVE", "SIMPLE_DEFORM", "WAVE"}
        deformers |= {"MESH_DEFORM", "SURFACE_DEFORM", "HOOK", "MESH_CACHE", "DISPLACE", "CAST"}
        has_keys = getattr(self.obj.data, "shape_keys", None)
        return bool(has_keys or any(each.type in deformers for each in self.obj.modifiers))

    @cached_property
    def to_generated(self) -> Array:
        size, matrix = np.array(self.mesh.texspace_size), np.eye(4)
        scale = 0.5 / np.where(size != 0, size, np.inf)
        matrix[:3, :3], matrix[:3, 3] = np.diag(scale), 0.5 - scale * self.mesh.texspace_location
        return matrix

    def from_object_space(self, found: Coordinates) -> Array | None:
        """Return the matrix that gives these coordinates from a vertex, if there is one."""
        if found.space == "Object":
            return found.matrix
        return found.matrix @ self.to_generated if self.mesh and not self.is_deformed else None

    def uv_set(self, source: UvSource) -> int:
        if source not in self.uv_sources:
            if len(self.uv_sources) == MAX_UV_SETS:
                raise TooManyUvSets
            self.uv_sources.append(source)
        return self.uv_sources.index(source)

    def has_room_for(self, source: UvSource) -> bool:
        if not self.mesh and source != ("uv", self.default_uv_map):
            return False
        return source in self.uv_sources or len(self.uv_sources) < MAX_UV_SETS

    def uvs(self, source: UvSource) -> Array:
        if source == MADE_UVS and self.made_uvs is not None:
            return self.made_uvs
        if source[0] in ("FLAT", "BOX"):
            return self._projected(source[0], np.array(source[1]))
        if source[0] == "uv" and (layer := self.mesh.uv_layers.get(source[1])):
            return read(layer.uv, "vector", 2)
        return np.zeros((len(self.mesh.loops), 2), np.float32)

    @cached_property
    def face_normals(self) -> Array:
        return read(self.mesh.polygon_normals, "vector", 3)

    def _projected(self, projection: str, matrix: Array) -> Array:
        x, y, z = (self.positions[self.loop_vertices] @ matrix[:, :3].T + matrix[:, 3]).T
        if projection == "BOX":
            normals = np.repeat(self.face_normals, self.face_sizes, axis=0)
            axis, (nx, ny, nz) = abs(normals).argmax(axis=1), normals.T
            us = np.where(nx < 0, 1 - y, y), np.where(ny > 0, 1 - x, x), np.where(nz > 0, 1 - y, y)
            x, y = np.choose(axis, us), np.choose(axis, (z, z, x))
        return np.column_stack([x, y]).astype(np.float32)

    def claim_colors(self, name: str) -> bool:
        """Make a color attribute the mesh's vertex colors, unless another one is."""
        layers = self.mesh.color_attributes if self.mesh else None
        name = name or getattr(layers, "default_color_name", "")
        if not layers or name not in layers or self.color_attribute not in (None, name):
            return False
        self.color_attribute = name
        return True

    def colors(self) -> Array | None:
        if self.color_attribute is None:
            return None
        layer = self.mesh.color_attributes[self.color_attribute]
        colors = read(layer.data, "color", 4).clip(0, 1)
        colors[:, 3] = 1
        return colors[self.loop_vertices] if layer.domain == "POINT" else colors
