"""4 x 4 matrices for column vectors."""

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats


def compose(
    translation: ArrayLike = (0, 0, 0), rotation: ArrayLike = (0, 0, 0, 1), scale: ArrayLike = 1
) -> Floats:
    """Scale, turn by a quaternion (x, y, z, w), then move. Each may be a stack."""
    x, y, z, w = np.moveaxis(np.asarray(rotation, np.float64), -1, 0)
    s = 2 / np.maximum(x * x + y * y + z * z + w * w, 1e-300)
    rows = [
        [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)],
        [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)],
        [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)],
    ]
    linear = np.moveaxis(np.array(rows), (0, 1), (-2, -1)) * np.atleast_1d(scale)[..., None, :]
    stack = np.broadcast_shapes(linear.shape[:-2], np.shape(translation)[:-1])
    matrix = np.zeros((*stack, 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = linear, translation, 1
    return matrix


def rotation_about(axis: ArrayLike, degrees: float) -> Floats:
    half = degrees / 2
    vector = deterministic_math.unit(axis) * deterministic_math.sin_degrees(half)
    return compose(rotation=[*vector, deterministic_math.cos_degrees(half)])


def facing(position: ArrayLike, forward: ArrayLike, up: ArrayLike = (0, 1, 0)) -> Floats:
    """A rigid frame whose -Z is `forward`, and whose +Y is as near to `up` as can be."""
    back = -deterministic_math.unit(forward) if np.any(forward) else np.array([0.0, 0.0, 1.0])
    right = deterministic_math.cross(deterministic_math.unit(up), back)
    if deterministic_math.length(right) < 1e-9:
        right = deterministic_math.cross(np.eye(3)[np.abs(back).argmin()], back)
    right = deterministic_math.unit(right)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack(
        [right, deterministic_math.cross(back, right), back, np.asarray(position)]
    )
    return matrix


def rigid(matrix: Floats) -> Floats:
    """Without scale, shear or mirroring, as a camera needs."""
    return facing(matrix[:3, 3], -matrix[:3, 2], matrix[:3, 1])


def affine(rows: ArrayLike) -> Floats:
    """From 16 numbers, row by row."""
    matrix = np.array(rows, np.float64).reshape(4, 4)
    matrix[3] = 0, 0, 0, 1
    return matrix


def visible(matrices: Floats) -> Floats:
    """The invertible ones. A copy flattened along one axis is kept, and given a trace of depth."""
    singular = deterministic_math.determinant(matrices) == 0
    if not singular.any():
        return matrices
    matrices = matrices.copy()
    columns = np.swapaxes(matrices[singular, :3, :3], 1, 2)
    normals = deterministic_math.cross(columns[:, [1, 2, 0]], columns[:, [2, 0, 1]])
    size = deterministic_math.length(columns).max(axis=1)[:, None, None]
    flattened = ~columns.any(axis=2, keepdims=True)
    columns = columns + flattened * deterministic_math.unit(normals) * size * 1e-6
    matrices[singular, :3, :3] = np.swapaxes(columns, 1, 2)
    return matrices[deterministic_math.determinant(matrices) != 0]
