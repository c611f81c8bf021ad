"""Makes the scene format's shapes, with their fronts where the file has them."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from rayfarm_core.converters.common import meshes, tessellation
from rayfarm_core.converters.common.files import ConversionFiles
from rayfarm_core.converters.common.materials import Warn
from rayfarm_core.converters.common.matrices import IDENTITY, chain, from_axes, scaling
from rayfarm_core.converters.common.meshes import TriangleMesh
from rayfarm_core.converters.common.textures import Json
from rayfarm_core.deterministic_math import Floats, length
from rayfarm_core.geometry.normals import area_vectors
from rayfarm_core.geometry.ply import write_ply
from rayfarm_core.geometry.transforms import mean_scale, transform_points

_MAX_INLINE_FACES = 32
_TABLES = "vertices", "faces", "normals", "uvs"
# Our sphere has its pole on +Y and its seam on -Z. Theirs have them on +Z and +X.
_SPHERE_AXES = from_axes((0, -1, 0), (0, 0, 1), (-1, 0, 0))
_SAME_UV = np.eye(3)
# A file's own normals, and for a file with none, its faces' or their averages.
Shading = Literal["flat", "stored or flat", "stored or smooth"]


class Shape(NamedTuple):
    fields: Json
    to_object: Floats = IDENTITY  # From our shape to the file's.
    to_uv: Floats = _SAME_UV  # From our shape's (u, v, 1) to the file's.


class Sides(NamedTuple):
    matter: bool = False  # Whether the surface tells its front from its back.
    are_flipped: bool = False


class ShapeFactory:
    def __init__(self, files: ConversionFiles, warn: Warn) -> None:
        self._files, self._warn = files, warn
        self._made: dict[tuple[object, ...], Shape] = {}

    def sphere(self, radius: float, sides: Sides) -> Shape:
        """Make a sphere whose u turns about +Z from +X, and whose v rises along +Z."""
        if sides.matter and sides.are_flipped:
            return self.standard(tessellation.sphere, sides)._replace(to_object=scaling(radius))
        return Shape({"type": "sphere"}, chain(scaling(radius), _SPHERE_AXES))

    def standard(
        self, tessellate: Callable[..., TriangleMesh], sides: Sides, *sizes: float
    ) -> Shape:
        """Tessellate a shape once, however often it is used."""
        key = tessellate, sides, sizes
        if key not in self._made:
            self._made[key] = self.mesh(tessellate(*sizes), sides, tessellate.__name__)
        return self._made[key]

    def mesh(self, mesh: TriangleMesh, sides: Sides, name: str) -> Shape:
        mesh = mesh.checked()
        if sides.matter:
            mesh = mesh.wound_along_normals()
        if sides.are_flipped:
            mesh = mesh.flipped()
        if max(len(mesh.faces), len(mesh.positions) // 3) <= _MAX_INLINE_FACES:
            tables = zip(_TABLES, mesh, strict=True)
            rows = {key: table.tolist() for key, table in tables if table is not None}
            return Shape({"type": "mesh", **rows})
        return Shape(self._written(mesh, name))

    def _written(self, mesh: TriangleMesh, name: str) -> Json:
        path = self._files.new_stem(name).with_suffix(".ply")
        write_ply(path, mesh.positions, mesh.faces, mesh.normals, mesh.uvs, "float")
        return {"type": "model", "file": self._files.name_of(path)}

    def as_model(self, fields: Json) -> Json:
        """Move an inline mesh's tables into a file."""
        if fields["type"] == "model":
            return fields
        tables: list[Any] = [np.array(fields[key]) if key in fields else None for key in _TABLES]
        others = {key: value for key, value in fields.items() if key not in _TABLES}
        return others | self._written(TriangleMesh(*tables), "mesh")

    def area(self, shape: Shape, to_world: Floats) -> float:
        fields, matrix = shape.fields, chain(to_world, shape.to_object)
        if fields["type"] == "sphere":
            return 4 * math.pi * mean_scale(matrix) * mean_scale(matrix)
        if fields["type"] == "mesh":
            mesh = TriangleMesh(np.array(fields["vertices"]), np.array(fields["faces"]))
        else:
            mesh, _ = meshes.read_mesh(fields["file"], self._files.path(fields["file"]))
        vectors = area_vectors(transform_points(matrix, mesh.positions), mesh.faces)
        return math.fsum(length(vectors).tolist()) / 2

    def shaded_mesh(self, mesh: TriangleMesh, shading: Shading, sides: Sides, name: str) -> Shape:
        if shading == "flat":
            mesh = mesh._replace(normals=None)
        elif shading == "stored or smooth" and mesh.normals is None:
            mesh = mesh.checked().smoothed()
        return self.mesh(mesh, sides, name)

    def mesh_file(self, name: str, shading: Shading, sides: Sides) -> Shape:
        """Use a PLY or OBJ file as it is or, if its faces or normals must change, a copy."""
        key = name, shading, sides
        if key not in self._made:
            with self._files.reading(name) as path:
                self._made[key] = self._mesh_file(name, path, shading, sides)
        return self._made[key]

    def _mesh_file(self, name: str, path: Path, shading: Shading, sides: Sides) -> Shape:
        has_normals = shading != "flat" and meshes.stores_normals(name, path)
        needs_normals = shading == "stored or smooth" and not has_normals
        may_turn = sides.matter and (has_normals or sides.are_flipped)
        if needs_normals or may_turn:
            return self.copy_of_file(name, path, shading, sides)
        return Shape({"type": "model", "file": name} | ({} if has_normals else {"smooth": False}))

    def copy_of_file(self, name: str, path: Path, shading: Shading, sides: Sides) -> Shape:
        mesh, warnings = meshes.read_mesh(name, path)
        for warning in warnings:
            self._warn(f"{name}: {warning}")
        if not meshes.stores_normals(name, path):  # Smoothing groups mean nothing to them.
            mesh = mesh._replace(normals=None)
        return self.shaded_mesh(mesh, shading, sides, name)
