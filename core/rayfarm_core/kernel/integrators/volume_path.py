"""The steps of a camera path between two surfaces: emission, direct light, and scattering."""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Mask, Vec3
from ..backend.memory import Ptr, load, store
from ..backend.simd import any_true, broadcast, fma, iota, sqrt, where
from ..backend.structs import compress_store_ints, gather_indirect, load_structs, replace, scatter
from ..math.functions import exp3
from ..math.vec import INF, broadcast3, max_component, mean
from ..sampling.dimensions import (
    BSDF_DIRECTION,
    LOBE_AND_ROULETTE,
    VOLUME_DISTANCE,
    sample_2d,
    tracking_seed,
)
from ..shapes.layout import MISS
from ..shapes.motion import hit_time
from ..shapes.ray import NO_PRIMITIVE, Ray
from ..volumes.grid import sample_grid
from ..volumes.homogeneous import Flight, sample_homogeneous
from ..volumes.layout import GRID, HOMOGENEOUS, Segment, clip_to_box, volume_at, volume_of
from ..volumes.phase import sample_henyey_greenstein
from .aovs import volume_aovs
from .film import add_radiance, clamp_indirect
from .light_groups import group_in
from .scatter import count_bounce, lobe_flags, volume_survival_probability
from .shadows import flush_shadow_queue
from .state import EMISSION_ONLY, ENDED_IN_VOLUME, UNUSED_ENTRY, VOLUME_COUNT, Path, reorder_slots
from .transparency import caustic_weight_of
from .volume_direct import VolumeVertex, sample_lights_along, sample_lights_at_point
from .wavefront import enqueue, load_paths

_TRACKING_SALT = 0x2545F491


@inline
def _continue_from(scene: Ptr, wave: Ptr, vertex: VolumeVertex, active: Mask) -> None:
    """Sample the phase function, apply Russian roulette, and enqueue the paths that survive."""
    path, throughput = vertex.path, vertex.path.throughput
    u, v = sample_2d(path, BSDF_DIRECTION)
    direction, pdf = sample_henyey_greenstein(vertex.anisotropy, vertex.direction, u, v)
    is_last, counts = path.bounces + 1 >= scene.settings.max_bounces, broadcast(0)
    if scene.has_bounce_limits:
        counts, is_at_limit = count_bounce(
            path, VOLUME_COUNT, scene.settings.max_volume_bounces, active
        )
        is_last |= is_at_limit
    if not scene.can_hit_lights:
        active &= ~is_last
    use_rr = path.bounces + 1 >= scene.settings.roulette_after
    if any_true(use_rr):
        importance = sqrt(max_component(throughput) * path.rr_scale)
        survival = where(use_rr, volume_survival_probability(scene, importance), 1)
        active &= sample_2d(path, LOBE_AND_ROULETTE)[1] < survival
        throughput *= 1 / survival
    next_path = Path(
        id=path.id,
        seed=path.seed,
        sample=path.sample,
        flags=lobe_flags(path, broadcast(True)) | counts | where(is_last, EMISSION_ONLY, 0),
        bounces=path.bounces + 1,
        throughput=throughput,
        pdf=pdf,
        light_tree_normal=broadcast3(0.0),
        rr_scale=path.rr_scale,
        skipped_distance=broadcast(0.0),
        caustic_weight=caustic_weight_of(pdf),
        merge_state=broadcast(0),
    )
    ray = Ray(origin=vertex.position, direction=direction, t_max=INF, self_primitive=NO_PRIMITIVE)
    enqueue(scene, wave, active, next_path, ray, vertex.medium)


@inline
def _fly(
    scene: Ptr, path: Any, volume: Any, scattering: Vec3, segment: Segment, kind: int, active: Mask
) -> Flight:
    u, v = sample_2d(path, VOLUME_DISTANCE)
    if kind == HOMOGENEOUS:
        return sample_homogeneous(volume, scattering, segment.length, path.throughput, u, v)
    numbers = u, v, tracking_seed(path, _TRACKING_SALT)
    return sample_grid(scene.volumes, volume, scattering, segment, path.throughput, numbers, active)


@inline
def _absorbed(path: Any, medium: Any, distance: Any) -> Any:
    """Apply the `absorption` of the solid that the volume lies in."""
    if any_true(max_component(medium.absorption) > 0):
        return replace(path, "throughput", path.throughput * exp3(medium.absorption * -distance))
    return path


