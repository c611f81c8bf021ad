"""Traverse a BVH with a batch of rays, one step for each ray in turn.

A lone ray stalls on a cache miss and a mispredicted branch at nearly every step. Here the steps
that follow one another belong to different rays and hold no branches, so the processor overlaps
them, and a ray's next node is prefetched a whole round before it is read.

`any_hit`, `two_level` and `filters` are constants wherever these functions are inlined.
"""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr, load, load_n, pointer_cast, prefetch, select, store
from ..backend.simd import (
    any_true,
    as_floats,
    as_ints,
    broadcast,
    copysign,
    count_bits,
    iota,
    iota_like,
    lane,
    lowest_bit,
    permute,
    set_lanes_first,
    swap_lanes,
    to_bits,
    where,
)
from ..backend.structs import gather, replace, scatter
from ..math.vec import INF, ZERO, f32, max_component, vec3_lane
from ..shapes.layout import SPHERE_ROOT
from ..shapes.ray import BACK_FACE_SHIFT, CAMERA_RAY, transform_ray
from ..shapes.sphere import intersect_unit_sphere
from ..shapes.triangle import intersect_sheared, shear_to_z, sheared
from .hit_filter import Candidate, face_bits, note_crossing, rejects_hit, visibility_bits
from .layout import BVH_WIDTH, NODE, TRIANGLE8, RayPrecalc

ROBUST_SCALE = f32(1 + 2**-20)  # Widens a box test by more than its rounding error (Ize 2013).
NO_INSTANCE = 2**31 - 1  # The `stack_base` of a ray in the top level.
_FINISHED = 1  # A `stack_top` from which the next reference is EMPTY.

node_at, leaf_at, _key_at = pointer_cast(NODE), pointer_cast(TRIANGLE8), pointer_cast("i8")


@inline
def precalculate(origin: Vec3, d: Vec3, self_primitive: Ints, filtered_faces: Ints) -> Any:
    """Make the RAY_PRECALC of rays in the space of instance 0."""
    inverse = 1 / copysign(max(abs(d), 1e-20), d)  # Finite, since 0 * inf would be NaN.
    x, y, z = as_ints(inverse.x) >> 31, as_ints(inverse.y) >> 31, as_ints(inverse.z) >> 31
    (axes, permuted_origin, shear), zero = shear_to_z(origin, d), broadcast(0)
    return RayPrecalc(
        origin=origin,
        inverse_direction=inverse,
        near_rows=(x * BVH_WIDTH, (y + 2) * BVH_WIDTH, (z + 4) * BVH_WIDTH),
        axis_rows=(axes[0] * BVH_WIDTH, axes[1] * BVH_WIDTH, axes[2] * BVH_WIDTH),
        permuted_origin=permuted_origin,
        shear=shear,
        self_primitive=self_primitive,
        first_primitive=zero,
        instance=zero,
        filtered_faces=filtered_faces,
        bvh=(zero, zero),
    )


@inline
def _exchange(keys: Ints, other: Ints, side: int) -> Ints:
    return where((iota_like(keys) & side) == 0, max(keys, other), min(keys, other))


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
def _horizontal_min(lanes: Ints) -> Ints:
    """The minimum of eight lanes, in every lane."""
    lanes = min(lanes, swap_lanes(lanes, 4))
    lanes = min(lanes, swap_lanes(lanes, 2))
    return min(lanes, swap_lanes(lanes, 1))


@inline
def rows_of(table: Ptr, rows: Ptr, flip: int) -> Vec3:
    x, y = load_n(table, rows[0] ^ flip, BVH_WIDTH), load_n(table, rows[1] ^ flip, BVH_WIDTH)
    return Vec3(x, y, load_n(table, rows[2] ^ flip, BVH_WIDTH))


@inline
def enters_box(box: Ptr, precalc: Any, t_max: Floats) -> Mask:
    """Test rays in lanes against a struct's `low` and `high`."""
    origin, inverse = precalc.origin, precalc.inverse_direction
    low, high = (box.low - origin) * inverse, (box.high - origin) * inverse
    t_exit = min(-max_component(-max(low, high)), t_max)
    return max(max_component(min(low, high)), 0) <= t_exit * ROBUST_SCALE


@inline
def push_children(stacks: Ptr, hit: Ptr, precalc: Ptr, near: Vec3, far: Vec3, any_hit: bool) -> int:
    """Push the children that the ray enters, the closest last, and return the stack's top."""
    node, origin, inverse = node_at(hit.address, 0), precalc.origin, precalc.inverse_direction
    x, y, z = (near - origin) * inverse
    t_enter = max(max(z, ZERO), max(x, y))  # In this order, a ray of NaNs enters nothing.
    x, y, z = (far - origin) * inverse
    entered = t_enter <= min(min(x, y), min(z, hit.t)) * ROBUST_SCALE
    if any_hit:
        order = set_lanes_first(entered)
    else:
        # A key's lowest bits name its child. The sign is cleared, or -0.0 would sort as a miss.
        keys = (as_ints(t_enter) & 0x7FFFFFF8) | iota_like(t_enter)
        order = _sort_descending(where(entered, keys, -1)) & (BVH_WIDTH - 1)
    top = hit.stack_top
    store(stacks, top, permute(load_n(node.children, 0, BVH_WIDTH), order))
    return top + count_bits(to_bits(entered))


