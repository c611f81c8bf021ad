"""Next-event estimation (NEE): sample the lights from a camera path, and queue shadow rays."""

from typing import Any

from ..accel.layout import BATCH_SIZE, NO_BVH
from ..accel.unindexed import unoccluded
from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, where
from ..backend.structs import compress_store, compress_store_ints, gather, replace
from ..bsdfs import evaluate_bsdf
from ..bsdfs.interaction import SurfaceInteraction, has_flag, spawn_ray_to
from ..guiding.field import guided_pdf
from ..lights import sample_light, select_light
from ..lights.interface import HIDDEN_FROM_PATHS, LightSample
from ..math.vec import broadcast3, dot, max_component, mean, to_local
from ..sampling.dimensions import LIGHT_RESAMPLE, LIGHT_SAMPLE, sample_1d, sample_2d
from ..scene import NO_MIS
from ..shapes.motion import FRAME_TIME, hit_time
from ..textures.shader import SHADOW_CATCHER, TRANSMISSIVE
from ..volumes.layout import CASTS_SHADOW, VACUUM
from ..volumes.transmittance import volume_transmittance
from .caustics.weights import unmerged_sample_share
from .emission import mis_weight
from .film import add_radiance, clamp_indirect
from .guiding import guide_shadow_ray
from .light_groups import group_of_light
from .medium import radiance_eta_scale, transmittance_to_light
from .ranked_list import with_entry
from .scatter import hemisphere_pdf
from .see_through import sees_through
from .shadows import flush_shadow_queue
from .state import ShadowPayload, ShadowState, ShadowVolumes
from .transparency import caustic_weight_of, crosses_mismatch
from .wavefront import PathVertex, next_medium

MIN_REUSE_PMF = 2.0**-12  # Below this pmf, the remapped number has too few bits to use again.


@inline
def light_tree_normal(surface: SurfaceInteraction) -> Vec3:
    """The normal by which lights are selected: 0 where both sides take light."""
    return where(has_flag(surface, TRANSMISSIVE), 0.0, surface.frame[2])


@inline
def catches_shadow(vertex: PathVertex) -> Mask:
    return has_flag(vertex.surface, SHADOW_CATCHER) & (
        (vertex.path.bounces == 0) | sees_through(vertex.path)
    )


@inline
def _sample_light_set(
    scene: Ptr, vertex: PathVertex, light_set: int, u: Floats, v: Floats
) -> tuple[LightSample, Ints]:
    """Sample a point on one of a set's lights, and say which. Its pdf includes the light's pmf."""
    path, position, normal = vertex.path, vertex.surface.position, light_tree_normal(vertex.surface)
    index, pmf, u = select_light(scene, scene.light_sets[light_set], position, normal, u)
    if any_true(pmf < MIN_REUSE_PMF):
        u = where(pmf < MIN_REUSE_PMF, sample_1d(path, LIGHT_RESAMPLE, light_set), u)
    light = sample_light(scene, index, position, u, v, hit_time(vertex.hit))
    return replace(light, "pdf", light.pdf * pmf), index


@inline
def shadow_state(
    scene: Ptr, path: Any, medium: Any, radiance: Vec3, weight: Floats, mismatched_weight: Floats
) -> Any:
    return ShadowState(
        matched=clamp_indirect(scene, radiance * weight, path.bounces + 1),
        mismatched=clamp_indirect(scene, radiance * mismatched_weight, path.bounces + 1),
        transmittance=broadcast3(1.0),
        absorption=medium.absorption,
        solids=medium.solids,
        crossed=broadcast(0),
    )


@inline
def _unshadowed_radiance(
    scene: Ptr,
    vertex: PathVertex,
    light: LightSample,
    wi: Vec3,
    diffuse_only: Mask,
    index: Ints,
) -> tuple[Vec3, Any]:
    """Return a shadow ray's payload, and its SHADOW_STATE in case it crosses a surface."""
    path, surface = vertex.path, vertex.surface
    value, diffuse, bsdf_pdf = bsdf = evaluate_bsdf(scene, surface, wi)
    value = where(diffuse_only, diffuse, value)
    if scene.has_transparent_shadows:  # A sharp lobe shows no more of the emitter than a mirror.
        is_hidden = (gather(scene.lights, index).flags & HIDDEN_FROM_PATHS) != 0
        sharp = (value - diffuse) * caustic_weight_of(bsdf_pdf)
        value = where(is_hidden, value - sharp, value)
    if scene.has_hemisphere_sampling:
        bsdf_pdf = hemisphere_pdf(scene, surface, wi)
    bsdf_pdf, is_transmission = where(light.is_delta, 0, bsdf_pdf), wi.z < 0
    weight = 1 / light.pdf
    mismatched_weight = weight * (1 - caustic_weight_of(bsdf_pdf))
    if scene.has_guiding:
        is_traced = max_component(path.throughput) > 0
        bsdf_pdf = guided_pdf(scene.guiding, vertex.guide, light.direction, bsdf_pdf, is_traced)
    if scene.settings.mis != NO_MIS:
        weight *= mis_weight(scene, light.pdf, bsdf_pdf)
    if scene.has_caustics:  # Photons cross no mismatched surface, so that weight stays whole.
        weight *= unmerged_sample_share(scene, path, surface, bsdf, index, light.radiance)
    if any_true(is_transmission & has_flag(surface, TRANSMISSIVE)):
        eta_scale = radiance_eta_scale(surface, is_transmission & has_flag(surface, TRANSMISSIVE))
        weight, mismatched_weight = weight * eta_scale, mismatched_weight * eta_scale
    if scene.has_transparent_shadows:
        # The path's last ordinary vertex has already counted what lies behind this glass.
        is_mismatch = crosses_mismatch(surface, is_transmission)
        weight *= where(is_mismatch, path.caustic_weight, 1)
        mismatched_weight = where(is_mismatch, 0, mismatched_weight)
    medium, unweighted = (
        next_medium(vertex, is_transmission),
        path.throughput * value * light.radiance,
    )
    state = shadow_state(scene, path, medium, unweighted, weight, mismatched_weight)
    if not scene.has_media:
        return state.matched, state
    value *= transmittance_to_light(medium, light.target - surface.position)
    radiance = path.throughput * value * light.radiance * weight
    return clamp_indirect(scene, radiance, path.bounces + 1), state


