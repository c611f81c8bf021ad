"""Finds twin faces: those stored twice, back to back, as SketchUp and ShapeNet models have them.

Two faces are folded if they share an edge and face opposite ways, which puts one on top of the
other. A face has a twin if it is folded and all of its vertices lie on folds. That also finds the
two sides of a polygon that were triangulated differently.
"""

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.geometry.adjacency import (
    Keys,
    is_repeated,
    next_corner,
    opposite_half_edges,
    position_keys,
)
from rayfarm_core.geometry.normals import FOLD_COSINE, area_vectors

_SAMPLED_FACES = 15_000


def has_twin(
    positions: np.ndarray, faces: np.ndarray, groups: np.ndarray | int = 0
) -> NDArray[np.bool_]:
    """Mark the faces that have a twin. Vertices of different `groups` never coincide."""
    vertex_keys = position_keys(positions, groups)
    keys = vertex_keys[faces]
    if len(faces) <= _SAMPLED_FACES:
        return _twins_among(positions, faces, keys)[0]
    # Sorting every edge would slow the loading of all large meshes. Search the repeated faces and
    # the faces around a sample of the vertices, and search the rest only if those show other folds.
    repeated = is_repeated(keys[:, 0] + keys[:, 1] + keys[:, 2])
    sampled = (vertex_keys % np.uint64(3 * len(faces) // _SAMPLED_FACES) == 0)[faces]
    chosen = np.flatnonzero(repeated | sampled[:, 0] | sampled[:, 1] | sampled[:, 2])
    twins, folded = _twins_among(positions, faces[chosen], keys[chosen])
    if not repeated[chosen[folded]].all():
        return _twins_among(positions, faces, keys)[0]
    mask = np.zeros(len(faces), bool)
    mask[chosen] = twins
    return mask


def _twins_among(
    positions: np.ndarray, faces: np.ndarray, keys: Keys
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return masks of the faces that have a twin, and of those that are folded."""
    normals = deterministic_math.unit(area_vectors(positions, faces))
    first, second = opposite_half_edges(keys)
    is_fold = deterministic_math.dot(normals[first // 3], normals[second // 3]) < FOLD_COSINE
    folds = np.concatenate([first[is_fold], second[is_fold]])
    folded = np.zeros(len(faces), bool)
    folded[folds // 3] = True
    twins = folded.copy()
    if len(folds):
        on_folds = np.sort(keys.ravel()[np.concatenate([folds, next_corner(folds)])])
        nearest = on_folds.take(np.searchsorted(on_folds, keys[folded]), mode="clip")
        twins[folded] = (nearest == keys[folded]).all(axis=1)
    return twins, folded
