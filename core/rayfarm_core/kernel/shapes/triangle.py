"""The ray-triangle test, and the geometry at a hit.

Either the rays or the triangles may be in lanes, and the distance has the same bits.
"""

from typing import Any, NamedTuple

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.simd import broadcast, clamp, copysign, fma, sqrt, where
from ..backend.structs import replace
from ..math.vec import Basis, cross, dot, interpolate, max_component

# A point's rounding error is a few ulps of its coordinates and its triangle's size (pbrt, 4th
# edition, section 6.8). Rays start this far off, in that unit, so the scene's scale cannot matter.
_RAY_OFFSET = 2.0**-21


class HitGeometry(NamedTuple):
    """The shape at a hit, in render space. The normals are those of its front."""

    position: Vec3
    normal: Vec3
    smooth_normal: Vec3
    ray_offset: Floats
    terminator_offset: Floats  # From the triangle to the smooth surface, on the side that is hit.
    barycentrics: Vec3  # A sphere has one face, on which the first two are its u and v.


@inline
def _permute(a: Any, is_x: Mask, is_y: Mask) -> Any:
    """Rotate the components so that x or y, if flagged, comes last."""
    x = where(is_x, a[1], where(is_y, a[2], a[0]))
    y = where(is_x, a[2], where(is_y, a[0], a[1]))
    return x, y, where(is_x, a[0], where(is_y, a[1], a[2]))


@inline
def shear_to_z(origin: Vec3, d: Vec3) -> tuple[tuple[Ints, Ints, Ints], Vec3, Vec3]:
    """Find the transform that makes each ray the z axis: its axes, permuted origin and shear."""
    is_x, is_y = abs(d.x) > max(abs(d.y), abs(d.z)), abs(d.y) > abs(d.z)
    x, y, z = _permute(d, is_x, is_y)
    inverse = 1 / z
    axes = _permute((broadcast(0), broadcast(1), broadcast(2)), is_x, is_y)
    return axes, Vec3(*_permute(origin, is_x, is_y)), Vec3(-x * inverse, -y * inverse, inverse)


@inline
def sheared(permuted_corner: Vec3, permuted_origin: Vec3, shear: Vec3) -> Vec3:
    """Move a corner into the space where the ray is the z axis."""
    x, y, z = permuted_corner - permuted_origin
    return Vec3(fma(z, shear.x, x), fma(z, shear.y, y), z)


@inline
def intersect_sheared(a: Vec3, b: Vec3, c: Vec3, shear: Vec3) -> tuple[Mask, Floats, Vec3]:
    """Return whether the ray hits, its distance, and the unnormalized barycentrics.

    Watertight (Woop et al. 2013): two triangles compute exactly opposite values for the edge that
    they share, and both accept 0. Fusing these products into FMAs would break that symmetry.
    """
    u, v, w = b.x * c.y - b.y * c.x, c.x * a.y - c.y * a.x, a.x * b.y - a.y * b.x
    inside = (min(min(u, v), w) >= 0) | (max(max(u, v), w) <= 0)
    t = fma(u, a.z, fma(v, b.z, w * c.z)) * shear.z / (u + v + w)
    return inside & (t > 0), t, Vec3(u, v, w)


@inline
def is_back_face(barycentrics: Vec3, shear: Vec3) -> Mask:
    """Whether `intersect_sheared` found a hit from behind: its sum is the projected area."""
    return (barycentrics.x + barycentrics.y + barycentrics.z) * shear.z > 0


@inline
def intersect_triangle(corners: tuple[Vec3, Vec3, Vec3], ray: Any) -> tuple[Mask, Floats]:
    """Test rays in lanes against a triangle."""
    (a, b, c), (axes, origin, shear) = corners, shear_to_z(ray.origin, ray.direction)
    is_x, is_y = axes[2] == 0, axes[2] == 1
    a = sheared(Vec3(*_permute(a, is_x, is_y)), origin, shear)
    b = sheared(Vec3(*_permute(b, is_x, is_y)), origin, shear)
    c = sheared(Vec3(*_permute(c, is_x, is_y)), origin, shear)
    hit, t, _ = intersect_sheared(a, b, c, shear)
    return hit, t


@inline
def triangle_geometry(corners: Basis, ray: Any, t: Floats) -> HitGeometry:
    """Find the hit point again from its barycentrics, which puts it on the triangle."""
    a, b, c = corners
    to_b, to_c, to_hit = b - a, c - a, fma(ray.direction, t, ray.origin - a)
    area = cross(to_b, to_c)
    inverse = 1 / sqrt(max(dot(area, area), 1e-36))
    normal = where(inverse < 0.9e18, area * inverse, -ray.direction)
    v = clamp(dot(cross(to_hit, to_c), normal) * inverse, 0, 1)
    w = clamp(dot(cross(to_b, to_hit), normal) * inverse, 0, 1 - v)
    error = dot(abs(normal), abs(a)) + max_component(max(abs(to_b), abs(to_c)))
    return HitGeometry(
        position=fma(to_b, v, fma(to_c, w, a)),
        normal=normal,
        smooth_normal=normal,
        ray_offset=error * _RAY_OFFSET,
        terminator_offset=broadcast(0.0),
        barycentrics=Vec3(1 - v - w, v, w),
    )


@inline
def _to_tangent_plane(corner: Vec3, normal: Vec3, point: Vec3, side: Floats) -> Floats:
    return max(dot(corner - point, normal) * side, 0)


@inline
def with_smooth_normal(
    flat: HitGeometry, corners: Basis, normals: Basis, normal: Vec3, ray: Any
) -> HitGeometry:
    """Add the interpolated `normal`, and Hanika's (2021) offset against the shadow terminator."""
    square = dot(normal, normal)
    inverse = where(square > 1e-36, 1 / sqrt(square), 0.0)
    inverse = copysign(inverse, dot(normal, flat.normal))  # The winding says what the front is.
    point = interpolate(corners, flat.barycentrics)
    side = copysign(1, -dot(flat.normal, ray.direction) * inverse)
    heights = Vec3(
        _to_tangent_plane(corners[0], normals[0], point, side),
        _to_tangent_plane(corners[1], normals[1], point, side),
        _to_tangent_plane(corners[2], normals[2], point, side),
    )
    smooth = replace(flat, "smooth_normal", where(square > 1e-36, normal * inverse, flat.normal))
    return replace(smooth, "terminator_offset", dot(heights, flat.barycentrics) * abs(inverse))
