"""Ray against triangle, and ray against sphere. Every way to find a hit uses these two.

Either the rays or the primitives may be in lanes, and the distance has the same bits.
"""

from typing import Any

from ..compiler.jit import inline
from ..math.lanes import Floats, Ints, Mask, Vec3
from ..math.simd import as_ints, copysign, fma, spread, sqrt, where
from ..math.vec import INF, combine, dot
from ..sampling.sobol import mix
from .layout import BRANCHING


@inline
def _turn(a: Any, is_x: Mask, is_y: Mask) -> Any:
    """Rotate the components so that x or y, if flagged, comes last."""
    x = where(is_x, a[1], where(is_y, a[2], a[0]))
    y = where(is_x, a[2], where(is_y, a[0], a[1]))
    return x, y, where(is_x, a[0], where(is_y, a[1], a[2]))


@inline
def aim_along_z(origin: Vec3, d: Vec3) -> tuple[tuple[Ints, Ints, Ints], Vec3, Vec3]:
    """Return the order of axes that makes the rays mostly z, their origins so, and the shear."""
    is_x, is_y = abs(d.x) > max(abs(d.y), abs(d.z)), abs(d.y) > abs(d.z)
    x, y, z = _turn(d, is_x, is_y)
    inverse = 1 / z
    axes = _turn((spread(0), spread(1), spread(2)), is_x, is_y)
    return axes, Vec3(*_turn(origin, is_x, is_y)), Vec3(-x * inverse, -y * inverse, inverse)


@inline
def reciprocal(d: Vec3) -> Vec3:
    return 1 / copysign(max(abs(d), 1e-20), d)  # Finite, since 0 * inf would be NaN.


@inline
def prepare(origin: Vec3, d: Vec3) -> Any:
    """The fields of a SPACE that follow from the ray alone."""
    inverse = reciprocal(d)
    x, y, z = as_ints(inverse.x) >> 31, as_ints(inverse.y) >> 31, as_ints(inverse.z) >> 31
    near_rows = x * BRANCHING, (y + 2) * BRANCHING, (z + 4) * BRANCHING
    axes, turned, shear = aim_along_z(origin, d)
    axis_rows = axes[0] * BRANCHING, axes[1] * BRANCHING, axes[2] * BRANCHING
    return origin, inverse, near_rows, axis_rows, turned, shear


@inline
def fingerprint(origin: Vec3, d: Vec3) -> Ints:
    """A hash of each ray."""
    seed = mix(mix(mix(as_ints(d.x)) + as_ints(d.y)) + as_ints(d.z))
    return mix(mix(mix(seed + as_ints(origin.x)) + as_ints(origin.y)) + as_ints(origin.z))


@inline
def sheared(turned_corner: Vec3, turned_origin: Vec3, shear: Vec3) -> Vec3:
    """Move a corner into the space where the ray is the z axis."""
    x, y, z = turned_corner - turned_origin
    return Vec3(fma(z, shear.x, x), fma(z, shear.y, y), z)


@inline
def hit_triangle(a: Vec3, b: Vec3, c: Vec3, shear: Vec3) -> tuple[Mask, Floats, Vec3]:
    """Say whether the ray hits, at what distance, and with what unscaled weights of the corners.

    Watertight (Woop et al. 2013): two triangles compute exactly opposite values for the edge that
    they share, and both accept 0. Fusing these products into FMAs would break that symmetry.
    """
    u, v, w = b.x * c.y - b.y * c.x, c.x * a.y - c.y * a.x, a.x * b.y - a.y * b.x
    inside = (min(min(u, v), w) >= 0) | (max(max(u, v), w) <= 0)
    t = fma(u, a.z, fma(v, b.z, w * c.z)) * shear.z / (u + v + w)
    return inside & (t > 0), t, Vec3(u, v, w)


@inline
def hit_corners(corners: tuple[Vec3, Vec3, Vec3], ray: Any) -> tuple[Mask, Floats]:
    """`hit_triangle`, for rays in lanes."""
    (a, b, c), (axes, origin, shear) = corners, aim_along_z(ray.origin, ray.direction)
    is_x, is_y = axes[2] == 0, axes[2] == 1
    a = sheared(Vec3(*_turn(a, is_x, is_y)), origin, shear)
    b = sheared(Vec3(*_turn(b, is_x, is_y)), origin, shear)
    hit, t, _ = hit_triangle(a, b, sheared(Vec3(*_turn(c, is_x, is_y)), origin, shear), shear)
    return hit, t


@inline
def hit_unit_sphere(origin: Vec3, d: Vec3) -> Floats:
    """The distance, or inf. Nothing cancels in this form of the roots (Haines et al. 2019)."""
    a, b, c = dot(d, d), -dot(origin, d), dot(origin, origin) - 1
    inverse = 1 / a
    nearest = fma(d, b * inverse, origin)
    q = b + copysign(sqrt(a * (1 - dot(nearest, nearest))), b)  # NaN if the ray passes by.
    first, second = c / q, q * inverse
    t = where(first > 0, first, second)
    return where(t > 0, t, INF)


@inline
def into_object(to_object: Any, offset: Vec3, ray: Any) -> tuple[Vec3, Vec3]:
    return combine(to_object, ray.origin) + offset, combine(to_object, ray.direction)
