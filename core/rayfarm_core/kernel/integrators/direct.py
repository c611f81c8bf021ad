"""Next-event estimation (NEE): sample the lights from a camera path, and trace shadow rays."""

from ..accel.layout import BATCH_SIZE, NO_BVH
from ..accel.queries import occluded
from ..accel.unindexed import unoccluded
from ..backend.jit import inline, noinline
from ..backend.lanes import Mask, Vec3
from ..backend.memory import Ptr, select
from ..backend.simd import any_true, where
from ..backend.structs import compress_store, replace
from ..bsdfs import evaluate_bsdf
from ..bsdfs.interaction import SurfaceInteraction, has_flag, spawn_ray_to
from ..lights import sample_light, select_light
from ..lights.interface import LightSample
from ..math.vec import broadcast3, dot, f32, max_component, mean, to_local
from ..sampling.dimensions import LIGHT_RESAMPLE, LIGHT_SAMPLE, sample_1d, sample_2d
from ..scene import NO_MIS
from ..shapes.layout import MISS
from ..shapes.ray import SHADOW_RAY
from ..textures.shader import SHADOW_CATCHER, TRANSMISSIVE
from .emission import mis_weight
from .film import add_radiance, clamp_indirect
from .medium import next_medium, radiance_eta_scale, transmittance_to_light
from .scatter import hemisphere_pdf
from .state import REORDER_SIZE, ShadowPayload
from .wavefront import PathVertex

_MIN_REUSE_PMF = 2.0**-12  # Below this pmf, the remapped number has too few bits to use again.


@inline
def light_tree_normal(surface: SurfaceInteraction) -> Vec3:
    """The normal by which lights are selected: 0 where both sides take light."""
    return where(has_flag(surface, TRANSMISSIVE), 0.0, surface.frame[2])


@inline
def catches_shadow(vertex: PathVertex) -> Mask:
    return has_flag(vertex.surface, SHADOW_CATCHER) & (vertex.path.bounces == 0)


@inline
def _sample_light_set(scene: Ptr, vertex: PathVertex, light_set: int) -> LightSample:
    """Sample a point on one of a set's lights. Its pdf includes the pmf of the light."""
    path, position, normal = vertex.path, vertex.surface.position, light_tree_normal(vertex.surface)
    u, v = sample_2d(path, LIGHT_SAMPLE, light_set)
    index, pmf, u = select_light(scene, scene.light_sets[light_set], position, normal, u)
    if any_true(pmf < _MIN_REUSE_PMF):
        u = where(pmf < _MIN_REUSE_PMF, sample_1d(path, LIGHT_RESAMPLE, light_set), u)
    light = sample_light(scene, index, position, u, v)
    return replace(light, "pdf", light.pdf * pmf)


@inline
def _unshadowed_radiance(
    scene: Ptr, vertex: PathVertex, light: LightSample, wi: Vec3, diffuse_only: Mask
) -> Vec3:
    path, surface = vertex.path, vertex.surface
    value, diffuse, bsdf_pdf = evaluate_bsdf(scene, surface, wi)
    value = where(diffuse_only, diffuse, value)
    if scene.has_hemisphere_sampling:
        bsdf_pdf = hemisphere_pdf(scene, surface, wi)
    weight, is_transmission = 1 / light.pdf, wi.z < 0
    if scene.settings.mis != NO_MIS:
        weight *= mis_weight(scene, light.pdf, where(light.is_delta, 0, bsdf_pdf))
    if any_true(is_transmission & has_flag(surface, TRANSMISSIVE)):
        weight *= radiance_eta_scale(surface, is_transmission & has_flag(surface, TRANSMISSIVE))
    if scene.has_absorption:
        medium = next_medium(scene, vertex.medium, surface, is_transmission)
        value *= transmittance_to_light(medium, light.target - surface.position)
    radiance = path.throughput * value * light.radiance * weight
    return clamp_indirect(scene, radiance, path.bounces + 1)


@noinline
def flush_shadow_queue(scene: Ptr, wave: Ptr) -> None:
    """Trace the queued shadow rays, and add the payloads of the unoccluded ones to their paths."""
    count = wave.shadow_count
    occluded(scene, wave.ray_batch, wave.shadow_rays, count, wave.shadow_hits, SHADOW_RAY)
    for index in range(count):
        payload, is_lit = wave.shadow_payloads[index], wave.shadow_hits[index].instance == MISS
        if payload.path_id >= 0:
            slot = select(is_lit, payload.path_id & (REORDER_SIZE - 1), REORDER_SIZE)
            wave.radiances[slot].radiance += payload.radiance
        else:
            catcher = wave.first_hits[~payload.path_id & (REORDER_SIZE - 1)].catcher
            catcher.lit += payload.radiance.x * f32(is_lit)
            catcher.unshadowed += payload.radiance.x
    wave.shadow_count = 0


@inline
def sample_direct_light(
    scene: Ptr, wave: Ptr, vertex: PathVertex, active: Mask, diffuse_only: Mask
) -> None:
    """Send a shadow ray to each light set. Lanes that are `diffuse_only` ignore other lobes."""
    surface, is_catcher = vertex.surface, catches_shadow(vertex)
    # With no BVH to traverse, a shadow ray costs less to test here than to queue.
    tests_at_once = scene.geometry.bvh_type == NO_BVH and not any_true(is_catcher)
    if scene.has_brute_force:
        tests_at_once = False
    for light_set in range(scene.light_set_count):
        light, path_ids = _sample_light_set(scene, vertex, light_set), vertex.path.id
        wi = to_local(surface.frame, light.direction)
        radiance = _unshadowed_radiance(scene, vertex, light, wi, diffuse_only)
        if any_true(is_catcher):
            irradiance = mean(light.radiance) * dot(light.direction, surface.frame[2]) / light.pdf
            radiance = where(is_catcher, broadcast3(irradiance), radiance)
            path_ids = where(is_catcher, ~path_ids, path_ids)
        wanted = active & (light.pdf > 0) & (max_component(radiance) > 0)
        ray = spawn_ray_to(surface, light.direction, light.target, wi.z < 0)
        if tests_at_once:
            add_radiance(wave, wanted & unoccluded(scene.geometry, ray), path_ids, radiance)
            continue
        payload = ShadowPayload(radiance=radiance, path_id=path_ids)
        compress_store(wave.shadow_payloads, wave.shadow_count, wanted, payload)
        wave.shadow_count = compress_store(wave.shadow_rays, wave.shadow_count, wanted, ray)
        if wave.shadow_count >= BATCH_SIZE:
            flush_shadow_queue(scene, wave)
