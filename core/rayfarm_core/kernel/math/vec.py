"""Geometry with Vec3s, whose components may be lanes or single float32s."""

from typing import TypeAlias

import numpy as np

from ..compiler.jit import inline
from .lanes import Floats, Vec3
from .simd import copysign, fma, spread, sqrt

f32 = np.float32
ZERO, ONE, INF = f32(0), f32(1), f32(np.inf)  # In scalar code a bare literal promotes to float64.
Frame: TypeAlias = tuple[Vec3, Vec3, Vec3]  # Axes, or the columns of a matrix.


@inline
def grey(value: Floats) -> Vec3:
    lanes = spread(value)
    return Vec3(lanes, lanes, lanes)


@inline
def dot(a: Vec3, b: Vec3) -> Floats:
    return fma(a.x, b.x, fma(a.y, b.y, a.z * b.z))


@inline
def cross(a: Vec3, b: Vec3) -> Vec3:
    return Vec3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@inline
def normalize(a: Vec3) -> Vec3:
    return a * (ONE / sqrt(dot(a, a)))


@inline
def largest(a: Vec3) -> Floats:
    return max(max(a.x, a.y), a.z)


@inline
def mean(a: Vec3) -> Floats:
    return (a.x + a.y + a.z) * f32(1 / 3)


@inline
def frame_around(normal: Vec3) -> Frame:
    """Three orthonormal axes, the last being `normal` (Duff et al. 2017)."""
    x, y, z = normal
    sign = copysign(1, z)
    k = -1 / (sign + z)
    tangent = Vec3(1 + sign * x * x * k, sign * x * y * k, -sign * x)
    return tangent, Vec3(x * y * k, sign + y * y * k, -y), normal


@inline
def to_local(frame: Frame, a: Vec3) -> Vec3:
    return Vec3(dot(frame[0], a), dot(frame[1], a), dot(frame[2], a))


@inline
def combine(vectors: Frame, weights: Vec3) -> Vec3:
    """The weighted sum of three vectors: leaves a frame, or interpolates over a triangle."""
    return fma(vectors[0], weights.x, fma(vectors[1], weights.y, vectors[2] * weights.z))


@inline
def reflect(w: Vec3, normal: Vec3) -> Vec3:
    return fma(normal, 2 * dot(w, normal), -w)
