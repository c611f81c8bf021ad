"""Sunlight in the Earth's atmosphere: air, aerosols and ozone, in red, green and blue.

Single scattering is integrated along each ray (Nishita et al. 1993). Higher orders are taken to be
isotropic, and summed as a geometric series (Hillaire 2020). Lengths are in kilometres, and the
sun's irradiance above the atmosphere is 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.deterministic_math import Floats, cos_degrees, exp

GROUND_ALBEDO = 0.3
_GROUND, _TOP = 6360.0, 6440.0  # Radii.
_WAVELENGTHS = np.array([0.635, 0.550, 0.455])  # Micrometres.
_AIR = 1.24e-3 / np.square(np.square(_WAVELENGTHS))  # Rayleigh scattering at sea level.
_AEROSOL = 0.025 * 0.55 / _WAVELENGTHS  # Extinction at sea level, for a haze of 1.
_AEROSOL_ALBEDO, _AEROSOL_ANISOTROPY = 0.97, 0.72
_OZONE = np.array([2.2e-3, 1.7e-3, 0.12e-3])  # Absorption at the layer's peak.
_AIR_HEIGHT, _AEROSOL_HEIGHT = 8.0, 1.2  # Over which the density falls by e.
_OZONE_HEIGHT, _OZONE_HALF_WIDTH = 25.0, 15.0
_STEPS = 24


class Scattered(NamedTuple):
    """The light that is scattered toward the start of each ray."""

    air: Floats  # Sunlight, before the phase functions.
    aerosol: Floats
    multiple: Floats  # Radiance.
    uniform: Floats  # The radiance, if the light all round were 1.


def air_phase(cosine: Floats) -> Floats:
    return (1 + cosine * cosine) * (3 / (16 * math.pi))


def aerosol_phase(cosine: Floats) -> Floats:
    """Henyey and Greenstein's."""
    g = _AEROSOL_ANISOTROPY
    base = 1 + g * g - 2 * g * cosine
    return (1 - g * g) / (4 * math.pi * base * np.sqrt(base))


def ordered_sum(values: Floats, axis: int) -> Floats:
    """Sum in one order on every CPU."""
    return values.cumsum(axis=axis).take(-1, axis=axis)


class _Table:
    """Colours by radius and zenith cosine, finest at sea level and at the horizon."""

    def __init__(self, rows: int, columns: int) -> None:
        up, across = np.arange(rows) / (rows - 1), np.arange(columns) * (2 / (columns - 1)) - 1
        self.radii = _GROUND + 1e-3 + (_TOP - _GROUND - 2e-3) * (up * up)[:, None]
        self.cosines = across * abs(across)
        self.values = np.zeros((rows, columns, 3))

    def at(self, radius: Any, cosine: Any) -> Floats:
        rows, columns = self.values.shape[:2]
        y = np.sqrt(np.clip((radius - _GROUND) / (_TOP - _GROUND), 0, 1)) * (rows - 1)
        x = (np.copysign(np.sqrt(abs(cosine)), cosine).clip(-1, 1) + 1) * ((columns - 1) / 2)
        row, column = np.minimum(y.astype(int), rows - 2), np.minimum(x.astype(int), columns - 2)
        y, x, values = (y - row)[..., None], (x - column)[..., None], self.values
        lower = values[row, column] * (1 - x) + values[row, column + 1] * x
        return (
            lower * (1 - y)
            + (values[row + 1, column] * (1 - x) + values[row + 1, column + 1] * x) * y
        )


def _meets_ground(radius: Any, cosine: Any) -> Any:
    return (cosine < 0) & (radius * radius * (1 - cosine * cosine) < _GROUND * _GROUND)


