"""OFF meshes."""

import re

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.importers import text
from rayfarm_core.importers.draft import Draft
from rayfarm_core.importers.faults import check_indices
from rayfarm_core.importers.files import File

# Between a face and the mean of the faces at a corner. The Platonic solids have 37 degrees or more.
_CREASE_COSINE = 0.82


def read(file: File, draft: Draft, smooth: bool = False) -> None:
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
    spare = counts - np.concatenate([np.full(points, 3), sizes + 1])
    if (spare < 0).any() or (sizes < 0).any():
        raise AssetError("is truncated: a vertex or a face has too few numbers")
    if spare.any():
        draft.ignore("an OFF mesh's colours, normals and texture coordinates")
    positions = values[starts[:points, None] + np.arange(3)]
    indices = values[np.repeat(starts[points:] + 1, sizes) + polygons.ranks(sizes)].astype(np.int64)
    check_indices(indices, points)
    draft.ignore_some((sizes < 3).sum(), "faces with fewer than three corners")
    triangles = polygons.triangulate(sizes, indices, positions)
    if not len(triangles):
        draft.ignore_some(points, "points, which have no surface")
        return
    corners = {"positions": (positions, indices[triangles].ravel())}
    if smooth:
        normals, rows = _creased_normals(positions, indices, sizes, triangles)
        corners["normals"] = normals, rows[triangles].ravel()
    draft.place(draft.mesh(**vertices.weld(corners)), draft.default_material())


def _creased_normals(
    positions: np.ndarray, indices: np.ndarray, sizes: np.ndarray, triangles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Normals, and the row for each corner: its vertex's, or at a sharp corner its face's."""
    face = np.repeat(np.arange(len(sizes)), sizes)
    of_faces = vertices.smooth_normals(positions, indices[triangles], face[triangles])
    own = of_faces.take(face, axis=0, mode="clip")
    sums = [np.bincount(indices, axis, len(positions)) for axis in own.T]
    of_vertices = deterministic_math.unit(np.stack(sums, axis=1))
    gentle = deterministic_math.dot(own, of_vertices[indices]) > _CREASE_COSINE
    return np.concatenate([of_vertices, of_faces]), np.where(gentle, indices, len(positions) + face)
