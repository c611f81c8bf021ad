"""Finds twin faces: those stored twice, back to back, as SketchUp and ShapeNet models have them.

Most are one triangle in both windings. The two sides of a polygon may also be triangulated
differently. Those are found by their folds: edges whose two faces have opposite normals, which
puts one face on top of the other.
"""

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.geometry.adjacency import (
    Keys,
    is_repeated,
    opposite_half_edges,
    position_keys,
)
from rayfarm_core.geometry.normals import FOLD_COSINE, area_vectors

_SAMPLED_FACES = 15_000
_MAX_ROUNDS = 8


def has_twin(
    positions: np.ndarray, faces: np.ndarray, groups: np.ndarray | int = 0
) -> NDArray[np.bool_]:
    """Mark the faces that have a twin. Vertices of different `groups` never coincide."""
    vertex_keys = position_keys(positions, groups)
    twins = _reversed_copies(vertex_keys[faces])
    others = np.flatnonzero(~twins)
    if len(others) > _SAMPLED_FACES:
        # Sorting every edge would slow the loading of all large meshes, so first search only the
        # faces around a sample of the vertices.
        sampled = (vertex_keys % np.uint64(3 * len(others) // _SAMPLED_FACES) == 0)[faces]
        sample = faces[(sampled[:, 0] | sampled[:, 1] | sampled[:, 2]) & ~twins]
        if not _folds(positions, sample, vertex_keys).size:
            return twins
    twins[others[_covered_faces(positions, faces[others], vertex_keys)]] = True
    return twins


def _reversed_copies(keys: Keys) -> NDArray[np.bool_]:
    """Mark the faces whose three vertices also make a face in the other winding."""
    a, b, c = keys.T
    twins = np.zeros(len(keys), bool)
    face_keys = a + b + c
    chosen = np.flatnonzero(is_repeated(face_keys) & (a != b) & (b != c) & (c != a))
    a, b, c = keys[chosen].T
    winding = ((a < b) ^ (b < c) ^ (c < a)).astype(np.intp)
    _, triangle = np.unique(face_keys[chosen], return_inverse=True)
    has_winding = np.zeros((len(chosen), 2), bool)
    has_winding[triangle, winding] = True
    twins[chosen] = has_winding[triangle, 1 - winding]
    return twins


def _folds(positions: np.ndarray, faces: np.ndarray, vertex_keys: Keys) -> np.ndarray:
    """Return the (2, n) half-edges at which two faces fold onto each other."""
    normals = deterministic_math.unit(area_vectors(positions, faces))
    pairs = np.stack(opposite_half_edges(vertex_keys[faces]))
    return pairs[:, deterministic_math.dot(*normals[pairs // 3]) < FOLD_COSINE]


def _covered_faces(positions: np.ndarray, faces: np.ndarray, vertex_keys: Keys) -> np.ndarray:
    """List the folded faces whose vertices all lie on folds between other such faces."""
    folds = _folds(positions, faces, vertex_keys)
    if not folds.size:
        return np.empty(0, np.intp)
    vertices = np.unique(vertex_keys, return_inverse=True)[1][faces]
    for _ in range(_MAX_ROUNDS):
        is_on_fold = np.zeros(len(vertex_keys), bool)
        is_on_fold[vertices.ravel()[folds]] = True
        is_covered = np.all(is_on_fold[vertices], axis=1)
        kept = is_covered[folds[0] // 3] & is_covered[folds[1] // 3]
        if kept.all():
            break
        folds = folds[:, kept]
    return (folds // 3).ravel()
