"""Ward's isotropic gloss over a diffuse base, sampled as Walter (2005) corrects the 1992 paper."""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import broadcast, sqrt, where
from ..math.functions import exp, log, sincos_turns
from ..math.vec import dot, mean, normalize, reflect
from ..sampling.warps import INV_PI, sample_cosine_hemisphere
from .interaction import SurfaceInteraction
from .interface import (
    BSDFEval,
    BSDFProperties,
    BSDFSample,
    BSDFType,
    masked,
    parameter_reader,
    to_sample,
)

PARAMETERS = np.dtype([("diffuse", VEC3), ("specular", VEC3), ("slope_deviation", "f4")])
MIN_DEVIATION = 1e-4  # Float32 cannot resolve a narrower lobe.
_read = parameter_reader(PARAMETERS)


def properties(ward: Any) -> BSDFProperties:
    return BSDFProperties(diffuse=ward["diffuse"].any())


@inline
def _gloss_probability(ward: Any) -> Floats:
    return mean(ward.specular) / max(mean(ward.specular + ward.diffuse), 1e-20)


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    ward = _read(surface.data)
    return ward.diffuse + ward.specular


@noinline
def evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    ward, wo = _read(surface.data), surface.wo
    wh, alpha = normalize(wo + wi), max(ward.slope_deviation, MIN_DEVIATION)
    tangent2 = (wh.x * wh.x + wh.y * wh.y) / (wh.z * wh.z)
    lobe = exp(-tangent2 / (alpha * alpha)) * (0.25 * INV_PI) / (alpha * alpha)
    gloss_pdf = lobe / (dot(wo, wh) * wh.z * wh.z * wh.z)
    diffuse_pdf, probability = wi.z * INV_PI, _gloss_probability(ward)
    diffuse = ward.diffuse * diffuse_pdf
    value = diffuse + ward.specular * (lobe * sqrt(wi.z / wo.z))
    return masked(
        wi.z > 0,
        BSDFEval(value, diffuse, probability * gloss_pdf + (1 - probability) * diffuse_pdf),
    )


@noinline
def sample(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    ward = _read(surface.data)
    tangent = max(ward.slope_deviation, MIN_DEVIATION) * sqrt(max(-log(1 - u), 0))
    x, y = sincos_turns(v)
    glossy = reflect(surface.wo, normalize(Vec3(tangent * x, tangent * y, broadcast(1.0))))
    wi = where(u_lobe < _gloss_probability(ward), glossy, sample_cosine_hemisphere(u, v))
    return to_sample(wi, evaluate(scene, surface, wi), wi.z > 0)


BSDF = BSDFType(PARAMETERS, "diffuse", properties, evaluate, sample, albedo)
