"""A dielectric with exact Fresnel reflectance, smooth or with GGX microfacets.

Thin glass is a sheet with two parallel faces. Where it is rough, it transmits the mirror image of
its reflection, as a thin wall does in glTF.
"""

from typing import Any, NamedTuple

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import any_true, broadcast, where
from ..math.vec import broadcast3, dot, reflect
from .energy_tables import read_energy_tables
from .interaction import SurfaceInteraction
from .interface import BSDFEval, BSDFProperties, BSDFSample, BSDFType, masked, parameter_reader
from .microfacet import (
    MIN_ROUGHNESS,
    alpha_of,
    dielectric_fresnel,
    half_vector,
    is_index_matched,
    refract,
    sample_vndf,
    smith_g1,
    vndf_reflection_pdf,
)
from .multiple_scattering import (
    MEAN_COSINE,
    Compensation,
    RoughSolid,
    reflection_loss,
    solid_compensation,
    solid_lobe,
    with_multiple_scattering,
)

PARAMETERS = np.dtype(
    [
        ("transmittance", VEC3),
        ("reflectance", VEC3),
        *((name, "f4") for name in ("roughness", "thin", "ior", "transparent_shadows")),
        ("multiple_scattering", "f4"),
    ]
)
_read = parameter_reader(PARAMETERS)


class _Boundary(NamedTuple):
    alpha: Floats
    eta: Floats  # For Fresnel's laws: the far index over the near one.
    is_thin: Mask
    is_matched: Mask  # The same index lies on both sides, so nothing is reflected or bent.


def properties(glass: Any) -> BSDFProperties:
    rough, thin = glass["roughness"] >= MIN_ROUGHNESS, bool(glass["thin"])
    is_compensated = rough and glass["multiple_scattering"] > 0
    return BSDFProperties(
        non_specular=rough,
        transmissive=rough,
        specular_probability=not rough,
        roughness=glass["roughness"],
        has_varying_roughness="roughness" in glass["textured"],
        ior=1 if thin else glass["ior"],
        absorption=0 if thin else glass["absorption"],
        is_solid=not thin,
        priority=glass["priority"],
        dispersion=0 if thin else glass["dispersion"],
        transparent_shadows=not thin and bool(glass["transparent_shadows"]),
        is_thin_transparent=thin and not rough,
        has_optional_lobes=is_compensated,
        energy_tables=("ggx" if thin else "dielectric_loss",) if is_compensated else (),
    )


@inline
def _boundary(glass: Any, surface: SurfaceInteraction) -> _Boundary:
    ior, is_thin = surface.shader.ior, glass.thin > 0
    is_matched = ~is_thin & is_index_matched(ior)
    return _Boundary(
        alpha=where(is_matched, 0.0, alpha_of(glass.roughness)),
        eta=where(is_thin, glass.ior, where(surface.cos_ng > 0, ior, 1 / ior)),
        is_thin=is_thin,
        is_matched=is_matched,
    )


@inline
def _reflectance(boundary: _Boundary, cosine: Floats) -> Floats:
    """For a sheet, the sum over any number of reflections between its faces."""
    fresnel = dielectric_fresnel(cosine, boundary.eta)
    if any_true(boundary.is_thin):
        fresnel = where(boundary.is_thin, 2 * fresnel / (1 + fresnel), fresnel)
    return where(boundary.is_matched, 0.0, fresnel)


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    return _read(surface.data).transmittance


@inline
def specular_probability(scene: Ptr, surface: SurfaceInteraction) -> Floats:
    return where(_boundary(_read(surface.data), surface).alpha > 0, 0.0, 1.0)


