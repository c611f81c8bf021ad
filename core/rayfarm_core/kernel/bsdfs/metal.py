"""A conductor with exact Fresnel reflectance, smooth or with GGX microfacets."""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import broadcast, where
from ..math.vec import broadcast3, dot, normalize, reflect
from .interaction import SurfaceInteraction
from .interface import BSDFEval, BSDFProperties, BSDFSample, BSDFType, masked, parameter_reader
from .microfacet import (
    MIN_ROUGHNESS,
    alpha_of,
    conductor_fresnel,
    sample_vndf,
    smith_g1,
    vndf_reflection_pdf,
)

PARAMETERS = np.dtype([("eta", VEC3), ("k", VEC3), ("roughness", "f4")])
_read = parameter_reader(PARAMETERS)


def properties(metal: Any) -> BSDFProperties:
    rough = metal["roughness"] >= MIN_ROUGHNESS
    return BSDFProperties(non_specular=rough, specular_probability=not rough)


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    metal = _read(surface.data)
    return conductor_fresnel(broadcast(1.0), metal.eta, metal.k)


@noinline
def evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    metal, wh = _read(surface.data), normalize(surface.wo + wi)
    alpha = alpha_of(metal.roughness)
    pdf = vndf_reflection_pdf(alpha, surface.wo, wh)
    value = conductor_fresnel(dot(wi, wh), metal.eta, metal.k) * (smith_g1(alpha, wi) * pdf)
    return masked((alpha > 0) & (wi.z > 0), BSDFEval(value, broadcast3(0.0), pdf))


@noinline
def sample(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    metal, wo = _read(surface.data), surface.wo
    alpha = alpha_of(metal.roughness)
    wh = sample_vndf(alpha, wo, u, v)
    wi = reflect(wo, wh)
    weight = conductor_fresnel(dot(wo, wh), metal.eta, metal.k) * smith_g1(alpha, wi)
    pdf = where(alpha > 0, vndf_reflection_pdf(alpha, wo, wh), 0)
    return BSDFSample(wi, where(wi.z > 0, weight, 0.0), broadcast3(0.0), pdf)


BSDF = BSDFType(PARAMETERS, None, properties, evaluate, sample, albedo)