@noinline
def _shade_volume(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int, kind: int) -> None:
    """Carry WIDTH paths through volumes of one kind, to their hits or to where they scatter."""
    (path, ray), hit = load_paths(wave, indices), gather_indirect(wave.hits, indices)
    medium, settings = gather_indirect(wave.media[wave.current], indices), scene.settings
    volume = volume_at(scene, medium.volumes[0], hit_time(hit))
    segment = clip_to_box(volume, ray.origin, ray.direction, min(hit.t, ray.t_max))
    active = (iota() < count) & (segment.length > 0)
    may_scatter = ((path.flags & EMISSION_ONLY) == 0) & (path.bounces < settings.max_bounces)
    scattering = where(may_scatter, volume.scattering, 0.0)
    flight = _fly(scene, path, volume, scattering, segment, kind, active)

    emits = active & (max_component(flight.emitted) > 0) & (path.bounces >= settings.min_bounces)
    if any_true(emits):
        radiance = clamp_indirect(scene, flight.emitted, path.bounces)
        add_radiance(scene, wave, emits, path.id, radiance, group_in(volume.flags))
    is_lit = active & may_scatter & (path.bounces + 1 >= settings.min_bounces)
    if kind == HOMOGENEOUS and scene.light_set_count and any_true(is_lit):
        entering = _absorbed(path, medium, segment.start)
        start = VolumeVertex(entering, medium, segment.origin, ray.direction, volume.anisotropy)
        sample_lights_along(scene, wave, start, volume, segment, is_lit)

    path = where(segment.length > 0, replace(path, "throughput", flight.throughput), path)
    scatters = active & flight.scatters & (max_component(path.throughput) > 0)
    entries = where(iota() < count, load(indices, 0), UNUSED_ENTRY)
    scatter(wave.paths[wave.current], entries, path)
    if not any_true(scatters):
        return
    scatter(
        wave.hits, entries, replace(hit, "instance", where(scatters, ENDED_IN_VOLUME, hit.instance))
    )
    if task.film.aov_sum_count:
        slots = reorder_slots(path.id, scatters & (path.bounces == 0))
        albedo = volume.scattering / max(volume.extinction, 1e-30)
        scatter(wave.first_hits, slots, volume_aovs(albedo, broadcast(1.0)))
    path = _absorbed(path, medium, segment.start + flight.distance)
    position = fma(ray.direction, flight.distance, segment.origin)
    vertex = VolumeVertex(path, medium, position, ray.direction, volume.anisotropy)
    if kind == GRID and any_true(scatters & is_lit):
        sample_lights_at_point(scene, wave, vertex, scatters & is_lit)
    _continue_from(scene, wave, vertex, scatters)


@inline
def _list_paths_in(scene: Ptr, wave: Ptr, count: int, kind: int) -> int:
    listed = 0
    for first in range(0, count, WIDTH):
        index, medium = first + iota(), load_structs(wave.media[wave.current], first)
        flags = volume_of(scene.volumes, where(index < count, medium.volumes[0], 0)).flags
        wanted = (index < count) & ((flags & kind) != 0)
        listed = compress_store_ints(wave.sorted, listed, wanted, index)
    store(wave.sorted, listed, broadcast(wave.sorted[max(listed - 1, 0)]))
    return listed


@inline
def _record_escapes(wave: Ptr, count: int) -> None:
    """A camera ray that escapes covers the background by what the volumes took from it."""
    for first in range(0, count, WIDTH):
        path, hit = load_structs(wave.paths[wave.current], first), load_structs(wave.hits, first)
        escapes = (first + iota() < count) & (path.bounces == 0) & (hit.instance == MISS)
        aovs = volume_aovs(broadcast3(0.0), 1 - mean(path.throughput))
        scatter(wave.first_hits, reorder_slots(path.id, escapes), aovs)


@noinline
def shade_volumes(scene: Ptr, wave: Ptr, task: Ptr, count: int) -> None:
    """Run on a wave that has its hits. A path that scatters joins the next, and loses its hit."""
    for kind in range(HOMOGENEOUS, GRID + 1):
        listed = _list_paths_in(scene, wave, count, kind)
        for first in range(0, listed, WIDTH):
            _shade_volume(scene, wave, task, wave.sorted + first, listed - first, kind)
    # A path's radiance is summed in a fixed order, so this must come before its surface's emission.
    flush_shadow_queue(scene, wave)
    if task.film.aov_sum_count:
        _record_escapes(wave, count)
