"""Reads, orients and writes triangle meshes."""

import mmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.normals import area_vectors
from rayfarm_core.importers import registry
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.formats.ply.elements import read_header
from rayfarm_core.importers.limits import MAX_VALUE
from rayfarm_core.importers.references import suffix_of


class TriangleMesh(NamedTuple):
    positions: np.ndarray
    faces: np.ndarray
    normals: np.ndarray | None = None
    uvs: np.ndarray | None = None

    def checked(self) -> "TriangleMesh":
        """Return the mesh with integer faces. Raises AssetError if it is damaged."""
        if not len(self.faces):
            raise AssetError("has a mesh with no faces")
        if self.faces.dtype.kind == "f" and (self.faces != np.rint(self.faces)).any():
            raise AssetError("has a vertex index that is not a whole number")
        faces = self.faces.clip(-(2**40), 2**40) if self.faces.dtype.kind == "f" else self.faces
        check_indices(faces.astype(np.int64), len(self.positions))
        tables = {"positions": self.positions, "normals": self.normals, "uvs": self.uvs}
        for name, table in tables.items():
            if table is not None and len(table) != len(self.positions):
                raise AssetError(f"has {len(table):,} {name} for {len(self.positions):,} vertices")
            if table is not None and not abs(table).max() < MAX_VALUE:
                raise AssetError(f"has {name} that are not finite, or are past {MAX_VALUE:g}")
        return self._replace(faces=faces.astype(np.int32))

    def wound_along_normals(self) -> "TriangleMesh":
        """Reverse the winding if most faces disagree with their normals, which give the front."""
        if self.normals is None:
            return self
        a, b, c = (self.normals[corner] for corner in self.faces.T)
        is_backward = (
            deterministic_math.dot(area_vectors(self.positions, self.faces), a + b + c) < 0
        )
        if 2 * np.count_nonzero(is_backward) <= len(is_backward):
            return self
        return self._replace(faces=self.faces[:, ::-1])

    def flipped(self) -> "TriangleMesh":
        normals = None if self.normals is None else -self.normals
        return self._replace(faces=self.faces[:, ::-1], normals=normals)

    def smoothed(self) -> "TriangleMesh":
        """Average the faces at each vertex, by their angles there (Thürmer and Wüthrich 1998)."""
        face_normals = deterministic_math.unit(area_vectors(self.positions, self.faces))
        corners = [self.positions[corner].astype(np.float64) for corner in self.faces.T]
        edges = [deterministic_math.unit(corners[n - 2] - corners[n]) for n in range(3)]
        sums: Floats = np.zeros((len(self.positions), 3))
        for n, vertices in enumerate(self.faces.T):
            angles = deterministic_math.acos(-deterministic_math.dot(edges[n], edges[n - 1]))
            for axis in range(3):
                sums[:, axis] += np.bincount(vertices, face_normals[:, axis] * angles, len(sums))
        return self._replace(normals=deterministic_math.unit(sums))


def concatenate(meshes: list[TriangleMesh]) -> TriangleMesh:
    """Join meshes. If only some have normals or uvs, the others get smooth normals and zeros."""
    if len(meshes) == 1:
        return meshes[0]
    starts = np.cumsum([0] + [len(mesh.positions) for mesh in meshes])
    joined = TriangleMesh(
        np.concatenate([mesh.positions for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
    )
    if any(mesh.normals is not None for mesh in meshes):
        shaded = [mesh.smoothed() if mesh.normals is None else mesh for mesh in meshes]
        joined = joined._replace(normals=np.concatenate([np.asarray(m.normals) for m in shaded]))
    if any(mesh.uvs is not None for mesh in meshes):
        uvs = [np.zeros((len(m.positions), 2)) if m.uvs is None else m.uvs for m in meshes]
        joined = joined._replace(uvs=np.concatenate(uvs))
    return joined


def stores_normals(name: str, path: Path) -> bool:
    """Test whether a PLY or OBJ file has normals, without parsing the file."""
    if suffix_of(name) == ".ply":
        elements = read_header(path).elements
        return any(each.name == "nx" for element in elements for each in element.properties)
    if not path.stat().st_size:
        raise AssetError("is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = max(data.find(b"n") - 1, 0)  # One byte is found far faster than three.
        return data.find(b"vn ", start) >= 0 or data.find(b"vn\t", start) >= 0


def read_mesh(name: str, path: Path) -> tuple[TriangleMesh, list[str]]:
    """Read a PLY or OBJ file's geometry, and return it with the reader's warnings."""
    model = registry.read(name, {name: ["", str(path)]}, allow_missing=True, textures=False)
    meshes = [
        TriangleMesh(mesh.positions, mesh.faces, mesh.normals, mesh.uvs[0] if mesh.uvs else None)
        for mesh in (part.mesh for part in model["parts"])
    ]
    if not meshes:
        raise AssetError("has no faces")
    return concatenate(meshes), [each for each in model["warnings"] if "left out" in each]
