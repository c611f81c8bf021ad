"""Trace a batch of rays: against the unindexed primitives in lanes, then through the BVH."""

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH
from ..backend.memory import Ptr, address_of, store
from ..backend.simd import as_ints, broadcast, iota
from ..backend.structs import compress_store_ints, load_structs, store_structs
from ..math.vec import INF
from ..shapes.layout import MISS
from ..shapes.ray import INDIRECT_RAY, hash_ray
from .brute_force import brute_force
from .hit_filter import visibility_bits
from .layout import NO_BVH, SINGLE_LEVEL, TWO_LEVEL, Hit
from .moving import trace_moving
from .traverse import NO_INSTANCE, enters_box, precalculate, traverse
from .unindexed import intersect_unindexed


@noinline
def _start(scene: Ptr, batch: Ptr, count: int, any_hit: bool) -> int:
    """Test the unindexed primitives, and return how many rays are queued for the BVH."""
    geometry, queued = scene.geometry, 0
    if scene.has_transparent_shadows:
        for index in range(count):
            batch.crossings[index].flags, batch.crossings[index].t = 0, INF
    root = address_of(geometry.bvh + (geometry.root & ~7) * 8)
    for first in range(0, count, WIDTH):
        ray, indices, filtered = load_structs(batch.rays, first), first + iota(), broadcast(0)
        primitive, t, instance = intersect_unindexed(geometry, ray, any_hit)
        hit = Hit(
            primitive=primitive,
            t=t,
            instance=instance,
            reference=0,
            stack_top=indices * geometry.stack_size + 1,
            stack_base=NO_INSTANCE,
            address=(root & 0xFFFFFFFF, root >> 32),
        )
        store_structs(batch.hits, first, hit)
        if geometry.filtered_rays:
            filtered = visibility_bits(batch, ray) & geometry.filtered_rays
            if geometry.has_alpha_test:
                store(batch.alpha_seeds, first, hash_ray(ray))
        if geometry.bvh_type != NO_BVH:
            precalc = precalculate(ray.origin, ray.direction, ray.self_primitive, filtered)
            store_structs(batch.world, first, precalc)
            wanted = (indices < count) & enters_box(geometry, precalc, t)
            if any_hit:
                wanted &= instance == MISS
            queued = compress_store_ints(batch.node_queue, queued, wanted, indices)
    return queued


@inline
def _trace(scene: Ptr, batch: Ptr, count: int, any_hit: bool) -> None:
    queued = _start(scene, batch, count, any_hit)
    if scene.geometry.bvh_type == SINGLE_LEVEL:
        traverse(scene, batch, queued, any_hit, False)
    elif scene.geometry.bvh_type == TWO_LEVEL:
        traverse(scene, batch, queued, any_hit, True)
    elif scene.has_brute_force:
        brute_force(scene, batch, count)
    if scene.has_motion and scene.geometry.moving.steps:
        trace_moving(scene, batch, count, any_hit)


@noinline
def _intersect(scene: Ptr, batch: Ptr, count: int) -> None:
    _trace(scene, batch, count, False)
    if scene.has_motion:
        for index in range(count):
            batch.hits[index].reference = as_ints(batch.times[index])  # For `hit_time`.


@inline
def intersect(
    scene: Ptr, batch: Ptr, rays: Ptr, count: int, hits: Ptr, ray_type: int = INDIRECT_RAY
) -> None:
    """Find the closest HIT of each ray."""
    batch.rays, batch.hits, batch.ray_type = rays, hits, ray_type
    _intersect(scene, batch, count)


@noinline
def occluded(scene: Ptr, batch: Ptr, rays: Ptr, count: int, hits: Ptr, ray_type: int) -> None:
    """Find any hit of each ray. A HIT then tells only whether its `instance` is MISS."""
    batch.rays, batch.hits, batch.ray_type = rays, hits, ray_type
    _trace(scene, batch, count, True)