def _steps(radius: Any, cosine: Any) -> tuple[Floats, Floats, Floats]:
    """Cut rays into growing steps, on a new axis. Return their distances, lengths and radii."""
    along, off_center2 = radius * cosine, radius * radius * (1 - cosine * cosine)
    to_ground = -along - np.sqrt(np.maximum(_GROUND * _GROUND - off_center2, 0))
    to_space = -along + np.sqrt(_TOP * _TOP - off_center2)
    length = np.where(_meets_ground(radius, cosine), to_ground, to_space)
    ends = length[..., None] * np.square(np.arange(_STEPS + 1) / _STEPS)
    distances = (ends[..., 1:] + ends[..., :-1]) / 2
    return (
        distances,
        np.diff(ends),
        np.sqrt(off_center2[..., None] + np.square(along[..., None] + distances)),
    )


class Atmosphere:
    def __init__(self, haze: float) -> None:
        self._haze = haze
        self._sunlight = table = _Table(32, 129)
        _, lengths, radii = _steps(table.radii, table.cosines)
        depth = ordered_sum(self._coefficients(radii)[2] * lengths[..., None], -2)
        table.values = exp(-depth) * ~_meets_ground(table.radii, table.cosines)[..., None]
        self._ambient = _Table(8, 33)
        self._ambient.values = self._multiple_scattering(self._ambient)

    def sunlight(self, sun_cosine: float) -> Floats:
        """The sun's irradiance at sea level, on a surface that faces it."""
        return self._sunlight.at(np.array(_GROUND), np.array(sun_cosine))

    def seen_from_ground(self, cosine: Floats, sun_cosine: float, to_sun: Floats) -> Scattered:
        """The arguments are the cosines of ray and zenith, sun and zenith, and ray and sun."""
        return self._march(np.array(_GROUND + 0.05), cosine, np.array(sun_cosine), to_sun)

    def _coefficients(self, radius: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the scattering of air and of aerosols, and the extinction."""
        height = (radius - _GROUND)[..., None]
        air = _AIR * exp(-height / _AIR_HEIGHT)
        aerosol = _AEROSOL * self._haze * exp(-height / _AEROSOL_HEIGHT)
        ozone = _OZONE * np.maximum(1 - abs(height - _OZONE_HEIGHT) / _OZONE_HALF_WIDTH, 0)
        return air, aerosol * _AEROSOL_ALBEDO, air + aerosol + ozone

    def _march(self, radius: Any, cosine: Any, sun_cosine: Any, to_sun: Any) -> Scattered:
        distances, lengths, radii = _steps(radius, cosine)
        air, aerosol, extinction = self._coefficients(radii)
        depth = extinction * lengths[..., None]
        weights = exp(depth - depth.cumsum(axis=-2)) * (1 - exp(-depth)) / extinction
        air, aerosol = air * weights, aerosol * weights
        sun_cosines = ((radius * sun_cosine)[..., None] + distances * to_sun[..., None]) / radii
        sunlight, ambient = (
            self._sunlight.at(radii, sun_cosines),
            self._ambient.at(radii, sun_cosines),
        )
        terms = air * sunlight, aerosol * sunlight, (air + aerosol) * ambient, air + aerosol
        return Scattered(*(ordered_sum(term, -2) for term in terms))

    def _multiple_scattering(self, table: _Table) -> Floats:
        """The mean radiance, over all directions, of the light that has scattered at least once."""
        radius, sun_cosine = table.radii[..., None, None], table.cosines[:, None, None]
        cosine = ((np.arange(12) + 0.5) / 6 - 1)[:, None]
        sines = np.sqrt((1 - cosine * cosine) * (1 - sun_cosine * sun_cosine))
        to_sun = cosine * sun_cosine + sines * cos_degrees([45, 135])
        light = self._march(radius, cosine, sun_cosine, to_sun)
        on_ground = self._sunlight.at(np.array(_GROUND), sun_cosine) * sun_cosine.clip(0)[..., None]
        ground = on_ground * (GROUND_ALBEDO / math.pi) * _meets_ground(radius, cosine)[..., None]
        once = (light.air + light.aerosol) / (4 * math.pi) + ground * (1 - light.uniform)

        def mean(values: Floats) -> Floats:
            return ordered_sum(ordered_sum(values, -2), -2) / (values.shape[-2] * values.shape[-3])

        return mean(once) / (1 - mean(light.uniform))
