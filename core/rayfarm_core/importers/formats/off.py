"""OFF meshes."""

import re

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.geometry.normals import smooth_normals
from rayfarm_core.importers.bad_values import triangulate_usable
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import text

# A corner is a crease if its face is over 35 degrees from the vertex normal. Those of the
# Platonic solids are all at 37 degrees or more.
_CREASE_COSINE = 0.82


def read(file: SourceFile, builder: ModelBuilder, smooth: bool = False) -> None:
    data = text.without_comments(text.read_text(file.path))
    keyword = re.match(rb"\s*(ST)?C?N?OFF", data, re.IGNORECASE)
    body = data[keyword.end() :] if keyword else data
    values, counts = text.number_rows(body, whole_file=data)
    counts = counts[counts > 0]
    if (
        not len(counts)
        or counts[0] < 2
        or not (values[:2] >= 0).all()
        or np.isinf(values[:2]).any()
    ):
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
    listed = values[np.repeat(starts[points:] + 1, sizes) + polygons.ranks(sizes)]
    indices = np.where(abs(listed) < 2**31, listed, -1).astype(np.int64)
    triangles, polygon = triangulate_usable(builder, sizes, indices, positions)
    if not len(triangles):
        builder.ignore_count(points, "points, which have no surface")
        return
    corners = {"positions": (positions, indices[triangles].ravel())}
    if smooth:
        corners["normals"] = _creased_normals(positions, indices, triangles, polygon)
    builder.add_part(builder.make_mesh(**vertices.weld(corners)), builder.default_material())


def _creased_normals(
    positions: np.ndarray, indices: np.ndarray, triangles: np.ndarray, polygon: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return normals and each corner's row: its vertex's normal, or at a crease its polygon's."""
    faces, polygon_of_corner = indices[triangles], np.repeat(polygon, 3)
    of_polygons, _ = smooth_normals(positions, faces, polygon_of_corner.reshape(-1, 3))
    normals = of_polygons.take(polygon_of_corner, axis=0, mode="clip")
    slots = smooth_normals(positions, faces, faces)[1].ravel()  # One for each side of a vertex.
    once, _ = vertices.distinct(triangles.ravel())  # A polygon counts once at each of its corners.
    sums = [np.bincount(slots[once], axis, slots.max() + 1) for axis in normals[once].T]
    of_vertices = deterministic_math.unit(np.stack(sums, axis=1))
    is_smooth = deterministic_math.dot(normals, of_vertices[slots]) > _CREASE_COSINE
    rows = np.where(is_smooth, slots, len(of_vertices) + polygon_of_corner)
    return np.concatenate([of_vertices, of_polygons]), rows
