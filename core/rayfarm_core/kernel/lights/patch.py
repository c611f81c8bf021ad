"""A glowing triangle or parallelogram: a corner, two edges, its normal (`axis`), area (`size`)."""

import math
from typing import Any

from ..compiler.jit import inline, outline
from ..math.lanes import Floats, Ints, Mask, Vec3
from ..math.memory import Ptr
from ..math.simd import (
    any_true,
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
from ..math.vec import combine, dot, frame_around, grey
from ..sampling.warps import cosine_hemisphere, in_triangle
from ..surfaces.painting import emission_at
from .interface import Aim, Emission, Kind

PARALLELOGRAM, TWO_SIDED, UNEVEN = 1, 2, 4  # Flags. An uneven one is textured or cut out.


@outline
def _shares(scene: Ptr, faces: Ints, s: Floats, t: Floats, wanted: Mask) -> Vec3:
    shares, bits = grey(1.0), to_bits(wanted)
    while bits:
        slot = lowest_bit(bits)
        weights = Vec3(lane(1 - s - t, slot), lane(s, slot), lane(t, slot))
        share = emission_at(scene, lane(faces, slot), weights)
        shares = where(lane_numbers() == slot, share, shares)
        bits &= bits - 1
    return shares


@inline
def _point(scene: Ptr, light: Any, u: Floats, v: Floats) -> tuple[Vec3, Vec3]:
    """A uniform point, and its radiance."""
    s, t = where((light.flags & PARALLELOGRAM) != 0, (u, v), in_triangle(u, v))
    radiance, uneven = light.emission, (light.flags & UNEVEN) != 0
    if any_true(uneven):
        radiance *= _shares(scene, light.face, s, t, uneven)
    return fma(light.edge_u, s, fma(light.edge_v, t, light.position)), radiance


@inline
def pdf(light: Any, distance2: Floats, cosine: Floats) -> Floats:
    # An edge-on light subtends nothing: answer 0 before inf reaches the film.
    return where(cosine > 1e-9, distance2 / (cosine * light.size), 0)


@inline
def aim(scene: Ptr, light: Any, position: Vec3, u: Floats, v: Floats) -> Aim:
    point, radiance = _point(scene, light, u, v)
    span = point - position
    distance2 = dot(span, span)
    direction = span * (1 / sqrt(distance2))
    cosine = -dot(light.axis, direction)
    target = fma(light.axis, copysign(light.clearance, cosine), point)
    cosine = where((light.flags & TWO_SIDED) != 0, abs(cosine), cosine)
    return Aim(direction, target, radiance, pdf(light, distance2, cosine), spread(True))


@inline
def emit(scene: Ptr, light: Any, place: Any, way: Any) -> Emission:
    point, radiance = _point(scene, light, *place)
    u, v = way
    two_sided = (light.flags & TWO_SIDED) != 0
    behind = two_sided & (u >= 0.5)
    normal = where(behind, -light.axis, light.axis)
    u = where(two_sided, 2 * u - where(behind, 1.0, 0.0), u)
    direction = combine(frame_around(normal), cosine_hemisphere(u, v))
    power = radiance * (light.size * where(two_sided, 2 * math.pi, math.pi))
    return Emission(fma(normal, light.clearance, point), direction, power)


KIND = Kind(aim, emit)
