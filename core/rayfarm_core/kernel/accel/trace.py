"""Trace a stream's rays: against the loose primitives in lanes, then through the tree."""

from ..compiler.jit import inline, outline
from ..math.lanes import WIDTH, Floats, Mask, Vec3
from ..math.memory import Ptr, address_of
from ..math.simd import lane_numbers
from ..math.structs import append_numbers, read_run, write_run
from ..math.vec import largest
from .exhaustive import try_everything
from .layout import EXHAUSTIVE, FLAT_TREE, INSTANCE_TREE, MISS
from .loose import hit_loose
from .primitives import prepare
from .walk import OUTSIDE, SLACK, walk


@inline
def _enters_tree(geometry: Ptr, origin: Vec3, inverse: Vec3, t_max: Floats) -> Mask:
    low, high = (geometry.low - origin) * inverse, (geometry.high - origin) * inverse
    leave = min(-largest(-max(low, high)), t_max)
    return max(largest(min(low, high)), 0) <= leave * SLACK


@outline
def _start(scene: Ptr, stream: Ptr, count: int, any_hit: bool) -> int:
    """Test the loose primitives, and return how many rays are queued for the tree."""
    geometry, queued = scene.geometry, 0
    has_tree = geometry.method == FLAT_TREE or geometry.method == INSTANCE_TREE
    root = address_of(geometry.tree + (geometry.root & ~7) * 8)
    for first in range(0, count, WIDTH):
        ray, indices = read_run(stream.rays, first), first + lane_numbers()
        primitive, t, number = hit_loose(geometry, ray, any_hit)
        place = 0, indices * geometry.stack_size + 1, OUTSIDE, (root & 0xFFFFFFFF, root >> 32)
        write_run(stream.hits, first, (primitive, t, number, *place))
        if has_tree:
            space = prepare(ray.origin, ray.direction)
            write_run(stream.world, first, (*space, ray.skip, 0, 0, 0, 0))
            wanted = (indices < count) & _enters_tree(geometry, ray.origin, space[1], t)
            if any_hit:
                wanted &= number == MISS
            queued = append_numbers(stream.node_queue, queued, wanted, indices)
    return queued


@inline
def _trace(scene: Ptr, stream: Ptr, count: int, any_hit: bool) -> None:
    queued = _start(scene, stream, count, any_hit)
    if scene.geometry.method == FLAT_TREE:
        walk(scene, stream, queued, any_hit, False)
    elif scene.geometry.method == INSTANCE_TREE:
        walk(scene, stream, queued, any_hit, True)
    elif scene.geometry.method == EXHAUSTIVE:
        try_everything(scene, stream, count)


@outline
def find_closest(scene: Ptr, stream: Ptr, rays: Ptr, count: int, hits: Ptr) -> None:
    """Fill in a WALKER for each ray."""
    stream.rays, stream.hits = rays, hits
    _trace(scene, stream, count, False)


@outline
def find_any(scene: Ptr, stream: Ptr, rays: Ptr, count: int, hits: Ptr) -> None:
    """As `find_closest`, but a hit tells only whether its `instance` is MISS."""
    stream.rays, stream.hits = rays, hits
    _trace(scene, stream, count, True)
