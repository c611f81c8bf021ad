"""Finds vertices that lie very far from the rest of a mesh, such as uninitialised ones.

Beside one of them, the rest would be a speck in the picture and lose its digits in float32.
"""

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math

_MIN_DISTANCE = 1000  # From the median vertex, in interquartile ranges.
_MAX_SLIVER_ASPECT = 1e-3
_SAMPLED_VERTICES = 1000


def stray_vertices(positions: np.ndarray, faces: np.ndarray) -> NDArray[np.bool_] | None:
    """Mark the far vertices whose faces, if any, are lines or points. Return None if none is far.

    The corners of a large floor are far too, but their faces are broad.
    """
    if len(positions) < 4:
        return None
    sample = np.sort(positions[:: len(positions) // _SAMPLED_VERTICES | 1], axis=0)
    quarter = len(sample) // 4
    low, median, high = sample[[quarter, len(sample) // 2, -1 - quarter]].astype(np.float64)
    reach = _MIN_DISTANCE * (high - low).max()
    if not reach > 0 or (
        median.max() - reach <= positions.min() and positions.max() <= median.min() + reach
    ):
        return None
    is_far = np.zeros(len(positions), bool)
    for column, middle in zip(positions.T, median, strict=True):
        is_far |= abs(column - middle) > reach
    if not is_far.any():
        return None
    touching = faces[is_far[faces].any(axis=1)]
    corners = positions[touching].astype(np.float64)
    edges = corners - np.roll(corners, 1, axis=1)
    doubled_areas = deterministic_math.length(deterministic_math.cross(edges[:, 0], edges[:, 1]))
    longest = deterministic_math.length(edges).max(axis=1)
    is_far[touching[doubled_areas > _MAX_SLIVER_ASPECT * longest * longest]] = False
    return is_far
