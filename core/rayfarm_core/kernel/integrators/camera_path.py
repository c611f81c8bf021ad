"""The steps of a camera path at a surface. An integrator puts them together."""

from typing import NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, sqrt, where
from ..backend.structs import replace, scatter
from ..bsdfs import sample_bsdf
from ..bsdfs.interaction import has_flag, spawn_ray
from ..bsdfs.interface import BSDFSample
from ..lights.environment import evaluate_environment
from ..math.vec import broadcast3, max_component, mean, to_world
from ..textures.shader import HOLDOUT, INVISIBLE, NON_SPECULAR, SHADOW_CATCHER, THIN_TRANSPARENT
from .aovs import behind_volumes, first_hit_aovs
from .caustics.weights import next_merge_state
from .direct import catches_shadow, light_tree_normal
from .emission import camera_background
from .guiding import choose_sampler, guide_bounce
from .medium import radiance_eta_scale
from .scatter import (
    count_bounce,
    lobe_flags,
    sample_bounce_numbers,
    sample_hemisphere,
    survival_probability,
)
from .see_through import see_through_flag, sees_through, show_background
from .state import (
    DIFFUSE_COUNT,
    EMISSION_ONLY,
    LEAVES_SUBSURFACE,
    PAST_MISMATCH,
    UNBENT,
    Path,
    reorder_slots,
)
from .transparency import caustic_weight_of, crosses_mismatch, is_straight, pass_through
from .wavefront import PathVertex, enqueue, next_medium


@inline
def is_held_out(scene: Ptr, vertex: PathVertex) -> Mask:
    if scene.has_holdouts:
        return has_flag(vertex.surface, HOLDOUT) & (vertex.path.bounces == 0)
    return broadcast(False)


@noinline
def _record_first_hit(scene: Ptr, wave: Ptr, task: Ptr, vertex: PathVertex) -> None:
    path, background = vertex.path, broadcast3(0.0)
    if any_true(has_flag(vertex.surface, SHADOW_CATCHER)):
        radiance = evaluate_environment(scene.environment, vertex.ray.direction)[0]
        background = camera_background(scene, task, radiance)
    is_first = (path.bounces == 0) & ~vertex.is_false_hit
    aovs = first_hit_aovs(scene, vertex.surface, background)
    if scene.has_subsurface:
        is_first &= (path.flags & LEAVES_SUBSURFACE) == 0
    if scene.has_volumes:
        is_first &= ~has_flag(vertex.surface, INVISIBLE)
        aovs = behind_volumes(aovs, is_held_out(scene, vertex), path.throughput)
    else:
        is_first &= ~is_held_out(scene, vertex)
    scatter(wave.first_hits, reorder_slots(path.id, is_first), aovs)


@inline
def record_aovs(scene: Ptr, wave: Ptr, task: Ptr, vertex: PathVertex) -> None:
    if task.film.aov_sum_count and any_true(vertex.path.bounces == 0):
        _record_first_hit(scene, wave, task, vertex)
    if scene.has_transparent_glass:
        is_seen = catches_shadow(vertex) & sees_through(vertex.path) & ~vertex.is_false_hit
        if any_true(is_seen):
            radiance = evaluate_environment(scene.environment, vertex.ray.direction)[0]
            show_background(scene, wave, task, vertex.path, radiance, True, is_seen)


@inline
def may_scatter(scene: Ptr, vertex: PathVertex) -> Mask:
    path = vertex.path
    has_bounces = ((path.flags & EMISSION_ONLY) == 0) & (path.bounces < scene.settings.max_bounces)
    return has_bounces & ~catches_shadow(vertex)


@inline
def may_continue(scene: Ptr, vertex: PathVertex) -> Mask:
    """A path that may not scatter again may still pass through thin glass."""
    if scene.has_transparent_shadows:
        return may_scatter(scene, vertex) | has_flag(vertex.surface, THIN_TRANSPARENT)
    return may_scatter(scene, vertex)


@inline
def takes_direct_light(scene: Ptr, vertex: PathVertex) -> Mask:
    is_deep_enough = vertex.path.bounces + 1 >= scene.settings.min_bounces
    scatters = may_scatter(scene, vertex) & has_flag(vertex.surface, NON_SPECULAR) & is_deep_enough
    return scatters | catches_shadow(vertex)


class Bounce(NamedTuple):
    bsdf: BSDFSample
    pdf: Floats  # With which it was drawn. Under guiding that is not the BSDF's own.
    is_diffuse: Mask
    is_last: Mask  # After it, the path only looks for emission.
    use_rr: Mask
    u_rr: Floats


