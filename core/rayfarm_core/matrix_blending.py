"""Blends affine matrices so that a rotation follows an arc (Shoemake and Duff 1992)."""

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats, cross, dot, matmul, unit


def _rotation_and_stretch(matrices: Floats) -> tuple[Floats, Floats]:
    """Factor the linear parts by Gram-Schmidt. The stretch holds any shear and mirroring."""
    x = unit(matrices[..., :3, 0])
    z = unit(cross(x, matrices[..., :3, 1]))
    rotation = np.stack([x, cross(z, x), z], axis=-1)
    return rotation, matmul(np.swapaxes(rotation, -1, -2), matrices[..., :3, :3])


def _axis_and_angle(rotation: Floats) -> tuple[Floats, Floats]:
    transposed = np.swapaxes(rotation, -1, -2)
    sine_axis = (rotation - transposed)[..., [2, 0, 1], [1, 2, 0]] / 2
    cosine = (rotation[..., 0, 0] + rotation[..., 1, 1] + rotation[..., 2, 2] - 1) / 2
    # Near half a turn the sine has no digits left, and the symmetric part gives the axis.
    outer = (rotation + transposed) / 2 - cosine[..., None, None] * np.eye(3)
    row = outer[..., [0, 1, 2], [0, 1, 2]].argmax(axis=-1)
    symmetric = np.take_along_axis(outer, row[..., None, None], axis=-2)[..., 0, :]
    symmetric = symmetric * np.where(dot(symmetric, sine_axis) < 0, -1, 1)[..., None]
    axis = unit(np.where(cosine[..., None] < -0.9, symmetric, sine_axis))
    return axis, deterministic_math.atan2(deterministic_math.length(sine_axis), cosine)


def _rotated(matrices: Floats, axis: Floats, radians: Floats) -> Floats:
    """Apply Rodrigues' formula to each column."""
    columns, axis = np.swapaxes(matrices, -1, -2), axis[..., None, :]
    sine, cosine = deterministic_math.sin([radians, np.pi / 2 - radians])[..., None, None]
    along = axis * dot(axis, columns)[..., None]
    return np.swapaxes(along + (columns - along) * cosine + cross(axis, columns) * sine, -1, -2)


def blend_matrices(start: ArrayLike, end: ArrayLike, weight: float) -> Floats:
    """Blend two 4 x 4 matrices, or two stacks. A weight outside 0 to 1 extrapolates.

    Translation and stretch change linearly, and rotation at a steady rate by the shorter way.
    """
    pair = np.array([start, end], np.float64)
    blended = pair[0] + (pair[1] - pair[0]) * weight
    if (pair[0, ..., :3, :3] == pair[1, ..., :3, :3]).all():
        return blended
    with np.errstate(all="ignore"):
        (first, last), stretches = _rotation_and_stretch(pair)
        axis, angle = _axis_and_angle(matmul(last, np.swapaxes(first, -1, -2)))
        stretch = stretches[0] + (stretches[1] - stretches[0]) * weight
        blended[..., :3, :3] = matmul(_rotated(first, axis, angle * weight), stretch)
    return blended
