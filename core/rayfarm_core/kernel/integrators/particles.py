"""Paths from the lights. They are joined to the camera, or leave photons where they land."""

from typing import Any

import numpy as np

from .. import lights, materials
from ..accel.layout import MISS, NO_PRIMITIVE, STREAM_SIZE
from ..accel.trace import find_any, find_closest
from ..camera import filter_weight, project
from ..compiler.jit import inline, outline
from ..math.lanes import WIDTH, Floats, Mask, Vec3
from ..math.memory import Ptr, is_raised
from ..math.simd import (
    any_true,
    clamp,
    floor,
    lane,
    lane_numbers,
    lowest_bit,
    numbers_like,
    spread,
    spread_over,
    to_bits,
    to_floats,
    where,
)
from ..math.structs import append
from ..math.vec import INF, combine, dot, largest, to_local
from ..sampling.sobol import draw_pair, mix
from ..sampling.warps import in_disk, pick
from ..surfaces.looks import CUT_OUT, MATTE, SMOOTH
from ..surfaces.surface import Surface, depart, opacity_of_hits, surface_at
from .bounce import absorbed, absorption_beyond, draw_numbers, go_on, split_matte, survival
from .gathering import describe_photon
from .task import CAUSTIC_PHOTONS, LIGHT_PATHS, PHOTON_LEGS
from .wave import (
    BLURRED,
    JUST_BLURRED,
    JUST_CROSSED,
    LIGHT_PAIR,
    batch_data,
    draw,
    list_hits,
    read_batch,
    shadow_ray,
)

SEQUENCE_BITS = 22  # Each so many paths are one Sobol sequence.
LEAST_OPACITY = 0.05  # A rare photon on a fainter surface would make a bright blotch.
MOST_PER_SPLAT = 2.0**52  # In fixed point, so that sums stay within 64 bits.


@outline
def _start_particles(scene: Ptr, wave: Ptr, task: Ptr, count: int) -> None:
    for first in range(task.started, task.started + count, WIDTH):
        index = task.first + first
        place = (index & (2**SEQUENCE_BITS - 1)) + lane_numbers()
        sequence = (index >> SEQUENCE_BITS) + (place >> SEQUENCE_BITS)
        salt = scene.settings.seed + (2 if task.mode == CAUSTIC_PHOTONS else 1)
        key, sample = mix(mix(spread(salt)) - sequence), place & (2**SEQUENCE_BITS - 1)
        light, chance, _ = pick(
            scene.power_sums, spread(0), scene.light_count, draw_pair(key, sample, spread(0))[0]
        )
        place, way = draw_pair(key, sample, spread(1)), draw_pair(key, sample, spread(2))
        origin, direction, power = lights.emit(scene, light, place, way)
        power *= 1 / chance
        wanted = (lane_numbers() < task.started + count - first) & (largest(power) > 0)
        path = index + lane_numbers(), key, sample, 0, 0, power, 0.0, 0.0, 1 / largest(power), 0.0
        go_on(wave, wanted, path, (origin, direction, INF, NO_PRIMITIVE))
    task.started += count


@inline
def _adjoint(surface: Surface, back: Vec3, direction: Vec3, wi: Vec3) -> Floats:
    """Shading normals make scattering asymmetric (Veach 1997, section 5.3)."""
    leaving = dot(direction, surface.normal) / wi.z
    return where(leaving > 0, leaving * surface.wo.z / dot(back, surface.normal), 0)


@inline
def _splat(camera: Ptr, task: Ptr, splat: Ptr) -> None:
    """Share a contribution among the 4 x 4 pixels around it. Integers add up in any order."""
    left, top = floor(splat.x - np.float32(1.5)), floor(splat.y - np.float32(1.5))
    place = numbers_like(spread_over(0, 16))
    dx, dy = (
        splat.x - left - to_floats(place & 3) - 0.5,
        splat.y - top - to_floats(place >> 2) - 0.5,
    )
    weights = filter_weight(camera, dx, dy) * task.splat_scale
    bits = to_bits(weights > 0)
    while bits:
        slot = lowest_bit(bits)
        x, y = int(left) + (slot & 3) - task.x, int(top) + (slot >> 2) - task.y
        if 0 <= x < task.width and 0 <= y < task.height:
            share = splat.radiance * lane(weights, slot)
            for channel in range(3):
                amount = min(np.float64(share[channel]), MOST_PER_SPLAT)
                task.splats[3 * (y * task.width + x) + channel] += int(amount + 0.5)
        bits &= bits - 1


