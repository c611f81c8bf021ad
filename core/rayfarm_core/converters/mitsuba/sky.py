"""Converts Mitsuba's sun and sky to a directional light and our own sky."""

import datetime
import math

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.environment import Sky
from rayfarm_core.converters.common.spectra import interpolate
from rayfarm_core.converters.mitsuba.context import Context
from rayfarm_core.converters.mitsuba.plugins import Plugin
from rayfarm_core.deterministic_math import Floats, cos_degrees, sin_degrees, unit
from rayfarm_core.errors import AssetError

# These follow the irradiance that Mitsuba 3's `sunsky` gives a level surface.
_SUN_IN_SPACE = np.array([1.664, 1.517, 1.428])
_OPTICAL_DEPTH = np.array([0.0904, 0.1643, 0.3379])
_ADDED_DEPTH_BY_TURBIDITY = np.array([(1, -0.026), (2, -0.016), (3, 0), (6, 0.076), (10, 0.41)])
_SKY_SCALE_BY_ELEVATION = np.array([(0, 0.1), (5, 0.2), (15, 0.38), (30, 0.48), (85, 0.55)])
_SUN_DIAMETER = 0.5358
_EARTH_TILT = 23.439
_Z_UP = matrices.from_axes((1, 0, 0), (0, 0, 1), (0, -1, 0))


def _sun_position(plugin: Plugin) -> Floats:
    """Return east, north and up, by the Astronomical Almanac's formulas of low precision."""
    try:
        parts = ("year", 2010), ("month", 7), ("day", 10)
        date = datetime.date(*(plugin.integer(name, usual, 1, 9999) for name, usual in parts))
    except ValueError as error:
        raise AssetError(f"has a date that does not exist ({error})") from None
    hours = plugin.number("hour", 15) + plugin.number("minute", 0) / 60
    hours += plugin.number("second", 0) / 3600 - plugin.number("timezone", 9)
    days = (date - datetime.date(2000, 1, 1)).days + (hours - 12) / 24
    anomaly = 357.528 + 0.9856003 * days
    ecliptic = 280.46 + 0.9856474 * days + 1.915 * sin_degrees(anomaly)
    x, y = cos_degrees(ecliptic), sin_degrees(ecliptic) * cos_degrees(_EARTH_TILT)
    z = sin_degrees(ecliptic) * sin_degrees(_EARTH_TILT)
    sidereal = 280.46062 + 360.98564737 * days + plugin.number("longitude", 139.6917)
    outward = x * cos_degrees(sidereal) + y * sin_degrees(sidereal)
    east = y * cos_degrees(sidereal) - x * sin_degrees(sidereal)
    latitude = plugin.number("latitude", 35.6894)
    sine, cosine = sin_degrees(latitude), cos_degrees(latitude)
    return np.array([east, z * cosine - outward * sine, z * sine + outward * cosine])


def add_sun_and_sky(context: Context, plugin: Plugin) -> None:
    context.warn("the sun and sky became our own, at about the same brightness")
    plugin.skip("resolution", "albedo", "extend", "stretch", "complex_sun")
    to_world = plugin.transform()
    frame = to_world if context.is_legacy else matrices.chain(to_world, _Z_UP)
    if "sun_direction" in plugin:
        to_sun = plugin.numbers("sun_direction", (0, 0, 1))
    else:
        east, north, up = _sun_position(plugin)
        local = (east, up, -north) if context.is_legacy else (-north, -east, up)
        to_sun = matrices.vector(to_world, local)
    height = float(deterministic_math.dot(unit(to_sun), unit(frame[:3, 1])))
    elevation = 90 - float(deterministic_math.acos(height)) * (180 / math.pi)
    turbidity, scale = plugin.number("turbidity", 3, 1, 30), plugin.number("scale", 1, 0)
    sky_scale, sun_scale = (plugin.number(f"{part}_scale", scale, 0) for part in ("sky", "sun"))
    diameter = plugin.number("sun_aperture", _SUN_DIAMETER * plugin.number("sun_radius_scale", 1))
    if plugin.type != "sun" and sky_scale:
        haze = min(0.1 + turbidity * turbidity / 10, 20)
        sky = {"sun_elevation": min(max(elevation, -90), 90), "haze": haze, "sun_scale": 0}
        sky_scale *= float(interpolate(_SKY_SCALE_BY_ELEVATION, np.array([elevation]))[0])
        fields = {"sky": sky, "scale": sky_scale}
        context.builder.set_environment(Sky(frame, to_sun, fields), plugin.place)
    if plugin.type != "sky" and sun_scale and height > 0:
        air_mass = 1 / (height + 0.025 * deterministic_math.exp(-11 * height))  # Rozenberg 1966.
        depth = _OPTICAL_DEPTH + interpolate(_ADDED_DEPTH_BY_TURBIDITY, np.array([turbidity]))
        irradiance = sun_scale * _SUN_IN_SPACE * deterministic_math.exp(-depth * air_mass)
        context.builder.add_light(
            "directional", direction=-to_sun, irradiance=irradiance, angular_diameter=diameter
        )
