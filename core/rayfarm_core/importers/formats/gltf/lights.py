"""glTF's lights (KHR_lights_punctual)."""

import math
from collections.abc import Sequence

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.conversion import lights
from rayfarm_core.importers.conversion.materials import color
from rayfarm_core.importers.conversion.placement import PUNCTUAL_FIELDS, light_placement


def add_light(
    builder: ModelBuilder, source: Json, matrix: np.ndarray, nodes: Sequence[str]
) -> None:
    kind = str(source.get("type")).lower()
    if kind not in PUNCTUAL_FIELDS:
        raise AssetError(f"has the unknown type {kind!r}")
    light = {
        "type": kind,
        "name": source.get("name"),
        **light_placement(matrix, PUNCTUAL_FIELDS[kind]),
    }
    light[lights.strength_key(light)] = color(
        np.multiply(source.get("color", 1), source.get("intensity", 1))
    )
    if kind == "spot":
        cone = source.get("spot", {})
        light["outer_angle"] = math.degrees(cone.get("outerConeAngle", math.pi / 4))
        light["inner_angle"] = min(
            max(math.degrees(cone.get("innerConeAngle", 0)), 0), light["outer_angle"]
        )
    if source.get("range"):
        builder.ignore("the range of lights, which fall off with the square of the distance")
    builder.add_light(light, nodes)
