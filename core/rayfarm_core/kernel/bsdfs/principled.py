"""glTF's metallic-roughness material, with transmission, sheen and a clear coat.

From the top: the coat, the sheen, one GGX lobe that metal and dielectric share, and the diffuse
base. Each layer passes on what it does not reflect, by its directional albedo, in a form that is
reciprocal. Rough metal gets back what single scattering loses (Kulla and Conty 2017).
"""

from typing import Any, NamedTuple

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import any_true, broadcast, clamp, sqrt, where
from ..math.functions import exp, log
from ..math.vec import (
    broadcast3,
    dot,
    max_component,
    mean,
    normalize,
    orthonormal_basis,
    reflect,
    to_local,
    to_world,
)
from ..sampling.warps import INV_PI, sample_cosine_hemisphere
from .energy_tables import MIN_ALPHA, MIN_SHEEN_ALPHA, lookup_energy, read_energy_tables
from .interaction import SurfaceInteraction
from .interface import (
    BSDFEval,
    BSDFProperties,
    BSDFSample,
    BSDFType,
    masked,
    parameter_reader,
    specular_sample,
    to_sample,
)
from .microfacet import (
    cos_refracted,
    half_vector,
    is_index_matched,
    refract,
    sample_vndf,
    schlick_weight,
    smith_g1,
    vndf_reflection_pdf,
)
from .multiple_scattering import (
    Compensation,
    compensation_from,
    compensation_toward,
    loss_table_for,
)

PARAMETERS = np.dtype(
    [
        ("base_color", VEC3),
        *((name, "f4") for name in ("metallic", "roughness", "ior", "specular", "transmission")),
        ("specular_color", VEC3),
        ("sheen_color", VEC3),
        *((name, "f4") for name in ("clearcoat", "thin_walled")),
        *((name, "f4") for name in ("clearcoat_roughness", "sheen_roughness")),
        ("transparent_shadows", "f4"),
    ]
)
_COAT_F0 = 0.04
_read = parameter_reader(PARAMETERS)


class Layers(NamedTuple):
    """All that does not depend on `wi`."""

    p: Any  # The PARAMETERS.
    ggx_table: Ints
    sheen_table: Ints
    loss_table: Ints
    alpha: Floats
    eta: Floats  # 1 for a thin wall.
    f0: Vec3  # Of the dielectric.
    f90: Floats
    diffuse: Vec3  # The colors of the diffuse lobe and of the metal's multiple scattering,
    metal_ms: Vec3  # each times the factor of its lobe that depends on `wo`.
    compensation: Compensation
    sheen_albedo: Floats
    coat_albedo: Floats
    coat_probability: Floats
    ggx_probability: Floats
    below_probability: Floats  # That a cosine-sampled direction is a transmission.
    is_straight: Mask  # Transmission is a delta lobe, with wi == -wo.
    straight: Vec3  # Its expected weight, were it one.
    straight_probability: Floats  # The other probabilities are shares of what this one leaves.


def properties(p: Any) -> BSDFProperties:
    is_thin, is_clear = bool(p["thin_walled"]), p["transmission"] > 0
    is_solid = is_clear and not is_thin
    may_be_smooth = "roughness" in p["textured"] or p["roughness"] * p["roughness"] < MIN_ALPHA
    loss_table = loss_table_for(float(p["ior"]), p["roughness"]) if is_solid else None
    return BSDFProperties(
        transmissive=is_clear,
        diffuse=True,
        ior=1 if is_thin else p["ior"],
        absorption=0 if is_thin else p["absorption"],
        is_solid=is_solid,
        priority=p["priority"],
        dispersion=p["dispersion"] if is_solid else 0,
        transparent_shadows=is_solid and bool(p["transparent_shadows"]),
        is_thin_transparent=is_thin and is_clear and may_be_smooth,
        energy_tables=(("ggx",), ("sheen",) if p["sheen_color"].any() else None, loss_table),
    )


@inline
def _coat_albedo(scene: Ptr, table: Ints, p: Any, cosine: Floats) -> Floats:
    (scale, bias), _ = lookup_energy(scene, table, cosine, p.clearcoat_roughness)
    return p.clearcoat * (_COAT_F0 * scale + bias)


@inline
def _sheen_albedo(scene: Ptr, table: Ints, p: Any, cosine: Floats) -> Floats:
    albedo = lookup_energy(scene, table, cosine, p.sheen_roughness)[0][0]
    return where(max_component(p.sheen_color) > 0, albedo, 0)


