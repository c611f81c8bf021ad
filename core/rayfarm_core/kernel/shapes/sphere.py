"""The unit sphere: its intersection test, and the geometry at a hit on an instance of it."""

import math
from typing import Any

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.simd import broadcast, copysign, fma, sqrt, where
from ..math.functions import atan2
from ..math.vec import INF, dot, normalize, transform_normal, transform_vector
from .triangle import HitGeometry


@inline
def intersect_unit_sphere(origin: Vec3, d: Vec3) -> Floats:
    """Return the distance, or inf. This form of the roots has no cancellation (Haines 2019)."""
    a, b, c = dot(d, d), -dot(origin, d), dot(origin, origin) - 1
    inverse = 1 / a
    nearest = fma(d, b * inverse, origin)
    q = b + copysign(sqrt(a * (1 - dot(nearest, nearest))), b)  # NaN if the ray passes by.
    first, second = c / q, q * inverse
    t = where(first > 0, first, second)
    return where(t > 0, t, INF)


@inline
def sphere_geometry(instance: Any, ray: Any, t: Floats, needs_uv: bool) -> HitGeometry:
    from_center = fma(ray.direction, t, ray.origin) - instance.world_offset
    point = uv = normalize(transform_vector(instance.to_object, from_center))
    if needs_uv:
        latitude = atan2(point.y, sqrt(point.x * point.x + point.z * point.z))
        u, v = fma(atan2(point.x, point.z), 0.5 / math.pi, 0.5), fma(latitude, 1 / math.pi, 0.5)
        uv = Vec3(u, v, broadcast(0.0))
    normal = normalize(transform_normal(instance.to_object, point))
    return HitGeometry(
        position=transform_vector(instance.to_world, point) + instance.world_offset,
        normal=normal,
        smooth_normal=normal,
        ray_offset=instance.ray_offset,
        terminator_offset=broadcast(0.0),
        barycentrics=uv,
    )


@inline
def sphere_tangent(instance: Any, position: Vec3) -> Vec3:
    """The direction in which u grows, in the instance's space."""
    point = transform_vector(instance.to_object, position - instance.world_offset)
    return Vec3(point.z, broadcast(0.0), -point.x)
