"""Converts the pbrt lights that belong to no shape."""

import math

import numpy as np

from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.environment import EnvironmentMap
from rayfarm_core.converters.common.images import linear_rgb
from rayfarm_core.converters.common.parameters import Parameters
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.converters.pbrt.description import Item
from rayfarm_core.converters.pbrt.spectra import color
from rayfarm_core.deterministic_math import Floats, cos_degrees
from rayfarm_core.importers.images import decode_file

# The columns of pbrt's maps start at +X and turn toward +Y. Their top is +Z.
_MAP_AXES = matrices.from_axes((0, -1, 0), (0, 0, 1), (1, 0, 0))


def scaled_radiance(context: Context, given: Parameters, name: str) -> Floats:
    return color(context, given, name, 1, "radiance") * color(
        context, given, "scale", 1, "unbounded"
    )


def _for_power(given: Parameters, solid_angle: float) -> float:
    """Return the factor that gives a light the "power" that it asks for."""
    power = given.number("power", 0)
    return power / solid_angle if power > 0 else 1.0


def _mean_of_image(context: Context, given: Parameters) -> Floats:
    if (name := given.first_of("mapname", "filename")) not in given:
        return np.ones(3)
    with context.builder.files.reading(context.find(given, name, None)) as path:
        texels = linear_rgb(decode_file(path))
    return texels.mean(axis=(0, 1), dtype=np.float64).astype(np.float32).astype(np.float64)


def add_light(context: Context, item: Item) -> None:
    builder, given, to_world = context.builder, item.parameters, item.state.to_world
    given.skip("nsamples", "samples", "portal")
    start = given.numbers("from", (0, 0, 0))
    position = matrices.point(to_world, start)
    direction = matrices.vector(to_world, given.numbers("to", (0, 0, 1)) - start)
    match given.type:
        case "point" | "goniometric":
            intensity = scaled_radiance(context, given, "I") * _for_power(given, 4 * math.pi)
            if given.type == "goniometric":
                builder.substitute(given, "became a point light of its mean intensity")
                intensity *= 1 if "power" in given else _mean_of_image(context, given)
            builder.add_light("point", position=position, intensity=intensity)
        case "spot" | "projection":
            intensity = scaled_radiance(context, given, "I")
            outer = given.number("coneangle", 30, 1e-3, 180)
            inner = outer - given.number("conedeltaangle", 5, 0)
            if given.type == "projection":
                builder.substitute(given, "became a spot light of its mean colour")
                inner = outer = given.number("fov", 45 if context.is_v3 else 90, 1e-2, 180) / 2
                intensity *= _mean_of_image(context, given)
            # In the cosine, pbrt-v3's falloff is a fourth power, and pbrt-v4's is smoothstep.
            full, dark = float(cos_degrees(max(inner, 0))), float(cos_degrees(outer))
            solid_angle = 2 * math.pi * (1 - full + (full - dark) / (5 if context.is_v3 else 2))
            intensity *= _for_power(given, solid_angle)
            builder.add_spot(
                outer, solid_angle, position=position, direction=direction, intensity=intensity
            )
        case "distant":
            irradiance = scaled_radiance(context, given, "L") * given.number("illuminance", 1, 0)
            builder.add_light("directional", direction=direction, irradiance=irradiance)
        case "infinite":
            _add_infinite_light(context, item)
        case _:
            builder.substitute(given)


def _add_infinite_light(context: Context, item: Item) -> None:
    given = item.parameters
    radiance, name = scaled_radiance(context, given, "L"), given.first_of("mapname", "filename")
    if "portal" in given:
        context.warn("an environment shines from all round, and not only through its portal")
    if not given.text(name, ""):
        context.builder.ambient += radiance * given.number("illuminance", math.pi, 0) / math.pi
        return
    frame = matrices.chain(item.state.to_world, _MAP_AXES)
    environment = EnvironmentMap(
        context.find(given, name, None), frame, radiance, name == "filename"
    )
    context.builder.set_environment(environment, given.place)
