"""Traverse the BVH of the moving instances, after that of the still ones.

So what is still is found as fast as in any scene. Here each node and leaf is blended between two
keys, at the ray's own time (Woop et al. 2017). A rigid mesh is blended with itself.
"""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Ints, Vec3
from ..backend.memory import CACHE_LINE, Ptr, load, prefetch, select
from ..backend.simd import any_true, as_ints, broadcast, iota, lane, where
from ..backend.structs import compress_store_ints, gather, load_structs, scatter, store_structs
from ..math.vec import transform_vector
from ..shapes.layout import MISS
from ..shapes.motion import blend, key_before, mesh_key_before, motion_of, posed_instance
from ..shapes.triangle import sheared
from .layout import BVH_WIDTH, NO_BVH, KeyBlend
from .traverse import (
    NO_INSTANCE,
    enters_box,
    intersect_leaf,
    leaf_at,
    node_at,
    pop_reference,
    precalculate,
    push_children,
    push_instance,
    rows_of,
    store_local_rays,
    uses_filter,
)


@inline
def _start(scene: Ptr, batch: Ptr, count: int, any_hit: bool) -> int:
    """Queue the rays that may yet hit something that moves, and return how many there are."""
    geometry, moving, queued = scene.geometry, scene.geometry.moving, 0
    for first in range(0, count, WIDTH):
        ray, hit, zero = (
            load_structs(batch.rays, first),
            load_structs(batch.hits, first),
            broadcast(0),
        )
        precalc, indices = precalculate(ray.origin, ray.direction, zero, zero), first + iota()
        wanted = (indices < count) & enters_box(moving, precalc, hit.t)
        if any_hit:
            wanted &= hit.instance == MISS
        if any_true(wanted):
            if geometry.bvh_type == NO_BVH:
                store_structs(batch.world, first, precalc)
            key, weight = key_before(load(batch.times, first), broadcast(moving.steps))
            lines = moving.bvh_bytes // CACHE_LINE
            store_structs(batch.world_blends, first, KeyBlend(key=key, lines=lines, weight=weight))
            queued = compress_store_ints(batch.node_queue, queued, wanted, indices)
    for entry in range(queued):
        index = batch.node_queue[entry]
        hit, bvh = batch.hits[index], moving.bvh + batch.world_blends[index].key * moving.bvh_bytes
        batch.world[index].bvh, hit.address = bvh, bvh + (moving.root & ~7) * 8
        hit.stack_top, hit.stack_base = index * geometry.stack_size + 1, NO_INSTANCE
    return queued


@inline
def _blend_of(batch: Ptr, index: int) -> Ptr:
    in_world = batch.hits[index].stack_base == NO_INSTANCE
    return select(in_world, batch.world_blends[index], batch.local_blends[index])


@inline
def _blended_rows(start: Ptr, end: Ptr, rows: Ptr, flip: int, weight: Floats) -> Vec3:
    """An empty slot's infinite bounds become NaN, which no ray enters either."""
    return blend(rows_of(start, rows, flip), rows_of(end, rows, flip), weight)


@inline
def _visit_node(batch: Ptr, index: int, any_hit: bool) -> int:
    hit, keys = batch.hits[index], _blend_of(batch, index)
    precalc = select(hit.stack_base == NO_INSTANCE, batch.world[index], batch.local[index])
    start, end = (
        node_at(hit.address, 0).bounds,
        node_at(hit.address, keys.lines * CACHE_LINE).bounds,
    )
    near = _blended_rows(start, end, precalc.near_rows, 0, keys.weight)
    far = _blended_rows(start, end, precalc.near_rows, BVH_WIDTH, keys.weight)
    return push_children(batch.stacks, hit, precalc, near, far, any_hit)


@inline
def _visit_leaf(scene: Ptr, batch: Ptr, index: int, any_hit: bool, filters: bool) -> int:
    address, precalc, keys = (
        batch.hits[index].address,
        batch.local[index],
        batch.local_blends[index],
    )
    start, end = leaf_at(address, 0), leaf_at(address, keys.lines * CACHE_LINE)
    rows, origin, shear = precalc.axis_rows, precalc.permuted_origin, precalc.shear
    a = sheared(_blended_rows(start.a, end.a, rows, 0, keys.weight), origin, shear)
    b = sheared(_blended_rows(start.b, end.b, rows, 0, keys.weight), origin, shear)
    c = sheared(_blended_rows(start.c, end.c, rows, 0, keys.weight), origin, shear)
    return intersect_leaf(scene, batch, index, precalc, (a, b, c), any_hit, filters)


@inline
def _advance(batch: Ptr, index: int, top: int, queued: Any, deforms: bool) -> Any:
    queued = pop_reference(batch.world[index].bvh, batch, batch.stacks, index, top, queued, True)
    if deforms:
        prefetch(leaf_at(batch.hits[index].address, _blend_of(batch, index).lines * CACHE_LINE))
    return queued


@noinline
def _enter_instances(geometry: Ptr, batch: Ptr, indices: Ints, instances: Ints) -> Floats:
    """Transform rays into instances, each at its own time. Return the distances to spheres."""
    ray, time = gather(batch.rays, indices), gather(batch.times, indices)
    motion = motion_of(geometry.moving, instances)
    instance = posed_instance(geometry.moving, gather(geometry.instances, instances), motion, time)
    key, weight = mesh_key_before(motion, time)
    scatter(batch.local_blends, indices, KeyBlend(key=key, lines=motion.bvh_lines, weight=weight))
    origin = transform_vector(instance.to_object, ray.origin - instance.world_offset)
    local = origin, transform_vector(instance.to_object, ray.direction)
    return store_local_rays(geometry, batch, indices, instances, instance, ray, local)


@inline
def _visit_instances(scene: Ptr, batch: Ptr, count: int, queued: Any, any_hit: bool) -> Any:
    queue = batch.instance_queue
    for first in range(0, count, WIDTH):
        indices = where(iota() < count - first, load(queue, first), queue[first])
        instances = gather(batch.hits, indices).reference >> 3
        t_bits = as_ints(_enter_instances(scene.geometry, batch, indices, instances))
        for slot in range(min(WIDTH, count - first)):
            index = queue[first + slot]
            keys = batch.local_blends[index]
            batch.local[index].bvh = batch.local[index].bvh + keys.key * (keys.lines * CACHE_LINE)
            top = push_instance(scene, batch, index, lane(t_bits, slot), any_hit)
            queued = _advance(batch, index, top, queued, False)
    return queued


@inline
def trace_moving(scene: Ptr, batch: Ptr, count: int, any_hit: bool) -> None:
    """Go on from the hits on still geometry. `batch.times` holds each ray's time."""
    queued = _start(scene, batch, count, any_hit), 0, 0
    filters, deforms = uses_filter(scene.geometry, batch, any_hit), scene.geometry.moving.deforms
    while queued[0] + queued[1] + queued[2]:
        nodes, queued = queued[0], (0, queued[1], queued[2])
        for entry in range(nodes):
            index = batch.node_queue[entry]
            queued = _advance(batch, index, _visit_node(batch, index, any_hit), queued, deforms)
        queued = _visit_instances(scene, batch, queued[2], (queued[0], queued[1], 0), any_hit)
        leaves, queued = queued[1], (queued[0], 0, queued[2])
        for entry in range(leaves):
            index = batch.leaf_queue[entry]
            top = _visit_leaf(scene, batch, index, any_hit, filters)
            queued = _advance(batch, index, top, queued, deforms)
