"""OFF meshes."""

import re

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.geometry.normals import smooth_normals
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import text

# A corner is a crease if its face is over 35 degrees from the vertex normal. Those of the
# Platonic solids are all at 37 degrees or more.
_CREASE_COSINE = 0.82


def read(file: SourceFile, builder: ModelBuilder, smooth: bool = False) -> None:
    data = re.sub(rb"#.*", b"", text.read_text(file.path))
    keyword = re.match(rb"\s*(ST)?C?N?OFF", data, re.IGNORECASE)
    body = data[keyword.end() :] if keyword else data
    values = text.numbers(body, whole_file=data)
    characters = np.frombuffer(body, np.uint8)
    counts = text.tokens_per_line(characters, text.token_starts(characters))
    counts = counts[counts > 0]
    if not len(counts) or counts[0] < 2 or values[:2].min() < 0:
        raise AssetError("is not an OFF mesh: it has no counts of vertices and faces")
    points, faces = int(values[0]), int(values[1])
    if len(counts) <= points + faces:
        raise AssetError(f"is truncated: it promises {points:,} vertices and {faces:,} faces")
    starts, counts = (a[1 : 1 + points + faces] for a in (polygons.starts_of(counts), counts))
    sizes = values[starts[points:]].astype(np.int64)
    extra = counts - np.concatenate([np.full(points, 3), sizes + 1])
    if (extra < 0).any() or (sizes < 0).any():
        raise AssetError("is truncated: a vertex or a face has too few numbers")
    if extra.any():
        builder.ignore("an OFF mesh's colours, normals and texture coordinates")
    positions = values[starts[:points, None] + np.arange(3)]
    indices = values[np.repeat(starts[points:] + 1, sizes) + polygons.ranks(sizes)].astype(np.int64)
    check_indices(indices, points)
    builder.ignore_count((sizes < 3).sum(), "faces with fewer than three corners")
    triangles = polygons.triangulate(sizes, indices, positions)
    if not len(triangles):
        builder.ignore_count(points, "points, which have no surface")
        return
    corners = {"positions": (positions, indices[triangles].ravel())}
    if smooth:
        normals, rows = _creased_normals(positions, indices, sizes, triangles)
        corners["normals"] = normals, rows[triangles].ravel()
    builder.add_part(builder.make_mesh(**vertices.weld(corners)), builder.default_material())


def _creased_normals(
    positions: np.ndarray, indices: np.ndarray, sizes: np.ndarray, triangles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return normals and each corner's row: its vertex's normal, or at a crease its face's."""
    face = np.repeat(np.arange(len(sizes)), sizes)
    of_faces = smooth_normals(positions, indices[triangles], face[triangles])
    face_normals = of_faces.take(face, axis=0, mode="clip")
    sums = [np.bincount(indices, axis, len(positions)) for axis in face_normals.T]
    of_vertices = deterministic_math.unit(np.stack(sums, axis=1))
    is_smooth = deterministic_math.dot(face_normals, of_vertices[indices]) > _CREASE_COSINE
    return np.concatenate([of_vertices, of_faces]), np.where(
        is_smooth, indices, len(positions) + face
    )
