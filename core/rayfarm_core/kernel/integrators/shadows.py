"""The shadow queue: test its rays, tint those that cross glass, and add their payloads."""

from ..accel.queries import intersect, occluded
from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Vec3
from ..backend.memory import Ptr, copy, load, select, store
from ..backend.simd import broadcast, copysign, iota, sqrt, where
from ..backend.structs import (
    compress_store,
    compress_store_ints,
    gather,
    gather_indirect,
    replace,
    scatter,
)
from ..bsdfs import bsdf_transparency
from ..bsdfs.interaction import SHADOW_T_MAX, has_flag, spawn_ray, surface_at
from ..lights.interface import FAR
from ..math.functions import exp3
from ..math.vec import ZERO, dot, f32, max_component, mean, vec3_lane
from ..shapes.layout import MISS
from ..shapes.ray import SHADOW_RAY, TINT_RAY
from ..textures.shader import ATTENUATES, INVISIBLE, MISMATCHED, shader_reader
from .light_groups import group_sum
from .medium import nested_shadow_boundary
from .state import REORDER_SIZE
from .times import shadow_time
from .volume_shadows import attenuate_shadow_rays, attenuate_tint_rays
from .volume_stack import stack_beyond
from .wavefront import find_hit_data

_MAX_CROSSINGS = 128  # A ray that would cross more surfaces counts as blocked.

_read_crossing, _read_absorption = shader_reader("crossing"), shader_reader("absorption")


@inline
def _cross_surfaces(scene: Ptr, wave: Ptr, first: int, count: int, survivors: int) -> int:
    """Attenuate WIDTH of the rays in `wave.tint_rays` up to their hits, and queue them again."""
    entries, data = wave.sorted_tints + first, wave.tint_data
    ray, hit = gather_indirect(wave.tint_rays, entries), gather_indirect(wave.tint_hits, entries)
    indices = gather(wave.tint_indices, load(entries, 0))
    for slot in range(WIDTH):
        find_hit_data(scene, wave.tint_hits[entries[slot]], data[slot])
    # The any-hit test has passed, so a surface that does not attenuate is one that it ignored.
    attenuates = (_read_crossing(data) & ATTENUATES) != 0
    surface = surface_at(scene, data, ray, hit, wave.tint_scratch)
    shadow, is_tinted = gather(wave.shadow_states, indices), attenuates
    absorption = max(shadow.absorption + _read_absorption(data) * copysign(1, surface.cos_ng), 0)
    if scene.has_nested_solids:
        beyond, ior, is_false = nested_shadow_boundary(scene, shadow.solids, hit, surface)
        surface = replace(surface, "shader", replace(surface.shader, "ior", ior))
        shadow = replace(shadow, "solids", where(attenuates, beyond.solids, shadow.solids))
        absorption, is_tinted = beyond.absorption, attenuates & ~is_false
    if scene.has_volumes:
        is_tinted &= ~has_flag(surface, INVISIBLE)
        volumes = gather(wave.shadow_volumes, indices)
        stack = where(attenuates, stack_beyond(scene, volumes.stack, hit, surface), volumes.stack)
        scatter(wave.shadow_volumes, indices, replace(volumes, "stack", stack))
    tint = where(is_tinted, bsdf_transparency(scene, surface), 1.0)
    tint *= exp3(shadow.absorption * -hit.t)
    shadow = replace(shadow, "transmittance", shadow.transmittance * tint)
    shadow = replace(shadow, "absorption", where(attenuates, absorption, shadow.absorption))
    scatter(wave.shadow_states, indices, shadow)

    onward = spawn_ray(surface, ray.direction, broadcast(True))
    # The offset moves the origin along the ray too, which must not carry its end past the light.
    moved = dot(onward.origin - ray.origin, ray.direction)
    onward = replace(onward, "t_max", (ray.t_max - moved) * SHADOW_T_MAX)
    wanted = (iota() < count - first) & (max_component(shadow.transmittance) > 0)
    compress_store_ints(wave.next_tint_indices, survivors, wanted, indices)
    return compress_store(wave.next_tint_rays, survivors, wanted, onward)


@inline
def _finish_tint(state: Ptr, distance: f32) -> None:
    """Absorb along the last segment, unless it runs to a distant light."""
    if distance < f32(0.25 * FAR) and max_component(state.absorption) > ZERO:
        state.transmittance *= vec3_lane(exp3(broadcast(state.absorption * -distance)), 0)


