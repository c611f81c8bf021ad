"""A dielectric with exact Fresnel reflectance, smooth or with GGX microfacets."""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import any_true, broadcast, where
from ..math.vec import ONE, broadcast3, dot, reflect
from .interaction import SurfaceInteraction
from .interface import BSDFEval, BSDFProperties, BSDFSample, BSDFType, masked, parameter_reader
from .microfacet import (
    INDEX_MATCHED_EPS,
    MIN_ROUGHNESS,
    alpha_of,
    dielectric_fresnel,
    half_vector,
    refract,
    sample_vndf,
    smith_g1,
    vndf_reflection_pdf,
)

PARAMETERS = np.dtype(
    [("transmittance", VEC3), ("reflectance", VEC3), ("ior", "f4"), ("roughness", "f4")]
)
_read = parameter_reader(PARAMETERS)


def properties(glass: Any) -> BSDFProperties:
    rough = glass["roughness"] >= MIN_ROUGHNESS and abs(glass["ior"] - ONE) > INDEX_MATCHED_EPS
    return BSDFProperties(
        non_specular=rough,
        transmissive=rough,
        specular_probability=not rough,
        ior=glass["ior"],
        absorption=glass["absorption"],
    )


@inline
def _alpha_and_eta(glass: Any, surface: SurfaceInteraction) -> tuple[Floats, Floats]:
    alpha = where(abs(glass.ior - 1) > INDEX_MATCHED_EPS, alpha_of(glass.roughness), 0)
    return alpha, where(surface.cos_ng > 0, glass.ior, 1 / glass.ior)


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    return _read(surface.data).transmittance


@noinline
def evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    glass, wo, is_transmission = _read(surface.data), surface.wo, wi.z < 0
    alpha, eta = _alpha_and_eta(glass, surface)
    wh, jacobian, valid = half_vector(wo, wi, where(is_transmission, eta, 1))
    fresnel = dielectric_fresnel(dot(wo, wh), eta)
    pdf = (
        vndf_reflection_pdf(alpha, wo, wh) * jacobian * where(is_transmission, 1 - fresnel, fresnel)
    )
    value = where(is_transmission, glass.transmittance, glass.reflectance) * (
        smith_g1(alpha, wi) * pdf
    )
    return masked(valid & (alpha > 0), BSDFEval(value, broadcast3(0.0), pdf))


@noinline
def sample(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    glass, wo = _read(surface.data), surface.wo
    alpha, eta = _alpha_and_eta(glass, surface)
    wh = sample_vndf(alpha, wo, u, v)
    is_transmission = u_lobe >= dielectric_fresnel(dot(wo, wh), eta)
    wi = where(is_transmission, refract(wo, wh, eta), reflect(wo, wh))
    weight = where(is_transmission, glass.transmittance, glass.reflectance) * smith_g1(alpha, wi)
    valid, pdf = where(is_transmission, -wi.z, wi.z) > 0, broadcast(0.0)
    if any_true(alpha > 0):
        pdf = where(alpha > 0, max(evaluate(scene, surface, wi).pdf, 1e-20), 0)
    return BSDFSample(wi, where(valid, weight, 0.0), broadcast3(0.0), pdf)


BSDF = BSDFType(PARAMETERS, "transmittance", properties, evaluate, sample, albedo)
