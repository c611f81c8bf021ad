"""Instances that move or deform while the shutter is open.

A time runs from 0, when the shutter opens, to 1. Whatever moves has keys at even steps of that
range, and is linear between them. Assembly takes so many steps that they follow any curve.
"""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import VEC3, Ptr, floats_at, load_n, pointer_to, store
from ..backend.simd import (
    any_true,
    as_floats,
    clamp,
    floor,
    fma,
    lane,
    lowest_bit,
    to_bits,
    to_floats,
    to_ints,
    where,
)
from ..backend.structs import gather, replace
from ..math.vec import Basis, cross, dot, f32, transform_vector

FRAME_TIME = f32(0.5)
TRANSFORM_KEY = np.dtype([("columns", VEC3, 3), ("offset", VEC3)])
INSTANCE_MOTION = np.dtype(
    [
        ("first_key", "i4"),
        ("steps", "i4"),  # Of its transform; 0 if that is still.
        # A mesh that deforms has its vertices and its BVH once for each key, one after another.
        # The INSTANCE points to the middle ones, which are the frame's own.
        ("mesh_steps", "i4"),
        ("vertex_count", "i4"),
        ("bvh_lines", "i4"),  # The size of one BVH, in cache lines.
        ("padding", "i4", 3),
    ]
)
MOVING_GEOMETRY = np.dtype(
    [
        ("instances", pointer_to(INSTANCE_MOTION)),  # The first row serves all the still ones.
        ("keys", pointer_to(TRANSFORM_KEY)),
        ("bvh", pointer_to("u1")),  # Over the moving instances, once for each key.
        ("bvh_bytes", "i8"),
        ("root", "i4"),
        ("steps", "i4"),  # Of that BVH; 0 if nothing moves.
        ("last_still", "i4"),  # All the instances after this one move.
        ("deforms", "i4"),
        ("low", VEC3),  # The bounds over the whole shutter.
        ("high", VEC3),
    ]
)


@inline
def key_before(time: Floats, steps: Ints) -> tuple[Ints, Floats]:
    """Return the key that starts the step in which a time lies, and the weight of the next key."""
    position = clamp(time, 0, 1) * to_floats(steps)
    key = max(min(floor(position), to_floats(steps - 1)), 0)
    return to_ints(key), position - key


@inline
def blend(start: Any, end: Any, weight: Floats) -> Any:
    """Unlike `lerp`, it is exact for a value that does not change."""
    return fma(end - start, weight, start)


@inline
def hit_time(hit: Any) -> Floats:
    """The time of the ray, which a finished query leaves in its HIT if the scene has motion."""
    return as_floats(hit.reference)


@inline
def motion_of(moving: Ptr, instances: Ints) -> Any:
    return gather(moving.instances, max(instances - moving.last_still, 0))


@inline
def transform_at(keys: Ptr, motion: Any, time: Floats) -> tuple[Basis, Vec3]:
    """Blend the TRANSFORM_KEYs that `motion.first_key` and `motion.steps` name."""
    key, weight = key_before(time, motion.steps)
    start, end = gather(keys, motion.first_key + key), gather(keys + 1, motion.first_key + key)
    columns = (
        blend(start.columns[0], end.columns[0], weight),
        blend(start.columns[1], end.columns[1], weight),
        blend(start.columns[2], end.columns[2], weight),
    )
    return columns, blend(start.offset, end.offset, weight)


@inline
def posed_instance(moving: Ptr, instance: Any, motion: Any, time: Floats) -> Any:
    """Give INSTANCEs the matrices that they have at a time."""
    (x, y, z), offset = transform_at(moving.keys, motion, time)
    scale = 1 / dot(x, cross(y, z))
    a, b, c = cross(y, z) * scale, cross(z, x) * scale, cross(x, y) * scale
    to_object = Vec3(a.x, b.x, c.x), Vec3(a.y, b.y, c.y), Vec3(a.z, b.z, c.z)
    posed = replace(replace(instance, "to_world", (x, y, z)), "world_offset", offset)
    posed = replace(posed, "object_offset", -transform_vector(to_object, offset))
    return where(motion.steps > 0, replace(posed, "to_object", to_object), instance)


@inline
def instance_at(scene: Ptr, hit: Any) -> Any:
    """Gather the INSTANCE of each hit, as it is at the time of the hit."""
    instance, moving = gather(scene.geometry.instances, hit.instance), scene.geometry.moving
    if scene.has_motion and any_true(hit.instance > moving.last_still):
        return posed_instance(moving, instance, motion_of(moving, hit.instance), hit_time(hit))
    return instance


@inline
def mesh_key_before(motion: Any, time: Floats) -> tuple[Ints, Floats]:
    """As `key_before`, for a deforming mesh: counted from its middle key."""
    key, weight = key_before(time, motion.mesh_steps)
    return key - (motion.mesh_steps >> 1), weight


@inline
def blend_vertex(target: Ptr, middle: Ptr, key: int, vertex_count: int, weight: f32) -> None:
    """Write a VERTEX as it is at a time, given where it lies in the mesh's middle key."""
    start = load_n(floats_at(middle + key * vertex_count, 0), 0, 8)
    end = load_n(floats_at(middle + (key + 1) * vertex_count, 0), 0, 8)
    store(floats_at(target, 0), 0, blend(start, end, weight))


@noinline
def deform_hits(moving: Ptr, data: Ptr, instances: Ints, time: Floats, corners: Ptr) -> None:
    """Point the HIT_DATA of each hit on a deforming mesh to three `corners`, posed at its time."""
    motion = motion_of(moving, instances)
    keys, weights = mesh_key_before(motion, time)
    bits = to_bits(motion.mesh_steps > 0)
    while bits:
        slot = lowest_bit(bits)
        key, count, weight = lane(keys, slot), lane(motion.vertex_count, slot), lane(weights, slot)
        own, posed = data[slot], corners + 3 * slot
        blend_vertex(posed[0], own.a, key, count, weight)
        blend_vertex(posed[1], own.b, key, count, weight)
        blend_vertex(posed[2], own.c, key, count, weight)
        own.a, own.b, own.c = posed[0], posed[1], posed[2]
        bits &= bits - 1