@noinline
def _tint_shadows(scene: Ptr, wave: Ptr, count: int) -> None:
    """Replace the payload of each unoccluded ray that crossed a surface, from its SHADOW_STATE."""
    batch, states, pending = wave.ray_batch, wave.shadow_states, 0
    for index in range(count):
        crossed = batch.crossings[index].flags if wave.shadow_hits[index].instance == MISS else 0
        states[index].crossed = crossed
        if crossed & ATTENUATES:
            ray = wave.tint_rays[pending]
            copy(ray, wave.shadow_rays[index])
            length = sqrt(dot(ray.direction, ray.direction))
            ray.direction, ray.t_max = ray.direction / length, ray.t_max * length
            wave.tint_indices[pending], pending = index, pending + 1
        elif crossed:
            span = wave.shadow_rays[index].direction
            _finish_tint(states[index], sqrt(dot(span, span)))
    for _ in range(_MAX_CROSSINGS):
        if not pending:
            break
        if scene.has_motion:
            for entry in range(pending):
                batch.times[entry] = shadow_time(wave, wave.tint_indices[entry])
        intersect(scene, batch, wave.tint_rays, pending, wave.tint_hits, TINT_RAY)
        if scene.has_volumes:
            attenuate_tint_rays(scene, wave, pending)
        hits = survivors = 0
        for entry in range(pending):
            if wave.tint_hits[entry].instance == MISS:
                _finish_tint(states[wave.tint_indices[entry]], wave.tint_rays[entry].t_max)
            else:
                wave.sorted_tints[hits], hits = entry, hits + 1
        store(wave.sorted_tints, hits, broadcast(wave.sorted_tints[max(hits - 1, 0)]))
        for first in range(0, hits, WIDTH):
            survivors = _cross_surfaces(scene, wave, first, hits, survivors)
        for entry in range(survivors):
            copy(wave.tint_rays[entry], wave.next_tint_rays[entry])
            wave.tint_indices[entry] = wave.next_tint_indices[entry]
        pending = survivors
    for entry in range(pending):
        states[wave.tint_indices[entry]].transmittance = Vec3(ZERO, ZERO, ZERO)
    for index in range(count):
        state = states[index]
        if state.crossed:
            radiance = state.mismatched if state.crossed & MISMATCHED else state.matched
            wave.shadow_payloads[index].radiance = radiance * state.transmittance


@noinline
def flush_shadow_queue(scene: Ptr, wave: Ptr) -> None:
    """Trace the queued shadow rays, and add the payloads of the unoccluded ones to their paths."""
    count = wave.shadow_count
    if scene.has_motion:
        for index in range(count):
            wave.ray_batch.times[index] = shadow_time(wave, index)
    occluded(scene, wave.ray_batch, wave.shadow_rays, count, wave.shadow_hits, SHADOW_RAY)
    if scene.has_transparent_shadows:
        _tint_shadows(scene, wave, count)
    if scene.has_volumes:
        attenuate_shadow_rays(scene, wave, count)
    for index in range(count):
        payload, is_lit = wave.shadow_payloads[index], wave.shadow_hits[index].instance == MISS
        if payload.path_id >= 0:
            slot = select(is_lit, payload.path_id & (REORDER_SIZE - 1), REORDER_SIZE)
            if scene.has_volumes:
                payload.radiance *= wave.shadow_volumes[index].transmittance
            wave.radiances[slot].radiance += payload.radiance
            if scene.has_light_groups and is_lit:
                own = group_sum(scene, wave, payload.path_id, wave.shadow_groups[index])
                own.radiance += payload.radiance
            continue
        catcher = wave.first_hits[~payload.path_id & (REORDER_SIZE - 1)].catcher
        lit = unshadowed = payload.radiance.x
        if scene.has_transparent_shadows and wave.shadow_states[index].crossed:
            lit, unshadowed = mean(payload.radiance), wave.shadow_states[index].matched.x
        if scene.has_volumes:
            lit *= mean(wave.shadow_volumes[index].transmittance)
        catcher.lit += lit * f32(is_lit)
        catcher.unshadowed += unshadowed
        if scene.has_light_groups:
            own = group_sum(scene, wave, ~payload.path_id, wave.shadow_groups[index])
            own.lit += lit * f32(is_lit)
            own.unshadowed += unshadowed
    wave.shadow_count = 0
