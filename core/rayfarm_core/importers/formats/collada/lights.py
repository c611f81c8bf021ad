"""COLLADA's lights. Converting them needs the model's bounds, so they come after its shapes."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry import shapes
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.conversion import lights
from rayfarm_core.importers.conversion.materials import color
from rayfarm_core.importers.conversion.placement import PUNCTUAL_FIELDS, light_placement
from rayfarm_core.importers.formats.collada.cameras import course_direction
from rayfarm_core.importers.formats.collada.document import number, teaching_block, values


def add_light(
    builder: ModelBuilder,
    source: Element,
    names: tuple[str, ...],
    matrix: Floats,
    unit: float,
    teaching: bool,
) -> None:
    block = teaching_block(source)
    light = source.find("technique_common/*") if block is None else block
    if light is None or light.tag not in ("area", "ambient", "directional", "point", "spot"):
        builder.ignore("lights of an unknown kind")
        return
    strength = np.array(color(values(light, "color", 1)))
    if not strength.any():
        return
    if light.tag == "area":
        lights.add_area_light(
            builder, builder.make_mesh(**shapes.square()), matrix, strength, names
        )
        return
    if light.tag == "ambient":
        builder.ambient = color(strength + (builder.ambient or 0))
        builder.warn("its ambient light became a uniform sky, which casts shadows")
        return
    # The course's program divides diffuse colours by pi; real-time viewers do not.
    if not teaching:
        strength *= math.pi
    fields = {
        "type": light.tag,
        **light_placement(matrix, PUNCTUAL_FIELDS[light.tag]),
    }
    if light.tag == "directional":
        if teaching and course_direction(matrix).any():
            fields["direction"] = (-course_direction(matrix)).tolist()
        builder.add_light(fields | {"irradiance": color(strength)}, names)
        return
    falloff = [
        number(light, "constant_attenuation", 1),
        number(light, "linear_attenuation") / unit,
        number(light, "quadratic_attenuation") / (unit * unit),
    ]
    strength *= lights.inverse_square_factor(
        builder, matrix[:3, 3], [1, 0, 0] if teaching else falloff
    )
    if light.tag == "spot":
        cutoff = math.radians(number(light, "falloff_angle", 180) / 2)
        fields |= lights.spot_cone(cutoff, number(light, "falloff_exponent"))
    builder.add_light(fields | {"intensity": color(strength)}, names)
