"""Fit each region's mixture by weighted expectation maximization (EM).

The BSDF is one more component, of fixed shape. So the lobes learn only what the BSDF misses, and
the share of the bounces to guide is fitted with them.
"""

from typing import NamedTuple

import numpy as np

from ..backend.entry import kernel
from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr, pointer_to
from ..backend.simd import broadcast_n, clamp, fma, iota_like, sqrt, where
from ..math.vec import ONE, ZERO, cross, dot, f32, normalize, orthonormal_basis, to_world
from .layout import LOBES, MIXTURE, REGION
from .lobes import DEGREES_OF_FREEDOM, Lobes, load_lobes, project, store_lobes, sum_over_lobes

FIT_SAMPLE = np.dtype(
    [
        ("offset", VEC3),
        ("direction", VEC3),
        ("bsdf_pdf", "f4"),
        ("breadth", "f4"),
        ("weight", "f4"),  # Those of a region add up to 1.
        ("gap", "f4"),  # Scratch: 1 - the cosine to the nearest lobe so far.
    ]
)
MIXTURE_FIT = np.dtype(
    [
        ("samples", pointer_to(FIT_SAMPLE)),
        ("starts", pointer_to("i4")),  # Of each region's samples, and then their end.
        ("regions", pointer_to(REGION)),
        ("mixtures", pointer_to(MIXTURE)),
        ("region_count", "i4"),
        ("iterations", "i4"),
        ("blur", "f4"),  # The variance that a lobe gains, times its effective number of samples.
    ]
)
_FIRST_SHARPNESS = 1.5
_MIN_VARIANCE, _MAX_VARIANCE = 1e-5, 0.5  # Of the slope.
_MIN_WEIGHT = 1e-3
_GOLDEN_FRACTION = f32(0.618034)


class Moments(NamedTuple):
    """Weighted sums over rays, of two coordinates and their products."""

    x: Floats
    y: Floats
    xx: Floats
    xy: Floats
    yy: Floats


class Sums(NamedTuple):
    share: Floats  # Of the samples' weight that each lobe explains.
    share_squares: Floats
    weight: Floats  # Of the moments. Student's t gives less to the samples in a lobe's tail.
    slopes: Moments
    offsets: Moments  # Where the rays cross the plane through the region's center.
    crossed: Vec3  # The products of the two: xx, xy + yx, and yy.


@inline
def _first_lobes(samples: Ptr, count: int) -> Lobes:
    """Spread the lobes over the samples' directions, as k-means++ does."""
    zero = broadcast_n(0.0, LOBES)
    axis, total, fraction = Vec3(zero, zero, zero + 1), ONE, f32(0.5)
    for lobe in range(LOBES if count else 0):
        left, chosen = total * fraction, 0
        while chosen < count - 1 and left > samples[chosen].weight * samples[chosen].gap:
            left, chosen = left - samples[chosen].weight * samples[chosen].gap, chosen + 1
        direction, total = samples[chosen].direction, ZERO
        axis = where(iota_like(zero) == lobe, direction, axis)
        for index in range(count):
            sample = samples[index]
            sample.gap = min(sample.gap, max(ONE - dot(direction, sample.direction), ZERO))
            total += sample.weight * sample.gap
        fraction += _GOLDEN_FRACTION
        fraction -= f32(fraction >= ONE)
    tangent, bitangent, _ = orthonormal_basis(axis)
    sharpness = zero + _FIRST_SHARPNESS
    return Lobes(tangent, bitangent, axis, sharpness, sharpness, zero, zero + 1 / LOBES)


@inline
def _add(sums: Moments, weight: Floats, x: Floats, y: Floats) -> Moments:
    wx, wy = weight * x, weight * y
    return Moments(
        sums.x + wx, sums.y + wy, fma(wx, x, sums.xx), fma(wx, y, sums.xy), fma(wy, y, sums.yy)
    )


