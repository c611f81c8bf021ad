"""Subsurface scattering: a path enters a surface, walks inside, and leaves by a white diffuse lobe.

Walks have a queue of their own, which takes a few steps with each wave. Their paths wait in slots,
by id, and join a wave again with the hit at which they leave.
"""

from typing import Any

from ..accel.queries import intersect
from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Ints, Mask
from ..backend.memory import Ptr, load, store
from ..backend.simd import any_true, broadcast, fma, iota, lane, lowest_bit, to_bits, where
from ..backend.structs import compress_store, gather, load_structs, replace, scatter
from ..bsdfs.interaction import has_flag, spawn_ray
from ..bsdfs.principled import subsurface_lobe
from ..math.vec import dot, mean, reflect, to_world
from ..sampling.dimensions import (
    BSDF_DIRECTION,
    SUBSURFACE_CHOICE,
    SUBSURFACE_STEP,
    passthrough_seed,
    sample_2d,
    tracking_seed,
)
from ..sampling.sobol import hash32, to_unit
from ..sampling.warps import sample_cone, sample_cosine_hemisphere
from ..shapes.instance import face_of
from ..shapes.layout import MISS
from ..shapes.ray import NO_PRIMITIVE, Ray
from ..textures.shader import SUBSURFACE
from ..volumes.random_walk import (
    Walk,
    expected_survival,
    sample_step,
    single_scattering_albedo,
    weight_after,
)
from .state import LEAVES_SUBSURFACE, WaitingPath, reorder_slots
from .times import path_time
from .wavefront import PathVertex

_MAX_STEPS = 256  # Then the walk leaves where it entered, with the weight that it could expect.
_STEPS_PER_WAVE = 24
_ROULETTE_BELOW = 0.25
_MIN_RADIUS = 128  # In ray offsets. A walk starts one offset deep, which must not darken it.
_MAX_RADIUS = 1e9  # In render space.
_GOLDEN, _WALK_SALT = 0x9E3779B9, 0x4F6CDD1D


@noinline
def enter_subsurface(scene: Ptr, wave: Ptr, vertex: PathVertex, active: Mask) -> tuple[Any, Mask]:
    """Start walks. Return the paths, weighted for going on by the BSDF, and those that do."""
    path, surface = vertex.path, vertex.surface
    lobe, (u_lobe, u_rr) = subsurface_lobe(scene, surface), sample_2d(path, SUBSURFACE_CHOICE)
    chance = where(active & has_flag(surface, SUBSURFACE), lobe.probability, 0)
    throughput = path.throughput * (lobe.weight / chance)
    enters = u_lobe < chance

    inward = -to_world(surface.frame, sample_cosine_hemisphere(*sample_2d(path, BSDF_DIRECTION)))
    inward = where(dot(inward, surface.normal) > 0, -reflect(inward, surface.normal), inward)
    radius = max(lobe.radius * (1 / scene.unit_length), surface.ray_offset * _MIN_RADIUS)
    walk = Walk(
        path_id=path.id,
        key=tracking_seed(path, _WALK_SALT),
        steps=broadcast(0),
        cutoff=u_rr * _ROULETTE_BELOW,
        weight=throughput * (1 / mean(throughput)),
        length=broadcast(0.0),
        albedo=single_scattering_albedo(lobe.color),
        ray_offset=surface.ray_offset,
        extinction=1 / min(radius, _MAX_RADIUS),
        scale=mean(throughput),
        entry=surface.position,
    )
    ray = spawn_ray(surface, inward, broadcast(True))
    ray = replace(ray, "t_max", sample_step(walk, *sample_2d(path, SUBSURFACE_STEP)))
    wanted = active & enters & (walk.scale > 0)
    waiting = WaitingPath(
        path=path,
        medium=vertex.medium,
        direction=vertex.ray.direction,
        primitive=vertex.hit.primitive,
        instance=vertex.hit.instance,
    )
    scatter(wave.waiting_paths, reorder_slots(path.id, wanted), waiting)
    compress_store(wave.walks, wave.walk_count, wanted, walk)
    wave.walk_count = compress_store(wave.walk_rays, wave.walk_count, wanted, ray)
    oldest = load(wave.oldest_ids, 0)
    store(wave.oldest_ids, 0, where(wanted, min(oldest, path.id), oldest))
    return replace(path, "throughput", path.throughput * (1 / (1 - chance))), ~(active & enters)


@inline
def _is_subsurface(scene: Ptr, hit: Any, wanted: Mask) -> Mask:
    flags, bits = broadcast(0), to_bits(wanted)
    while bits:
        slot = lowest_bit(bits)
        instance = scene.geometry.instances[lane(hit.instance, slot)]
        shader = scene.shaders[
            instance.shader + face_of(instance, lane(hit.primitive, slot)).shader
        ]
        flags = where(iota() == slot, shader.header.flags, flags)
        bits &= bits - 1
    return (flags & SUBSURFACE) != 0


