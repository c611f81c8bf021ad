"""The coordinates that texture programs read, and their derivatives along a surface."""

import math
from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import Ptr, address_of
from ..backend.simd import broadcast, iota, lowest_bit, sqrt, to_bits, where
from ..backend.structs import gather
from ..math.vec import ONE, ZERO, cross, dot, interpolate, transform_vector
from ..shapes.instance import object_of, to_object_space
from ..shapes.layout import FACE, SPHERE_ROOT
from ..shapes.motion import instance_at
from ..shapes.triangle import HitGeometry
from .attributes import FacePoint, corner_uvs, face_point, uv_at
from .shader import read_vertices

FIRST_UV, SECOND_UV, OBJECT_POSITION = range(3)
_FACE_BYTES = FACE.itemsize


class Coordinates(NamedTuple):
    """In the order of the constants above. A uv's z is 0."""

    first_uv: Vec3
    second_uv: Vec3
    object_position: Vec3


@inline
def _uv_rows(a: Any, b: Any, c: Any) -> tuple[Vec3, Vec3]:
    return Vec3(a[0], b[0], c[0]), Vec3(a[1], b[1], c[1])


@noinline
def corner_uv_rows(scene: Ptr, data: Ptr, hit: Any, wanted: Mask) -> Any:
    """For each uv set, the u of the three corners and then their v."""
    a, b, c = read_vertices(data)
    first = second = _uv_rows(a.uv, b.uv, c.uv)
    has_attributes = gather(scene.geometry.instances, hit.instance).has_attributes != 0
    bits = to_bits(wanted & has_attributes)
    while bits:
        slot = lowest_bit(bits)
        u, v = _uv_rows(*corner_uvs(face_point(scene, hit, first[0], slot), 1))
        second = where(iota() == slot, (broadcast(u), broadcast(v)), second)
        bits &= bits - 1
    return first, second


@inline
def _uv(rows: tuple[Vec3, Vec3], barycentrics: Vec3) -> Vec3:
    return Vec3(dot(rows[0], barycentrics), dot(rows[1], barycentrics), broadcast(0.0))


@noinline
def hit_coordinates(scene: Ptr, hit: Any, geometry: HitGeometry, uv_rows: Any) -> Coordinates:
    instance, owner = instance_at(scene, hit), object_of(scene.geometry, hit)
    return Coordinates(
        first_uv=_uv(uv_rows[0], geometry.barycentrics),
        second_uv=_uv(uv_rows[1], geometry.barycentrics),
        object_position=to_object_space(instance, owner, geometry.position),
    )


@inline
def _triangle_derivative(to_b: Vec3, to_c: Vec3, along: Vec3) -> Vec3:
    area = cross(to_b, to_c)
    scale = 1 / max(dot(area, area), 1e-36)
    v, w = dot(cross(along, to_c), area) * scale, dot(cross(to_b, along), area) * scale
    return Vec3(-v - w, v, w)


@inline
def _sphere_derivative(point: Vec3, along: Vec3) -> Vec3:
    square = max(point.x * point.x + point.z * point.z, 1e-12)
    u = (point.z * along.x - point.x * along.z) / square * (0.5 / math.pi)
    return Vec3(u, along.y / sqrt(square) * (1 / math.pi), broadcast(0.0))


@noinline
def coordinate_derivatives(
    scene: Ptr, data: Ptr, hit: Any, position: Vec3, uv_rows: Any, tangent: Vec3
) -> Coordinates:
    """How the coordinates change over a unit of render space along `tangent`."""
    instance, owner = instance_at(scene, hit), object_of(scene.geometry, hit)
    (a, b, c), along = read_vertices(data), transform_vector(instance.to_object, tangent)
    point = transform_vector(instance.to_object, position - instance.world_offset)
    barycentrics = where(
        instance.root == SPHERE_ROOT,
        _sphere_derivative(point, along),
        _triangle_derivative(b.position - a.position, c.position - a.position, along),
    )
    return Coordinates(
        first_uv=_uv(uv_rows[0], barycentrics),
        second_uv=_uv(uv_rows[1], barycentrics),
        object_position=transform_vector(owner.from_instance, along),
    )


@inline
def _owner(geometry: Ptr, point: FacePoint) -> Ptr:
    """The object that one face belongs to: the scalar form of `object_of`."""
    if address_of(point.instance) != address_of(geometry.instances):
        return geometry.objects[point.instance.object]
    face = (address_of(point.face) - address_of(point.instance.faces)) // _FACE_BYTES
    index, count = 0, int(geometry.baked_object_count)
    while count > 1:
        half = count >> 1
        index, count = index + half * (geometry.first_faces[index + half] <= face), count - half
    return geometry.objects[index]


@inline
def face_coordinates(scene: Ptr, point: FacePoint) -> Coordinates:
    """The coordinates of one point of a triangle, in every lane."""
    vertices, indices = point.instance.vertices, point.face.indices
    a, b, c = vertices[indices[0]], vertices[indices[1]], vertices[indices[2]]
    # From the first corner, so that a coordinate that all three share stays exact.
    edges = a.position, b.position - a.position, c.position - a.position
    local = interpolate(edges, Vec3(ONE, point.barycentrics.y, point.barycentrics.z))
    (u, v), (s, t), owner = uv_at(point, 0), uv_at(point, 1), _owner(scene.geometry, point)
    return Coordinates(
        first_uv=broadcast(Vec3(u, v, ZERO)),
        second_uv=broadcast(Vec3(s, t, ZERO)),
        object_position=broadcast(transform_vector(owner.from_instance, local) + owner.offset),
    )


@inline
def moved_by(start: Coordinates, derivatives: Coordinates, distance: Floats) -> Coordinates:
    return Coordinates(
        first_uv=start.first_uv + derivatives.first_uv * distance,
        second_uv=start.second_uv + derivatives.second_uv * distance,
        object_position=start.object_position + derivatives.object_position * distance,
    )