@outline
def _settle_splats(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    find_any(scene, wave.stream, wave.shadow_rays, wave.shadow_count, wave.shadow_hits)
    for index in range(wave.shadow_count):
        if wave.shadow_hits[index].instance == MISS:
            _splat(scene.camera, task, wave.splats[index])
    wave.shadow_count = 0


@inline
def _join_camera(
    scene: Ptr, wave: Ptr, task: Ptr, path: Any, arrival: Any, surface: Surface, active: Mask
) -> None:
    (power, back), camera = arrival, scene.camera
    lens = in_disk(*draw(path, LIGHT_PAIR))
    x, y, direction, end, importance = project(camera, surface.position, lens)
    wi = to_local(surface.frame, direction)
    scale = importance * _adjoint(surface, back, direction, wi) / (camera.width * camera.height)
    radiance = power * materials.evaluate(scene, surface, wi).value * scale
    total = radiance.x + radiance.y + radiance.z
    active &= (x > task.x - 2) & (x < task.x + task.width + 2) & (total > 0) & (total < INF)
    active &= (y > task.y - 2) & (y < task.y + task.height + 2)
    origin, skip = depart(surface, direction, wi.z < 0)
    append(wave.splats, wave.shadow_count, active, (radiance, x, y))
    ray = shadow_ray(origin, end, skip)
    wave.shadow_count = append(wave.shadow_rays, wave.shadow_count, active, ray)


@inline
def _store(task: Ptr, path: Any, arrival: Any, surface: Surface, active: Mask) -> None:
    """A first hit is not stored: light sampling finds that light."""
    power, back = arrival
    power *= surface.wo.z / max(dot(back, surface.normal), 0.1 * surface.wo.z)
    active &= ((surface.look.flags & MATTE) != 0) & (path.bounces > 0) & (largest(power) < INF)
    facts = describe_photon(surface.normal, path.bounces, (path.state & BLURRED) == 0)
    task.stored = append(
        task.photons, task.stored, active, (surface.position, power, facts, path.number)
    )


@inline
def _scatter(
    scene: Ptr, wave: Ptr, task: Ptr, path: Any, arrival: Any, surface: Surface, active: Mask
) -> None:
    power, back = arrival
    u, v, lobe, coin = draw_numbers(scene, path, active)
    drawn = materials.sample(scene, surface, u, v, lobe)
    is_matte, weight = spread(False), drawn.weight
    if task.mode != LIGHT_PATHS:
        is_matte, weight = split_matte(path, drawn)
    if task.mode == CAUSTIC_PHOTONS:
        active &= ~is_matte
    direction, crosses = combine(surface.frame, drawn.wi), drawn.wi.z < 0
    power *= weight * _adjoint(surface, back, direction, drawn.wi)
    chance = survival(scene, surface, largest(power) * path.worth)
    active &= (
        (largest(power) > 0) & (coin < chance) & (path.bounces + 1 < scene.settings.max_bounces)
    )
    state = where(is_matte, BLURRED | JUST_BLURRED, path.state & BLURRED)
    state |= where(crosses, JUST_CROSSED, 0)
    origin, skip = depart(surface, direction, crosses)
    known = path.number, path.key, path.sample, state, path.bounces + 1, power * (1 / chance)
    more = 0.0, 0.0, path.worth, absorption_beyond(scene, path, surface, crosses)
    go_on(wave, active, known + more, (origin, direction, INF, skip))


@outline
def _shade(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    active, (path, ray, hit) = lane_numbers() < count, read_batch(wave, indices)
    surface = surface_at(scene, batch_data(wave, indices), ray, hit, wave.canvas)
    arrival = absorbed(scene, path, surface, hit.t), -ray.direction
    if task.mode == PHOTON_LEGS:
        leg = ray.origin, surface.position, path.state, path.bounces, path.number
        task.stored = append(task.legs, task.stored, active, leg)
    elif task.mode != LIGHT_PATHS:
        power, veiled = arrival[0], (surface.look.flags & CUT_OUT) != 0
        if any_true(veiled):  # It stands for the photons that passed through, too.
            opacity = opacity_of_hits(scene, surface.found, ray, hit, veiled)
            power = where(veiled, power / clamp(opacity, LEAST_OPACITY, 1), power)
        _store(task, path, (power, arrival[1]), surface, active)
    elif any_true((surface.look.flags & SMOOTH) != 0):
        _join_camera(scene, wave, task, path, arrival, surface, active)
    _scatter(scene, wave, task, path, arrival, surface, active)


@outline
def trace_particles(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    while not is_raised(task.stop):
        unstarted = task.count - task.started if task.stored < task.enough else 0
        if not (unstarted or wave.survivors):
            return
        _start_particles(scene, wave, task, min(unstarted, STREAM_SIZE - wave.survivors))
        alive, wave.survivors, wave.side = wave.survivors, 0, 1 - wave.side
        find_closest(scene, wave.stream, wave.rays[wave.side], alive, wave.hits)
        listed, _ = list_hits(scene, wave, alive)
        for first in range(0, listed, WIDTH):
            _shade(scene, wave, task, wave.to_shade + first, listed - first)
        _settle_splats(scene, wave, task)
