"""A conductor with exact Fresnel reflectance, smooth or with GGX microfacets."""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import broadcast, where
from ..math.vec import broadcast3, dot, normalize, reflect
from .energy_tables import read_energy_tables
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
from .multiple_scattering import (
    Compensation,
    conductor_tint,
    reflection_loss,
    with_multiple_scattering,
)

PARAMETERS = np.dtype(
    [
        *((name, VEC3) for name in ("eta", "k")),
        *((name, "f4") for name in ("roughness", "multiple_scattering")),
        ("reflectance", VEC3),
    ]
)
_read = parameter_reader(PARAMETERS)


def properties(metal: Any) -> BSDFProperties:
    rough = metal["roughness"] >= MIN_ROUGHNESS
    is_compensated = rough and metal["multiple_scattering"] > 0
    return BSDFProperties(
        non_specular=rough,
        specular_probability=not rough,
        roughness=metal["roughness"],
        has_optional_lobes=is_compensated,
        energy_tables=("ggx",) if is_compensated else (),
    )


@inline
def _fresnel(metal: Any, cosine: Floats) -> Vec3:
    return conductor_fresnel(cosine, metal.eta, metal.k) * metal.reflectance


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    return _fresnel(_read(surface.data), broadcast(1.0))


@noinline
def _evaluate_single(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    metal, wh = _read(surface.data), normalize(surface.wo + wi)
    alpha = alpha_of(metal.roughness)
    pdf = vndf_reflection_pdf(alpha, surface.wo, wh)
    value = _fresnel(metal, dot(wi, wh)) * (smith_g1(alpha, wi) * pdf)
    return masked((alpha > 0) & (wi.z > 0), BSDFEval(value, broadcast3(0.0), pdf))


@noinline
def _sample_single(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    metal, wo = _read(surface.data), surface.wo
    alpha = alpha_of(metal.roughness)
    wh = sample_vndf(alpha, wo, u, v)
    wi = reflect(wo, wh)
    weight = _fresnel(metal, dot(wo, wh)) * smith_g1(alpha, wi)
    pdf = where(alpha > 0, vndf_reflection_pdf(alpha, wo, wh), 0)
    return BSDFSample(wi, where(wi.z > 0, weight, 0.0), broadcast3(0.0), pdf)


@inline
def _is_compensated(surface: SurfaceInteraction) -> Mask:
    metal = _read(surface.data)
    return (metal.multiple_scattering > 0) & (metal.roughness >= MIN_ROUGHNESS)


@inline
def _loss(scene: Ptr, surface: SurfaceInteraction, cosine: Floats) -> tuple[Floats, Floats]:
    table = read_energy_tables(surface.data)[0]
    return reflection_loss(scene, table, cosine, _read(surface.data).roughness)


@inline
def _shares(scene: Ptr, surface: SurfaceInteraction) -> Compensation:
    return Compensation(_loss(scene, surface, surface.wo.z)[0], broadcast(0.0))


@inline
def _lobe(scene: Ptr, surface: SurfaceInteraction, shares: Compensation, wi: Vec3) -> Vec3:
    lost, mean_lost = _loss(scene, surface, wi.z)
    tint = conductor_tint(albedo(scene, surface), 1 - mean_lost)
    return where(wi.z > 0, tint * (shares.reflected * lost / mean_lost), 0.0)


evaluate, sample = with_multiple_scattering(
    _evaluate_single, _sample_single, _is_compensated, _shares, _lobe
)
BSDF = BSDFType(PARAMETERS, None, properties, evaluate, sample, albedo)
