"""Converts the Mitsuba emitters that belong to no shape."""

import math

from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.environment import EnvironmentMap
from rayfarm_core.converters.common.textures import rgb
from rayfarm_core.converters.mitsuba.context import Context
from rayfarm_core.converters.mitsuba.plugins import Plugin
from rayfarm_core.converters.mitsuba.sky import add_sun_and_sky
from rayfarm_core.converters.mitsuba.textures import constant
from rayfarm_core.deterministic_math import cos_degrees, sin_degrees

_HALF_TURN = matrices.scaling((-1, 1, -1))  # The middle of its maps is +Z, and of ours -Z.


def add_emitter(context: Context, plugin: Plugin) -> None:
    builder, to_world = context.builder, plugin.transform()
    plugin.skip("sampling_weight", "mis_compensation", "cache")
    context.exterior_media.update(plugin.children("medium"))
    position, axis = to_world[:3, 3], to_world[:3, 2]
    match plugin.type:
        case "constant":
            builder.ambient += constant(context, plugin, "radiance", 1, "radiance")
        case "envmap":
            frame, scale = matrices.chain(to_world, _HALF_TURN), rgb(plugin.number("scale", 1, 0))
            environment = EnvironmentMap(context.find(plugin, None), frame, scale)
            builder.set_environment(environment, plugin.place)
        case "sun" | "sky" | "sunsky":
            add_sun_and_sky(context, plugin)
        case "point":
            intensity = constant(context, plugin, "intensity", 1, "radiance")
            position = plugin.numbers("position", position)
            builder.add_light("point", position=position, intensity=intensity)
        case "directional":
            irradiance = constant(context, plugin, "irradiance", 1, "radiance")
            direction = plugin.numbers("direction", axis)
            builder.add_light("directional", direction=direction, irradiance=irradiance)
        case "spot":
            outer = plugin.number("cutoff_angle", 20, 1e-3, 180)
            inner = min(plugin.number("beam_width", outer * 3 / 4, 0), outer)
            builder.add_spot(
                outer,
                _spot_solid_angle(inner, outer),
                position=position,
                direction=axis,
                intensity=constant(context, plugin, "intensity", 1, "radiance"),
            )
        case _:
            builder.substitute(plugin)


def _spot_solid_angle(inner: float, outer: float) -> float:
    """Integrate a falloff that is linear in the angle."""
    if outer - inner < 1e-3:
        return float(2 * math.pi * (1 - cos_degrees(outer)))
    mean_cosine = (sin_degrees(outer) - sin_degrees(inner)) / math.radians(outer - inner)
    return float(2 * math.pi * (1 - mean_cosine))
