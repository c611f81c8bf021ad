"""A directional light, such as the sun. `emission` is its irradiance."""

import math
from typing import Any

from rayfarm_core import deterministic_math

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import any_true, broadcast, fma, where
from ..backend.structs import struct_cast
from ..math.vec import orthonormal_basis, to_world
from ..sampling.warps import sample_cone
from .interface import (
    FAR,
    EmissionSample,
    LightSample,
    LightType,
    Reach,
    Records,
    light_record,
    one_minus_cos,
    sample_le_infinite,
)

DISTANT_LIGHT = light_record(("toward_light", VEC3), ("one_minus_cos_max", "f4"))
_cast = struct_cast(DISTANT_LIGHT)


def _pack(record: Any, light: Any, space: Any, profiles: Any) -> None:
    record["emission"] = light.irradiance
    record["toward_light"] = -deterministic_math.unit(light.direction)
    record["one_minus_cos_max"] = one_minus_cos(light.angular_diameter / 2)


def _power(lights: Records, scene_radius: float) -> Any:
    return math.pi * scene_radius * scene_radius


@inline
def _sample_li(scene: Ptr, record: Any, position: Vec3, u: Floats, v: Floats) -> LightSample:
    light = _cast(record)
    direction, has_size = light.toward_light, light.one_minus_cos_max > 0
    if any_true(has_size):
        within = to_world(orthonormal_basis(direction), sample_cone(light.one_minus_cos_max, u, v))
        direction = where(has_size, within, direction)
    return LightSample(
        direction=direction,
        target=fma(direction, FAR, position),
        radiance=light.emission / (1 - 0.5 * light.one_minus_cos_max),  # The cone's mean cosine.
        pdf=broadcast(1.0),
        is_delta=broadcast(True),
    )


@inline
def _sample_le(scene: Ptr, light: Any, u_position: Any, u_direction: Any) -> EmissionSample:
    incident = _sample_li(scene, light, light.position, *u_direction)
    return sample_le_infinite(scene, incident.direction, incident.radiance, u_position)


TYPE = LightType(
    DISTANT_LIGHT,
    Reach.DISTANT,
    _sample_li,
    _sample_le,
    pdf_li=None,
    power=_power,
    packers={"directional": _pack},
)
