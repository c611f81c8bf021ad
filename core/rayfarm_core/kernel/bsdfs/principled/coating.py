"""The layers over the principled material's base: the sheen, and the clear coat above it.

Each dims a lobe below by the greater of its albedos toward `wo` and `wi`, which is reciprocal and
adds no light. `blocked_light` says what that takes in excess, and the broad lobes return it.
"""

from typing import Any, NamedTuple

from ...backend.jit import inline, noinline
from ...backend.lanes import Floats, Ints, Mask, Vec3
from ...backend.memory import Ptr
from ...backend.simd import any_true, broadcast, clamp, sqrt, to_ints, where
from ...math.functions import exp, log
from ...math.vec import (
    dot,
    max_component,
    normalize,
    orthonormal_basis,
    reflect,
    to_local,
    to_world,
)
from ...sampling.warps import INV_PI
from ..energy_tables import (
    COATING_STEPS,
    GGX_UNDER_COAT,
    GGX_UNDER_SHEEN,
    MIN_ALPHA,
    MIN_SHEEN_ALPHA,
    SHEEN_UNDER_COAT,
    lerp_energy,
    lookup_energy,
    slice_of,
)
from ..interaction import SurfaceInteraction
from ..microfacet import sample_vndf, schlick_weight, smith_g1, vndf_reflection_pdf
from .specular import Material, dielectric_albedo

COAT_F0 = 0.04


class Coating(NamedTuple):
    """The albedos of the layers toward one direction, or their averages."""

    coat: Floats
    sheen: Floats  # In its brightest channel.
    raw_sheen: Floats  # Of a white one, before it is limited to 1.


@inline
def is_coated(p: Any) -> Mask:
    return (p.clearcoat > 0) | (max_component(p.sheen_color) > 0)


@inline
def uncoated() -> Coating:
    return Coating(broadcast(0.0), broadcast(0.0), broadcast(0.0))


@inline
def passed_by(coating: Coating) -> Floats:
    return (1 - coating.coat) * (1 - coating.sheen)


@inline
def greater_of(a: Coating, b: Coating) -> Coating:
    return Coating(max(a.coat, b.coat), max(a.sheen, b.sheen), max(a.raw_sheen, b.raw_sheen))


@inline
def coating_at(
    scene: Ptr, material: Material, cosine: Floats, coat_cosine: Floats
) -> tuple[Coating, Coating]:
    """Return the albedos toward a direction, and their averages. The coat has its own normal."""
    p, tables, zero = material.p, material.tables, broadcast(0.0)
    strength, coats, sheens = max_component(p.sheen_color), (zero, zero), (zero, zero, zero)
    if any_true(p.clearcoat > 0):
        albedo, mean = lookup_energy(scene, tables.ggx, coat_cosine, p.clearcoat_roughness)
        toward, average = COAT_F0 * albedo[0] + albedo[1], COAT_F0 * mean[0] + mean[1]
        coats = p.clearcoat * toward, p.clearcoat * average
    if any_true(strength > 0):
        albedo, mean = lookup_energy(scene, tables.coating, cosine, p.sheen_roughness)
        sheens = where(strength > 0, (strength * albedo[1], strength * mean[1], albedo[0]), sheens)
    return Coating(coats[0], sheens[0], sheens[2]), Coating(coats[1], sheens[1], zero)


@inline
def _slice_for(scene: Ptr, material: Material, first: int, upper_roughness: Floats) -> Ints:
    step = to_ints(clamp(upper_roughness, 0, 1) * COATING_STEPS + 0.5)
    return slice_of(scene, material.tables.coating, step + first)


@inline
def _ggx_excess(scene: Ptr, material: Material, table: Ints, cosine: Floats) -> tuple[Any, Any]:
    """An anisotropic lobe counts as half of one lobe for each of its axes."""
    ggx, result = material.ggx, lookup_energy(scene, table, cosine, material.p.roughness)
    if scene.has_optional_lobes and any_true(ggx.amount > 0):
        rougher = lookup_energy(scene, table, cosine, sqrt(ggx.alpha_x))
        result = where(ggx.amount > 0, lerp_energy(result, rougher, broadcast(0.5)), result)
    return result


@inline
def _add_blocked(total: Any, material: Material, split_sum: Any, weight: Floats) -> Any:
    dielectric, white = dielectric_albedo(material, split_sum), split_sum[0] + split_sum[1]
    return where(weight > 0, (total[0] + dielectric * weight, total[1] + white * weight), total)


