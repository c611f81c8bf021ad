"""A dielectric with exact Fresnel reflectance, polished or with GGX microfacets."""

from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.lanes import Floats, Vec3
from ..math.memory import VEC3, Ptr
from ..math.simd import any_true, spread, where
from ..math.vec import ONE, dot, grey, reflect
from ..surfaces.surface import Surface
from .interface import Kind, Response, Scatter, Traits, only_if, parameter_reader
from .microfacets import (
    POLISHED_BELOW,
    UNBENDING_WITHIN,
    alpha_of,
    dielectric_fresnel,
    half_vector,
    reflection_pdf,
    refract,
    unmasked,
    visible_normal,
)

PARAMETERS = np.dtype(
    [("transmittance", VEC3), ("reflectance", VEC3), ("ior", "f4"), ("roughness", "f4")]
)
_read = parameter_reader(PARAMETERS)


def traits(glass: Any) -> Traits:
    rough = glass["roughness"] >= POLISHED_BELOW and abs(glass["ior"] - ONE) > UNBENDING_WITHIN
    return Traits(rough, rough, specular_chance=not rough, ior=glass["ior"])


@inline
def _alpha_and_eta(glass: Any, surface: Surface) -> tuple[Floats, Floats]:
    alpha = where(abs(glass.ior - 1) > UNBENDING_WITHIN, alpha_of(glass.roughness), 0)
    return alpha, where(surface.cos_front > 0, glass.ior, 1 / glass.ior)


@inline
def albedo(scene: Ptr, surface: Surface) -> Vec3:
    return _read(surface.found).transmittance


@outline
def evaluate(scene: Ptr, surface: Surface, wi: Vec3) -> Response:
    glass, wo, crosses = _read(surface.found), surface.wo, wi.z < 0
    alpha, eta = _alpha_and_eta(glass, surface)
    half, stretch, possible = half_vector(wo, wi, where(crosses, eta, 1))
    fresnel = dielectric_fresnel(dot(wo, half), eta)
    pdf = reflection_pdf(alpha, wo, half) * stretch * where(crosses, 1 - fresnel, fresnel)
    value = where(crosses, glass.transmittance, glass.reflectance) * (unmasked(alpha, wi) * pdf)
    return only_if(possible & (alpha > 0), Response(value, grey(0.0), pdf))


@outline
def sample(scene: Ptr, surface: Surface, u: Floats, v: Floats, lobe: Floats) -> Scatter:
    glass, wo = _read(surface.found), surface.wo
    alpha, eta = _alpha_and_eta(glass, surface)
    half = visible_normal(alpha, wo, u, v)
    crosses = lobe >= dielectric_fresnel(dot(wo, half), eta)
    wi = where(crosses, refract(wo, half, eta), reflect(wo, half))
    weight = where(crosses, glass.transmittance, glass.reflectance) * unmasked(alpha, wi)
    valid, pdf = where(crosses, -wi.z, wi.z) > 0, spread(0.0)
    if any_true(alpha > 0):
        pdf = where(alpha > 0, max(evaluate(scene, surface, wi).pdf, 1e-20), 0)
    return Scatter(wi, where(valid, weight, 0.0), grey(0.0), pdf)


KIND = Kind(PARAMETERS, traits, evaluate, sample, albedo)
