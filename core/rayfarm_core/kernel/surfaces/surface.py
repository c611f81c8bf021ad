"""Turn a batch of hits into points with normals and a painted look, and send rays on from them."""

import math
from typing import Any, NamedTuple

from ..accel.layout import NO_PRIMITIVE, NOTHING, VERTEX
from ..compiler.jit import inline, outline
from ..math.functions import atan2
from ..math.lanes import Floats, Ints, Mask, Vec3
from ..math.memory import Ptr
from ..math.simd import (
    any_true,
    clamp,
    copysign,
    fma,
    lane,
    lane_numbers,
    lowest_bit,
    spread,
    sqrt,
    to_bits,
    where,
)
from ..math.structs import follower, gather
from ..math.vec import Frame, combine, cross, dot, frame_around, largest, normalize, to_local
from .looks import BUMPY, FOUND, PAINTED, look_reader
from .painting import begin_painting, finish_painting, opacity_at

# A point's rounding error is a few ulps of its coordinates and its triangle's size (pbrt, 4th
# edition, section 6.8). Rays leave from this far off, in that unit, so scale cannot matter.
CLEARANCE = 2.0**-21
LEAST_COSINE = 0.01  # Between a shading normal and the way back along the ray.
LEAST_TEXEL_Z = 0.2  # Of a normal map. One that lies flat would trap what it reflects.
LIFT_BELOW = 0.1  # Rays that leave at a lower cosine than this start from the smooth surface.

_read_a, _read_b, _read_c = (follower(FOUND, corner, VERTEX) for corner in "abc")
_read_header, _read_bumps = look_reader("header"), look_reader("bumps")


class Patch(NamedTuple):
    """The shape at a hit, in world space, seen from its front."""

    position: Vec3
    normal: Vec3
    smooth_normal: Vec3
    clearance: Floats
    lift: Floats  # How far the smooth surface lies before the triangle, on the side that is hit.
    weights: Vec3  # Of the corners. A sphere has one face, on which they are its u and v.


class Surface(NamedTuple):
    """Where a path meets a surface. All the normals face the side from which it came."""

    position: Vec3
    normal: Vec3
    frame: Frame  # Around the shading normal.
    wo: Vec3  # The way back along the ray, in that frame.
    coat_normal: Vec3  # In that frame.
    cos_front: Floats  # Between the way back and the front's normal.
    clearance: Floats
    lift: Floats
    skip: Ints
    found: Ptr
    look: Any  # A HEADER.


@inline
def _unit_or(vector: Vec3, fallback: Vec3) -> Vec3:
    square = dot(vector, vector)
    return where(square > 1e-36, vector * (1 / sqrt(square)), fallback)


@inline
def _on_triangle(corners: Frame, ray: Any, t: Floats) -> Patch:
    a, b, c = corners
    to_b, to_c, to_hit = b - a, c - a, fma(ray.direction, t, ray.origin - a)
    area = cross(to_b, to_c)
    inverse = 1 / sqrt(max(dot(area, area), 1e-36))
    normal = where(inverse < 0.9e18, area * inverse, -ray.direction)
    v = clamp(dot(cross(to_hit, to_c), normal) * inverse, 0, 1)
    w = clamp(dot(cross(to_b, to_hit), normal) * inverse, 0, 1 - v)
    error = dot(abs(normal), abs(a)) + largest(max(abs(to_b), abs(to_c)))
    position = fma(to_b, v, fma(to_c, w, a))
    return Patch(position, normal, normal, error * CLEARANCE, spread(0.0), Vec3(1 - v - w, v, w))


@inline
def _bulge(corner: Vec3, normal: Vec3, point: Vec3, side: Floats) -> Floats:
    return max(dot(corner - point, normal) * side, 0)


@inline
def _unit_in_world(instance: Any, normal: Vec3) -> Vec3:
    """Stretching would give some corners' normals more weight than others."""
    moved = to_local(instance.to_object, normal)
    return where(instance.is_stretched != 0, normal / sqrt(max(dot(moved, moved), 1e-36)), normal)


