"""From uniform numbers to points and directions. Directions are about +z."""

import math

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.simd import any_true, broadcast, copysign, sqrt, where
from ..math.functions import sincos_turns
from .sobol import hash_1d

INV_PI = 1 / math.pi
ONE_MINUS_EPSILON = 1 - 2.0**-24


@inline
def sample_disk(u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Shirley and Chiu's concentric map, which keeps strata compact."""
    a, b = 2 * u - 1, 2 * v - 1
    wide = abs(a) > abs(b)
    radius = where(wide, a, b)
    eighths = where(wide, b, a) / copysign(max(abs(radius), 1e-20), radius)
    cosine, sine = sincos_turns(0.5 + eighths * 0.125)
    return radius * where(wide, cosine, sine), radius * where(wide, sine, cosine)


@inline
def sample_cosine_hemisphere(u: Floats, v: Floats) -> Vec3:
    """A disk lifted to the hemisphere. The pdf is z / pi."""
    x, y = sample_disk(u, v)
    return Vec3(x, y, sqrt(max(1 - x * x - y * y, 1e-12)))


@inline
def sample_cone(one_minus_cos_max: Floats, u: Floats, v: Floats) -> Vec3:
    """Sample a cone uniformly, with a pdf of 1 / (2 pi one_minus_cos_max).

    `one_minus_cos_max` is 1 for a hemisphere, and 2 for the whole sphere.
    """
    one_minus_cos = one_minus_cos_max * u
    radius = sqrt(max(one_minus_cos * (2 - one_minus_cos), 0))
    x, y = sincos_turns(v)
    return Vec3(radius * x, radius * y, 1 - one_minus_cos)


@inline
def sample_sphere_by_rejection(u: Floats, v: Floats, seed: Ints, sample: Ints) -> Vec3:
    """Uniform over the sphere (Marsaglia 1972). Retries are hashed from `seed`."""
    a, b = 2 * u - 1, 2 * v - 1
    dimension = broadcast(0)
    while any_true(a * a + b * b >= 1):
        outside = a * a + b * b >= 1
        a = where(outside, 2 * hash_1d(seed, sample, dimension) - 1, a)
        b = where(outside, 2 * hash_1d(seed, sample, dimension + 1) - 1, b)
        dimension += 2
    square = a * a + b * b
    scale = 2 * sqrt(1 - square)
    return Vec3(a * scale, b * scale, 1 - 2 * square)


@inline
def sample_triangle(u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Uniform barycentrics of the last two corners, by a map of low distortion (Heitz 2019)."""
    return where(v > u, u * 0.5, u - v * 0.5), where(v > u, v - u * 0.5, v * 0.5)


@inline
def sample_linear(start: Floats, end: Floats, u: Floats) -> Floats:
    """Sample [0, 1) with a pdf that is linear, in proportion from `start` to `end`."""
    total = max(start + end, 1e-30)
    a, b = start / total, end / total
    return min(u * (a + b) / max(a + sqrt((1 - u) * a * a + u * b * b), 1e-30), ONE_MINUS_EPSILON)