@inline
def _layers(scene: Ptr, surface: SurfaceInteraction) -> Layers:
    p, wo, ior = _read(surface.data), surface.wo, surface.shader.ior
    ggx_table, sheen_table, loss_table, _ = read_energy_tables(surface.data)
    is_thin = p.thin_walled > 0
    fresnel_ior = where(is_thin, p.ior, ior)
    sqrt_f0 = (fresnel_ior - 1) / (fresnel_ior + 1)
    f0 = min(p.specular_color * (sqrt_f0 * sqrt_f0), 1) * p.specular
    f90 = min(50 * sqrt_f0 * sqrt_f0, 1) * p.specular  # An index of 1 reflects nothing at all.
    (scale, bias), (mean_scale, mean_bias) = lookup_energy(scene, ggx_table, wo.z, p.roughness)
    specular_albedo = max_component(f0) * scale + f90 * bias
    mean_specular_albedo = max_component(f0) * mean_scale + f90 * mean_bias
    diffuse = p.base_color * ((1 - p.metallic) * (1 - p.transmission) * max(1 - specular_albedo, 0))
    e_avg, f_avg = mean_scale + mean_bias, (p.base_color * 20 + 1) * (1 / 21)
    metal_ms = f_avg * f_avg * e_avg / (1 - f_avg * (1 - e_avg))
    metal_ms *= p.metallic * max(1 - scale - bias, 0)

    sheen = coat = reflected = transmitted = broadcast(0.0)
    eta, clear = where(surface.cos_ng > 0, ior, 1 / ior), (1 - p.metallic) * p.transmission
    is_straight = where(is_thin, p.roughness * p.roughness < MIN_ALPHA, is_index_matched(ior))
    is_straight &= clear > 0
    eta = where(is_straight, 1.0, eta)
    if any_true(clear > 0):
        shares = compensation_from(scene, surface, (ggx_table, loss_table), p.roughness, eta)
        # The table of losses is for the material's own index.
        has_table = is_thin | (abs(ior - p.ior) < 0.1 * abs(p.ior - 1))
        is_compensated = (clear > 0) & ~is_straight & has_table
        reflected = where(is_compensated, shares.reflected * clear, 0)
        transmitted = where(is_compensated, shares.transmitted * clear, 0)
    if any_true(max_component(p.sheen_color) > 0):
        sheen = _sheen_albedo(scene, sheen_table, p, wo.z)
    if any_true(p.clearcoat > 0):
        coat = _coat_albedo(scene, ggx_table, p, dot(wo, surface.coat_normal))
        coat = where(p.clearcoat > 0, coat, 0)
    ggx = p.metallic * (mean(p.base_color) * scale + bias)
    refracted = where(is_straight, 0.0, p.transmission * (1 - specular_albedo))
    ggx += (1 - p.metallic) * (specular_albedo + refracted)
    broad = mean(diffuse + metal_ms) + max_component(p.sheen_color) * max(sheen, 0.2)
    broad = broad + reflected + transmitted  # The albedo of the lobes that are cosine-sampled.
    straight, straight_probability = broadcast3(0.0), broadcast(0.0)
    if any_true(clear > 0):
        fresnel = max_component(f0 + (f90 - f0) * schlick_weight(wo.z))
        passed = (1 - max_component(p.sheen_color) * min(sheen, 1)) * (1 - coat)
        straight = _transmission_color(p) * (clear * (1 - fresnel) * passed)
        share = mean(straight) / max(mean(straight) + ggx + broad + coat, 1e-20)
        straight_probability = where(is_straight, share, 0)
    # Highlights are where the noise is, so square roots give a faint lobe more than its share.
    ggx, coat_probability = sqrt(ggx), min(sqrt(coat), 0.7)
    return Layers(
        p=p,
        ggx_table=ggx_table,
        sheen_table=sheen_table,
        loss_table=loss_table,
        alpha=max(p.roughness * p.roughness, MIN_ALPHA),
        eta=eta,
        f0=f0,
        f90=f90,
        diffuse=diffuse / max(1 - mean_specular_albedo, 1e-3),
        metal_ms=metal_ms / max(1 - e_avg, 1e-3),
        compensation=Compensation(reflected=reflected, transmitted=transmitted),
        sheen_albedo=sheen,
        coat_albedo=coat,
        coat_probability=coat_probability,
        ggx_probability=(1 - coat_probability) * ggx / max(ggx + 1.5 * sqrt(broad), 1e-20),
        below_probability=transmitted / max(broad, 1e-20),
        is_straight=is_straight,
        straight=straight,
        straight_probability=straight_probability,
    )


