"""Ward's isotropic gloss over a matte base, sampled as Walter (2005) corrects the 1992 paper."""

from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.functions import exp, log, on_circle
from ..math.lanes import Floats, Vec3
from ..math.memory import VEC3, Ptr
from ..math.simd import spread, sqrt, where
from ..math.vec import dot, mean, normalize, reflect
from ..sampling.warps import INVERSE_PI, cosine_hemisphere
from ..surfaces.surface import Surface
from .interface import Kind, Response, Scatter, Traits, only_if, parameter_reader, weighted

PARAMETERS = np.dtype([("diffuse", VEC3), ("specular", VEC3), ("slope_deviation", "f4")])
LEAST_DEVIATION = 1e-4  # Float32 cannot resolve a narrower lobe.
_read = parameter_reader(PARAMETERS)


@inline
def _gloss_chance(ward: Any) -> Floats:
    return mean(ward.specular) / max(mean(ward.specular + ward.diffuse), 1e-20)


@inline
def albedo(scene: Ptr, surface: Surface) -> Vec3:
    ward = _read(surface.found)
    return ward.diffuse + ward.specular


@outline
def evaluate(scene: Ptr, surface: Surface, wi: Vec3) -> Response:
    ward, wo = _read(surface.found), surface.wo
    half, alpha = normalize(wo + wi), max(ward.slope_deviation, LEAST_DEVIATION)
    tangent2 = (half.x * half.x + half.y * half.y) / (half.z * half.z)
    lobe = exp(-tangent2 / (alpha * alpha)) * (0.25 * INVERSE_PI) / (alpha * alpha)
    gloss_pdf = lobe / (dot(wo, half) * half.z * half.z * half.z)
    matte_pdf, chance = wi.z * INVERSE_PI, _gloss_chance(ward)
    diffuse = ward.diffuse * matte_pdf
    value = diffuse + ward.specular * (lobe * sqrt(wi.z / wo.z))
    return only_if(
        wi.z > 0, Response(value, diffuse, chance * gloss_pdf + (1 - chance) * matte_pdf)
    )


@outline
def sample(scene: Ptr, surface: Surface, u: Floats, v: Floats, lobe: Floats) -> Scatter:
    ward = _read(surface.found)
    tangent = max(ward.slope_deviation, LEAST_DEVIATION) * sqrt(max(-log(1 - u), 0))
    x, y = on_circle(v)
    glossy = reflect(surface.wo, normalize(Vec3(tangent * x, tangent * y, spread(1.0))))
    wi = where(lobe < _gloss_chance(ward), glossy, cosine_hemisphere(u, v))
    return weighted(wi, evaluate(scene, surface, wi), wi.z > 0)


KIND = Kind(PARAMETERS, lambda ward: Traits(matte=ward["diffuse"].any()), evaluate, sample, albedo)