@inline
def send_shadow_ray(
    scene: Ptr,
    wave: Ptr,
    wanted: Mask,
    ray: Any,
    path_ids: Ints,
    radiance: Vec3,
    state: Any,
    stack: Any,
    lights: Ints,
) -> None:
    """Queue shadow rays, each with its SHADOW_STATE, its first volume stack and its light."""
    has_light = max_component(radiance) > 0
    if scene.has_transparent_shadows:
        has_light |= max_component(state.matched + state.mismatched) > 0
    wanted &= has_light
    # With no BVH to traverse, a shadow ray costs less to test here than to queue.
    tests_at_once = scene.geometry.bvh_type == NO_BVH and not any_true(path_ids < 0)
    if scene.has_brute_force:
        tests_at_once = False
    if scene.has_motion and scene.geometry.moving.steps:
        tests_at_once = False
    if tests_at_once:
        wanted &= unoccluded(scene.geometry, ray)
        if scene.has_volumes:
            time = broadcast(FRAME_TIME)  # No shape moves, and so no volume.
            radiance *= volume_transmittance(scene, stack[0], ray, time, CASTS_SHADOW, wanted)
        add_radiance(scene, wave, wanted, path_ids, radiance, group_of_light(scene, lights))
        return
    if scene.has_transparent_shadows:
        compress_store(wave.shadow_states, wave.shadow_count, wanted, state)
    if scene.has_volumes:
        volumes = ShadowVolumes(stack=stack, transmittance=1.0)
        compress_store(wave.shadow_volumes, wave.shadow_count, wanted, volumes)
    if scene.has_light_groups:
        groups = group_of_light(scene, lights)
        compress_store_ints(wave.shadow_groups, wave.shadow_count, wanted, groups)
    payload = ShadowPayload(radiance=radiance, path_id=path_ids)
    compress_store(wave.shadow_payloads, wave.shadow_count, wanted, payload)
    wave.shadow_count = compress_store(wave.shadow_rays, wave.shadow_count, wanted, ray)
    if wave.shadow_count >= BATCH_SIZE:
        flush_shadow_queue(scene, wave)


@inline
def sample_direct_light(
    scene: Ptr, wave: Ptr, vertex: PathVertex, active: Mask, diffuse_only: Mask
) -> None:
    """Send a shadow ray to each light set. Lanes that are `diffuse_only` ignore other lobes."""
    surface, is_catcher = vertex.surface, catches_shadow(vertex)
    path = vertex.path
    for light_set in range(scene.light_set_count):
        (u, v), path_ids = sample_2d(path, LIGHT_SAMPLE, light_set), path.id
        if scene.has_guiding and not scene.guiding.is_training:
            u, weight = guide_shadow_ray(scene, vertex, light_set, u)
            vertex = replace(vertex, "path", replace(path, "throughput", path.throughput * weight))
        light, index = _sample_light_set(scene, vertex, light_set, u, v)
        wi = to_local(surface.frame, light.direction)
        radiance, state = _unshadowed_radiance(scene, vertex, light, wi, diffuse_only, index)
        if any_true(is_catcher):
            irradiance = mean(light.radiance) * dot(light.direction, surface.frame[2]) / light.pdf
            radiance = where(is_catcher, broadcast3(irradiance), radiance)
            path_ids = where(is_catcher, ~path_ids, path_ids)
            state = replace(state, "matched", where(is_catcher, radiance, state.matched))
            state = replace(state, "mismatched", where(is_catcher, radiance, state.mismatched))
        ray, stack = (
            spawn_ray_to(surface, light.direction, light.target, wi.z < 0),
            vertex.medium.volumes,
        )
        if scene.has_volumes:  # A catcher stands for a photograph, which has its own atmosphere.
            stack = next_medium(vertex, wi.z < 0).volumes
            stack = with_entry(stack, where(is_catcher, VACUUM, 0))
        send_shadow_ray(
            scene, wave, active & (light.pdf > 0), ray, path_ids, radiance, state, stack, index
        )
