"""Primitives outside the BVH. A few large ones are quicker to test against all the rays, in lanes.

Triangles are tested in pairs, as parallelograms, by a cheap test that is only nearly exact. It
picks the one triangle that then gets the watertight test. Within its error bound, as on an edge,
all the triangles get that test.
"""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, fma, where
from ..backend.structs import gather
from ..math.vec import INF, cross, dot, max_component
from ..shapes.layout import MISS
from ..shapes.ray import transform_ray
from ..shapes.sphere import intersect_unit_sphere
from ..shapes.triangle import intersect_triangle

_ERROR_BOUND = 2.0**-18  # Of the cheap test, relative to the lengths that go into it.


@inline
def _signed_distance(plane: Ptr, point: Vec3) -> Floats:
    x, y, z = plane.normal
    return fma(point.x, x, fma(point.y, y, fma(point.z, z, plane.offset)))


@inline
def _intersect_quad(quad: Ptr, ray: Any) -> tuple[Floats, Floats, Mask, Mask]:
    """Return t, the distance outside the quad, whether t is valid, and if in the second half."""
    t = _signed_distance(quad.plane, ray.origin) / dot(quad.negated_normal, ray.direction)
    point = fma(ray.direction, t, ray.origin)
    u, v = _signed_distance(quad.u, point), _signed_distance(quad.v, point)
    outside = max(abs(u), abs(v)) - quad.half_width
    if quad.first == quad.second:
        outside = max(outside, v - u)
    valid = (t > 0) & (ray.self_primitive != quad.first) & (ray.self_primitive != quad.second)
    return t, outside, valid, v > u


@inline
def _error_bound(geometry: Ptr, ray: Any) -> Floats:
    return (max_component(abs(ray.origin)) + geometry.unindexed_max_coordinate) * _ERROR_BOUND


@inline
def _may_hit_sphere(center: Vec3, radius: Floats, ray: Any) -> Mask:
    span, direction = center - ray.origin, ray.direction
    across, padded = cross(span, direction), fma(max_component(abs(span)), _ERROR_BOUND, radius)
    return dot(across, across) <= padded * padded * dot(direction, direction)


@inline
def _cull_group(group: Ptr, ray: Any, error: Floats) -> tuple[Mask, int]:
    """Return the rays that may hit the group, and the end of the range of quads to test."""
    if group.radius == INF:
        return broadcast(True), group.end
    near = _may_hit_sphere(group.center, group.radius + error, ray)
    return near, group.end if any_true(near) else group.first


@noinline
def _exact_closest(geometry: Ptr, ray: Any) -> tuple[Ints, Floats]:
    primitive, closest = broadcast(0), broadcast(INF)
    for index in range(2 * geometry.unindexed_quad_count):
        triangle = geometry.unindexed_triangles[index]
        hit, t = intersect_triangle((triangle.a, triangle.b, triangle.c), ray)
        hit &= (t < closest) & (ray.self_primitive != triangle.primitive)
        primitive, closest = where(hit, triangle.primitive, primitive), where(hit, t, closest)
    return primitive, closest


@inline
def _closest_triangle(geometry: Ptr, ray: Any) -> tuple[Ints, Floats]:
    choice, closest, second_closest = broadcast(0), broadcast(INF), broadcast(INF)
    error = _error_bound(geometry, ray)
    for group in range(geometry.unindexed_group_count):
        near, end = _cull_group(geometry.unindexed_groups[group], ray, error)
        for index in range(geometry.unindexed_groups[group].first, end):
            t, outside, valid, is_second = _intersect_quad(geometry.unindexed_quads[index], ray)
            t = where(near & valid & (outside <= error), t, INF)
            choice = where(t < closest, where(is_second, 2 * index + 1, 2 * index), choice)
            second_closest, closest = min(second_closest, max(t, closest)), min(t, closest)
    found = closest < INF
    if not any_true(found):
        return choice, closest
    triangle = gather(geometry.unindexed_triangles, choice)
    hit, t = intersect_triangle((triangle.a, triangle.b, triangle.c), ray)
    result = triangle.primitive, where(found, t, INF)
    uncertain = found & (~hit | (second_closest < closest + error))
    if any_true(uncertain):
        return where(uncertain, _exact_closest(geometry, ray), result)
    return result


@inline
def _any_triangle(geometry: Ptr, ray: Any) -> Mask:
    deepest, error = broadcast(INF), _error_bound(geometry, ray)
    for group in range(geometry.unindexed_group_count):
        near, end = _cull_group(geometry.unindexed_groups[group], ray, error)
        for index in range(geometry.unindexed_groups[group].first, end):
            t, outside, valid, _ = _intersect_quad(geometry.unindexed_quads[index], ray)
            deepest = where(near & valid & (t < ray.t_max), min(outside, deepest), deepest)
    blocked, uncertain = deepest < 0, abs(deepest) <= error
    if any_true(uncertain):
        blocked = where(uncertain, _exact_closest(geometry, ray)[1] < ray.t_max, blocked)
    return blocked


@inline
def intersect_unindexed(geometry: Ptr, ray: Any, any_hit: bool) -> tuple[Ints, Floats, Ints]:
    """Return the primitive, distance and instance of each ray's hit."""
    primitive, closest, instance = broadcast(0), ray.t_max, broadcast(MISS)
    if geometry.unindexed_quad_count and any_hit:
        instance = where(_any_triangle(geometry, ray), 0, instance)
    elif geometry.unindexed_quad_count:
        triangle, t = _closest_triangle(geometry, ray)
        hit = t < closest
        primitive, instance = where(hit, triangle, 0), where(hit, 0, instance)
        closest = where(hit, t, closest)
    for index in range(1, geometry.unindexed_sphere_count + 1):
        sphere = geometry.instances[index]
        near = _may_hit_sphere(sphere.world_offset, sphere.radius, ray)
        if any_true(near):
            to_object = sphere.to_object[0], sphere.to_object[1], sphere.to_object[2]
            t = intersect_unit_sphere(*transform_ray(to_object, sphere.object_offset, ray))
            t = where(near, t, INF)  # Or rounding could let a hit depend on the other rays.
            primitive = where(t < closest, sphere.first_primitive, primitive)
            instance, closest = where(t < closest, index, instance), min(t, closest)
    return primitive, closest, instance


@noinline
def unoccluded(geometry: Ptr, ray: Any) -> Mask:
    """A whole shadow test, for a scene that has only unindexed primitives."""
    return intersect_unindexed(geometry, ray, True)[2] == MISS