@inline
def _smoothed(patch: Patch, corners: Frame, normals: Frame, normal: Vec3, ray: Any) -> Patch:
    """Add the interpolated normal, and the lift that spares shadows their facets (Hanika 2021)."""
    (a, b, c), (at_a, at_b, at_c) = corners, normals
    square = dot(normal, normal)
    inverse = where(square > 1e-36, 1 / sqrt(square), 0.0)
    inverse = copysign(inverse, dot(normal, patch.normal))  # The winding says what the front is.
    point = combine(corners, patch.weights)
    side = copysign(1, -dot(patch.normal, ray.direction) * inverse)
    bulges = Vec3(
        _bulge(a, at_a, point, side), _bulge(b, at_b, point, side), _bulge(c, at_c, point, side)
    )
    lift = dot(bulges, patch.weights) * abs(inverse)
    smooth = where(square > 1e-36, normal * inverse, patch.normal)
    return Patch(patch.position, patch.normal, smooth, patch.clearance, lift, patch.weights)


@inline
def _on_sphere(instance: Any, ray: Any, t: Floats, needs_uv: bool) -> Patch:
    near = fma(ray.direction, t, ray.origin) - instance.world_offset
    point = uv = normalize(combine(instance.to_object, near))
    if needs_uv:
        latitude = atan2(point.y, sqrt(point.x * point.x + point.z * point.z))
        u, v = fma(atan2(point.x, point.z), 0.5 / math.pi, 0.5), fma(latitude, 1 / math.pi, 0.5)
        uv = Vec3(u, v, spread(0.0))
    position = combine(instance.to_world, point) + instance.world_offset
    normal = normalize(to_local(instance.to_object, point))
    return Patch(position, normal, normal, instance.clearance, spread(0.0), uv)


@inline
def _on_instance(instance: Any, corners: Frame, ray: Any, t: Floats) -> Patch:
    a, b, c = corners
    matrix, offset = instance.to_world, instance.world_offset
    moved = combine(matrix, a) + offset, combine(matrix, b) + offset, combine(matrix, c) + offset
    position, normal, _, clearance, lift, weights = _on_triangle(moved, ray, t)
    normal *= instance.handedness
    return Patch(position, normal, normal, clearance + instance.clearance, lift, weights)


@inline
def _patch(scene: Ptr, found: Ptr, ray: Any, hit: Any, needs_uv: bool) -> tuple[Patch, Ints]:
    """Also return what rays that leave may skip. Flat lanes take the same steps either way."""
    a, b, c = _read_a(found), _read_b(found), _read_c(found)
    corners, normals = (a.position, b.position, c.position), (a.normal, b.normal, c.normal)
    patch, placed = _on_triangle(corners, ray, hit.t), hit.instance > 0
    if not any_true(placed):
        normal = combine(normals, patch.weights)
        if any_true(dot(normal, normal) > 1e-36):
            patch = _smoothed(patch, corners, normals, normal, ray)
        return patch, hit.primitive
    instance = gather(scene.geometry.instances, hit.instance)
    is_sphere = instance.root == NOTHING
    if any_true(placed & ~is_sphere):
        patch = where(placed, _on_instance(instance, corners, ray, hit.t), patch)
        if any_true(instance.is_stretched != 0):
            at_a, at_b = _unit_in_world(instance, a.normal), _unit_in_world(instance, b.normal)
            normals = at_a, at_b, _unit_in_world(instance, c.normal)
    normal = combine(normals, patch.weights)
    if any_true(dot(normal, normal) > 1e-36):
        normal = where(placed, to_local(instance.to_object, normal), normal)
        patch = _smoothed(patch, corners, normals, normal, ray)
    if any_true(is_sphere):
        patch = where(is_sphere, _on_sphere(instance, ray, hit.t, needs_uv), patch)
    return patch, where(is_sphere, NO_PRIMITIVE, hit.primitive)


@inline
def _place_of(scene: Ptr, hit: Any, weights: Vec3, slot: int) -> tuple[Ptr, Ptr, Vec3]:
    """One lane's instance, face and weights."""
    instance = scene.geometry.instances[lane(hit.instance, slot)]
    face = instance.faces[(lane(hit.primitive, slot) - instance.first_id) & 0xFFFFFFFF]
    return instance, face, Vec3(lane(weights.x, slot), lane(weights.y, slot), lane(weights.z, slot))


@outline
def _paint_lanes(
    scene: Ptr, found: Ptr, hit: Any, weights: Vec3, wanted: Mask, canvas: Ptr
) -> None:
    bits, dabs = to_bits(wanted), 0
    while bits:
        slot = lowest_bit(bits)
        look, place = found[slot].look, _place_of(scene, hit, weights, slot)
        begin_painting(scene, look, place, canvas.looks[slot], canvas.dabs + dabs)
        found[slot].look, dabs = canvas.looks[slot], dabs + look.texture_count
        bits &= bits - 1
    for index in range(dabs):
        finish_painting(canvas.dabs[index])


