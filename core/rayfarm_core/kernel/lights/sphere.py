"""A glowing sphere, sampled by solid angle: its centre is `position` and its radius `size`."""

import math
from typing import Any

from ..compiler.jit import inline
from ..math.lanes import Floats, Vec3
from ..math.memory import Ptr
from ..math.simd import fma, spread, sqrt, where
from ..math.vec import combine, dot, frame_around
from ..sampling.warps import cosine_hemisphere, in_cone
from .interface import Aim, Emission, Kind


@inline
def _cap_height(light: Any, distance2: Floats) -> Floats:
    """1 - cos(half angle), in a form that keeps its digits for a distant sphere."""
    sine2 = light.size * light.size / distance2
    return sine2 / (1 + sqrt(1 - sine2))  # NaN from inside.


@inline
def pdf(light: Any, position: Vec3) -> Floats:
    span = light.position - position
    height = _cap_height(light, dot(span, span))
    return where(height > 0, (0.5 / math.pi) / height, 0)


@inline
def aim(scene: Ptr, light: Any, position: Vec3, u: Floats, v: Floats) -> Aim:
    span = light.position - position
    distance2 = dot(span, span)
    distance, local = sqrt(distance2), in_cone(_cap_height(light, distance2), u, v)
    direction = combine(frame_around(span * (1 / distance)), local)
    # Near the rim, where a ray meets the sphere is ill-conditioned: stop at a slightly larger one.
    radius = light.size + fma(distance, 2.0**-19, 2 * light.clearance)
    off_axis2 = distance2 * (local.x * local.x + local.y * local.y)
    reach = max(distance * local.z - sqrt(max(radius * radius - off_axis2, 0)), light.clearance)
    target = fma(direction, reach, position)
    return Aim(direction, target, light.emission, pdf(light, position), spread(True))


@inline
def emit(scene: Ptr, light: Any, place: Any, way: Any) -> Emission:
    normal = in_cone(spread(2.0), *place)
    origin = fma(normal, light.size + light.clearance, light.position)
    direction = combine(frame_around(normal), cosine_hemisphere(*way))
    return Emission(
        origin, direction, light.emission * (light.size * light.size * (4 * math.pi * math.pi))
    )


KIND = Kind(aim, emit)
