"""The wavefront loop of camera paths: refill, intersect, sort, shade, trace shadows, accumulate."""

from collections.abc import Callable
from typing import Any

from ..accel.layout import BATCH_SIZE
from ..accel.queries import intersect
from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Ints
from ..backend.memory import Ptr, atomic_load, load, store
from ..backend.simd import broadcast, iota, to_floats
from ..backend.structs import scatter, store_structs
from ..camera import generate_ray, generate_ray_at, sample_filter
from ..math.vec import ZERO, broadcast3
from ..sampling.dimensions import LENS, PIXEL_FILTER, sample_2d, sample_time
from ..sampling.sobol import hash32
from ..sampling.warps import sample_disk
from .film import accumulate
from .light_hits import every_path, light_hit_pass
from .medium import camera_medium
from .shadows import flush_shadow_queue
from .state import REORDER_SIZE, Radiance, new_path, reorder_slots
from .subsurface import advance_walks
from .times import set_path_ray_times
from .transparency import note_mismatches
from .volume_path import shade_volumes
from .wavefront import sort_hits


@inline
def list_samples(wave: Ptr, task: Ptr, room: int, pixel: int, sample: int) -> Any:
    """List the next samples, pixel after pixel. Return how many, and where the list ends."""
    count, new = 0, wave.new_samples
    while count < room and pixel < task.count:
        entry = task.pixels[pixel]
        x, y, first, index = entry.x, entry.y, entry.sample + sample, entry.pixel
        length = min(room - count, task.samples - first)
        for done in range(0, length, WIDTH):
            store(new.x, count + done, broadcast(x))
            store(new.y, count + done, broadcast(y))
            store(new.sample, count + done, first + done + iota())
            store(new.pixel, count + done, broadcast(index))
        count, sample = count + length, sample + length
        if first + length >= task.samples:
            pixel, sample = pixel + 1, 0
    return count, pixel, sample


@inline
def _camera_ray(scene: Ptr, wave: Ptr, path: Any, slots: Ints, point: Any, lens: Any) -> Any:
    """Make the rays of new paths, and choose their times."""
    if scene.has_motion:
        time = sample_time(path)
        scatter(wave.times, slots, time)
        if scene.camera.steps:
            return generate_ray_at(scene, point[0], point[1], lens, time)
    return generate_ray(scene, point[0], point[1], lens)


@noinline
def start_paths(scene: Ptr, wave: Ptr, first_id: int, count: int, alive: int) -> None:
    """Add a path for each of `wave.new_samples`, after the paths that are alive."""
    camera, new, lens = scene.camera, wave.new_samples, (broadcast(0.0), broadcast(0.0))
    exposure = broadcast3(scene.settings.exposure)
    for first in range(0, count, WIDTH):
        x, y, sample = load(new.x, first), load(new.y, first), load(new.sample, first)
        seed = hash32(hash32(y * camera.width + x) + scene.settings.seed)
        path = new_path(first_id + first + iota(), seed, sample, exposure, broadcast(1.0))
        dx, dy = sample_filter(camera, *sample_2d(path, PIXEL_FILTER))
        if camera.aperture_radius > ZERO:
            lens = sample_disk(*sample_2d(path, LENS))
        slots = reorder_slots(path.id, first + iota() < count)
        point = to_floats(x) + 0.5 + dx, to_floats(y) + 0.5 + dy
        ray = _camera_ray(scene, wave, path, slots, point, lens)
        scatter(wave.radiances, slots, Radiance(radiance=0.0, pixel=load(new.pixel, first)))
        if scene.has_guiding:
            scatter(wave.pixel_estimates, slots, broadcast(0.0))
        store_structs(wave.paths[wave.current], alive + first, path)
        store_structs(wave.rays[wave.current], alive + first, ray)
        if scene.has_media:
            store_structs(wave.media[wave.current], alive + first, camera_medium(scene))


@inline
def _do_nothing(scene: Ptr, wave: Ptr, task: Ptr, first_finished: int, end_finished: int) -> None:
    pass


def camera_path_loop(
    shade_surface: Any,
    shade_background: Any,
    counts_emission: Any = every_path,
    end_wave: Any = _do_nothing,
) -> Callable[..., None]:
    """Make `trace(scene, wave, task)` from an integrator's two shading functions.

    Each takes (scene, wave, task, indices, count), and shades the first WIDTH entries of a queue.
    """
    add_light_hits = light_hit_pass(counts_emission)

    def trace(scene: Ptr, wave: Ptr, task: Ptr) -> None:
        started = accumulated = alive = pixel = sample = 0
        while (pixel < task.count or accumulated < started) and not atomic_load(task.stop):
            room = min(BATCH_SIZE - alive - wave.walk_count, accumulated + REORDER_SIZE - started)
            count, pixel, sample = list_samples(wave, task, room, pixel, sample)
            start_paths(scene, wave, started, count, alive)
            started, alive = started + count, alive + count

            if scene.has_motion:
                set_path_ray_times(scene, wave, wave.paths[wave.current], alive)
            intersect(scene, wave.ray_batch, wave.rays[wave.current], alive, wave.hits)
            if scene.has_light_bvh:
                add_light_hits(scene, wave, task, alive)
            if scene.has_transparent_shadows:
                note_mismatches(wave, alive)
            wave.next_count = 0
            store(wave.oldest_ids, 0, broadcast(started))
            if scene.has_volumes:
                shade_volumes(scene, wave, task, alive)
            if scene.has_subsurface:
                alive = advance_walks(scene, wave, alive)
            hits, misses = sort_hits(scene, wave, alive)
            for first in range(0, misses if scene.has_environment else 0, WIDTH):
                shade_background(scene, wave, task, wave.missed + first, misses - first)
            for first in range(0, hits, WIDTH):
                shade_surface(scene, wave, task, wave.sorted + first, hits - first)
            flush_shadow_queue(scene, wave)

            oldest = started
            for index in range(WIDTH):
                oldest = min(oldest, wave.oldest_ids[index])
            end_wave(scene, wave, task, accumulated, oldest)
            accumulate(scene, wave, task, accumulated, oldest)
            accumulated, alive, wave.current = oldest, wave.next_count, 1 - wave.current

    return inline(trace)