@inline
def sample_bounce(scene: Ptr, vertex: PathVertex) -> Bounce:
    path, surface, settings = vertex.path, vertex.surface, scene.settings
    use_rr = (path.bounces + 1 >= settings.roulette_after) | vertex.guide.applies
    numbers = sample_bounce_numbers(scene, path, use_rr)
    follows_guide, u = broadcast(False), numbers.u
    if scene.has_guiding:
        follows_guide, u = choose_sampler(vertex.guide, u)
    bsdf = sample_bsdf(scene, surface, u, numbers.v, numbers.u_lobe)
    if scene.has_hemisphere_sampling:
        bsdf = sample_hemisphere(scene, path, surface, numbers, bsdf)
    pdf = bsdf.pdf
    if scene.has_guiding and any_true(vertex.guide.probability > 0):
        follows_guide &= numbers.u_lobe >= vertex.guide.specular_probability
        bsdf, pdf = guide_bounce(scene, vertex, bsdf, follows_guide, u, numbers.v)
    return Bounce(
        bsdf=bsdf,
        pdf=pdf,
        is_diffuse=2 * mean(bsdf.diffuse) > mean(bsdf.weight),
        is_last=path.bounces + 1 >= settings.max_bounces,
        use_rr=use_rr,
        u_rr=numbers.u_rr,
    )


@inline
def continue_path(scene: Ptr, wave: Ptr, vertex: PathVertex, bounce: Bounce, active: Mask) -> None:
    """Apply a bounce and Russian roulette, and enqueue the paths that survive."""
    path, surface, bsdf = vertex.path, vertex.surface, bounce.bsdf
    throughput, rr_scale = path.throughput * bsdf.weight, path.rr_scale
    if scene.has_guiding:
        throughput *= where(bounce.pdf > 0, bsdf.pdf / bounce.pdf, 1)
    is_transmission, caustic_weight = bsdf.wi.z < 0, path.caustic_weight
    flags, is_last = lobe_flags(path, bounce.is_diffuse), bounce.is_last
    if scene.has_bounce_limits:
        limit = scene.settings.max_diffuse_bounces
        counts, is_at_limit = count_bounce(path, DIFFUSE_COUNT, limit, bounce.is_diffuse)
        flags, is_last = flags | counts, is_last | is_at_limit
    flags |= where(is_last, EMISSION_ONLY, 0)
    if scene.has_transparent_glass:
        flags |= see_through_flag(path, surface, bsdf)
    if scene.has_transparent_shadows:
        # Where a shadow ray could have come the same way, thin glass is no bounce for either.
        passes = is_straight(surface, bsdf) & ((path.pdf > 0) | ((path.flags & PAST_MISMATCH) != 0))
        if any_true(passes):
            tinted = replace(path, "throughput", throughput)
            pass_through(scene, wave, vertex, tinted, active & passes)
        active &= ~passes & may_scatter(scene, vertex)
        is_mismatch = crosses_mismatch(surface, is_transmission)
        own_weight = where(bsdf.pdf > 0, caustic_weight_of(bsdf.pdf), 1)
        caustic_weight = where(is_mismatch, caustic_weight, own_weight)
        flags |= where(is_mismatch, PAST_MISMATCH, 0)
        was_unbent = (path.bounces == 0) | ((path.flags & UNBENT) != 0)
        flags |= where(was_unbent & is_straight(surface, bsdf), UNBENT, 0)
    if any_true(is_transmission):
        eta_scale = radiance_eta_scale(surface, is_transmission)
        throughput, rr_scale = throughput * eta_scale, rr_scale / eta_scale
    active &= max_component(throughput) > 0
    if not scene.can_hit_lights:
        active &= ~is_last
    if any_true(bounce.use_rr):
        importance = sqrt(max_component(throughput) * rr_scale)
        survival = where(bounce.use_rr, survival_probability(scene, surface, importance), 1)
        survival = where(vertex.guide.applies, vertex.guide.bounce_survival, survival)
        active &= bounce.u_rr < survival
        throughput *= 1 / survival
    if scene.has_guiding:  # A guided path's throughput is low because its light is bright.
        rr_scale = where(vertex.guide.applies, 1 / max_component(throughput), rr_scale)
    next_path = Path(
        id=path.id,
        seed=path.seed,
        sample=path.sample,
        flags=flags,
        bounces=path.bounces + 1,
        throughput=throughput,
        pdf=bounce.pdf,
        light_tree_normal=light_tree_normal(surface),
        rr_scale=rr_scale,
        skipped_distance=broadcast(0.0),
        caustic_weight=caustic_weight,
        merge_state=next_merge_state(scene, path, surface, bsdf),
    )
    ray = spawn_ray(surface, to_world(surface.frame, bsdf.wi), is_transmission)
    medium = next_medium(vertex, is_transmission)
    enqueue(scene, wave, active, next_path, ray, medium)
