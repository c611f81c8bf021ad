"""Normalised Phong gloss over a diffuse base (Lafortune and Willems 1994), plus refraction."""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import broadcast, where
from ..math.functions import exp, log
from ..math.vec import dot, mean, orthonormal_basis, to_world
from ..sampling.warps import INV_PI, sample_cone, sample_cosine_hemisphere
from .interaction import SurfaceInteraction
from .interface import (
    BSDFEval,
    BSDFProperties,
    BSDFSample,
    BSDFType,
    masked,
    parameter_reader,
    reflect_z,
    specular_sample,
    to_sample,
)
from .microfacet import cos_refracted, refract

PARAMETERS = np.dtype(
    [
        ("diffuse", VEC3),
        ("specular", VEC3),
        ("transmission", VEC3),
        ("exponent", "f4"),
    ]
)
MAX_EXPONENT = 1e8  # Float32 cannot resolve a narrower lobe.
SERIES_BELOW = 0.02  # Near the lobe's axis a cosine rounds to 1, so 1 - cos is used instead.
_read = parameter_reader(PARAMETERS)


def properties(phong: Any) -> BSDFProperties:
    reflected, transmitted = (
        (phong["diffuse"] + phong["specular"]).sum(),
        phong["transmission"].sum(),
    )
    probability = transmitted / max(reflected + transmitted, 1e-20)
    return BSDFProperties(
        non_specular=reflected > 0,
        specular_probability=probability,
        ior=phong["ior"],
        diffuse=phong["diffuse"].any(),
        is_solid=transmitted > 0,
        roughness=0 if transmitted > 0 else 1,
        has_diffuse_base=phong["diffuse"].any(),
    )


@inline
def _gloss_probability(phong: Any, surface: SurfaceInteraction) -> Floats:
    share = mean(phong.specular) / max(mean(phong.specular + phong.diffuse), 1e-20)
    return share * (1 - surface.shader.specular_probability)


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    phong = _read(surface.data)
    return phong.diffuse + phong.specular + phong.transmission


@noinline
def evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    phong, off_axis = _read(surface.data), wi - reflect_z(surface.wo)
    exponent, one_minus_cos = min(phong.exponent, MAX_EXPONENT), 0.5 * dot(off_axis, off_axis)
    series = -one_minus_cos * (
        1 + one_minus_cos * (1 / 2 + one_minus_cos * (1 / 3 + one_minus_cos * (1 / 4)))
    )
    log_cosine = where(one_minus_cos < SERIES_BELOW, series, log(max(1 - one_minus_cos, 0)))
    lobe = where(one_minus_cos < 1, exp(exponent * log_cosine) * (0.5 * INV_PI), 0)
    gloss_probability, diffuse_pdf = _gloss_probability(phong, surface), wi.z * INV_PI
    diffuse_probability = max(1 - surface.shader.specular_probability - gloss_probability, 0)
    diffuse = phong.diffuse * diffuse_pdf
    value = diffuse + phong.specular * ((exponent + 2) * lobe * wi.z)
    pdf = gloss_probability * (exponent + 1) * lobe + diffuse_probability * diffuse_pdf
    return masked(wi.z > 0, BSDFEval(value, diffuse, pdf))


@noinline
def sample(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    phong, wo, transmission_probability = (
        _read(surface.data),
        surface.wo,
        surface.shader.specular_probability,
    )
    x = log(1 - u) / (min(phong.exponent, MAX_EXPONENT) + 1)
    one_minus_cos = where(-x < SERIES_BELOW, -x * (1 + x * (1 / 2 + x * (1 / 6))), 1 - exp(x))
    glossy = to_world(
        orthonormal_basis(reflect_z(wo)), sample_cone(one_minus_cos, broadcast(1.0), v)
    )
    is_glossy = u_lobe < transmission_probability + _gloss_probability(phong, surface)
    wi = where(is_glossy, glossy, sample_cosine_hemisphere(u, v))
    reflected = to_sample(wi, evaluate(scene, surface, wi), wi.z > 0)

    eta = where(surface.cos_ng > 0, surface.shader.ior, 1 / surface.shader.ior)
    wt = refract(wo, Vec3(broadcast(0.0), broadcast(0.0), broadcast(1.0)), eta)
    wt = where(cos_refracted(wo.z, eta) > 0, wt, reflect_z(wo))
    return where(
        u_lobe < transmission_probability,
        specular_sample(wt, phong.transmission / transmission_probability),
        reflected,
    )


BSDF = BSDFType(PARAMETERS, "diffuse", properties, evaluate, sample, albedo)
