"""Geometry with Vec3s, whose components may be lanes or single float32s."""

from typing import Any, TypeAlias

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.simd import broadcast, copysign, fma, lane, sqrt, where

f32 = np.float32
ZERO, ONE, INF = f32(0), f32(1), f32(np.inf)  # In scalar code a bare literal promotes to float64.
Basis: TypeAlias = tuple[Vec3, Vec3, Vec3]  # Axes, or the columns of a matrix.


@inline
def broadcast3(value: Floats) -> Vec3:
    lanes = broadcast(value)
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
def normalize_or(a: Vec3, fallback: Vec3) -> Vec3:
    square = dot(a, a)
    return where(square > 1e-36, a * (1 / sqrt(square)), fallback)


@inline
def vec3_lane(a: Vec3, index: int) -> Vec3:
    return Vec3(lane(a.x, index), lane(a.y, index), lane(a.z, index))


@inline
def unit_z() -> Vec3:
    return Vec3(broadcast(0.0), broadcast(0.0), broadcast(1.0))


@inline
def max_component(a: Vec3) -> Floats:
    return max(max(a.x, a.y), a.z)


@inline
def total(a: Vec3) -> Floats:
    return a.x + a.y + a.z


@inline
def mean(a: Vec3) -> Floats:
    return (a.x + a.y + a.z) * f32(1 / 3)


@inline
def orthonormal_basis(normal: Vec3) -> Basis:
    """Three orthonormal axes, the last being `normal` (Duff et al. 2017)."""
    x, y, z = normal
    sign = copysign(1, z)
    k = -1 / (sign + z)
    tangent = Vec3(1 + sign * x * x * k, sign * x * y * k, -sign * x)
    return tangent, Vec3(x * y * k, sign + y * y * k, -y), normal


@inline
def to_local(basis: Basis, a: Vec3) -> Vec3:
    return Vec3(dot(basis[0], a), dot(basis[1], a), dot(basis[2], a))


@inline
def to_world(basis: Basis, a: Vec3) -> Vec3:
    return fma(basis[0], a.x, fma(basis[1], a.y, basis[2] * a.z))


# The same arithmetic, under the names of its other uses.
transform_vector = to_world  # (columns, vector)
interpolate = to_world  # (the corners' values, barycentrics)
transform_normal = to_local  # (columns of the inverse matrix, normal)


@inline
def lerp(a: Any, b: Any, weight: Floats) -> Any:
    return fma(b, weight, a * (1 - weight))


@inline
def reflect(w: Vec3, normal: Vec3) -> Vec3:
    return fma(normal, 2 * dot(w, normal), -w)