@inline
def _mean_taken(material: Material, averages: Any, weight: Floats, mean_albedo: Floats) -> Any:
    white, bias = averages[0] * weight, averages[1] * weight
    return mean_albedo - dielectric_albedo(material, (mean_albedo - white - bias, bias)), white


@inline
def blocked_light(scene: Ptr, material: Material, cosine: Floats, coatings: Any) -> Any:
    """Return what the layers take from the lobes below, beyond their albedos toward a direction.

    Also return, for a single layer over an isotropic lobe, the average of what it takes from the
    light that the lobe leaves. Each is a pair: for a dielectric base, and for a white metal.
    `coatings` are from `coating_at`.
    """
    p, (toward, average), zero = material.p, coatings, broadcast(0.0)
    strength, blocked, taken = max_component(p.sheen_color), (zero, zero), (zero, zero)
    if any_true(p.clearcoat > 0):
        table = _slice_for(scene, material, GGX_UNDER_COAT, p.clearcoat_roughness)
        excess, averages = _ggx_excess(scene, material, table, cosine)
        blocked = _add_blocked(blocked, material, excess, p.clearcoat * (1 - toward.sheen))
        taken = _mean_taken(material, averages, p.clearcoat, average.coat)
    if any_true(strength > 0):
        table = _slice_for(scene, material, GGX_UNDER_SHEEN, p.sheen_roughness)
        excess, averages = _ggx_excess(scene, material, table, cosine)
        blocked = _add_blocked(blocked, material, excess, strength * (1 - toward.coat))
        taken = where(strength > 0, _mean_taken(material, averages, strength, average.sheen), taken)
    if any_true(p.clearcoat * strength > 0):
        table = _slice_for(scene, material, SHEEN_UNDER_COAT, p.clearcoat_roughness)
        lost = p.clearcoat * strength * lookup_energy(scene, table, cosine, p.sheen_roughness)[0][0]
        blocked = blocked[0] + lost, blocked[1] + lost
    return blocked, taken


@inline
def _sheen(p: Any, wo: Vec3, wi: Vec3, raw_albedo: Floats) -> Vec3:
    """Estevez and Kulla's distribution, with Neubelt and Pettineo's visibility."""
    wh = normalize(wo + wi)
    sharpness = 1 / max(p.sheen_roughness * p.sheen_roughness, MIN_SHEEN_ALPHA)
    density = exp(0.5 * sharpness * log(wh.x * wh.x + wh.y * wh.y)) * (2 + sharpness)
    lobe = density * wi.z * (INV_PI / 8) / ((wi.z + wo.z - wi.z * wo.z) * max(raw_albedo, 1))
    return where(wi.z > 0, p.sheen_color * lobe, 0.0)


@inline
def _coat_alpha(p: Any) -> Floats:
    return max(p.clearcoat_roughness * p.clearcoat_roughness, MIN_ALPHA)


@inline
def evaluate_coating(p: Any, surface: SurfaceInteraction, wi: Vec3, greater: Coating) -> Any:
    """Return what the layers themselves reflect, and the pdf of `sample_coat`."""
    value, pdf = p.sheen_color * 0, broadcast(0.0)
    if any_true(max_component(p.sheen_color) > 0):
        value = _sheen(p, surface.wo, wi, greater.raw_sheen) * (1 - greater.coat)
    if any_true(p.clearcoat > 0):
        frame, alpha = orthonormal_basis(surface.coat_normal), _coat_alpha(p)
        coat_wo, coat_wi = to_local(frame, surface.wo), to_local(frame, wi)
        wh, valid = normalize(coat_wo + coat_wi), (wi.z > 0) & (coat_wi.z > 0) & (p.clearcoat > 0)
        pdf = where(valid, vndf_reflection_pdf(alpha, coat_wo, wh), 0)
        fresnel = COAT_F0 + (1 - COAT_F0) * schlick_weight(dot(coat_wo, wh))
        value += where(valid, p.clearcoat * fresnel * smith_g1(alpha, coat_wi) * pdf, 0)
    return value, pdf


@noinline
def sample_coat(p: Any, surface: SurfaceInteraction, u: Floats, v: Floats) -> tuple[Vec3, Mask]:
    """Return a direction, and whether it is above both the coat and the base."""
    frame = orthonormal_basis(surface.coat_normal)
    coat_wo = to_local(frame, surface.wo)
    coat_wi = reflect(coat_wo, sample_vndf(_coat_alpha(p), coat_wo, u, v))
    wi = to_world(frame, coat_wi)
    return wi, (coat_wi.z > 0) & (wi.z > 0)
