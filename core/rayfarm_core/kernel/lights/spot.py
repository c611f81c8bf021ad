"""A point or spot light at `position`, shining along `axis` within a cap of height `size`.

`edge_u.x` is the cosine at which it is dark, and `edge_u.y` how fast it brightens from there.
"""

import math
from typing import Any

from ..compiler.jit import inline
from ..math.lanes import Floats, Vec3
from ..math.memory import Ptr
from ..math.simd import clamp, fma, spread, sqrt
from ..math.vec import combine, dot, frame_around
from ..sampling.warps import in_cone
from .interface import Aim, Emission, Kind


@inline
def _falloff(light: Any, cosine: Floats) -> Floats:
    """As in glTF's KHR_lights_punctual."""
    ramp = clamp((cosine - light.edge_u.x) * light.edge_u.y, 0, 1)
    return ramp * ramp


@inline
def aim(scene: Ptr, light: Any, position: Vec3, u: Floats, v: Floats) -> Aim:
    span = light.position - position
    inverse = 1 / sqrt(dot(span, span))
    direction = span * inverse
    irradiance = light.emission * (_falloff(light, -dot(light.axis, direction)) * inverse * inverse)
    target = fma(direction, -light.clearance, light.position)  # It may sit right on a ceiling.
    return Aim(direction, target, irradiance, spread(1.0), spread(False))


@inline
def emit(scene: Ptr, light: Any, place: Any, way: Any) -> Emission:
    local = in_cone(light.size, *way)
    direction = combine(frame_around(light.axis), local)
    power = light.emission * (_falloff(light, local.z) * light.size * (2 * math.pi))
    return Emission(fma(direction, light.clearance, light.position), direction, power)


KIND = Kind(aim, emit)
