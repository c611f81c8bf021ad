"""A lobe is an elliptical patch of light at a distance, so it turns as the shading point moves.

That compensates parallax, as do Ruppert, Herholz and Lensch (2020). The patch is a Student's t
distribution in the plane across the lobe's axis. It needs no exponential, has long tails, and
unlike their round lobes it fits a slit. Offsets are from the center of the lobe's region.
"""

import math
from typing import Any, NamedTuple

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import Ptr, load_n, store
from ..backend.simd import fma, lane, sqrt, swap_lanes, where
from ..math.functions import sincos_turns
from ..math.vec import dot, normalize, to_local, to_world
from .layout import LOBES

DEGREES_OF_FREEDOM = 8  # The density in the plane is 4 / pi * (1 + r ** 2) ** -5.
_MIN_COSINE = 1e-3
_MIN_DEPTH = 0.25  # A point counts as at least this share of the distance in front of a patch.


class Lobes(NamedTuple):
    """The fields of LOBE, for all of a mixture."""

    tangent: Vec3
    bitangent: Vec3
    axis: Vec3
    tangent_sharpness: Floats
    bitangent_sharpness: Floats
    inverse_distance: Floats
    weight: Floats


class Projection(NamedTuple):
    """A ray in each lobe's frame."""

    offset: Vec3
    slope_x: Floats
    slope_y: Floats
    falloff: Floats  # 1 / (1 + r ** 2)
    density: Floats  # Per solid angle, times the lobe's weight.


@inline
def _load_vector(rows: Ptr, first: int) -> Vec3:
    x, y, z = rows[first], rows[first + 1], rows[first + 2]
    return Vec3(load_n(x, 0, LOBES), load_n(y, 0, LOBES), load_n(z, 0, LOBES))


@inline
def load_lobes(mixture: Ptr) -> Lobes:
    rows = mixture.words
    frame = _load_vector(rows, 0), _load_vector(rows, 3), _load_vector(rows, 6)
    x, y, z = _load_vector(rows, 9)
    return Lobes(frame[0], frame[1], frame[2], x, y, z, load_n(rows[12], 0, LOBES))


@inline
def _store_rows(rows: Ptr, first: int, vector: Vec3) -> None:
    store(rows[first], 0, vector.x)
    store(rows[first + 1], 0, vector.y)
    store(rows[first + 2], 0, vector.z)


@inline
def store_lobes(mixture: Ptr, lobes: Lobes) -> None:
    rows = mixture.words
    _store_rows(rows, 0, lobes.tangent)
    _store_rows(rows, 3, lobes.bitangent)
    _store_rows(rows, 6, lobes.axis)
    shape = Vec3(lobes.tangent_sharpness, lobes.bitangent_sharpness, lobes.inverse_distance)
    _store_rows(rows, 9, shape)
    store(rows[12], 0, lobes.weight)


@inline
def sum_over_lobes(values: Floats) -> float:
    values += swap_lanes(values, 4)
    values += swap_lanes(values, 2)
    return lane(values + swap_lanes(values, 1), 0)


@inline
def _depth(lobe: Any, offset_along_axis: Floats) -> Floats:
    """The distance to the patch's plane, over that from the region's center."""
    return max(fma(-lobe.inverse_distance, offset_along_axis, 1), _MIN_DEPTH)


@inline
def project(lobes: Lobes, offset: Vec3, direction: Vec3) -> Projection:
    frame = lobes.tangent, lobes.bitangent, lobes.axis
    start, along = to_local(frame, offset), to_local(frame, direction)
    depth, secant = _depth(lobes, start.z), 1 / max(along.z, _MIN_COSINE)
    slope_x, slope_y = along.x * secant, along.y * secant
    x = fma(lobes.inverse_distance, start.x, depth * slope_x) * lobes.tangent_sharpness
    y = fma(lobes.inverse_distance, start.y, depth * slope_y) * lobes.bitangent_sharpness
    # The floor keeps the fifth power clear of denormal numbers, which are slow.
    falloff = max(1 / fma(x, x, fma(y, y, 1)), 1e-6)
    squared, stretch = falloff * falloff, depth * secant
    peak = lobes.weight * lobes.tangent_sharpness * lobes.bitangent_sharpness * (4 / math.pi)
    density = (peak * falloff) * (squared * squared) * (stretch * stretch * secant)
    return Projection(start, slope_x, slope_y, falloff, where(along.z > _MIN_COSINE, density, 0))


@inline
def sample_lobe(lobe: Any, offset: Vec3, u: Floats, v: Floats) -> Vec3:
    """Draw a direction from one LOBE in each lane."""
    radius, (cosine, sine) = sqrt(1 / sqrt(sqrt(1 - u)) - 1), sincos_turns(v)
    x = radius * cosine / lobe.tangent_sharpness
    y = radius * sine / lobe.bitangent_sharpness
    x -= lobe.inverse_distance * dot(lobe.tangent, offset)
    y -= lobe.inverse_distance * dot(lobe.bitangent, offset)
    local = Vec3(x, y, _depth(lobe, dot(lobe.axis, offset)))
    return normalize(to_world((lobe.tangent, lobe.bitangent, lobe.axis), local))
