"""Trace a stream's rays: against the loose primitives in lanes, then through the tree."""

from typing import Any

from ..compiler.jit import inline, outline
from ..math.lanes import WIDTH, Floats, Ints, Mask, Vec3
from ..math.memory import Ptr, address_of, load_some
from ..math.simd import lane_numbers, permute, repeat, spread, where
from ..math.structs import append, read_run, write_run
from ..math.vec import largest
from .exhaustive import try_everything
from .layout import EXHAUSTIVE, FLAT_TREE, INSTANCE_TREE, MISS
from .primitives import aim_along_z, hit_triangle, hit_unit_sphere, into_object, prepare, sheared
from .walk import OUTSIDE, SLACK, walk


@inline
def _corner(xyz: Ptr, axes: tuple[Ints, Ints, Ints], origin: Vec3, shear: Vec3) -> Vec3:
    row = repeat(load_some(xyz, 0, 4))
    turned = Vec3(permute(row, axes[0]), permute(row, axes[1]), permute(row, axes[2]))
    return sheared(turned, origin, shear)


@inline
def _hit_loose(geometry: Ptr, ray: Any) -> tuple[Ints, Floats, Ints]:
    """Return the nearest loose primitive of each ray, its distance and its instance."""
    primitive, nearest, number = spread(0), ray.t_max, spread(MISS)
    if geometry.loose_triangle_count:
        axes, origin, shear = aim_along_z(ray.origin, ray.direction)
        for triangle in range(geometry.loose_triangle_count):
            corners = geometry.loose_triangles[triangle].corners
            a, b = (
                _corner(corners[0], axes, origin, shear),
                _corner(corners[1], axes, origin, shear),
            )
            hit, t, _ = hit_triangle(a, b, _corner(corners[2], axes, origin, shear), shear)
            hit &= (t < nearest) & (ray.skip != triangle)
            primitive, nearest = where(hit, triangle, primitive), where(hit, t, nearest)
        number = where(nearest < ray.t_max, 0, number)
    for index in range(1, geometry.loose_sphere_count + 1):
        sphere = geometry.instances[index]
        to_object = sphere.to_object[0], sphere.to_object[1], sphere.to_object[2]
        t = hit_unit_sphere(*into_object(to_object, sphere.object_offset, ray))
        primitive = where(t < nearest, sphere.first_id, primitive)
        number, nearest = where(t < nearest, index, number), min(t, nearest)
    return primitive, nearest, number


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
        primitive, t, number = _hit_loose(geometry, ray)
        place = 0, indices * geometry.stack_size + 1, OUTSIDE, (root & 0xFFFFFFFF, root >> 32)
        write_run(stream.hits, first, (primitive, t, number, *place))
        if has_tree:
            space = prepare(ray.origin, ray.direction)
            write_run(stream.world, first, (*space, ray.skip, 0, 0, 0, 0))
            wanted = (indices < count) & _enters_tree(geometry, ray.origin, space[1], t)
            if any_hit:
                wanted &= number == MISS
            queued = append(stream.node_queue, queued, wanted, indices)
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
