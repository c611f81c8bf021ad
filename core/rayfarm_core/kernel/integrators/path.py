"""Paths from the camera: a wave is refilled, traced, shaded and shadow-tested, in a loop.

Under photon mapping a path reads the maps where it scatters diffusely, and soon ends.
"""

from typing import Any

from .. import materials
from ..accel.layout import STREAM_SIZE
from ..accel.trace import find_closest
from ..camera import camera_ray, filter_offset
from ..compiler.jit import inline, outline
from ..lights.sky import look_toward
from ..math.lanes import WIDTH, Mask, Vec3
from ..math.memory import Ptr, is_raised, load, store
from ..math.simd import any_true, lane_numbers, spread, sqrt, to_floats, where
from ..math.structs import scatter, write_run
from ..math.vec import INF, ONE, ZERO, combine, grey, largest, mean
from ..sampling.sobol import draw_pair, mix
from ..sampling.warps import INVERSE_PI, in_disk
from ..scene import BY_BRDF
from ..surfaces.looks import CATCHES_SHADOWS, GLOWS, SMOOTH
from ..surfaces.surface import Surface, depart, surface_at
from .bounce import (
    absorbed,
    absorption_beyond,
    blind_scatter,
    draw_numbers,
    go_on,
    split_matte,
    survival,
)
from .direct import add_emission, add_sky, crossing_gain, lit_side, sample_lights, sky_behind
from .gathering import irradiance_at
from .samples import gain, retire, settle_shadows, slots_of
from .wave import (
    BLURRED,
    JUST_BLURRED,
    ON_LAST_LEG,
    RING_SIZE,
    batch_data,
    list_hits,
    read_batch,
)


@outline
def _start_paths(scene: Ptr, wave: Ptr, first_number: int, count: int, alive: int) -> None:
    """Add a path for each of `wave.starts` after those that are alive."""
    camera, starts, lens = scene.camera, wave.starts, (spread(0.0), spread(0.0))
    for first in range(0, count, WIDTH):
        x, y, sample = load(starts.x, first), load(starts.y, first), load(starts.sample, first)
        key = mix(mix(y * camera.width + x) + scene.settings.seed)
        dx, dy = filter_offset(camera, *draw_pair(key, sample, spread(0)))
        if camera.aperture_radius > ZERO:
            lens = in_disk(*draw_pair(key, sample, spread(1)))
        ray = camera_ray(camera, to_floats(x) + 0.5 + dx, to_floats(y) + 0.5 + dy, lens)
        numbers, throughput = first_number + first + lane_numbers(), ONE - scene.settings.dimming
        path = numbers, key, sample, 0, 0, throughput, 0.0, 0.0, 1.0, 0.0
        slots = slots_of(numbers, first + lane_numbers() < count)
        scatter(wave.samples, slots, (0.0, load(starts.record, first)))
        write_run(wave.paths[wave.side], alive + first, path)
        write_run(wave.rays[wave.side], alive + first, ray)


@outline
def _note_guides(scene: Ptr, wave: Ptr, task: Ptr, path: Any, ray: Any, surface: Surface) -> None:
    """Record what the paths that come straight from the camera have met."""
    catches, behind = (surface.look.flags & CATCHES_SHADOWS) != 0, grey(0.0)
    if any_true(catches):
        behind = sky_behind(scene, task, look_toward(scene.sky, ray.direction)[0])
    albedo = min(materials.albedo(scene, surface) + surface.look.emission, 1)
    caught = where(catches, 1.0, 0.0)
    albedo, normal = where(~catches, (albedo, surface.frame[2]), 0.0)
    guide = albedo, normal, 1 - caught, caught, 0.0, 0.0, where(catches, behind, 0.0)
    scatter(wave.guides, slots_of(path.number, path.bounces == 0), guide)


@outline
def _read_maps(
    scene: Ptr, wave: Ptr, task: Ptr, path: Any, surface: Surface, throughput: Vec3, wanted: Mask
) -> Mask:
    """Add the photons' light at diffuse bounces. Return the paths that have no more to find."""
    maps, bounces_left = task.maps, scene.settings.max_bounces - path.bounces - 1
    first = (path.state & BLURRED) == 0
    ends = ~first if maps.final_gather else spread(True)
    point = surface.position, surface.normal, bounces_left
    irradiance = irradiance_at(maps, maps.caustic, wave.neighborhood, point, wanted & first)
    irradiance += irradiance_at(maps, maps.overall, wave.neighborhood, point, wanted & ends)
    settle_shadows(scene, wave)  # Or the order of a path's sum would depend on the queue's length.
    gain(wave, wanted, path.number, throughput * irradiance * INVERSE_PI)
    return wanted & ends


