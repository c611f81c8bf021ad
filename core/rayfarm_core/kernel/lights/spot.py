"""A point or spot light. `emission` is its intensity."""

import math
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import broadcast, clamp, fma, sqrt
from ..backend.structs import struct_cast
from ..math.vec import dot, orthonormal_basis, to_world
from ..sampling.warps import sample_cone
from .interface import (
    RAY_OFFSET,
    EmissionSample,
    LightBounds,
    LightSample,
    LightType,
    Reach,
    Records,
    light_record,
    one_minus_cos,
)

CONE_FIELDS = (
    ("axis", VEC3),
    ("one_minus_cos_max", "f4"),
    ("cos_outer", "f4"),  # Where it is dark,
    ("falloff", "f4"),  # and how fast it brightens from there.
)
SPOT_LIGHT = light_record(*CONE_FIELDS)
_cast = struct_cast(SPOT_LIGHT)


def _pack_point(record: Any, light: Any, space: Any, profiles: Any) -> None:
    record["position"] = space.point(light.position)
    record["emission"] = np.minimum(np.multiply(light.intensity, space.scale * space.scale), 1e36)
    distance = deterministic_math.length(record["position"])
    record["ray_offset"] = 2 * RAY_OFFSET * (distance + space.radius)
    record["axis"], record["one_minus_cos_max"] = (0, 0, 1), 2
    record["cos_outer"], record["falloff"] = -2, 1


def _pack_spot(record: Any, light: Any, space: Any, profiles: Any) -> None:
    _pack_point(record, light, space, profiles)
    outer, inner = one_minus_cos(light.outer_angle), one_minus_cos(light.inner_angle)
    record["axis"], record["one_minus_cos_max"] = deterministic_math.unit(light.direction), outer
    record["cos_outer"], record["falloff"] = 1 - outer, 1 / max(outer - inner, 1e-7)


def _power(lights: Records, scene_radius: float) -> Any:
    return 2 * math.pi * lights["one_minus_cos_max"].astype(float)


def bounds(lights: Records) -> LightBounds:
    return LightBounds(
        low=lights["position"],
        high=lights["position"],
        intensity=1.0,
        normal=lights["axis"] * (lights["one_minus_cos_max"] <= 1)[:, None],
        axis=lights["axis"],
        cos_outer=lights["cos_outer"],
        falloff=lights["falloff"],
    )


@inline
def falloff(light: Any, cosine: Floats) -> Floats:
    """The share of the intensity that leaves at an angle, as in glTF's KHR_lights_punctual."""
    ramp = clamp((cosine - light.cos_outer) * light.falloff, 0, 1)
    return ramp * ramp


@inline
def _sample_li(scene: Ptr, record: Any, position: Vec3, u: Floats, v: Floats) -> LightSample:
    light = _cast(record)
    span = light.position - position
    inverse = 1 / sqrt(dot(span, span))
    direction = span * inverse
    scale = falloff(light, -dot(light.axis, direction))
    return LightSample(
        direction=direction,
        target=fma(direction, -light.ray_offset, light.position),  # It may sit right on a ceiling.
        radiance=light.emission * (scale * inverse * inverse),
        pdf=broadcast(1.0),
        is_delta=broadcast(True),
    )


@inline
def _sample_le(scene: Ptr, record: Any, u_position: Any, u_direction: Any) -> EmissionSample:
    light = _cast(record)
    local = sample_cone(light.one_minus_cos_max, *u_direction)
    direction = to_world(orthonormal_basis(light.axis), local)
    return EmissionSample(
        origin=fma(direction, light.ray_offset, light.position),
        direction=direction,
        power=light.emission * (falloff(light, local.z) * light.one_minus_cos_max * (2 * math.pi)),
    )


TYPE = LightType(
    SPOT_LIGHT,
    Reach.LOCAL,
    _sample_li,
    _sample_le,
    pdf_li=None,
    power=_power,
    bounds=bounds,
    packers={"point": _pack_point, "spot": _pack_spot},
)
