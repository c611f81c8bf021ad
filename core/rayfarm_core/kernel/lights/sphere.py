"""An emissive sphere around `position`, sampled by solid angle."""

import math
from typing import Any

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast, fma, sqrt, where
from ..backend.structs import struct_cast
from ..math.vec import dot, orthonormal_basis, to_world
from ..sampling.warps import sample_cone, sample_cosine_hemisphere
from .interface import (
    EmissionSample,
    LightBounds,
    LightSample,
    LightType,
    Reach,
    Records,
    light_record,
)

SPHERE_LIGHT = light_record(("radius", "f4"))
_cast = struct_cast(SPHERE_LIGHT)


def _power(lights: Records, scene_radius: float) -> Any:
    radius = lights["radius"].astype(float)
    return 4 * math.pi * math.pi * radius * radius


def _area(lights: Records) -> Any:
    radius = lights["radius"].astype(float)
    return 4 * math.pi * radius * radius


def _bounds(lights: Records) -> LightBounds:
    center, radius = lights["position"], lights["radius"][:, None]
    return LightBounds(center - radius, center + radius, intensity=_area(lights) / 4, normal=0.0)


@inline
def _one_minus_cos_max(light: Any, distance2: Floats) -> Floats:
    """1 - cos of the half angle that the sphere subtends, without cancellation from far away."""
    sine2 = light.radius * light.radius / distance2
    return sine2 / (1 + sqrt(1 - sine2))  # NaN from inside.


@inline
def _pdf_li(light: Any, origin: Vec3, distance: Floats, cosine: Floats) -> Floats:
    span = light.position - origin
    one_minus_cos_max = _one_minus_cos_max(_cast(light), dot(span, span))
    return where(one_minus_cos_max > 0, (0.5 / math.pi) / one_minus_cos_max, 0)


@inline
def _sample_li(scene: Ptr, record: Any, position: Vec3, u: Floats, v: Floats) -> LightSample:
    light = _cast(record)
    span = light.position - position
    distance2 = dot(span, span)
    distance, local = sqrt(distance2), sample_cone(_one_minus_cos_max(light, distance2), u, v)
    direction = to_world(orthonormal_basis(span * (1 / distance)), local)
    # Near the rim, where a ray meets the sphere is ill-conditioned: stop at a slightly larger one.
    radius = light.radius + fma(distance, 2.0**-19, 2 * light.ray_offset)
    off_axis2 = distance2 * (local.x * local.x + local.y * local.y)
    t = max(distance * local.z - sqrt(max(radius * radius - off_axis2, 0)), light.ray_offset)
    return LightSample(
        direction=direction,
        target=fma(direction, t, position),
        radiance=light.emission,
        pdf=_pdf_li(record, position, t, local.z),
        is_delta=broadcast(False),
    )


@inline
def _sample_le(scene: Ptr, record: Any, u_position: Any, u_direction: Any) -> EmissionSample:
    light, normal = _cast(record), sample_cone(broadcast(2.0), *u_position)
    return EmissionSample(
        origin=fma(normal, light.radius + light.ray_offset, light.position),
        direction=to_world(orthonormal_basis(normal), sample_cosine_hemisphere(*u_direction)),
        power=light.emission * (light.radius * light.radius * (4 * math.pi * math.pi)),
    )


TYPE = LightType(SPHERE_LIGHT, Reach.LOCAL, _sample_li, _sample_le, _pdf_li, _power, _area, _bounds)