@outline
def opacity_of_hits(scene: Ptr, found: Ptr, ray: Any, hit: Any, wanted: Mask) -> Floats:
    """The chance that each wanted ray had of stopping where it did. The others get 1."""
    weights = _patch(scene, found, ray, hit, False)[0].weights
    opacity, bits = spread(1.0), to_bits(wanted)
    while bits:
        slot = lowest_bit(bits)
        instance, face, one = _place_of(scene, hit, weights, slot)
        here = opacity_at(scene, found[slot].look, instance, face, one)
        opacity = where(lane_numbers() == slot, here, opacity)
        bits &= bits - 1
    return opacity


@inline
def _mapped(frame: Frame, texel: Vec3, strength: Floats) -> Vec3:
    x, y, z = texel * 2 - 1
    local = Vec3(x * strength, y * strength, max(z, LEAST_TEXEL_Z))
    mapped = _unit_or(combine(frame, local), frame[2])
    return where(strength != 0, mapped, frame[2])


@outline
def _bumped(scene: Ptr, found: Ptr, numbers: Ints, patch: Patch) -> tuple[Vec3, Vec3]:
    """The normals of the base and of the coat, with their normal maps."""
    bumps, instance = _read_bumps(found), gather(scene.geometry.instances, numbers)
    point = combine(instance.to_object, patch.position - instance.world_offset)
    is_sphere, normal = instance.root == NOTHING, patch.smooth_normal
    along = where(is_sphere, Vec3(point.z, spread(0.0), -point.x), bumps.tangent)
    along = combine(instance.to_world, along)
    tangent = _unit_or(along - normal * dot(along, normal), frame_around(normal)[0])
    sign = where(is_sphere, 1.0, bumps.handedness) * instance.handedness
    frame = tangent, cross(normal, tangent) * sign, normal
    coat = _mapped(frame, bumps.coat_normal, bumps.coat_strength)
    return _mapped(frame, bumps.normal, bumps.strength), coat


@inline
def _visible(normal: Vec3, back: Vec3) -> Vec3:
    """Bend a shading normal until the ray arrives from above it, or the surface would be black.

    It goes as far above as it was below, so a ray that a mirror sends into itself soon gets out.
    """
    cosine = dot(normal, back)
    shortfall = max(LEAST_COSINE - cosine, -2 * cosine)
    bends = shortfall > 0
    if any_true(bends):
        return where(bends, normalize(fma(back, shortfall, normal)), normal)
    return normal


@inline
def surface_at(scene: Ptr, found: Ptr, ray: Any, hit: Any, canvas: Ptr) -> Surface:
    """`found` is a batch of FOUND, and painted looks are kept on the CANVAS."""
    look = _read_header(found)
    painted = (look.flags & PAINTED) != 0
    patch, skip = _patch(scene, found, ray, hit, any_true(painted))
    shading = coat = patch.smooth_normal
    bumpy = (look.flags & BUMPY) != 0
    if any_true(painted):
        _paint_lanes(scene, found, hit, patch.weights, painted, canvas)
        look = _read_header(found)
        if any_true(bumpy):
            shading, coat = _bumped(scene, found, hit.instance, patch)
    back = -ray.direction
    cos_front = dot(patch.normal, back)
    side = copysign(1, cos_front)
    frame = frame_around(_visible(shading * side, back))
    up = Vec3(spread(0.0), spread(0.0), spread(1.0))
    if any_true(bumpy):
        up = where(bumpy, to_local(frame, _visible(coat * side, back)), up)
    return Surface(
        *(patch.position, patch.normal * side, frame, to_local(frame, back), up, cos_front),
        *(patch.clearance, patch.lift, skip, found, look),
    )


@inline
def depart(surface: Surface, direction: Vec3, crosses: Mask) -> tuple[Vec3, Ints]:
    """Return where a ray starts, and the triangle that it may skip.

    A shading normal may send a ray into the triangle itself. It starts from the smooth surface
    then, and if it hits the triangle all the same, it scatters again: no light leaks or is lost.
    """
    side = where(crosses, -1.0, 1.0)
    cosine = dot(direction, surface.normal) * side
    lift = where(crosses, 0.0, surface.lift) * clamp(1 - cosine * (1 / LIFT_BELOW), 0, 1)
    origin = fma(surface.normal, (surface.clearance + lift) * side, surface.position)
    return origin, where(cosine > 0, surface.skip, NO_PRIMITIVE)
