"""A point or spot light with a radius or a photometric profile. `emission` is its intensity.

In each direction it shines from the disk through its center that faces that way. From outside,
that looks like a glowing sphere; unlike a sphere, it also lights a surface within its radius.
"""

import math
from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import any_true, fma, sqrt, where
from ..backend.structs import struct_cast
from ..math.vec import Basis, cross, dot, orthonormal_basis, to_local, to_world
from ..sampling.warps import sample_cone, sample_disk
from . import spot
from .interface import (
    HAS_PROFILE,
    EmissionSample,
    LightBounds,
    LightHit,
    LightSample,
    LightType,
    Reach,
    Records,
    light_record,
)
from .profile import evaluate_profile, sample_profile

LAMP_LIGHT = light_record(
    *spot.CONE_FIELDS,
    ("up", VEC3),  # Where its profile's horizontal angle is 90 degrees.
    ("radius", "f4"),
    ("columns", "f4"),  # Of its profile, which starts at `index`.
    ("solid_angle", "f4"),  # About its power, for an intensity of 1.
)
_MAX_RADIUS = 1e9  # In render space.
_cast = struct_cast(LAMP_LIGHT)


def _pack(record: Any, light: Any, space: Any, profiles: Any) -> None:
    spot.TYPE.packers[light.type](record, light, space, profiles)
    radius, cone = light.radius * space.scale, 2 * math.pi * record["one_minus_cos_max"]
    # A radius that is lost in the rounding of its position makes a point.
    record["radius"] = min(radius, _MAX_RADIUS) * (radius > record["ray_offset"])
    record["axis"], record["up"], record["solid_angle"] = light.direction, light.up, cone
    if light.ies:
        record["index"], record["columns"], solid_angle, one_minus_cos_max = profiles[light.ies]
        record["one_minus_cos_max"] = np.minimum(record["one_minus_cos_max"], one_minus_cos_max)
        record["flags"], record["solid_angle"] = HAS_PROFILE, np.minimum(cone, solid_angle)


def _power(lights: Records, scene_radius: float) -> Any:
    return lights["solid_angle"].astype(float)


def _bounds(lights: Records) -> LightBounds:
    center, radius = lights["position"], lights["radius"][:, None]
    bounds, lit = spot.bounds(lights), lights["one_minus_cos_max"]
    by_profile = 1 - lit > lights["cos_outer"] + 1e-5  # Its profile ends sooner than its cone.
    by_profile &= lit < 2
    return bounds._replace(
        low=center - radius,
        high=center + radius,
        cos_outer=np.where(by_profile, 1 - lit, bounds.cos_outer),
        falloff=np.where(by_profile, 2 / np.maximum(lit, 1e-7), bounds.falloff),
    )


@inline
def _frame(light: Any) -> Basis:
    return cross(light.axis, light.up), light.up, light.axis


@inline
def _intensity(scene: Ptr, light: Any, leaving: Vec3) -> Vec3:
    local, has_profile = to_local(_frame(light), leaving), (light.flags & HAS_PROFILE) != 0
    scale = spot.falloff(light, local.z)
    if any_true(has_profile):
        start, columns = where(has_profile, light.index, 0), where(has_profile, light.columns, 1)
        scale *= where(
            has_profile, evaluate_profile(scene.light_profiles, start, columns, local), 1
        )
    return light.emission * scale


@inline
def _one_minus_cos_max(light: Any, distance2: Floats) -> Floats:
    """1 - cos of the half angle that the lamp subtends. Within its radius, that is 1."""
    sine2 = min(light.radius * light.radius / distance2, 1)
    return sine2 / (1 + sqrt(1 - sine2))


@inline
def _sample_li(scene: Ptr, record: Any, position: Vec3, u: Floats, v: Floats) -> LightSample:
    light = _cast(record)
    span, is_point = light.position - position, light.radius == 0
    distance2 = dot(span, span)
    distance, one_minus_cos_max = sqrt(distance2), _one_minus_cos_max(light, distance2)
    local = sample_cone(one_minus_cos_max, u, v)
    direction = to_world(orthonormal_basis(span * (1 / distance)), local)
    divisor = where(is_point, distance2, math.pi * light.radius * light.radius)
    return LightSample(
        direction=direction,
        target=fma(direction, max(distance * local.z - light.ray_offset, 0), position),
        radiance=_intensity(scene, light, -direction) / divisor,
        pdf=where(is_point, 1, (0.5 / math.pi) / one_minus_cos_max),
        is_delta=is_point,
    )


@noinline
def _intersect(scene: Ptr, record: Any, origin: Vec3, direction: Vec3) -> LightHit:
    light = _cast(record)
    span, radius2 = light.position - origin, light.radius * light.radius
    distance = dot(span, direction)
    off_center = fma(direction, -distance, span)
    is_hit = (distance > 0) & (dot(off_center, off_center) < radius2)
    return LightHit(
        distance=distance - light.ray_offset,
        radiance=_intensity(scene, light, -direction) / (math.pi * radius2),
        pdf=where(is_hit, (0.5 / math.pi) / _one_minus_cos_max(light, dot(span, span)), 0),
    )


@inline
def _sample_le(scene: Ptr, record: Any, u_position: Any, u_direction: Any) -> EmissionSample:
    light, (u, v) = _cast(record), u_direction
    local = sample_cone(light.one_minus_cos_max, u, v)
    weight, has_profile = light.one_minus_cos_max * (2 * math.pi), (light.flags & HAS_PROFILE) != 0
    if any_true(has_profile):
        by_profile = sample_profile(scene.light_profiles, where(has_profile, light.index, 0), u, v)
        local, weight = where(has_profile, by_profile, (local, weight))
    direction, (x, y) = to_world(_frame(light), local), sample_disk(*u_position)
    offset = Vec3(x * light.radius, y * light.radius, light.ray_offset)
    return EmissionSample(
        origin=light.position + to_world(orthonormal_basis(direction), offset),
        direction=direction,
        power=_intensity(scene, light, direction) * weight,
    )


TYPE = LightType(
    LAMP_LIGHT,
    Reach.LOCAL,
    _sample_li,
    _sample_le,
    pdf_li=None,
    power=_power,
    bounds=_bounds,
    packers={"point": _pack, "spot": _pack},
    accepts=lambda light: bool(light.radius or light.ies),
    intersect=_intersect,
)
