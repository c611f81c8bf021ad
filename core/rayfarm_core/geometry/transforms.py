"""4 x 4 affine matrices for column vectors. Most functions also take stacks of them."""

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats

# By the axis that is up in a file: the rotation that takes it to +Y.
TO_Y_UP = {
    "x": np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]),
    "y": np.eye(3),
    "z": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
}


def compose(
    translation: ArrayLike = (0, 0, 0), rotation: ArrayLike = (0, 0, 0, 1), scale: ArrayLike = 1
) -> Floats:
    """Scale, rotate by a quaternion (x, y, z, w), then translate. Each may be a stack."""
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
    """Make a rigid frame whose -Z is `forward`, and whose +Y is as near to `up` as possible."""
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
    """Remove a matrix's scale, shear and mirroring, as a camera needs."""
    return facing(matrix[:3, 3], -matrix[:3, 2], matrix[:3, 1])


def affine(rows: ArrayLike) -> Floats:
    """Make an affine matrix from 16 numbers, row by row."""
    matrix = np.array(rows, np.float64).reshape(4, 4)
    matrix[3] = 0, 0, 0, 1
    return matrix


def invertible_only(matrices: Floats) -> Floats:
    """Drop singular matrices. One that flattens a single axis gets a tiny depth instead."""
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


def transform_points(matrix: Floats, points: ArrayLike) -> Floats:
    """Apply a 4 x 4 affine matrix to (n, 3) points."""
    return deterministic_math.matmul(points, matrix[:3, :3].T) + matrix[:3, 3]


def identities(count: int) -> Floats:
    return np.tile(np.eye(4), (count, 1, 1))


def from_euler(scales: Floats, degrees: Floats, translations: Floats) -> Floats:
    """Scale, rotate about the fixed X, then Y, then Z axis, then translate. Each is (n, 3)."""
    (sx, sy, sz), (cx, cy, cz) = deterministic_math.sin_degrees([degrees.T, 90 - abs(degrees.T)])
    rows = [
        [cy * cz, sx * sy * cz - cx * sz, cx * sy * cz + sx * sz],
        [cy * sz, sx * sy * sz + cx * cz, cx * sy * sz - sx * cz],
        [-sy, sx * cy, cx * cy],
    ]
    matrices = identities(len(degrees))
    matrices[:, :3, :3] = np.array(rows).transpose(2, 0, 1) * scales[:, None]
    matrices[:, :3, 3] = translations
    return matrices


def scale_and_translate(scales: ArrayLike, offsets: ArrayLike) -> Floats:
    """Make a matrix for each uniform scale and (x, y, z) offset."""
    matrices = identities(np.size(scales))
    matrices[:, :3, :3] *= np.reshape(scales, (-1, 1, 1))
    matrices[:, :3, 3] = offsets
    return matrices


def rotation_about_vertical(pivot: Floats, degrees: float) -> Floats:
    """Rotate about the line through `pivot` along Y."""
    matrix = from_euler(np.ones((1, 3)), np.array([[0.0, degrees, 0.0]]), np.zeros((1, 3)))[0]
    matrix[:3, 3] = pivot - transform_points(matrix, pivot[None])[0]
    return matrix


def mean_scale(matrix: Floats) -> float:
    """Return the root mean square of a matrix's scale along the three axes."""
    x, y, z = deterministic_math.dot(matrix[:3, :3], matrix[:3, :3])
    return float(np.sqrt((x + y + z) / 3))


def to_unit_cube(low: Floats, high: Floats) -> Floats:
    """The matrix that takes a box to the cube from 0 to 1. A flat box gets a little thickness."""
    size = np.maximum(high - low, max((high - low).max() * 1e-6, 1e-12))
    matrix = np.diag([*(1 / size), 1])
    matrix[:3, 3] = -low / size
    return matrix