@inline
def transparency(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    glass, ior = _read(surface.data), surface.shader.ior
    alpha, eta, is_thin, is_matched = _boundary(glass, surface)
    entering = _Boundary(alpha, where(is_thin, eta, max(ior, 1 / ior)), is_thin, is_matched)
    is_crossed = where(is_thin, alpha == 0, glass.transparent_shadows > 0)
    return where(is_crossed, glass.transmittance * (1 - _reflectance(entering, surface.wo.z)), 0.0)


@noinline
def _evaluate_single(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    glass, wo, is_transmission = _read(surface.data), surface.wo, wi.z < 0
    boundary = _boundary(glass, surface)
    alpha, folded = boundary.alpha, Vec3(wi.x, wi.y, where(boundary.is_thin, abs(wi.z), wi.z))
    wh, jacobian, valid = half_vector(wo, folded, where(folded.z < 0, boundary.eta, 1))
    fresnel = _reflectance(boundary, dot(wo, wh))
    probability = where(is_transmission, 1 - fresnel, fresnel)
    pdf = vndf_reflection_pdf(alpha, wo, wh) * jacobian * probability
    tint = where(is_transmission, glass.transmittance, glass.reflectance)
    value = tint * (smith_g1(alpha, wi) * pdf)
    return masked(valid & (alpha > 0), BSDFEval(value, broadcast3(0.0), pdf))


@noinline
def _sample_single(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    glass, wo = _read(surface.data), surface.wo
    boundary = _boundary(glass, surface)
    alpha = boundary.alpha
    wh = sample_vndf(alpha, wo, u, v)
    is_transmission = u_lobe >= _reflectance(boundary, dot(wo, wh))
    wr = reflect(wo, wh)
    unbent = where(alpha > 0, Vec3(wr.x, wr.y, -wr.z), -wo)
    wt = where(boundary.is_thin | boundary.is_matched, unbent, refract(wo, wh, boundary.eta))
    wi = where(is_transmission, wt, wr)
    weight = where(is_transmission, glass.transmittance, glass.reflectance) * smith_g1(alpha, wi)
    valid, pdf = where(is_transmission, -wi.z, wi.z) > 0, broadcast(0.0)
    if any_true(alpha > 0):
        pdf = where(alpha > 0, max(_evaluate_single(scene, surface, wi).pdf, 1e-20), 0)
    return BSDFSample(wi, where(valid, weight, 0.0), broadcast3(0.0), pdf)


@inline
def _is_compensated(surface: SurfaceInteraction) -> Mask:
    glass = _read(surface.data)
    return (glass.multiple_scattering > 0) & (_boundary(glass, surface).alpha > 0)


@inline
def _solid(glass: Any, surface: SurfaceInteraction) -> RoughSolid:
    table, eta = read_energy_tables(surface.data)[0], _boundary(glass, surface).eta
    return RoughSolid(table, glass.roughness, eta, broadcast(1.0), broadcast(1.0))


@noinline
def _shares(scene: Ptr, surface: SurfaceInteraction) -> Compensation:
    """A sheet shares its loss between its sides as it does the light at the mean cosine."""
    glass = _read(surface.data)
    solid = _solid(glass, surface)
    lost = reflection_loss(scene, solid.table, surface.wo.z, glass.roughness)[0]
    reflected = lost * _reflectance(_boundary(glass, surface), broadcast(MEAN_COSINE))
    sheet = Compensation(reflected, lost - reflected)
    return where(glass.thin > 0, sheet, solid_compensation(scene, solid, surface.wo.z))


@inline
def _lobe(scene: Ptr, surface: SurfaceInteraction, shares: Compensation, wi: Vec3) -> Vec3:
    glass = _read(surface.data)
    solid = _solid(glass, surface)
    lost, mean_lost = reflection_loss(scene, solid.table, abs(wi.z), glass.roughness)
    sheet = where(wi.z < 0, shares.transmitted, shares.reflected) * lost / mean_lost
    lobe = where(glass.thin > 0, sheet, solid_lobe(scene, solid, shares, wi.z))
    return where(wi.z < 0, glass.transmittance, glass.reflectance) * lobe


evaluate, sample = with_multiple_scattering(
    _evaluate_single, _sample_single, _is_compensated, _shares, _lobe
)
BSDF = BSDFType(
    PARAMETERS,
    "transmittance",
    properties,
    evaluate,
    sample,
    albedo,
    transparency=transparency,
    specular_probability=specular_probability,
)
