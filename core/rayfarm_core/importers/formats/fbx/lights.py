"""FBX's lights. Converting them needs the model's bounds, so they come after its shapes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ufbx import LightDecay, LightType

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.conversion import lights
from rayfarm_core.importers.conversion.materials import color
from rayfarm_core.importers.conversion.placement import PUNCTUAL_FIELDS, light_placement

_KINDS = {LightType.DIRECTIONAL: "directional", LightType.SPOT: "spot", LightType.AREA: "spot"}
_FALLOFFS = {LightDecay.NONE: (1, 0, 0), LightDecay.LINEAR: (0, 1, 0)}
_MIN_IRRADIANCE, _MAX_IRRADIANCE = 1, 10  # Pi gives full white.


def add_light(builder: ModelBuilder, source: Any, matrix: Floats, names: Sequence[str]) -> None:
    kind = _KINDS.get(source.type, "point")
    light = {"type": kind, **light_placement(matrix, PUNCTUAL_FIELDS[kind])}
    strength = np.multiply(source.color, source.intensity * math.pi)  # 1 makes white white.
    if kind != "directional":
        falloff = _FALLOFFS.get(source.decay, (0, 0, 1))
        strength *= lights.inverse_square_factor(builder, matrix[:3, 3], falloff)
    if source.type == LightType.AREA:
        builder.warn("area lights became wide spot lights, which cast sharp shadows")
        light |= lights.spot_cone(math.pi / 2, 1)
    elif kind == "spot":
        outer = (source.outer_angle or 45) / 2
        light |= {"outer_angle": outer, "inner_angle": min(max(source.inner_angle / 2, 0), outer)}
    builder.add_light(light | {lights.strength_key(light): color(strength)}, names)


def fit_exposure(builder: ModelBuilder, points: Floats) -> None:
    """Scale lights that would leave the model's `points` white or black: FBX gives no unit."""
    irradiance = np.zeros(len(points))
    for light in builder.lights:
        offsets = points - light["position"] if "position" in light else np.eye(3)[0]
        irradiance += max(light[lights.strength_key(light)]) / deterministic_math.dot(
            offsets, offsets
        )
    bright = np.sort(irradiance)[len(points) * 9 // 10] if len(points) else 0
    if 1e-20 < bright < _MIN_IRRADIANCE or _MAX_IRRADIANCE < bright < 1e20:
        lights.scale_lights(builder, math.pi / float(bright))
