"""A conductor with exact Fresnel reflectance, polished or with GGX microfacets."""

from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.lanes import Floats, Vec3
from ..math.memory import VEC3, Ptr
from ..math.simd import spread, where
from ..math.vec import dot, grey, normalize, reflect
from ..surfaces.surface import Surface
from .interface import Kind, Response, Scatter, Traits, only_if, parameter_reader
from .microfacets import (
    POLISHED_BELOW,
    alpha_of,
    conductor_fresnel,
    reflection_pdf,
    unmasked,
    visible_normal,
)

PARAMETERS = np.dtype([("eta", VEC3), ("k", VEC3), ("roughness", "f4")])
_read = parameter_reader(PARAMETERS)


def traits(metal: Any) -> Traits:
    return Traits() if metal["roughness"] >= POLISHED_BELOW else Traits(False, specular_chance=1)


@inline
def albedo(scene: Ptr, surface: Surface) -> Vec3:
    metal = _read(surface.found)
    return conductor_fresnel(spread(1.0), metal.eta, metal.k)


@outline
def evaluate(scene: Ptr, surface: Surface, wi: Vec3) -> Response:
    metal, half = _read(surface.found), normalize(surface.wo + wi)
    alpha = alpha_of(metal.roughness)
    pdf = reflection_pdf(alpha, surface.wo, half)
    value = conductor_fresnel(dot(wi, half), metal.eta, metal.k) * (unmasked(alpha, wi) * pdf)
    return only_if((alpha > 0) & (wi.z > 0), Response(value, grey(0.0), pdf))


@outline
def sample(scene: Ptr, surface: Surface, u: Floats, v: Floats, lobe: Floats) -> Scatter:
    metal, wo = _read(surface.found), surface.wo
    alpha = alpha_of(metal.roughness)
    half = visible_normal(alpha, wo, u, v)
    wi = reflect(wo, half)
    weight = conductor_fresnel(dot(wo, half), metal.eta, metal.k) * unmasked(alpha, wi)
    pdf = where(alpha > 0, reflection_pdf(alpha, wo, half), 0)
    return Scatter(wi, where(wi.z > 0, weight, 0.0), grey(0.0), pdf)


KIND = Kind(PARAMETERS, traits, evaluate, sample, albedo)
