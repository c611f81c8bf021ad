"""The mean reflectance and transmittance of a rough dielectric boundary, by quadrature."""

import functools
import math
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats

_COSINE_STEPS, _SLOPE_STEPS, _AZIMUTH_STEPS = 32, 32, 8
_SMOOTH_COSINE_STEPS = 2048


class MeanAlbedo(NamedTuple):
    """Shares of diffuse light, after single scattering."""

    reflected: float
    transmitted: float
    schlick: float  # What is reflected if the Fresnel term is Schlick's.


def _midpoints(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _masking(cosine: Floats, alpha: float, is_beckmann: bool) -> Floats:
    """Smith's G1, which is 0 below the horizon. For Beckmann, the fit of Walter et al. 2007."""
    squared = np.maximum(cosine * cosine, 1e-12)
    slope_squared = alpha * alpha * (1 - squared).clip(min=0) / squared
    if not is_beckmann:
        return (cosine > 0) * 2 / (1 + np.sqrt(1 + slope_squared))
    a = 1 / np.sqrt(np.maximum(slope_squared, 1 / 1.6**2))
    return (cosine > 0) * np.minimum((3.535 + 2.181 * a) * a / (1 + (2.276 + 2.577 * a) * a), 1)


@functools.lru_cache(maxsize=1024)
def mean_albedo(eta: float, alpha: float, is_beckmann: bool = False) -> MeanAlbedo:
    """Average over the cosine-weighted hemisphere. `eta` is the far side's relative index."""
    steps = (_COSINE_STEPS, _SLOPE_STEPS, _AZIMUTH_STEPS) if alpha else (_SMOOTH_COSINE_STEPS, 1, 1)
    cosine, root = _midpoints(steps[0])[:, None, None], _midpoints(steps[1])[:, None]
    tail = root * root  # The share of the normals that are steeper. The root resolves GGX's tail.
    slope = alpha * np.sqrt(-deterministic_math.log(tail) if is_beckmann else 1 / tail - 1)
    normal_z = 1 / np.sqrt(1 + slope * slope)
    azimuth = deterministic_math.cos_degrees(180 * _midpoints(steps[2]))
    incident = (normal_z * (np.sqrt(1 - cosine * cosine) * slope * azimuth + cosine)).clip(0, 1)
    # The density of the visible normals, normalized for each direction, times 2 cos.
    weights = incident / normal_z * root
    totals = np.array([math.fsum(each.ravel()) for each in weights])[:, None, None]
    weights *= 2 * cosine / (totals * steps[0])

    refracted = np.sqrt((1 - (1 - incident * incident) / (eta * eta)).clip(min=0))
    s = (incident - eta * refracted) / np.maximum(incident + eta * refracted, 1e-30)
    p = (eta * incident - refracted) / np.maximum(eta * incident + refracted, 1e-30)
    fresnel = (s * s + p * p) / 2
    above = weights * _masking(2 * incident * normal_z - cosine, alpha, is_beckmann)
    depth = cosine / eta - (incident / eta - refracted) * normal_z
    below = weights * _masking(depth, alpha, is_beckmann)
    f0, grazing = normal_reflectance(eta), 1 - incident
    schlick = f0 + (min(50 * f0, 1) - f0) * np.square(np.square(grazing)) * grazing
    shares = above * fresnel, below * (1 - fresnel), above * schlick
    return MeanAlbedo(*(math.fsum(each.ravel().tolist()) for each in shares))


def normal_reflectance(eta: float) -> float:
    root = (eta - 1) / (eta + 1)
    return root * root
