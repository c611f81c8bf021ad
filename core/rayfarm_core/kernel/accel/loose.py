"""A few large primitives are quicker to try against all the rays, in lanes, than to find in a tree.

Triangles are tried as parallelograms, by a cheap test that is only nearly exact. It picks the one
triangle that is then tested in full. Where it cannot tell, as on an edge, they all are.
"""

from typing import Any

from ..compiler.jit import inline, outline
from ..math.lanes import Floats, Ints, Mask, Vec3
from ..math.memory import Ptr
from ..math.simd import any_true, fma, spread, where
from ..math.structs import gather
from ..math.vec import INF, cross, dot, largest
from .layout import MISS, Ray
from .primitives import hit_corners, hit_unit_sphere, into_object

DOUBT = 2.0**-18  # Of the cheap test, as a share of the lengths that go into it.


@inline
def _along(row: Ptr, point: Vec3) -> Floats:
    x, y, z = row.direction
    return fma(point.x, x, fma(point.y, y, fma(point.z, z, row.offset)))


@inline
def _cross_plane(patch: Ptr, ray: Any) -> tuple[Floats, Floats, Mask, Mask]:
    """Return t, how far outside the patch that is, whether it counts, and if in its second half."""
    t = _along(patch.plane, ray.origin) / dot(patch.against, ray.direction)
    point = fma(ray.direction, t, ray.origin)
    u, v = _along(patch.u, point), _along(patch.v, point)
    outside = max(abs(u), abs(v)) - patch.half_width
    if patch.first == patch.second:
        outside = max(outside, v - u)
    return t, outside, (t > 0) & (ray.skip != patch.first) & (ray.skip != patch.second), v > u


@inline
def _doubt(geometry: Ptr, ray: Any) -> Floats:
    return (largest(abs(ray.origin)) + geometry.loose_reach) * DOUBT


@inline
def _near_ball(center: Vec3, radius: Floats, ray: Any) -> Mask:
    span, way = center - ray.origin, ray.direction
    across, reach = cross(span, way), fma(largest(abs(span)), DOUBT, radius)
    return dot(across, across) <= reach * reach * dot(way, way)


@inline
def _near_group(group: Ptr, ray: Any, doubt: Floats) -> tuple[Mask, int]:
    """Which rays may hit its patches, and where the patches that are worth trying end."""
    if group.radius == INF:
        return spread(True), group.end
    near = _near_ball(group.center, group.radius + doubt, ray)
    return near, group.end if any_true(near) else group.first


@outline
def _try_each_triangle(geometry: Ptr, ray: Any) -> tuple[Ints, Floats]:
    primitive, nearest = spread(0), spread(INF)
    for index in range(2 * geometry.loose_patch_count):
        triangle = geometry.loose_triangles[index]
        hit, t = hit_corners((triangle.a, triangle.b, triangle.c), ray)
        hit &= (t < nearest) & (ray.skip != triangle.number)
        primitive, nearest = where(hit, triangle.number, primitive), where(hit, t, nearest)
    return primitive, nearest


@inline
def _nearest_triangle(geometry: Ptr, ray: Any) -> tuple[Ints, Floats]:
    choice, nearest, runner_up, doubt = spread(0), spread(INF), spread(INF), _doubt(geometry, ray)
    for group in range(geometry.loose_group_count):
        near, end = _near_group(geometry.loose_groups[group], ray, doubt)
        for index in range(geometry.loose_groups[group].first, end):
            t, outside, counts, is_second = _cross_plane(geometry.loose_patches[index], ray)
            t = where(near & counts & (outside <= doubt), t, INF)
            choice = where(t < nearest, where(is_second, 2 * index + 1, 2 * index), choice)
            runner_up, nearest = min(runner_up, max(t, nearest)), min(t, nearest)
    found = nearest < INF
    if not any_true(found):
        return choice, nearest
    triangle = gather(geometry.loose_triangles, choice)
    hit, t = hit_corners((triangle.a, triangle.b, triangle.c), ray)
    result, unsure = (
        (triangle.number, where(found, t, INF)),
        found & (~hit | (runner_up < nearest + doubt)),
    )
    return where(unsure, _try_each_triangle(geometry, ray), result) if any_true(unsure) else result


@inline
def _any_triangle(geometry: Ptr, ray: Any) -> Mask:
    deepest, doubt = spread(INF), _doubt(geometry, ray)
    for group in range(geometry.loose_group_count):
        near, end = _near_group(geometry.loose_groups[group], ray, doubt)
        for index in range(geometry.loose_groups[group].first, end):
            t, outside, counts, _ = _cross_plane(geometry.loose_patches[index], ray)
            deepest = where(near & counts & (t < ray.t_max), min(outside, deepest), deepest)
    blocked, unsure = deepest < 0, abs(deepest) <= doubt
    if any_true(unsure):
        blocked = where(unsure, _try_each_triangle(geometry, ray)[1] < ray.t_max, blocked)
    return blocked


@inline
def hit_loose(geometry: Ptr, ray: Any, any_hit: bool) -> tuple[Ints, Floats, Ints]:
    """Return the first three fields of each ray's WALKER."""
    primitive, nearest, number = spread(0), ray.t_max, spread(MISS)
    if geometry.loose_patch_count and any_hit:
        number = where(_any_triangle(geometry, ray), 0, number)
    elif geometry.loose_patch_count:
        triangle, t = _nearest_triangle(geometry, ray)
        primitive, nearest, number = where(
            t < nearest, (triangle, t, primitive), (0, nearest, MISS)
        )
    for index in range(1, geometry.loose_sphere_count + 1):
        sphere = geometry.instances[index]
        near = _near_ball(sphere.world_offset, sphere.radius, ray)
        if any_true(near):
            to_object = sphere.to_object[0], sphere.to_object[1], sphere.to_object[2]
            t = hit_unit_sphere(*into_object(to_object, sphere.object_offset, ray))
            t = where(near, t, INF)  # Or rounding could let a hit depend on the other rays.
            primitive = where(t < nearest, sphere.first_id, primitive)
            number, nearest = where(t < nearest, index, number), min(t, nearest)
    return primitive, nearest, number


@outline
def is_clear(geometry: Ptr, ray: Ray) -> Mask:
    return hit_loose(geometry, ray, True)[2] == MISS