@inline
def _fresnel(layers: Layers, cosine: Floats) -> tuple[Vec3, Floats, Floats]:
    """Return a microfacet's reflectance, its transmittance, and the probability of transmission."""
    p, f0, weight = layers.p, layers.f0, schlick_weight(cosine)
    opaque, metal = f0 + (layers.f90 - f0) * weight, p.base_color + (1 - p.base_color) * weight
    cos_theta_t = cos_refracted(cosine, layers.eta)
    clear = f0 + (layers.f90 - f0) * schlick_weight(where(layers.eta < 1, cos_theta_t, cosine))
    clear = where(cos_theta_t > 0, clear, 1.0)
    reflected = metal * p.metallic + (opaque + (clear - opaque) * p.transmission) * (1 - p.metallic)
    transmitted = (1 - p.metallic) * p.transmission * (1 - max_component(clear))
    transmitted = where(layers.is_straight, 0.0, transmitted)
    return reflected, transmitted, transmitted / max(transmitted + mean(reflected), 1e-20)


@inline
def _transmission_color(p: Any) -> Vec3:
    """Light crosses a solid's surface twice, so each crossing takes the root of the color."""
    return where(p.thin_walled > 0, p.base_color, sqrt(p.base_color))


@inline
def _evaluate_ggx(layers: Layers, wo: Vec3, wi: Vec3) -> BSDFEval:
    is_transmission, is_solid = wi.z < 0, layers.eta != 1
    # A thin wall transmits the mirror image of its reflection.
    folded = Vec3(wi.x, wi.y, where(is_solid, wi.z, abs(wi.z)))
    wh, jacobian, valid = half_vector(wo, folded, where(is_transmission, layers.eta, 1))
    reflected, transmitted, probability = _fresnel(layers, dot(wo, wh))
    density = vndf_reflection_pdf(layers.alpha, wo, wh) * jacobian
    color = where(is_transmission, _transmission_color(layers.p) * transmitted, reflected)
    value = color * (density * smith_g1(layers.alpha, wi))
    pdf = density * layers.ggx_probability * where(is_transmission, probability, 1 - probability)
    return masked(valid, BSDFEval(value, broadcast3(0.0), pdf))


@inline
def _add_sheen(scene: Ptr, layers: Layers, wo: Vec3, wi: Vec3, base: BSDFEval) -> BSDFEval:
    """Estevez and Kulla's distribution, with Neubelt and Pettineo's visibility."""
    p, wh = layers.p, normalize(wo + wi)
    sharpness = 1 / max(p.sheen_roughness * p.sheen_roughness, MIN_SHEEN_ALPHA)
    sheen_d = exp(0.5 * sharpness * log(wh.x * wh.x + wh.y * wh.y)) * (2 + sharpness)
    albedo = max(layers.sheen_albedo, _sheen_albedo(scene, layers.sheen_table, p, abs(wi.z)))
    lobe = sheen_d * wi.z * (INV_PI / 8) / ((wi.z + wo.z - wi.z * wo.z) * max(albedo, 1))
    passed = 1 - max_component(p.sheen_color) * min(albedo, 1)
    value = base.value * passed + where(wi.z > 0, p.sheen_color * lobe, 0.0)
    return BSDFEval(value, base.diffuse * passed, base.pdf)


@inline
def _coat_alpha(p: Any) -> Floats:
    return max(p.clearcoat_roughness * p.clearcoat_roughness, MIN_ALPHA)


@inline
def _add_coat(
    scene: Ptr, layers: Layers, surface: SurfaceInteraction, wi: Vec3, base: BSDFEval
) -> BSDFEval:
    p, frame = layers.p, orthonormal_basis(surface.coat_normal)
    coat_wo, coat_wi = to_local(frame, surface.wo), to_local(frame, wi)
    wh, alpha = normalize(coat_wo + coat_wi), _coat_alpha(p)
    density = where((wi.z > 0) & (coat_wi.z > 0), vndf_reflection_pdf(alpha, coat_wo, wh), 0)
    fresnel = _COAT_F0 + (1 - _COAT_F0) * schlick_weight(dot(coat_wo, wh))
    lobe = where(density > 0, p.clearcoat * fresnel * smith_g1(alpha, coat_wi) * density, 0)
    passed = 1 - max(layers.coat_albedo, _coat_albedo(scene, layers.ggx_table, p, abs(coat_wi.z)))
    pdf = base.pdf + layers.coat_probability * density
    return BSDFEval(base.value * passed + lobe, base.diffuse * passed, pdf)