@inline
def _visit_node(stacks: Ptr, hit: Ptr, precalc: Ptr, any_hit: bool) -> int:
    bounds, rows = node_at(hit.address, 0).bounds, precalc.near_rows
    near, far = rows_of(bounds, rows, 0), rows_of(bounds, rows, BVH_WIDTH)
    return push_children(stacks, hit, precalc, near, far, any_hit)


@inline
def commit_hit(hit: Ptr, t_bits: int, primitive: int, instance: int) -> None:
    """Keep a hit if it is the closest so far."""
    best = _key_at(hit, 0)
    key = np.int64(t_bits) << 32 | np.int64(primitive) & 0xFFFFFFFF
    hit.instance = select(key < best[0], np.int32(instance), hit.instance)
    best[0] = select(key < best[0], key, best[0])


@inline
def commit_sphere_hit(scene: Ptr, batch: Ptr, index: int, number: int, t_bits: int) -> None:
    """An exact sphere is filtered only by the ray's type, which hides all of it."""
    hit, instance = batch.hits[index], scene.geometry.instances[number]
    hidden = batch.local[index].filtered_faces
    if not hidden:
        commit_hit(hit, t_bits, instance.first_primitive, number)
    elif scene.has_transparent_shadows and as_floats(t_bits) < hit.t:
        note_crossing(batch, index, scene.shaders[instance.shader], hidden, as_floats(t_bits))


@inline
def _filter_hits(
    scene: Ptr,
    batch: Ptr,
    index: int,
    precalc: Ptr,
    leaf: Ptr,
    hits: Mask,
    t: Floats,
    weights: Vec3,
) -> Mask:
    faces = face_bits(precalc, weights)
    bits = to_bits(hits & (faces != 0))
    while bits:
        slot = lowest_bit(bits)
        triangle, bit = leaf.triangles[slot], lane(faces, slot)
        candidate = Candidate(triangle, bit, lane(t, slot), vec3_lane(weights, slot))
        if rejects_hit(scene, batch, index, precalc, candidate):
            hits &= iota_like(hits) != slot
        bits &= bits - 1
    return hits


@inline
def intersect_leaf(
    scene: Ptr, batch: Ptr, index: int, precalc: Ptr, corners: Any, any_hit: bool, filters: bool
) -> int:
    """Commit the closest hit, and return the stack's top. Any hit ends a shadow ray."""
    hit, (a, b, c) = batch.hits[index], corners
    leaf = leaf_at(hit.address, 0)
    hits, t, weights = intersect_sheared(a, b, c, precalc.shear)
    hits &= load_n(leaf.triangles, 0, BVH_WIDTH) != precalc.self_primitive
    if filters:  # A branch on the ray's own mask would be mispredicted, as ray types are mixed.
        hits = _filter_hits(scene, batch, index, precalc, leaf, hits & (t <= hit.t), t, weights)
    if any_hit:
        blocked = any_true(hits & (t < hit.t))
        hit.instance = select(blocked, precalc.instance, hit.instance)
        return select(blocked, np.int32(_FINISHED), hit.stack_top)
    t_bits = as_ints(where(hits, t, INF))
    closest = _horizontal_min(t_bits)
    triangle = leaf.triangles[lowest_bit(to_bits(t_bits == closest))]
    commit_hit(hit, lane(closest, 0), triangle + precalc.first_primitive, precalc.instance)
    return hit.stack_top


@inline
def _visit_leaf(
    scene: Ptr, batch: Ptr, index: int, precalc: Ptr, any_hit: bool, filters: bool
) -> int:
    leaf = leaf_at(batch.hits[index].address, 0)
    origin, shear = precalc.permuted_origin, precalc.shear
    a = sheared(rows_of(leaf.a, precalc.axis_rows, 0), origin, shear)
    b = sheared(rows_of(leaf.b, precalc.axis_rows, 0), origin, shear)
    c = sheared(rows_of(leaf.c, precalc.axis_rows, 0), origin, shear)
    return intersect_leaf(scene, batch, index, precalc, (a, b, c), any_hit, filters)


@inline
def pop_reference(
    bvh: Ptr, batch: Ptr, stacks: Ptr, index: int, top: int, queued: Any, two_level: bool
) -> tuple[int, int, int]:
    """Pop a ray's next reference. The ray is written to every queue; only the right one grows."""
    hit, reference = batch.hits[index], stacks[top - 1]
    nodes, leaves, instances = queued
    hit.stack_top = top - 1
    if two_level:
        inside = top > hit.stack_base
        hit.reference = reference
        hit.stack_base = select(inside, hit.stack_base, np.int32(NO_INSTANCE))
        bvh = select(inside, batch.local[index].bvh, bvh)
        batch.instance_queue[instances] = index
        instances += reference >> 2 & 1
    hit.address = bvh + (reference & ~7) * 8
    prefetch(leaf_at(hit.address, 0))
    batch.node_queue[nodes] = batch.leaf_queue[leaves] = index
    return nodes + (reference & 1), leaves + (reference >> 1 & 1), instances


