"""Take a stream of rays through a tree, one step for each ray in turn.

A lone ray stalls on a cache miss and a mispredicted branch at nearly every step. Here the steps
that follow one another belong to different rays and hold no branches, so the processor overlaps
them, and a ray's next node is prefetched a whole round before it is read.

`any_hit` and `instanced` are constants wherever these functions are inlined.
"""

from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.lanes import WIDTH, Floats, Ints, Mask, Vec3
from ..math.memory import Ptr, choose, load, load_some, prefetch, store, viewer
from ..math.simd import (
    any_true,
    as_ints,
    count_bits,
    lane,
    lane_numbers,
    lowest_bit,
    numbers_like,
    permute,
    set_lanes,
    swap_lanes,
    to_bits,
    where,
)
from ..math.structs import gather, scatter
from ..math.vec import INF, ZERO, f32
from .holes import is_hole
from .layout import BRANCHING, NODE, NOTHING, PACK
from .primitives import fingerprint, hit_triangle, hit_unit_sphere, into_object, prepare, sheared

SLACK = f32(1 + 2**-20)  # Widens a box test by more than its rounding error (Ize 2013).
OUTSIDE = 2**31 - 1  # The `floor` of a walker that is in no instance.
ENDED = 1  # A `top` from which the next item is NOTHING.

_node_at, _pack_at, _key_at = viewer(NODE), viewer(PACK), viewer("i8")


@inline
def _exchange(keys: Ints, other: Ints, side: int) -> Ints:
    return where((numbers_like(keys) & side) == 0, max(keys, other), min(keys, other))


@inline
def _sort_descending(keys: Ints) -> Ints:
    """A bitonic network (Batcher 1968): sorts pairs, then fours, then all eight."""
    keys = _exchange(keys, swap_lanes(keys, 1), 1)
    keys = _exchange(keys, swap_lanes(keys, 3), 2)
    keys = _exchange(keys, swap_lanes(keys, 1), 1)
    keys = _exchange(keys, swap_lanes(keys, 7), 4)
    keys = _exchange(keys, swap_lanes(keys, 2), 2)
    return _exchange(keys, swap_lanes(keys, 1), 1)


@inline
def _smallest(lanes: Ints) -> Ints:
    """The least of eight lanes, in every lane."""
    lanes = min(lanes, swap_lanes(lanes, 4))
    lanes = min(lanes, swap_lanes(lanes, 2))
    return min(lanes, swap_lanes(lanes, 1))


@inline
def _rows(table: Ptr, rows: Ptr, flip: int) -> Vec3:
    x, y = load_some(table, rows[0] ^ flip, BRANCHING), load_some(table, rows[1] ^ flip, BRANCHING)
    return Vec3(x, y, load_some(table, rows[2] ^ flip, BRANCHING))


@inline
def _visit_node(stacks: Ptr, walker: Ptr, space: Ptr, any_hit: bool) -> int:
    """Push the children that the ray enters, the nearest last, and return the stack's top."""
    node, origin, inverse = _node_at(walker.address, 0), space.origin, space.inverse_direction
    x, y, z = (_rows(node.bounds, space.near_rows, 0) - origin) * inverse
    enter = max(max(z, ZERO), max(x, y))  # In this order, a ray of NaNs enters nothing.
    x, y, z = (_rows(node.bounds, space.near_rows, BRANCHING) - origin) * inverse
    entered = enter <= min(min(x, y), min(z, walker.t)) * SLACK
    if any_hit:
        order = set_lanes(entered)
    else:
        # The lowest bits say whose key it is. The sign goes too, or -0.0 would sort as a miss.
        keys = (as_ints(enter) & 0x7FFFFFF8) | numbers_like(enter)
        order = _sort_descending(where(entered, keys, -1)) & (BRANCHING - 1)
    top = walker.top
    store(stacks, top, permute(load_some(node.children, 0, BRANCHING), order))
    return top + count_bits(to_bits(entered))


@inline
def note_hit(walker: Ptr, t_bits: int, primitive: int, instance: int) -> None:
    """Keep a hit if it is the nearest so far."""
    best = _key_at(walker, 0)
    key = np.int64(t_bits) << 32 | np.int64(primitive) & 0xFFFFFFFF
    walker.instance = choose(key < best[0], np.int32(instance), walker.instance)
    best[0] = choose(key < best[0], key, best[0])


@inline
def _without_holes(
    scene: Ptr, stream: Ptr, space: Ptr, pack: Ptr, hit: Mask, weights: Vec3
) -> Mask:
    bits = to_bits(hit)
    while bits:
        slot = lowest_bit(bits)
        one = Vec3(lane(weights.x, slot), lane(weights.y, slot), lane(weights.z, slot))
        if is_hole(scene, stream, space, pack.triangles[slot], one):
            hit &= numbers_like(hit) != slot
        bits &= bits - 1
    return hit