@inline
def _scatter(
    scene: Ptr, wave: Ptr, task: Ptr, path: Any, throughput: Vec3, surface: Surface, active: Mask
) -> None:
    """Add the next leg of the paths that go on to the next wave."""
    settings, bounces = scene.settings, path.bounces + 1
    gambles = bounces >= settings.roulette_after
    numbers = u, v, lobe, coin = draw_numbers(scene, path, gambles)
    drawn = materials.sample(scene, surface, u, v, lobe)
    if settings.direction_sampling != BY_BRDF:
        drawn = blind_scatter(scene, path, surface, numbers, drawn)
    crosses, worth, weight = drawn.wi.z < 0, path.worth, drawn.weight
    is_matte, is_last = 2 * mean(drawn.diffuse) > mean(weight), bounces >= settings.max_bounces
    if task.maps.in_use:
        is_matte, weight = split_matte(path, drawn)
        wanted = active & is_matte & ~is_last
        is_last |= _read_maps(scene, wave, task, path, surface, throughput * weight, wanted)
    throughput *= weight
    if any_true(crosses):
        density = crossing_gain(surface, crosses)
        throughput, worth = throughput * density, worth / density
    active &= largest(throughput) > 0
    if not scene.can_hit_lights:
        active &= ~is_last
    if any_true(gambles):
        chance = where(gambles, survival(scene, surface, sqrt(largest(throughput) * worth)), 1)
        active &= coin < chance
        throughput *= 1 / chance
    state = where(is_matte, BLURRED | JUST_BLURRED, path.state & BLURRED)
    state |= where(is_last, ON_LAST_LEG, 0)
    direction = combine(surface.frame, drawn.wi)
    origin, skip = depart(surface, direction, crosses)
    absorption = absorption_beyond(scene, path, surface, crosses)
    known = path.number, path.key, path.sample, state, bounces, throughput
    more = drawn.pdf, lit_side(surface), worth, absorption
    go_on(wave, active, known + more, (origin, direction, INF, skip))


@outline
def _shade(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    active, (path, ray, hit) = lane_numbers() < count, read_batch(wave, indices)
    surface = surface_at(scene, batch_data(wave, indices), ray, hit, wave.canvas)
    throughput, flags = absorbed(scene, path, surface, hit.t), surface.look.flags
    if task.has_guides and any_true(path.bounces == 0):
        _note_guides(scene, wave, task, path, ray, surface)
    if any_true((flags & GLOWS) != 0):
        legs = path, ray, hit, throughput
        add_emission(scene, wave, task, legs, surface.look, surface.cos_front, active)
    catches = active & ((flags & CATCHES_SHADOWS) != 0) & (path.bounces == 0)
    active &= ((path.state & ON_LAST_LEG) == 0) & (path.bounces < scene.settings.max_bounces)
    takes_light = (
        active & ((flags & SMOOTH) != 0) & (path.bounces + 1 >= scene.settings.min_bounces)
    )
    if any_true(takes_light | catches):
        sample_lights(scene, wave, task, path, throughput, surface, takes_light | catches)
    if any_true(active):
        _scatter(scene, wave, task, path, throughput, surface, active & ~catches)


@outline
def _escape(scene: Ptr, wave: Ptr, task: Ptr, count: int) -> None:
    for first in range(0, count, WIDTH):
        path, ray, _ = read_batch(wave, wave.missed + first)
        add_sky(scene, wave, task, path, ray.direction, lane_numbers() < count - first)


@inline
def _list_starts(wave: Ptr, task: Ptr, room: int, pixel: int, sample: int) -> Any:
    """List the next samples, by pixel and then by number. Return how many, and where that ends."""
    count, starts = 0, wave.starts
    while count < room and pixel < task.count:
        todo = task.pixels[pixel]
        x, y, first, record = todo.x, todo.y, todo.sample + sample, todo.record
        run = min(room - count, task.samples - first)
        for done in range(0, run, WIDTH):
            store(starts.x, count + done, spread(x))
            store(starts.y, count + done, spread(y))
            store(starts.sample, count + done, first + done + lane_numbers())
            store(starts.record, count + done, spread(record))
        count, sample = count + run, sample + run
        if first + run >= task.samples:
            pixel, sample = pixel + 1, 0
    return count, pixel, sample


@inline
def trace_camera_paths(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    started = retired = alive = pixel = sample = 0
    while (pixel < task.count or alive) and not is_raised(task.stop):
        room = min(STREAM_SIZE - alive, retired + RING_SIZE - started)
        count, pixel, sample = _list_starts(wave, task, room, pixel, sample)
        _start_paths(scene, wave, started, count, alive)
        started, alive = started + count, alive + count

        find_closest(scene, wave.stream, wave.rays[wave.side], alive, wave.hits)
        listed, misses = list_hits(scene, wave, alive)
        wave.survivors = 0
        store(wave.oldest, 0, spread(started))
        if scene.has_sky:
            _escape(scene, wave, task, misses)
        for first in range(0, listed, WIDTH):
            _shade(scene, wave, task, wave.to_shade + first, listed - first)
        settle_shadows(scene, wave)

        oldest = started
        for index in range(WIDTH):
            oldest = min(oldest, wave.oldest[index])
        retire(wave, task, retired, oldest)
        retired, alive, wave.side = oldest, wave.survivors, 1 - wave.side
