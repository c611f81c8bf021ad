"""glTF's lights (KHR_lights_punctual)."""

import math

import numpy as np

from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.conversion import lights
from rayfarm_core.importers.conversion.materials import color
from rayfarm_core.importers.conversion.placement import PUNCTUAL_FIELDS, light_placement
from rayfarm_core.importers.names import clean_name


def add_light(builder: ModelBuilder, source: Json, matrix: np.ndarray) -> None:
    kind = source["type"]
    light = {
        "type": kind,
        "name": clean_name(source.get("name", "")) or None,
        **light_placement(matrix, PUNCTUAL_FIELDS[kind]),
    }
    light[lights.strength_key(light)] = color(
        np.multiply(source.get("color", 1), source.get("intensity", 1))
    )
    if kind == "spot":
        cone = source.get("spot", {})
        light["outer_angle"] = math.degrees(cone.get("outerConeAngle", math.pi / 4))
        light["inner_angle"] = min(
            math.degrees(cone.get("innerConeAngle", 0)), light["outer_angle"]
        )
    if source.get("range"):
        builder.ignore("the range of lights, which fall off with the square of the distance")
    builder.lights.append(light)
