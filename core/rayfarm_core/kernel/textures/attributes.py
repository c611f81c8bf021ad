"""Interpolate uvs, vertex colors and tangents at one point of a triangle, in scalar code."""

from typing import Any, NamedTuple

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import Ptr, load_n
from ..backend.simd import broadcast_n, fma, lane
from ..math.vec import ONE, ZERO, f32, vec3_lane
from ..shapes.instance import face_of


class FacePoint(NamedTuple):
    instance: Ptr
    face: Ptr
    barycentrics: Vec3


@inline
def face_point(scene: Ptr, hit: Any, barycentrics: Vec3, slot: int) -> FacePoint:
    """Take one lane of a batch of hits."""
    instance = scene.geometry.instances[lane(hit.instance, slot)]
    face = face_of(instance, lane(hit.primitive, slot))
    return FacePoint(instance, face, vec3_lane(barycentrics, slot))


@inline
def _interpolate4(a: Ptr, b: Ptr, c: Ptr, barycentrics: Vec3) -> Floats:
    last = load_n(c, 0, 4) * barycentrics.z
    return fma(load_n(a, 0, 4), barycentrics.x, fma(load_n(b, 0, 4), barycentrics.y, last))


@inline
def _corner_attributes(point: FacePoint) -> tuple[Ptr, Ptr, Ptr]:
    attributes, indices = point.instance.attributes, point.face.indices
    return attributes[indices[0]], attributes[indices[1]], attributes[indices[2]]


@inline
def corner_uvs(point: FacePoint, uv_set: int) -> tuple[Ptr, Ptr, Ptr]:
    if uv_set and point.instance.has_attributes:
        a, b, c = _corner_attributes(point)
        return a.uv, b.uv, c.uv
    vertices, indices = point.instance.vertices, point.face.indices
    return vertices[indices[0]].uv, vertices[indices[1]].uv, vertices[indices[2]].uv


@inline
def uv_at(point: FacePoint, uv_set: int) -> tuple[f32, f32]:
    (a, b, c), (x, y, z) = corner_uvs(point, uv_set), point.barycentrics
    return a[0] * x + b[0] * y + c[0] * z, a[1] * x + b[1] * y + c[1] * z


@inline
def vertex_color_at(shader: Ptr, point: FacePoint) -> Floats:
    if shader.vertex_color_offset < 0 or not point.instance.has_attributes:
        return broadcast_n(ONE, 4)
    a, b, c = _corner_attributes(point)
    return _interpolate4(a.color, b.color, c.color, point.barycentrics)


@inline
def uv_tangent_at(point: FacePoint, uv_set: int) -> tuple[Vec3, f32]:
    """Return the direction in which u grows, and the sign of the bitangent."""
    a, b, c = corner_uvs(point, uv_set)
    vertices, indices = point.instance.vertices, point.face.indices
    corner = vertices[indices[0]].position
    to_b, to_c = vertices[indices[1]].position - corner, vertices[indices[2]].position - corner
    sign = ONE if (b[0] - a[0]) * (c[1] - a[1]) >= (c[0] - a[0]) * (b[1] - a[1]) else -ONE
    return (to_b * (c[1] - a[1]) - to_c * (b[1] - a[1])) * sign, sign


@inline
def tangent_at(point: FacePoint, uv_set: int) -> tuple[Vec3, f32]:
    """As `uv_tangent_at`, but the mesh's own tangents come first."""
    if point.instance.has_attributes:
        a, b, c = _corner_attributes(point)
        given = _interpolate4(a.tangent, b.tangent, c.tangent, point.barycentrics)
        if lane(given, 3) != ZERO:
            sign = ONE if lane(given, 3) > ZERO else -ONE
            return Vec3(lane(given, 0), lane(given, 1), lane(given, 2)), sign
    return uv_tangent_at(point, uv_set)