@noinline
def _leave(wave: Ptr, alive: int, walk: Any, outward: Any, hit: Any, masks: Any) -> int:
    """Add paths to the current wave, each with a ray of no length that meets its exit."""
    exits, wanted = masks[0], masks[0] | masks[1]
    waiting = gather(wave.waiting_paths, reorder_slots(walk.path_id, wanted))
    weight = walk.weight * (walk.scale / min(mean(walk.weight) * (1 / _ROULETTE_BELOW), 1))
    path = replace(
        waiting.path, "throughput", where(exits, weight, weight * expected_survival(walk))
    )
    path = replace(path, "flags", path.flags | LEAVES_SUBSURFACE)
    path = replace(path, "seed", passthrough_seed(path))
    origin, direction = where(exits, (outward[0], -outward[1]), (walk.entry, waiting.direction))
    ray = Ray(origin=origin, direction=direction, t_max=0.0, self_primitive=NO_PRIMITIVE)
    hit = replace(hit, "primitive", where(exits, hit.primitive, waiting.primitive))
    hit = replace(replace(hit, "instance", where(exits, hit.instance, waiting.instance)), "t", 0.0)
    compress_store(wave.media[wave.current], alive, wanted, waiting.medium)
    compress_store(wave.paths[wave.current], alive, wanted, path)
    compress_store(wave.rays[wave.current], alive, wanted, ray)
    return compress_store(wave.hits, alive, wanted, hit)


@inline
def _numbers(key: Ints) -> tuple[Any, Any, Any, Any]:
    first, second, third = hash32(key), hash32(key + _GOLDEN), hash32(key - _GOLDEN)
    spare = first << 24 | second << 24 >> 8 | third << 24 >> 16  # The bits that `to_unit` leaves.
    return to_unit(first), to_unit(second), to_unit(third), to_unit(spare)


@inline
def _step(scene: Ptr, wave: Ptr, first: int, count: int, kept: int, alive: int) -> tuple[int, int]:
    """Move WIDTH walks along their traced rays. Return the new lengths of both queues."""
    walk, ray = load_structs(wave.walks, first), load_structs(wave.walk_rays, first)
    hit, active = load_structs(wave.walk_hits, first), first + iota() < count
    scatters = hit.instance == MISS
    distance = where(scatters, ray.t_max, hit.t)
    walk = replace(walk, "weight", weight_after(walk, distance, scatters))
    walk = replace(replace(walk, "length", walk.length + distance), "steps", walk.steps + 1)
    active &= mean(walk.weight) > walk.cutoff
    position = fma(ray.direction, distance, ray.origin)

    # Other objects' surfaces do not end a walk. One that has strayed from an open mesh is lost.
    exits, span = _is_subsurface(scene, hit, active & ~scatters), position - walk.entry
    is_lost = (walk.steps >= _MAX_STEPS) | (dot(span, span) > scene.subsurface_reach_squared)
    is_lost &= active & ~exits
    if any_true(exits | is_lost):
        alive = _leave(wave, alive, walk, (position, ray.direction), hit, (exits, is_lost))
    active &= ~exits & ~is_lost

    u, v, u_distance, u_channel = _numbers(walk.key)
    onward = Ray(
        origin=where(scatters, position, fma(ray.direction, 4 * walk.ray_offset, position)),
        direction=where(scatters, sample_cone(broadcast(2.0), u, v), ray.direction),
        t_max=sample_step(walk, u_channel, u_distance),
        self_primitive=NO_PRIMITIVE,
    )
    compress_store(wave.walks, kept, active, replace(walk, "key", walk.key + 3 * _GOLDEN % 2**32))
    return compress_store(wave.walk_rays, kept, active, onward), alive


@noinline
def advance_walks(scene: Ptr, wave: Ptr, alive: int) -> int:
    """Step the walks, and add those that end to the current wave. Return its new length."""
    for _ in range(_STEPS_PER_WAVE):
        count, kept = wave.walk_count, 0
        if not count:
            break
        if scene.has_motion:
            for index in range(count):
                wave.ray_batch.times[index] = path_time(wave, wave.walks[index].path_id)
        intersect(scene, wave.ray_batch, wave.walk_rays, count, wave.walk_hits)
        for first in range(0, count, WIDTH):
            kept, alive = _step(scene, wave, first, count, kept, alive)
        wave.walk_count = kept
    for index in range(wave.walk_count):
        wave.oldest_ids[0] = min(wave.oldest_ids[0], wave.walks[index].path_id)
    return alive
