"""The steps of a bounce that camera paths and light paths share: a direction, and roulette."""

from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, clamp, where
from ..backend.structs import replace
from ..bsdfs import bsdf_albedo, bsdf_specular_probability, evaluate_bsdf
from ..bsdfs.interaction import SurfaceInteraction, has_flag
from ..bsdfs.interface import BSDFSample, to_sample
from ..math.vec import max_component, mean
from ..sampling.dimensions import BSDF_DIRECTION, LOBE_AND_ROULETTE, rejection_seed, sample_2d
from ..sampling.warps import (
    INV_PI,
    sample_cone,
    sample_cosine_hemisphere,
    sample_sphere_by_rejection,
)
from ..scene import RR_CONSTANT, RR_MAX_COLOR, RR_THROUGHPUT, SAMPLE_COSINE, SAMPLE_UNIFORM
from ..textures.shader import NON_SPECULAR, TRANSMISSIVE
from .state import COUNT_MASK, DIFFUSE_ANCESTOR, DIFFUSE_COUNT, LAST_DIFFUSE

_MIN_SURVIVAL = 0.05  # A black surface may still have a highlight, which must not be lost.


class BounceNumbers(NamedTuple):
    u: Floats
    v: Floats
    u_lobe: Floats
    u_rr: Floats


@inline
def sample_bounce_numbers(scene: Ptr, path: Any, use_rr: Mask) -> BounceNumbers:
    u_lobe = u_rr = broadcast(0.0)
    if not scene.is_all_diffuse or any_true(use_rr):
        u_lobe, u_rr = sample_2d(path, LOBE_AND_ROULETTE)
    u, v = sample_2d(path, BSDF_DIRECTION)
    return BounceNumbers(u=u, v=v, u_lobe=u_lobe, u_rr=u_rr)


@inline
def hemisphere_pdf(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> Floats:
    """The pdf of `sample_hemisphere`."""
    by_cosine = scene.settings.direction_sampling == SAMPLE_COSINE
    pdf = abs(wi.z) * INV_PI if by_cosine else broadcast(0.5 * INV_PI)
    pdf *= 1 - bsdf_specular_probability(scene, surface)
    return where(has_flag(surface, TRANSMISSIVE), 0.5 * pdf, where(wi.z > 0, pdf, 0))


@noinline
def sample_hemisphere(
    scene: Ptr, path: Any, surface: SurfaceInteraction, numbers: BounceNumbers, by_bsdf: BSDFSample
) -> BSDFSample:
    """Replace a BSDF sample with a cosine or uniform one, unless it is from a delta lobe."""
    method, u, v = scene.settings.direction_sampling, numbers.u, numbers.v
    if method == SAMPLE_COSINE:
        wi = sample_cosine_hemisphere(u, v)
    elif method == SAMPLE_UNIFORM:
        wi = sample_cone(broadcast(1.0), u, v)
    else:
        wi = sample_sphere_by_rejection(u, v, rejection_seed(path), path.sample)
    specular_probability = bsdf_specular_probability(scene, surface)
    is_transmission = 2 * numbers.u_lobe < 1 + specular_probability
    is_transmission &= has_flag(surface, TRANSMISSIVE)
    wi = Vec3(wi.x, wi.y, where(is_transmission, -abs(wi.z), abs(wi.z)))
    result = replace(evaluate_bsdf(scene, surface, wi), "pdf", hemisphere_pdf(scene, surface, wi))
    replaced = to_sample(wi, result, has_flag(surface, NON_SPECULAR))
    return where(numbers.u_lobe < specular_probability, by_bsdf, replaced)


@inline
def survival_probability(scene: Ptr, surface: SurfaceInteraction, importance: Floats) -> Floats:
    """Russian roulette. `importance` is the path's throughput relative to a new path's."""
    method, limit = scene.settings.roulette, scene.settings.max_survival_probability
    if method == RR_THROUGHPUT:
        return min(importance, limit)
    if method == RR_CONSTANT:
        return broadcast(limit)
    color = bsdf_albedo(scene, surface)
    probability = max_component(color) if method == RR_MAX_COLOR else mean(color)
    return clamp(probability, _MIN_SURVIVAL, limit)


@inline
def volume_survival_probability(scene: Ptr, importance: Floats) -> Floats:
    """A volume has no surface color, so the methods that go by one use the throughput."""
    limit = scene.settings.max_survival_probability
    return broadcast(limit) if scene.settings.roulette == RR_CONSTANT else min(importance, limit)


@inline
def count_bounce(path: Any, shift: int, limit: int, counts: Mask) -> tuple[Ints, Mask]:
    """Return a path's counts of bounces, as flags, and whether the one at `shift` is now full."""
    flags = (path.flags >> DIFFUSE_COUNT << DIFFUSE_COUNT) + where(counts, 1 << shift, 0)
    return flags, counts & ((flags >> shift & COUNT_MASK) >= limit)


@inline
def lobe_flags(path: Any, is_diffuse: Mask) -> Ints:
    """The flags with which a path records the lobes of its bounces, after one more."""
    return where(is_diffuse, DIFFUSE_ANCESTOR | LAST_DIFFUSE, path.flags & DIFFUSE_ANCESTOR)
