"""Transforms as scene files write them."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats, cross, unit
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms

IDENTITY = np.eye(4)
IDENTITY.flags.writeable = False
FLIP_V = np.array([[1.0, 0, 0], [0, -1, 1], [0, 0, 1]])  # Multiplies (u, v, 1).


def chain(*matrices: Floats) -> Floats:
    """Multiply matrices. The last applies first."""
    factors = [matrix for matrix in matrices if matrix is not IDENTITY]
    return functools.reduce(deterministic_math.matmul, factors) if factors else IDENTITY


def translation(offset: ArrayLike) -> Floats:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def scaling(factors: ArrayLike) -> Floats:
    return np.diag(np.append(np.ones(3) * np.asarray(factors), 1))


def rotation(axis: Floats, degrees: float) -> Floats:
    if degrees and not axis.any():
        raise AssetError("rotates about an axis of length 0")
    return transforms.rotation_about(axis, degrees)


def from_axes(x: ArrayLike, y: ArrayLike, z: ArrayLike, origin: ArrayLike = (0, 0, 0)) -> Floats:
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([x, y, z, origin])
    return matrix


def affine(rows: Floats) -> Floats:
    if abs(rows[3, :3]).max() > 1e-6 or not rows[3, 3]:
        raise AssetError("has a matrix that is not affine: is its translation in the wrong place?")
    return transforms.affine(rows / rows[3, 3])


def look_at(origin: Floats, target: Floats, up: Floats | None) -> Floats:
    """Make the frame whose +Z points at `target`, and whose +X is `up` x Z."""
    forward = unit(target - origin)
    if not forward.any():
        raise AssetError("looks at the point where it stands")
    x = unit(cross(np.eye(3)[abs(forward).argmin()] if up is None else up, forward))
    if not x.any():
        raise AssetError("has an up vector along its line of sight")
    return from_axes(x, cross(forward, x), forward, origin)


def inverse(matrix: Floats) -> Floats:
    inverted = deterministic_math.inverse(matrix)
    if not np.isfinite(inverted).all():
        raise AssetError("has a transform that is singular")
    return inverted


def point(matrix: Floats, position: ArrayLike) -> Floats:
    return vector(matrix, position) + matrix[:3, 3]


def vector(matrix: Floats, direction: ArrayLike) -> Floats:
    return deterministic_math.dot(matrix[:3, :3], np.asarray(direction, np.float64))


def is_mirroring(matrix: Floats) -> bool:
    return bool(deterministic_math.determinant(matrix) < 0)
