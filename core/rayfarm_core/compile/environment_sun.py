"""Find the part of an environment map that is so bright that it casts caustics as a sun does."""

import math
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import World
from rayfarm_core.cache import Cache

from .environment import row_sines, sampled_brightness
from .struct import Array

_MIN_CONTRAST = 30  # Of a sun's radiance to the map's mean.
_MIN_SHARE = 0.02  # Of the map's power.


class EnvironmentSun(NamedTuple):
    threshold: float  # The sun is the radiance above this.
    solid_angle: float  # Infinite if there is no sun.
    direction: Array  # Toward its brightest texel.


_NO_SUN = EnvironmentSun(math.inf, math.inf, np.array([0.0, 1.0, 0.0]))


def find_sun(world: World, compensated: bool, cache: Cache) -> EnvironmentSun:
    light = world.environment
    if not light.image:
        return _NO_SUN
    key = "sun", light.image.key, light.rotation
    sun = cache.get(key, lambda: _sun_of(world, compensated, cache), lambda _: 500, world.sources)
    return sun._replace(threshold=sun.threshold * (math.fsum(light.color) / 3 or 1))


def _sun_of(world: World, compensated: bool, cache: Cache) -> EnvironmentSun:
    brightness, mean = sampled_brightness(world, compensated, cache)
    (height, width), threshold = brightness.shape, _MIN_CONTRAST * mean
    rows, columns = np.nonzero(brightness > threshold)
    excess, sines = brightness[rows, columns].astype(float) - threshold, row_sines(height)[rows + 1]
    powers = excess * sines * (2 * math.pi * math.pi / (width * height))
    if (power := math.fsum(powers)) <= _MIN_SHARE * 4 * math.pi * mean:
        return _NO_SUN
    peak = excess.argmax()
    polar = (rows[peak] + 0.5) * 180 / height
    azimuth = (columns[peak] + 0.5) * 360 / width - 180 - world.environment.rotation
    x, z = deterministic_math.sin_degrees(azimuth), -deterministic_math.cos_degrees(azimuth)
    direction = np.array([x * sines[peak], deterministic_math.cos_degrees(polar), z * sines[peak]])
    return EnvironmentSun(threshold, power * power / math.fsum(powers * excess), direction)
