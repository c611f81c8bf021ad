"""Energy compensation for rough surfaces: return the light that single scattering loses.

As in Kulla and Conty 2017, the lobe is the loss toward `wo` times the loss toward `wi`. A solid
shares it between its sides by their losses and their indices squared, which keeps it reciprocal.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, clamp, copysign, sqrt, where
from ..math.vec import lerp, max_component
from ..sampling.warps import INV_PI, sample_cosine_hemisphere
from .energy_tables import (
    ETA_STEPS,
    NO_TABLE,
    averages_between,
    locate,
    lookup_between,
    lookup_energy,
)
from .interaction import SurfaceInteraction
from .interface import BSDFEval, BSDFSample, to_sample

MIN_ROUGHNESS_WITH_LOSS = 0.1  # A smoother solid loses too little to need a table.
MEAN_COSINE = 2 / 3  # Of diffuse light.
MIN_MEAN_LOSS = 1e-3  # A lobe with less lies so near the horizon that it would give fireflies.


class Compensation(NamedTuple):
    """The shares of the light from `wo` that the lobe reflects and transmits."""

    reflected: Floats
    transmitted: Floats


class RoughSolid(NamedTuple):
    table: Ints  # "schlick_loss" or "dielectric_loss".
    roughness: Floats
    eta: Floats  # The far index over the near one.
    # Its Fresnel reflectance, over that with which the table was made:
    specular: Floats  # toward the direction in question,
    mean_specular: Floats  # and on average.


@inline
def conductor_tint(f0: Vec3, mean_albedo: Floats) -> Vec3:
    """The color of what a conductor reflects more than once. `mean_albedo` is a white one's."""
    fresnel = (f0 * 20 + 1) * (1 / 21)
    return fresnel * fresnel * mean_albedo / (1 - fresnel * (1 - mean_albedo))


@inline
def reflection_loss(scene: Ptr, table: Ints, cosine: Floats, roughness: Floats) -> Any:
    """Return what a white GGX lobe loses toward a direction, and on average."""
    (scale, bias), (mean_scale, mean_bias) = lookup_energy(scene, table, cosine, roughness)
    return max(1 - scale - bias, 0), max(1 - mean_scale - mean_bias, MIN_MEAN_LOSS)


@inline
def _locate_eta(eta: Floats) -> tuple[Ints, Floats]:
    sqrt_f0 = (eta - 1) / (eta + 1)
    return locate(0.5 + copysign(0.5 * sqrt(abs(sqrt_f0)), sqrt_f0), ETA_STEPS)


@inline
def _mean_loss(solid: RoughSolid, averages: Any) -> Floats:
    return clamp(lerp(averages[0], averages[1], solid.mean_specular), MIN_MEAN_LOSS, 1)


@inline
def _solid_loss(scene: Ptr, solid: RoughSolid, eta: Floats, cosine: Floats) -> Any:
    """Return one side's loss toward a direction, and its average."""
    index, weight = _locate_eta(eta)
    loss, mean = lookup_between(scene, solid.table, index, weight, cosine, solid.roughness)
    return clamp(lerp(loss[0], loss[1], solid.specular), 0, 1), _mean_loss(solid, mean)


@inline
def solid_compensation(scene: Ptr, solid: RoughSolid, cos_theta_o: Floats) -> Compensation:
    lost, near = _solid_loss(scene, solid, solid.eta, cos_theta_o)
    index, weight = _locate_eta(1 / solid.eta)
    far = _mean_loss(solid, averages_between(scene, solid.table, index, weight, solid.roughness))
    far *= solid.eta * solid.eta
    scale = where(solid.table != NO_TABLE, lost / (near + far), 0)
    return Compensation(reflected=near * scale, transmitted=far * scale)


@inline
def solid_lobe(scene: Ptr, solid: RoughSolid, shares: Compensation, cos_theta_i: Floats) -> Floats:
    """Evaluate pi times the lobe."""
    eta = where(cos_theta_i < 0, 1 / solid.eta, solid.eta)
    lost, mean = _solid_loss(scene, solid, eta, abs(cos_theta_i))
    return where(cos_theta_i < 0, shares.transmitted, shares.reflected) * lost / mean


def with_multiple_scattering(
    evaluate_single: Callable[..., BSDFEval],
    sample_single: Callable[..., BSDFSample],
    is_compensated: Callable[..., Any],
    shares_of: Callable[..., Compensation],
    lobe_toward: Callable[..., Vec3],
) -> tuple[Callable[..., BSDFEval], Callable[..., BSDFSample]]:
    """Make the `evaluate` and `sample` of a BSDF that adds the lobe where `is_compensated`.

    The arguments are `is_compensated(surface)`, `shares_of(scene, surface)`, and
    `lobe_toward(scene, surface, shares, wi)`, which gives pi times the lobe.
    """

    @noinline
    def evaluate_both(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
        single, shares = evaluate_single(scene, surface, wi), shares_of(scene, surface)
        cosine_pdf = abs(wi.z) * INV_PI
        value = single.value + lobe_toward(scene, surface, shares, wi) * cosine_pdf
        pdf = single.pdf * max(1 - shares.reflected - shares.transmitted, 0)
        pdf += where(wi.z < 0, shares.transmitted, shares.reflected) * cosine_pdf
        return BSDFEval(value, single.diffuse, pdf)

    @noinline
    def sample_both(
        scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
    ) -> BSDFSample:
        shares = shares_of(scene, surface)
        probability = shares.reflected + shares.transmitted
        single = sample_single(scene, surface, u, v, (u_lobe - probability) / (1 - probability))
        x, y, z = sample_cosine_hemisphere(u, v)
        by_cosine = u_lobe < probability
        wi = where(by_cosine, Vec3(x, y, where(u_lobe < shares.transmitted, -z, z)), single.wi)
        valid = by_cosine | (max_component(single.weight) > 0)
        return to_sample(wi, evaluate_both(scene, surface, wi), valid)

    @inline
    def evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
        result = evaluate_single(scene, surface, wi)
        if scene.has_optional_lobes and any_true(is_compensated(surface)):
            result = where(is_compensated(surface), evaluate_both(scene, surface, wi), result)
        return result

    @inline
    def sample(
        scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
    ) -> BSDFSample:
        result = sample_single(scene, surface, u, v, u_lobe)
        if scene.has_optional_lobes and any_true(is_compensated(surface)):
            both = sample_both(scene, surface, u, v, u_lobe)
            result = where(is_compensated(surface), both, result)
        return result

    return evaluate, sample
