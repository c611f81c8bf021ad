"""The scene format's `area` light: a rectangle or an ellipse around `position`, with no surface."""

import math
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import any_true, broadcast, fma, sqrt, where
from ..backend.structs import struct_cast
from ..math.vec import dot, orthonormal_basis, to_world
from ..sampling.warps import sample_cosine_hemisphere, sample_disk
from .interface import (
    RAY_OFFSET,
    EmissionSample,
    LightBounds,
    LightHit,
    LightSample,
    LightType,
    Reach,
    Records,
    light_record,
)

PANEL_LIGHT = light_record(("half_u", VEC3), ("area", "f4"), ("half_v", VEC3), ("normal", VEC3))
ELLIPSE = 1  # A flag.
_MIN_SIZE, _MAX_SIZE = 1e-9, 1e9  # In render space, so that float32 holds the area's square.
_MAX_RELATIVE_SIZE = 2000  # To its distance from the scene's far side: it then fills half the sky.
_cast = struct_cast(PANEL_LIGHT)


def _pack(record: Any, light: Any, space: Any, profiles: Any) -> None:
    normal, up = np.array(light.direction), np.array(light.up)
    center, is_ellipse = space.point(light.position), light.shape == "disk"
    reach = deterministic_math.length(center) + space.radius
    max_size = min(_MAX_RELATIVE_SIZE * reach, _MAX_SIZE)
    width, height = np.clip(np.multiply(light.size, space.scale), _MIN_SIZE, max_size)
    reach += max(width, height)
    record["position"] = center + normal * (2 * RAY_OFFSET * reach)  # It may lie on a ceiling.
    record["half_u"] = deterministic_math.cross(normal, up) * (width / 2)
    record["half_v"], record["normal"] = up * (height / 2), normal
    record["area"] = width * height * (math.pi / 4 if is_ellipse else 1)
    record["emission"], record["flags"] = light.radiance, ELLIPSE * is_ellipse


def _area(lights: Records) -> Any:
    return lights["area"].astype(float)


def _power(lights: Records, scene_radius: float) -> Any:
    return math.pi * _area(lights)


def _bounds(lights: Records) -> LightBounds:
    center, half = lights["position"], abs(lights["half_u"]) + abs(lights["half_v"])
    return LightBounds(center - half, center + half, _area(lights), lights["normal"])


@inline
def _sample_point(light: Any, u: Floats, v: Floats) -> Vec3:
    s, t, is_ellipse = 2 * u - 1, 2 * v - 1, (light.flags & ELLIPSE) != 0
    if any_true(is_ellipse):
        s, t = where(is_ellipse, sample_disk(u, v), (s, t))
    return fma(light.half_u, s, fma(light.half_v, t, light.position))


@inline
def _pdf_solid_angle(light: Any, distance2: Floats, cosine: Floats) -> Floats:
    return where(cosine > 1e-9, distance2 / (cosine * light.area), 0)


@inline
def _sample_li(scene: Ptr, record: Any, position: Vec3, u: Floats, v: Floats) -> LightSample:
    light = _cast(record)
    point = _sample_point(light, u, v)
    span = point - position
    distance2 = dot(span, span)
    direction = span * (1 / sqrt(distance2))
    return LightSample(
        direction=direction,
        target=point,
        radiance=light.emission,
        pdf=_pdf_solid_angle(light, distance2, -dot(light.normal, direction)),
        is_delta=broadcast(False),
    )


@noinline
def _intersect(scene: Ptr, record: Any, origin: Vec3, direction: Vec3) -> LightHit:
    light = _cast(record)
    start, cosine = origin - light.position, -dot(light.normal, direction)
    distance = dot(light.normal, start) / cosine
    point = fma(direction, distance, start)
    s = dot(point, light.half_u) / dot(light.half_u, light.half_u)
    t = dot(point, light.half_v) / dot(light.half_v, light.half_v)
    extent = where((light.flags & ELLIPSE) != 0, s * s + t * t, max(abs(s), abs(t)))
    pdf = _pdf_solid_angle(light, distance * distance, cosine)
    return LightHit(distance, light.emission, where((distance > 0) & (extent <= 1), pdf, 0))


@inline
def _sample_le(scene: Ptr, record: Any, u_position: Any, u_direction: Any) -> EmissionSample:
    light = _cast(record)
    return EmissionSample(
        origin=_sample_point(light, *u_position),
        direction=to_world(orthonormal_basis(light.normal), sample_cosine_hemisphere(*u_direction)),
        power=light.emission * (light.area * math.pi),
    )


TYPE = LightType(
    PANEL_LIGHT,
    Reach.LOCAL,
    _sample_li,
    _sample_le,
    pdf_li=None,
    power=_power,
    area=_area,
    bounds=_bounds,
    packers={"area": _pack},
    intersect=_intersect,
)
