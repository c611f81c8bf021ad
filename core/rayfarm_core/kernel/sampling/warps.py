"""From uniform numbers to points and directions. Directions are about +z."""

import math

from ..compiler.jit import inline
from ..math.functions import on_circle
from ..math.lanes import WIDTH, Floats, Ints, Vec3
from ..math.memory import Ptr, load_some
from ..math.simd import (
    any_true,
    copysign,
    count_bits,
    lane,
    lane_numbers,
    numbers_like,
    spread,
    sqrt,
    to_bits,
    where,
)
from ..math.structs import gather
from .sobol import draw_plain

INVERSE_PI = 1 / math.pi
SCAN = 16
BELOW_ONE = 1 - 2.0**-24


@inline
def in_disk(u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Shirley and Chiu's concentric map, which keeps strata compact."""
    a, b = 2 * u - 1, 2 * v - 1
    wide = abs(a) > abs(b)
    radius = where(wide, a, b)
    eighths = where(wide, b, a) / copysign(max(abs(radius), 1e-20), radius)
    cosine, sine = on_circle(0.5 + eighths * 0.125)
    return radius * where(wide, cosine, sine), radius * where(wide, sine, cosine)


@inline
def cosine_hemisphere(u: Floats, v: Floats) -> Vec3:
    """A disk lifted to the hemisphere. The density is z / pi."""
    x, y = in_disk(u, v)
    return Vec3(x, y, sqrt(max(1 - x * x - y * y, 1e-12)))


@inline
def in_cone(height: Floats, u: Floats, v: Floats) -> Vec3:
    """Uniform over a cap of the unit sphere, by Archimedes' cylinder: 1 / (2 pi height).

    The height is 1 - cos(half angle): 1 for a hemisphere, and 2 for the whole sphere.
    """
    drop = height * u
    radius = sqrt(max(drop * (2 - drop), 0))
    x, y = on_circle(v)
    return Vec3(radius * x, radius * y, 1 - drop)


@inline
def sphere_by_rejection(u: Floats, v: Floats, key: Ints, sample: Ints) -> Vec3:
    """Uniform over the sphere (Marsaglia 1972). After (u, v), the tries are drawn from `key`."""
    a, b = 2 * u - 1, 2 * v - 1
    dimension = spread(0)
    while any_true(a * a + b * b >= 1):
        outside = a * a + b * b >= 1
        a = where(outside, 2 * draw_plain(key, sample, dimension) - 1, a)
        b = where(outside, 2 * draw_plain(key, sample, dimension + 1) - 1, b)
        dimension += 2
    square = a * a + b * b
    scale = 2 * sqrt(1 - square)
    return Vec3(a * scale, b * scale, 1 - 2 * square)


@inline
def in_triangle(u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Weights of the two edges, by a map of low distortion (Heitz 2019)."""
    return where(v > u, u * 0.5, u - v * 0.5), where(v > u, v - u * 0.5, v * 0.5)


@inline
def along_ramp(start: Floats, end: Floats, u: Floats) -> Floats:
    """A number from 0 to 1 whose density runs in a line from `start` to `end`."""
    total = max(start + end, 1e-30)
    a, b = start / total, end / total
    return min(u * (a + b) / max(a + sqrt((1 - u) * a * a + u * b * b), 1e-30), BELOW_ONE)


@inline
def pick(cdf: Ptr, first: Ints, count: int, u: Floats) -> tuple[Ints, Floats, Floats]:
    """Choose among `count` shares, whose running sum from 0 to 1 starts at `cdf[first]`.

    Return the choice, its chance, and `u` stretched back over [0, 1) for another use. The table
    must have SCAN spare entries at its end.
    """
    index = first
    while count > SCAN:
        half = count >> 1
        index, count = where(gather(cdf, index + half) <= u, index + half, index), count - half
    start = index
    for slot in range(WIDTH):
        sums = load_some(cdf, lane(start, slot), SCAN)
        passed = count_bits(to_bits((sums <= lane(u, slot)) & (numbers_like(sums) < count)))
        index = where(lane_numbers() == slot, start + (passed - 1), index)
    below, above = gather(cdf, index), gather(cdf, index + 1)
    chance = above - below
    return index - first, chance, min((u - below) / chance, BELOW_ONE)
