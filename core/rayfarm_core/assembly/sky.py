"""The physical sky: an environment map, and a sun that is a light of its own."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.black_body import luminance
from rayfarm_core.assembly.sky_scattering import (
    GROUND_ALBEDO,
    Atmosphere,
    aerosol_phase,
    air_phase,
    ordered_sum,
)
from rayfarm_core.assembly.world import EnvironmentLight, Sun
from rayfarm_core.cache import Cache
from rayfarm_core.deterministic_math import Floats, cos_degrees, sin_degrees
from rayfarm_core.resources import Image
from rayfarm_core.scene import Environment

_HEIGHT = 256
_AZIMUTHS = 17  # Without its phase functions, the sky varies slowly around the zenith.
_FADE_DEGREES = 2.5  # Below the horizon, over which the ground comes out of the haze.
# The exposure follows the light, as a camera's would, but leaves dusk darker than day.
_DAY_WHITE = 1.9  # About the radiance of a white surface that faces a high sun.
_SKY_WEIGHT = 3.0  # In metering, so that a sky that outshines its sun keeps its colours.
_ADAPTATION = 0.85
_MIN_METERED = 1e-4  # About the end of civil twilight, after which the picture goes dark.

_atmosphere = functools.lru_cache(maxsize=4)(Atmosphere)


class _Daylight(NamedTuple):
    image: Image  # With the sun toward +Z.
    sun_irradiance: Floats


def sky_light(environment: Environment, cache: Cache) -> EnvironmentLight:
    sky, scale = environment.sky, environment.scale
    assert sky
    image, irradiance = cache.get(
        ("sky", sky.sun_elevation, sky.haze),
        lambda: _daylight(sky.sun_elevation, sky.haze),
        lambda made: made.image.texels.nbytes,
    )
    azimuth, level = sky.sun_azimuth + environment.rotation, cos_degrees(sky.sun_elevation)
    x, y, z = (
        level * sin_degrees(azimuth),
        sin_degrees(sky.sun_elevation),
        level * cos_degrees(azimuth),
    )
    red, green, blue = (irradiance * (scale * sky.sun_scale)).tolist()
    sun = Sun((-x, -y, -z), (red, green, blue), sky.sun_diameter) if red else None
    return EnvironmentLight((scale, scale, scale), image, azimuth, environment.backdrop, sun)


def _daylight(elevation: float, haze: float) -> _Daylight:
    atmosphere, sun_cosine = _atmosphere(haze), sin_degrees(elevation)
    heights = 90 - (np.arange(_HEIGHT // 2)[:, None] + 0.5) * (180 / _HEIGHT)
    sky = _sky_radiance(atmosphere, heights, elevation)
    weights = (sin_degrees(heights) * cos_degrees(heights))[..., None]
    from_sky = ordered_sum(ordered_sum(sky * weights, 0), 0) * (
        2 * math.pi * math.pi / (_HEIGHT * _HEIGHT)
    )
    sunlight = atmosphere.sunlight(sun_cosine) * (elevation >= 0)

    ground = (sunlight * sun_cosine + from_sky) * (GROUND_ALBEDO / math.pi)
    haze_share = deterministic_math.exp(-heights[::-1, :, None] / _FADE_DEGREES)
    half = np.concatenate([sky, ground + (sky[-1] - ground) * haze_share])

    metered = max(luminance(sunlight) + _SKY_WEIGHT * luminance(from_sky), _MIN_METERED)
    gain = math.pi * _DAY_WHITE / deterministic_math.power(metered, _ADAPTATION)
    texels = np.ones((_HEIGHT, 2 * _HEIGHT, 4), np.float32)
    texels[..., :3] = np.concatenate([half, half[:, ::-1]], axis=1) * gain
    texels.flags.writeable = False
    return _Daylight(Image(f"sky:{elevation!r}:{haze!r}", texels), sunlight * gain)


def _sky_radiance(atmosphere: Atmosphere, heights: Floats, elevation: float) -> Floats:
    """Draw the sky above the horizon, from the sun's azimuth to the opposite one."""

    def to_sun(azimuths: ArrayLike) -> Floats:
        level = cos_degrees(heights) * cos_degrees(elevation) * cos_degrees(azimuths)
        return level + sin_degrees(heights) * sin_degrees(elevation)

    step = 180 / (_AZIMUTHS - 1)
    coarse = atmosphere.seen_from_ground(
        sin_degrees(heights), sin_degrees(elevation), to_sun(np.arange(_AZIMUTHS) * step)
    )
    azimuths = (np.arange(_HEIGHT) + 0.5) * (180 / _HEIGHT)
    column = (azimuths / step).astype(int)
    x, cosine = (azimuths / step - column)[:, None], to_sun(azimuths)[..., None]
    air, aerosol, multiple = (
        each[:, column] * (1 - x) + each[:, column + 1] * x for each in coarse[:3]
    )
    return air * air_phase(cosine) + aerosol * aerosol_phase(cosine) + multiple
