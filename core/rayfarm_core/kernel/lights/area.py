"""An emissive triangle or parallelogram. `position` is a corner, and `index` its face."""

import math
from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import (
    any_true,
    broadcast,
    copysign,
    fma,
    iota,
    lane,
    lowest_bit,
    sqrt,
    to_bits,
    where,
)
from ..backend.structs import struct_cast
from ..math.vec import broadcast3, dot, orthonormal_basis, to_world, vec3_lane
from ..sampling.warps import sample_cosine_hemisphere, sample_triangle
from ..textures.alpha import emission_scale_at
from .interface import (
    EmissionSample,
    LightBounds,
    LightSample,
    LightType,
    Reach,
    Records,
    light_record,
)

AREA_LIGHT = light_record(
    ("edge_u", VEC3), ("area", "f4"), ("edge_v", VEC3), ("normal", VEC3), ("instance", "f4")
)  # The face's instance is 0 unless it moves.
PARALLELOGRAM, TWO_SIDED, VARYING = 1, 2, 4  # Flags. A varying one is textured or alpha tested.
_cast = struct_cast(AREA_LIGHT)


def _power(lights: Records, scene_radius: float) -> Any:
    return math.pi * _area(lights) * (1 + (lights["flags"] & TWO_SIDED != 0))


def _area(lights: Records) -> Any:
    return lights["area"].astype(float)


def _bounds(lights: Records) -> LightBounds:
    u, v, flags = lights["edge_u"], lights["edge_v"], lights["flags"][:, None]
    corners = np.array([0 * u, u, v, (u + v) * (flags & PARALLELOGRAM != 0)])
    return LightBounds(
        low=lights["position"] + corners.min(axis=0),
        high=lights["position"] + corners.max(axis=0),
        intensity=_area(lights),
        normal=lights["normal"] * (flags & TWO_SIDED == 0),
    )


@noinline
def _emission_scales(
    scene: Ptr, instances: Floats, faces: Ints, s: Floats, t: Floats, wanted: Mask
) -> Vec3:
    scales, bits = broadcast3(1.0), to_bits(wanted)
    while bits:
        slot = lowest_bit(bits)
        number, barycentrics = int(lane(instances, slot)), vec3_lane(Vec3(1 - s - t, s, t), slot)
        scale = emission_scale_at(scene, number, lane(faces, slot), barycentrics)
        scales = where(iota() == slot, scale, scales)
        bits &= bits - 1
    return scales


@inline
def _sample_point(scene: Ptr, light: Any, u: Floats, v: Floats) -> tuple[Vec3, Vec3]:
    """Return a uniformly distributed point, and its radiance."""
    s, t = where((light.flags & PARALLELOGRAM) != 0, (u, v), sample_triangle(u, v))
    radiance, varies = light.emission, (light.flags & VARYING) != 0
    if any_true(varies):
        radiance *= _emission_scales(scene, light.instance, light.index, s, t, varies)
    return fma(light.edge_u, s, fma(light.edge_v, t, light.position)), radiance


@inline
def _pdf_solid_angle(light: Any, distance2: Floats, cosine: Floats) -> Floats:
    # An edge-on light subtends nothing: answer 0 before inf reaches the film.
    return where(cosine > 1e-9, distance2 / (cosine * light.area), 0)


@inline
def _pdf_li(light: Any, origin: Vec3, distance: Floats, cosine: Floats) -> Floats:
    return _pdf_solid_angle(_cast(light), distance * distance, cosine)


@inline
def _sample_li(scene: Ptr, record: Any, position: Vec3, u: Floats, v: Floats) -> LightSample:
    light = _cast(record)
    point, radiance = _sample_point(scene, light, u, v)
    span = point - position
    distance2 = dot(span, span)
    direction = span * (1 / sqrt(distance2))
    cosine = -dot(light.normal, direction)
    facing = where((light.flags & TWO_SIDED) != 0, abs(cosine), cosine)
    return LightSample(
        direction=direction,
        target=fma(light.normal, copysign(light.ray_offset, cosine), point),
        radiance=radiance,
        pdf=_pdf_solid_angle(light, distance2, facing),
        is_delta=broadcast(False),
    )


@inline
def _sample_le(scene: Ptr, record: Any, u_position: Any, u_direction: Any) -> EmissionSample:
    light, (u, v) = _cast(record), u_direction
    point, radiance = _sample_point(scene, light, *u_position)
    two_sided = (light.flags & TWO_SIDED) != 0
    from_back = two_sided & (u >= 0.5)
    normal = where(from_back, -light.normal, light.normal)
    u = where(two_sided, 2 * u - where(from_back, 1.0, 0.0), u)
    return EmissionSample(
        origin=fma(normal, light.ray_offset, point),
        direction=to_world(orthonormal_basis(normal), sample_cosine_hemisphere(u, v)),
        power=radiance * (light.area * where(two_sided, 2 * math.pi, math.pi)),
    )


TYPE = LightType(AREA_LIGHT, Reach.LOCAL, _sample_li, _sample_le, _pdf_li, _power, _area, _bounds)