@noinline
def _evaluate_layers(scene: Ptr, layers: Layers, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    p, shares, cosine_pdf = layers.p, layers.compensation, max(wi.z, 0) * INV_PI
    (scale, bias), _ = lookup_energy(scene, layers.ggx_table, wi.z, p.roughness)
    diffuse = layers.diffuse * max(1 - max_component(layers.f0) * scale - layers.f90 * bias, 0)
    diffuse = (diffuse + layers.metal_ms * max(1 - scale - bias, 0)) * cosine_pdf
    ggx = _evaluate_ggx(layers, surface.wo, wi)
    value, is_compensated = ggx.value + diffuse, shares.reflected + shares.transmitted > 0
    if any_true(is_compensated):
        tables = layers.ggx_table, layers.loss_table
        lobe = compensation_toward(scene, surface, tables, p.roughness, shares, wi.z)
        gained = _transmission_color(p) * (lobe * abs(wi.z) * INV_PI)
        value = where(is_compensated, value + gained, value)
    probability = max(1 - layers.ggx_probability - layers.coat_probability, 0)
    probability *= where(wi.z < 0, layers.below_probability, 1 - layers.below_probability)
    result = BSDFEval(value, diffuse, ggx.pdf + probability * abs(wi.z) * INV_PI)
    has_sheen, has_coat = max_component(p.sheen_color) > 0, p.clearcoat > 0
    if any_true(has_sheen):
        result = where(has_sheen, _add_sheen(scene, layers, surface.wo, wi, result), result)
    if any_true(has_coat):
        result = where(has_coat, _add_coat(scene, layers, surface, wi, result), result)
    return BSDFEval(result.value, result.diffuse, result.pdf * (1 - layers.straight_probability))


@inline
def _sample_ggx(layers: Layers, wo: Vec3, u: Floats, v: Floats, u_side: Floats) -> Any:
    """Return a direction, and whether it lies on the side that it was meant for."""
    wh = sample_vndf(layers.alpha, wo, u, v)
    wi = reflect(wo, wh)
    if not any_true(layers.p.transmission > 0):
        return wi, wi.z > 0
    is_transmission = u_side < _fresnel(layers, dot(wo, wh))[2]
    wt = where(layers.eta != 1, refract(wo, wh, layers.eta), Vec3(wi.x, wi.y, -wi.z))
    return where(is_transmission, wt, wi), where(is_transmission, -wt.z, wi.z) > 0


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    return _read(surface.data).base_color


@noinline
def evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    return _evaluate_layers(scene, _layers(scene, surface), surface, wi)


@noinline
def sample(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    layers, wo = _layers(scene, surface), surface.wo
    is_straight = u_lobe < layers.straight_probability
    u_lobe = (u_lobe - layers.straight_probability) / (1 - layers.straight_probability)
    wi, valid = _sample_ggx(layers, wo, u, v, clamp(u_lobe / layers.ggx_probability, 0, 1))
    by_cosine = u_lobe >= layers.ggx_probability
    x, y, z = sample_cosine_hemisphere(u, v)
    below = layers.below_probability * (1 - layers.ggx_probability - layers.coat_probability)
    z = where(u_lobe < layers.ggx_probability + below, -z, z)
    wi, valid = where(by_cosine, Vec3(x, y, z), wi), valid | by_cosine
    is_coat = u_lobe >= 1 - layers.coat_probability
    if any_true(is_coat):
        frame = orthonormal_basis(surface.coat_normal)
        coat_wo = to_local(frame, wo)
        coat_wi = reflect(coat_wo, sample_vndf(_coat_alpha(layers.p), coat_wo, u, v))
        wi = where(is_coat, to_world(frame, coat_wi), wi)
        valid = where(is_coat, (coat_wi.z > 0) & (wi.z > 0), valid)
    result = to_sample(wi, _evaluate_layers(scene, layers, surface, wi), valid)
    if any_true(is_straight):
        straight = specular_sample(-wo, layers.straight / layers.straight_probability)
        return where(is_straight, straight, result)
    return result


@noinline
def transparency(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    layers = _layers(scene, surface)
    p = layers.p
    is_crossed = where(p.thin_walled > 0, layers.is_straight, p.transparent_shadows > 0)
    return where(is_crossed, layers.straight, 0.0)


@noinline
def specular_probability(scene: Ptr, surface: SurfaceInteraction) -> Floats:
    return _layers(scene, surface).straight_probability


BSDF = BSDFType(
    PARAMETERS,
    "base_color",
    properties,
    evaluate,
    sample,
    albedo,
    unbounded=("specular_color",),
    transparency=transparency,
    specular_probability=specular_probability,
)