@inline
def store_local_rays(
    geometry: Ptr, batch: Ptr, indices: Ints, instances: Ints, instance: Any, ray: Any, local: Any
) -> Floats:
    """Fill in `batch.local` from origins and directions. Return the distances to spheres."""
    origin, direction = local
    self_primitive, filtered = ray.self_primitive - instance.first_primitive, broadcast(0)
    if geometry.filtered_rays:
        filtered = visibility_bits(batch, ray) & gather(geometry.instances, instances).filtered_rays
    precalc = precalculate(origin, direction, self_primitive, filtered)
    precalc = replace(precalc, "first_primitive", instance.first_primitive)
    precalc = replace(replace(precalc, "instance", instances), "bvh", instance.bvh)
    scatter(batch.local, indices, precalc)
    if any_true(instance.root == SPHERE_ROOT):
        return intersect_unit_sphere(origin, direction)
    return ray.t_max


@noinline
def enter_instances(geometry: Ptr, batch: Ptr, indices: Ints, instances: Ints) -> Floats:
    """Transform rays into instances. Return the distances to those that are spheres."""
    ray, instance = gather(batch.rays, indices), gather(geometry.instances, instances)
    local = transform_ray(instance.to_object, instance.object_offset, ray)
    return store_local_rays(geometry, batch, indices, instances, instance, ray, local)


@inline
def push_instance(scene: Ptr, batch: Ptr, index: int, t_bits: int, any_hit: bool) -> int:
    """Push the root of the instance that a ray has entered, or commit its hit on a sphere."""
    hit = batch.hits[index]
    number, top = hit.reference >> 3, int(hit.stack_top)
    instance = scene.geometry.instances[number]
    if instance.root == SPHERE_ROOT:
        commit_sphere_hit(scene, batch, index, number, t_bits)
        return _FINISHED if any_hit and hit.instance >= 0 else top
    batch.stacks[top], hit.stack_base = instance.root, top
    return top + 1


@inline
def _visit_instances(scene: Ptr, batch: Ptr, count: int, queued: Any, any_hit: bool) -> Any:
    geometry, queue, stacks = scene.geometry, batch.instance_queue, batch.stacks
    for first in range(0, count, WIDTH):
        indices = where(iota() < count - first, load(queue, first), queue[first])
        instances = gather(batch.hits, indices).reference >> 3
        t_bits = as_ints(enter_instances(geometry, batch, indices, instances))
        for slot in range(min(WIDTH, count - first)):
            index = queue[first + slot]
            top = push_instance(scene, batch, index, lane(t_bits, slot), any_hit)
            queued = pop_reference(geometry.bvh, batch, stacks, index, top, queued, True)
    return queued


@inline
def _visit_leaves(
    scene: Ptr, batch: Ptr, queued: Any, any_hit: bool, two_level: bool, filters: bool
) -> Any:
    bvh, stacks = scene.geometry.bvh, batch.stacks
    count, queued = queued[1], (queued[0], 0, queued[2])
    for entry in range(count):
        index = batch.leaf_queue[entry]
        precalc = batch.local[index] if two_level else batch.world[index]
        top = _visit_leaf(scene, batch, index, precalc, any_hit, filters)
        queued = pop_reference(bvh, batch, stacks, index, top, queued, two_level)
    return queued


@inline
def uses_filter(geometry: Ptr, batch: Ptr, any_hit: bool) -> bool:
    ray_types = batch.ray_type if any_hit else batch.ray_type | CAMERA_RAY
    return (geometry.filtered_rays & (ray_types | ray_types << BACK_FACE_SHIFT)) != 0


@inline
def traverse(scene: Ptr, batch: Ptr, nodes: int, any_hit: bool, two_level: bool) -> None:
    """Finish the traversal of the rays in the node queue."""
    geometry = scene.geometry
    bvh, stacks = geometry.bvh, batch.stacks
    filters = uses_filter(geometry, batch, any_hit)
    queued = nodes, 0, 0  # The lengths of the node, leaf and instance queues.
    while queued[0] + queued[1] + queued[2]:
        count, queued = queued[0], (0, queued[1], queued[2])
        for entry in range(count):
            index = batch.node_queue[entry]
            hit, precalc = batch.hits[index], batch.world[index]
            if two_level:
                precalc = select(hit.stack_base == NO_INSTANCE, precalc, batch.local[index])
            top = _visit_node(stacks, hit, precalc, any_hit)
            queued = pop_reference(bvh, batch, stacks, index, top, queued, two_level)
        if two_level:
            count, queued = queued[2], (queued[0], queued[1], 0)
            queued = _visit_instances(scene, batch, count, queued, any_hit)
        if filters:  # A loop with no call in it keeps its values in registers.
            queued = _visit_leaves(scene, batch, queued, any_hit, two_level, True)
        else:
            queued = _visit_leaves(scene, batch, queued, any_hit, two_level, False)