@inline
def _expect(lobes: Lobes, probability: float, samples: Ptr, count: int) -> tuple[Sums, f32]:
    """Share each sample among the lobes. Also return the weight that the BSDF won from them."""
    zero, declined = broadcast_n(0.0, LOBES), ZERO
    none = Moments(zero, zero, zero, zero, zero)
    sums = Sums(zero, zero, zero, none, none, Vec3(zero, zero, zero))
    for index in range(count):
        sample = samples[index]
        ray, guided = project(lobes, sample.offset, sample.direction), probability * sample.breadth
        pdf = guided * sum_over_lobes(ray.density) + (ONE - guided) * sample.bsdf_pdf
        declined += sample.weight / pdf * sample.bsdf_pdf * (sample.breadth - guided)
        share = ray.density * (guided * sample.weight / pdf)
        share = where(share > 1e-15, share, 0)
        weight, sx, sy = share * ray.falloff, ray.slope_x, ray.slope_y
        ox, oy = fma(-ray.offset.z, sx, ray.offset.x), fma(-ray.offset.z, sy, ray.offset.y)
        sums = Sums(
            share=sums.share + share,
            share_squares=fma(share, sample.weight, sums.share_squares),
            weight=sums.weight + weight,
            slopes=_add(sums.slopes, weight, sx, sy),
            offsets=_add(sums.offsets, weight, ox, oy),
            crossed=fma(Vec3(sx * ox, fma(sx, oy, sy * ox), sy * oy), weight, sums.crossed),
        )
    return sums, declined


@inline
def _centered(sums: Moments, scale: Floats) -> Moments:
    """The means and covariances."""
    x, y = sums.x * scale, sums.y * scale
    return Moments(x, y, sums.xx * scale - x * x, sums.xy * scale - x * y, sums.yy * scale - y * y)


@inline
def _sharpness(variance: Floats) -> Floats:
    return 1 / sqrt(DEGREES_OF_FREEDOM * clamp(variance, _MIN_VARIANCE, _MAX_VARIANCE))


@inline
def _maximize(lobes: Lobes, sums: Sums, radius: float, blur: float) -> Lobes:
    scale = 1 / max(sums.weight, 1e-20)
    slope, offset = _centered(sums.slopes, scale), _centered(sums.offsets, scale)
    means = Vec3(slope.x * offset.x, slope.x * offset.y + slope.y * offset.x, slope.y * offset.y)
    crossed = sums.crossed * scale - means
    count = max(sums.share * sums.share / max(sums.share_squares, 1e-30), 0.25)  # Effective.

    # Rays toward one point have slopes that fall with their offsets, by its inverse distance.
    # The ridge draws that toward 0 where the samples are too few to tell.
    wx = lobes.tangent_sharpness * lobes.tangent_sharpness
    wy = lobes.bitangent_sharpness * lobes.bitangent_sharpness
    spread = wx * offset.xx + wy * offset.yy + radius * radius / count
    inverse = clamp(-(wx * crossed.x + wy * crossed.z) / spread, 0, f32(2) / radius)

    gain = sums.weight / max(sums.share, 1e-20) * (1 + 2 / DEGREES_OF_FREEDOM)
    xx = gain * (slope.xx + inverse * (2 * crossed.x + inverse * offset.xx))
    xy = gain * (slope.xy + inverse * (crossed.y + inverse * offset.xy))
    yy = gain * (slope.yy + inverse * (2 * crossed.z + inverse * offset.yy))
    half = 0.5 * (xx - yy)  # The covariance's eigenvalues are its mean diagonal +- `root`.
    root, middle = sqrt(half * half + xy * xy) + 1e-12, 0.5 * (xx + yy)
    middle += (blur + 0.25 * root) / count
    x, y = where(half >= 0, (half + root, xy), (xy, root - half))

    frame = lobes.tangent, lobes.bitangent, lobes.axis
    center = Vec3(slope.x + inverse * offset.x, slope.y + inverse * offset.y, 0 * half + 1)
    axis, major = normalize(to_world(frame, center)), to_world(frame, Vec3(x, y, 0 * half))
    bitangent = normalize(cross(axis, major))
    weight = sums.share + max(sum_over_lobes(sums.share), f32(1e-20)) * f32(_MIN_WEIGHT)
    return Lobes(
        tangent=cross(bitangent, axis),
        bitangent=bitangent,
        axis=axis,
        tangent_sharpness=_sharpness(middle + root),
        bitangent_sharpness=_sharpness(middle - root),
        inverse_distance=inverse,
        weight=weight / sum_over_lobes(weight),
    )


@kernel(MIXTURE_FIT)
def fit_mixtures(fit: Ptr) -> None:
    for index in range(fit.region_count):
        region, mixture = fit.regions[index], fit.mixtures[index]
        samples, count = fit.samples + fit.starts[index], fit.starts[index + 1] - fit.starts[index]
        store_lobes(mixture, _first_lobes(samples, count))
        region.probability = f32(0.5) if count else ZERO
        for _ in range(fit.iterations if count else 0):
            lobes = load_lobes(mixture)
            sums, declined = _expect(lobes, region.probability, samples, count)
            store_lobes(mixture, _maximize(lobes, sums, region.radius, fit.blur))
            guided = sum_over_lobes(sums.share)
            region.probability = min(guided / (guided + declined + f32(1e-20)), f32(0.95))
