"""Lights that move. A triangle follows its instance, and any other light has LIGHTs as its keys."""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr, stack_array
from ..backend.simd import any_true, lane, lowest_bit, sqrt, to_bits, to_ints, where
from ..backend.structs import gather, load_structs, replace, struct_cast
from ..math.vec import cross, dot, normalize, transform_vector
from ..shapes.layout import VERTEX
from ..shapes.motion import (
    blend,
    blend_vertex,
    key_before,
    mesh_key_before,
    motion_of,
    posed_instance,
)
from .area import AREA_LIGHT
from .interface import MOVES

LIGHT_MOTION = np.dtype(
    [
        ("first_key", "i4"),
        ("steps", "i4"),  # 0 for a triangle.
        ("has_axis", "i4"),  # Whether its own words start with a unit vector.
        ("padding", "i4"),
    ]
)
_as_area_light, _corner_memory = struct_cast(AREA_LIGHT), stack_array(VERTEX, 3 * WIDTH)


@inline
def _blend_words(start: Any, end: Any, first: int, weight: Floats) -> Vec3:
    a, b = start.own, end.own
    return blend(
        Vec3(a[first], a[first + 1], a[first + 2]),
        Vec3(b[first], b[first + 1], b[first + 2]),
        weight,
    )


@noinline
def _between_keys(keys: Ptr, light: Any, motion: Any, time: Floats) -> Any:
    key, weight = key_before(time, motion.steps)
    start, end = gather(keys, motion.first_key + key), gather(keys + 1, motion.first_key + key)
    a, b = _blend_words(start, end, 0, weight), _blend_words(start, end, 3, weight)
    c, d = _blend_words(start, end, 6, weight), _blend_words(start, end, 9, weight)
    a = where(motion.has_axis != 0, normalize(a), a)
    light = replace(light, "own", (a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z, d.x, d.y, d.z))
    light = replace(light, "emission", blend(start.emission, end.emission, weight))
    return replace(light, "position", blend(start.position, end.position, weight))


@noinline
def _on_instance(geometry: Ptr, light: Any, time: Floats, wanted: Mask) -> Any:
    """Pose an AREA_LIGHT as its triangle is posed for rays, so that it cannot shadow itself."""
    numbers = where(wanted, to_ints(where(wanted, _as_area_light(light).instance, 0)), 0)
    motion, corners, bits = motion_of(geometry.moving, numbers), _corner_memory(), to_bits(wanted)
    keys, weights = mesh_key_before(motion, time)
    while bits:
        slot = lowest_bit(bits)
        mesh, key = geometry.instances[lane(numbers, slot)], lane(keys, slot)
        count, weight = lane(motion.vertex_count, slot), lane(weights, slot)
        for corner in range(3):
            vertex = mesh.vertices[mesh.faces[lane(light.index, slot)].indices[corner]]
            blend_vertex(corners[corner * WIDTH + slot], vertex, key, count, weight)
        bits &= bits - 1
    instance = posed_instance(geometry.moving, gather(geometry.instances, numbers), motion, time)
    a, matrix = load_structs(corners, 0).position, instance.to_world
    u = transform_vector(matrix, load_structs(corners, WIDTH).position - a)
    v = transform_vector(matrix, load_structs(corners, 2 * WIDTH).position - a)
    doubled = cross(u, v)
    length = sqrt(dot(doubled, doubled))
    n, rest = doubled * (instance.handedness / length), light.own
    own = u.x, u.y, u.z, 0.5 * length, v.x, v.y, v.z, n.x, n.y, n.z, rest[10], rest[11]
    position = transform_vector(matrix, a) + instance.world_offset
    return replace(replace(light, "own", own), "position", position)


@inline
def light_at(scene: Ptr, light: Any, index: Ints, time: Floats) -> Any:
    """Move LIGHTs, which are the rows `index` of the scene's, to a time."""
    if scene.has_motion and any_true((light.flags & MOVES) != 0):
        motion = gather(scene.light_motions, index)
        has_keys = motion.steps > 0
        is_triangle = ((light.flags & MOVES) != 0) & ~has_keys
        if any_true(has_keys):
            light = where(has_keys, _between_keys(scene.light_keys, light, motion, time), light)
        if any_true(is_triangle):
            light = where(
                is_triangle, _on_instance(scene.geometry, light, time, is_triangle), light
            )
    return light
