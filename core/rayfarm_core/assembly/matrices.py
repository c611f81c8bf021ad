"""Transforms as 4 x 4 matrices, made many at a time since a scene may place thousands of copies."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene import Transform


def identities(count: int) -> Floats:
    return np.tile(np.eye(4), (count, 1, 1))


def _rotations(degrees: Floats) -> Floats:
    """About the fixed X, then Y, then Z axis: (n, 3) angles to (n, 3, 3)."""
    (sx, sy, sz), (cx, cy, cz) = deterministic_math.sin_degrees([degrees.T, 90 - abs(degrees.T)])
    rows = [
        [cy * cz, sx * sy * cz - cx * sz, cx * sy * cz + sx * sz],
        [cy * sz, sx * sy * sz + cx * cz, cx * sy * sz - sx * cz],
        [-sy, sx * cy, cx * cy],
    ]
    return np.array(rows).transpose(2, 0, 1)


def matrices_of(transforms: Sequence[Transform]) -> Floats:
    numbers = np.array([(*t.scale, *t.rotate, *t.translate) for t in transforms])
    matrices = identities(len(transforms))
    matrices[:, :3, :3] = _rotations(numbers[:, 3:6]) * numbers[:, None, :3]
    matrices[:, :3, 3] = numbers[:, 6:]
    for index, transform in enumerate(transforms):
        if transform.matrix:
            matrices[index] = transform.matrix
    return matrices


def scaled_and_moved(scales: ArrayLike, offsets: ArrayLike) -> Floats:
    matrices = identities(np.size(scales))
    matrices[:, :3, :3] *= np.reshape(scales, (-1, 1, 1))
    matrices[:, :3, 3] = offsets
    return matrices


def turn_about(pivot: Floats, degrees: float) -> Floats:
    """About the vertical line through a point."""
    matrix = np.eye(4)
    matrix[:3, :3] = _rotations(np.array([[0.0, degrees, 0.0]]))[0]
    matrix[:3, 3] = pivot - deterministic_math.transform_points(matrix, pivot[None])[0]
    return matrix


def mean_scale(matrix: Floats) -> float:
    x, y, z = deterministic_math.dot(matrix[:3, :3], matrix[:3, :3])
    return float(np.sqrt((x + y + z) / 3))