@inline
def _visit_pack(
    scene: Ptr, stream: Ptr, walker: Ptr, space: Ptr, any_hit: bool, instanced: bool
) -> int:
    """Note a hit, and return the top of the stack, which is emptied if any hit will do."""
    pack, origin, shear = _pack_at(walker.address, 0), space.turned_origin, space.shear
    a = sheared(_rows(pack.a, space.axis_rows, 0), origin, shear)
    b = sheared(_rows(pack.b, space.axis_rows, 0), origin, shear)
    c = sheared(_rows(pack.c, space.axis_rows, 0), origin, shear)
    hit, t, weights = hit_triangle(a, b, c, shear)
    hit &= load_some(pack.triangles, 0, BRANCHING) != space.skip
    if (
        instanced
        and scene.geometry.has_holes
        and scene.geometry.instances[space.instance].has_holes
    ):
        hit = _without_holes(scene, stream, space, pack, hit & (t <= walker.t), weights)
    if any_hit:
        blocked = any_true(hit & (t < walker.t))
        walker.instance = choose(blocked, space.instance, walker.instance)
        return choose(blocked, np.int32(ENDED), walker.top)
    distances = as_ints(where(hit, t, INF))
    nearest = _smallest(distances)
    triangle = pack.triangles[lowest_bit(to_bits(distances == nearest))]
    note_hit(walker, lane(nearest, 0), triangle + space.first_id, space.instance)
    return walker.top


@inline
def _advance(
    tree: Ptr, stream: Ptr, stacks: Ptr, index: int, top: int, queued: Any, instanced: bool
) -> tuple[int, int, int]:
    """Pop a walker's next item. It is written to every queue, but only the right one grows."""
    walker, item = stream.hits[index], stacks[top - 1]
    nodes, packs, instances = queued
    walker.top = top - 1
    if instanced:
        inside = top > walker.floor
        walker.item, walker.floor = item, choose(inside, walker.floor, np.int32(OUTSIDE))
        tree = choose(inside, stream.local[index].tree, tree)
        stream.instance_queue[instances] = index
        instances += item >> 2 & 1
    walker.address = tree + (item & ~7) * 8
    prefetch(_pack_at(walker.address, 0))
    stream.node_queue[nodes] = stream.pack_queue[packs] = index
    return nodes + (item & 1), packs + (item >> 1 & 1), instances


@outline
def move_into(geometry: Ptr, stream: Ptr, indices: Ints, numbers: Ints) -> Floats:
    """Prepare rays for instances. Return the distances to those that are spheres."""
    ray, instance = gather(stream.rays, indices), gather(geometry.instances, numbers)
    origin, direction = into_object(instance.to_object, instance.object_offset, ray)
    seed = fingerprint(ray.origin, ray.direction) if geometry.has_holes else numbers
    more = ray.skip - instance.first_id, instance.first_id, numbers, seed, instance.tree
    scatter(stream.local, indices, prepare(origin, direction) + more)
    if any_true(instance.root == NOTHING):
        return hit_unit_sphere(origin, direction)
    return ray.t_max


@inline
def _enter_instances(geometry: Ptr, stream: Ptr, waiting: int, queued: Any, any_hit: bool) -> Any:
    queue, stacks = stream.instance_queue, stream.stacks
    for first in range(0, waiting, WIDTH):
        indices = where(lane_numbers() < waiting - first, load(queue, first), queue[first])
        numbers = gather(stream.hits, indices).item >> 3
        distances = as_ints(move_into(geometry, stream, indices, numbers))
        for slot in range(min(WIDTH, waiting - first)):
            index = queue[first + slot]
            walker = stream.hits[index]
            number, top = walker.item >> 3, int(walker.top)
            instance = geometry.instances[number]
            if instance.root == NOTHING:
                note_hit(walker, lane(distances, slot), instance.first_id, number)
                top = ENDED if any_hit and walker.instance >= 0 else top
            else:
                stacks[top], walker.floor = instance.root, top
                top += 1
            queued = _advance(geometry.tree, stream, stacks, index, top, queued, True)
    return queued


@inline
def walk(scene: Ptr, stream: Ptr, nodes: int, any_hit: bool, instanced: bool) -> None:
    """Finish the walks of the rays in the node queue."""
    geometry = scene.geometry
    tree, stacks = geometry.tree, stream.stacks
    queued = nodes, 0, 0
    while queued[0] + queued[1] + queued[2]:
        waiting, queued = queued[0], (0, queued[1], queued[2])
        for place in range(waiting):
            index = stream.node_queue[place]
            walker, space = stream.hits[index], stream.world[index]
            if instanced:
                space = choose(walker.floor == OUTSIDE, space, stream.local[index])
            top = _visit_node(stacks, walker, space, any_hit)
            queued = _advance(tree, stream, stacks, index, top, queued, instanced)
        if instanced:
            waiting, queued = queued[2], (queued[0], queued[1], 0)
            queued = _enter_instances(geometry, stream, waiting, queued, any_hit)
        waiting, queued = queued[1], (queued[0], 0, queued[2])
        for place in range(waiting):
            index = stream.pack_queue[place]
            space = stream.local[index] if instanced else stream.world[index]
            top = _visit_pack(scene, stream, stream.hits[index], space, any_hit, instanced)
            queued = _advance(tree, stream, stacks, index, top, queued, instanced)
