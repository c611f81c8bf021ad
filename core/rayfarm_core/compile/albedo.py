"""Integrate directional albedos. `kernel.bsdfs.energy_tables` says what each table holds.

A table is indexed by slice, function, roughness and the root of the cosine. If a slice has four
functions, the averages of the last two stand for those of the first two. The work is in float32,
since every process that renders such a material waits for it.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.kernel.bsdfs.energy_tables import (
    ANISOTROPY_STEPS,
    AZIMUTH_STEPS,
    COATING_STEPS,
    ETA_STEPS,
    MIN_ALPHA,
    MIN_SHEEN_ALPHA,
    TABLE_SIZE,
)
from rayfarm_core.kernel.bsdfs.principled.coating import COAT_F0

from .struct import Array

STEPS = np.arange(TABLE_SIZE + 1) / TABLE_SIZE
# Arrays are by roughness, by cosine and by sample.
_ALPHA = np.maximum(STEPS * STEPS, MIN_ALPHA).astype("f4")[:, None, None]
_COSINE = np.maximum(STEPS * STEPS, 1e-4).astype("f4")[:, None]
_SINE = np.sqrt(1 - _COSINE * _COSINE)
_MAX_SQRT_F0 = 0.98  # Of the greatest index.


class _Lattice(NamedTuple):
    """Fibonacci points in the unit square, whose second axis goes around a circle."""

    radial: Array
    x: Array
    y: Array


def _lattice(count: int, step: int, degrees: float) -> _Lattice:
    """Half a circle is enough for a lobe that is symmetric."""
    index = np.arange(count)
    angle = (index * step % count + 0.5) * (degrees / count)
    x, y = deterministic_math.cos_degrees(angle), deterministic_math.sin_degrees(angle)
    return _Lattice(*(each.astype("f4") for each in ((index + 0.5) / count, x, y)))


def _average(points: _Lattice, values: Array) -> Array:
    """Average over the samples, with the weights that their spacing needs."""
    return (2 * points.radial * values).mean(axis=-1)


def _visible_normals(points: _Lattice, alpha_x: Array, view: Any) -> tuple[Array, Array, Array]:
    """Sample the normals of GGX, as the kernel does. More of them lie in its tail."""
    x, y, z = alpha_x * view[0], _ALPHA * view[1], view[2]
    length = np.sqrt(x * x + y * y + z * z)
    x, y, z = x / length, y / length, z / length
    height = points.radial * points.radial * (1 + z)
    radius = np.sqrt(np.maximum(1 - (height - z) * (height - z), 0))
    x, y = alpha_x * (x + radius * points.x), _ALPHA * (y + radius * points.y)
    inverse = 1 / np.sqrt(x * x + y * y + height * height)
    return x * inverse, y * inverse, height * inverse


def _isotropic_normals(points: _Lattice) -> tuple[Array, Array]:
    """Return the cosines of the visible normals with the view and with +z."""
    x, _, z = _visible_normals(points, _ALPHA, (_SINE, 0, _COSINE))
    return np.clip(_SINE * x + _COSINE * z, 1e-6, 1), z


def _smith_g1(height: Array) -> Array:
    up = np.clip(height, 0, 1)
    return 2 * up / (up + np.sqrt(_ALPHA * _ALPHA * (1 - up * up) + up * up))


def _schlick_weight(cosine: Array) -> Array:
    square = (1 - cosine) * (1 - cosine)
    return square * square * (1 - cosine)


def _split_sum(points: _Lattice, kept: Array, schlick_weight: Array) -> list[Array]:
    bias = _average(points, kept * schlick_weight)
    return [_average(points, kept) - bias, bias]


@functools.cache
def _ggx() -> Array:
    points = _lattice(610, 377, 180)
    cosine, z = _isotropic_normals(points)
    kept = _smith_g1(2 * cosine * z - _COSINE)
    albedo = _average(points, kept)
    center = _average(points, kept * cosine) / albedo
    offset = cosine - center[..., None]
    variance = np.maximum(_average(points, kept * offset * offset) / albedo, 1e-12)
    shift = _average(points, kept * offset * offset * offset) / (2 * albedo * variance)
    spread = np.sqrt(variance + shift * shift)
    cosines, tilt = [center + shift - spread, center + shift + spread], shift / (2 * spread)
    split_sum = _split_sum(points, kept, _schlick_weight(cosine))
    return np.array([split_sum, cosines, [0.5 + tilt, 0.5 - tilt]])


def _anisotropic_split_sum(points: _Lattice, anisotropy: float, cos_azimuth: float) -> list[Array]:
    alpha_x = _ALPHA + (1 - _ALPHA) * (anisotropy * anisotropy)
    view = _SINE * cos_azimuth, _SINE * np.sqrt(np.float32(1 - cos_azimuth * cos_azimuth)), _COSINE
    x, y, z = _visible_normals(points, alpha_x, view)
    cosine = view[0] * x + view[1] * y + view[2] * z
    x, y = alpha_x * (2 * cosine * x - view[0]), _ALPHA * (2 * cosine * y - view[1])
    z = np.maximum(2 * cosine * z - view[2], 1e-10)
    return _split_sum(points, 2 * z / (z + np.sqrt(x * x + y * y + z * z)), _schlick_weight(cosine))


def _anisotropic_ggx() -> Array:
    points, roots = _lattice(144, 89, 360), np.arange(AZIMUTH_STEPS + 1) / AZIMUTH_STEPS
    # The share of all azimuths for which the kernel's interpolation takes each step.
    azimuths = np.sqrt(deterministic_math.cos_degrees((np.arange(360) + 0.5) / 4))
    shares = np.maximum(1 - abs(azimuths - roots[:, None]) * AZIMUTH_STEPS, 0).mean(axis=1)
    slices = []
    for step in range(ANISOTROPY_STEPS + 1):
        amount, cosines = step / ANISOTROPY_STEPS, (roots * roots).tolist()
        sums = np.array([_anisotropic_split_sum(points, amount, each) for each in cosines])
        average = (sums * shares[:, None, None, None]).sum(axis=0)
        slices += [[*each, *average] for each in sums]
    return np.array(slices)


def _schlick(cosine: Array, cos_theta_t: Array, eta: float) -> Array:
    f0 = (eta - 1) * (eta - 1) / ((eta + 1) * (eta + 1))
    return f0 + (min(50 * f0, 1) - f0) * _schlick_weight(cos_theta_t if eta < 1 else cosine)


def _dielectric(cosine: Array, cos_theta_t: Array, eta: float) -> Array:
    perpendicular = (cosine - eta * cos_theta_t) / (cosine + eta * cos_theta_t)
    parallel = (eta * cosine - cos_theta_t) / (eta * cosine + cos_theta_t)
    return 0.5 * (perpendicular * perpendicular + parallel * parallel)


def _solid_loss(fresnel: Callable[[Array, Array, float], Array]) -> Array:
    points = _lattice(233, 144, 180)
    cosine, z = _isotropic_normals(points)
    reflected, sine2, slices = _smith_g1(2 * cosine * z - _COSINE), 1 - cosine * cosine, []
    for step in range(ETA_STEPS + 1):
        root = 2 * step / ETA_STEPS - 1
        sqrt_f0 = min(max(root * abs(root), -_MAX_SQRT_F0), _MAX_SQRT_F0)
        eta = (1 + sqrt_f0) / (1 - sqrt_f0)
        cos_theta_t = np.sqrt(np.maximum(1 - sine2 / (eta * eta), 0))
        refracted = _smith_g1(_COSINE / eta - z * (cosine / eta - cos_theta_t))
        kept = np.where(cos_theta_t > 0, refracted, reflected)
        loss = _average(points, 1 - kept)
        change = _average(points, (kept - reflected) * fresnel(cosine, cos_theta_t, eta))
        slices.append([loss, loss + change])
    return np.array(slices)


def _interpolator(cosine: Array) -> Callable[[Array], Array]:
    """Make `at(rows)`, which looks up functions of the root of the cosine, as the kernel does."""
    position = np.sqrt(np.clip(cosine, 0, 0.99999)) * TABLE_SIZE
    column = position.astype(np.intp)
    weight = position - np.floor(position)
    return lambda rows: rows.take(column, axis=-1) + np.diff(rows).take(column, axis=-1) * weight


def _sheen_lobe() -> tuple[Array, Array]:
    """Return the cosines of rings of directions, and what a white sheen sends into each."""
    roots = (np.arange(48) + 0.5) / 48  # More rings near the horizon, where the lobe lies.
    azimuths = (np.arange(12) + 0.5) * (180 / 12)
    x, y = deterministic_math.cos_degrees(azimuths), deterministic_math.sin_degrees(azimuths)
    up, cosine, sine = (roots * roots)[:, None], _COSINE[..., None], _SINE[..., None]
    ring = np.sqrt(1 - up * up)
    across2 = (sine + ring * x) * (sine + ring * x) + ring * ring * y * y
    log_sine = deterministic_math.log(across2 / (across2 + (cosine + up) * (cosine + up))) / 2
    weight = roots[:, None] * up / (2 * len(roots) * (up + cosine - up * cosine))
    lobe = [
        (deterministic_math.exp(sharpness * log_sine) * (2 + sharpness) * weight).mean(axis=-1)
        for sharpness in 1 / np.maximum(STEPS * STEPS, MIN_SHEEN_ALPHA)
    ]
    return up.ravel().astype("f4"), np.array(lobe, "f4")


def _coating() -> Array:
    ring_cosines, lobe = _sheen_lobe()
    at_rings, raw = _interpolator(ring_cosines), lobe.sum(axis=-1)
    lobe /= np.maximum(np.maximum(raw[..., None], at_rings(raw)[:, None]), 1)
    ggx_scale, ggx_bias = _ggx()[0]
    sheen, coat = np.minimum(lobe.sum(axis=-1), 1), COAT_F0 * ggx_scale + ggx_bias

    points = _lattice(89, 55, 180)
    cosine, z = _isotropic_normals(points)
    height = 2 * cosine * z - _COSINE
    at_reflections, kept, weight = _interpolator(height), _smith_g1(height), _schlick_weight(cosine)
    slices, stride = [[raw, sheen] * 2], TABLE_SIZE // COATING_STEPS
    for upper in (*coat[::stride], *sheen[::stride]):
        excess = np.maximum(at_reflections(upper) - upper[:, None], 0)
        scale, bias = _split_sum(points, kept * excess, weight)
        taken = upper * np.maximum(1 - ggx_scale - ggx_bias, 0) - scale - bias
        slices.append([scale, bias, taken, upper * ggx_bias + bias])
    for upper in coat[::stride]:
        slices.append([(lobe * np.maximum(at_rings(upper) - upper[:, None], 0)).sum(axis=-1)] * 4)
    return np.array(slices)


INTEGRATORS: dict[str, Callable[[], Array]] = {
    "ggx": _ggx,
    "anisotropic_ggx": _anisotropic_ggx,
    "coating": _coating,
    "schlick_loss": functools.partial(_solid_loss, _schlick),
    "dielectric_loss": functools.partial(_solid_loss, _dielectric),
}
