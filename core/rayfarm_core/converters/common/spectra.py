"""Converts spectra to linear Rec. 709. A spectrum is rows of nanometres and a value."""

import math
from pathlib import Path

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common.parameters import finite_numbers
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats import text

WAVELENGTHS = np.arange(380.0, 781.0)
SPECTRUM_EXTENSIONS = ".spd", ".txt", ".dat", ".csv"
# From 380 to 780 nm in steps of 10: the CIE 1931 observer's X, Y and Z, and the illuminant D65.
_TABLES = """
.0014 .0042 .0143 .0435 .1344 .2839 .3483 .3362 .2908 .1954 .0956 .032 .0049 .0093 .0633 .1655
.2904 .4334 .5945 .7621 .9163 1.0263 1.0622 1.0026 .8544 .6424 .4479 .2835 .1649 .0874 .0468
.0227 .0114 .0058 .0029 .0014 .0007 .0003 .0002 .0001 0

0 .0001 .0004 .0012 .004 .0116 .023 .038 .06 .091 .139 .208 .323 .503 .71 .862 .954 .995 .995
.952 .87 .757 .631 .503 .381 .265 .175 .107 .061 .032 .017 .0082 .0041 .0021 .001 .0005 .0002
.0001 .0001 0 0

.0065 .0201 .0679 .2074 .6456 1.3856 1.7471 1.7721 1.6692 1.2876 .813 .4652 .272 .1582 .0782
.0422 .0203 .0087 .0039 .0021 .0017 .0011 .0008 .0003 .0002 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0

49.98 54.65 82.75 91.49 93.43 86.68 104.86 117.01 117.81 114.86 115.92 108.81 109.35 107.8
104.79 107.69 104.41 104.05 100 96.33 95.79 88.69 90.01 89.6 87.7 83.29 83.7 80.03 80.21 82.28
78.28 69.72 71.61 74.35 61.6 69.89 75.09 63.59 46.42 66.81 63.38
"""
_XYZ_TO_RGB = np.array(
    [
        (3.2409699, -1.5373832, -0.4986108),
        (-0.9692436, 1.8759675, 0.0415551),
        (0.0556301, -0.2039770, 1.0569715),
    ]
)
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
_FIRST_RADIATION_CONSTANT = 1.191042972e20  # 2hc², for W / (m² sr nm) from nanometres.
_SECOND_RADIATION_CONSTANT = 1.438776877e7  # hc / k, in nm K.
_WIEN_CONSTANT = 2.897771955e6  # In nm K.
_FRAUNHOFER_LINES = np.array([587.56, 486.13, 656.27])  # d, F and C.


def interpolate(samples: Floats, wavelengths: Floats) -> Floats:
    """Interpolate linearly, holding the ends. `np.interp` may fuse operations on some CPUs."""
    known, values = samples.T
    upper = np.searchsorted(known, wavelengths).clip(max=len(known) - 1)
    lower = (upper - 1).clip(min=0)
    share = (wavelengths - known[lower]) / np.maximum(known[upper] - known[lower], 1e-9)
    return values[lower] + (values[upper] - values[lower]) * share.clip(0, 1)


def _observer_and_daylight() -> tuple[Floats, Floats]:
    tables = np.array(_TABLES.split(), np.float64).reshape(4, -1)
    fine = np.array([interpolate(np.c_[WAVELENGTHS[::10], row], WAVELENGTHS) for row in tables])
    # Linear interpolation blurs each curve by a tent; this takes that blur out again.
    coarse = np.pad(tables[:3], ((0, 0), (1, 1)), "edge")
    sharp = tables[:3] - (coarse[:, :-2] - 2 * tables[:3] + coarse[:, 2:]) / 12
    fine[:3] = [interpolate(np.c_[WAVELENGTHS[::10], row], WAVELENGTHS) for row in sharp]
    return fine[:3] / math.fsum(fine[1]), fine[3]


_OBSERVER, _D65 = _observer_and_daylight()


def luminance(rgb: Floats) -> Floats:
    return deterministic_math.dot(rgb, _LUMINANCE)


def xyz_to_rgb(xyz: Floats) -> Floats:
    return deterministic_math.dot(_XYZ_TO_RGB, xyz)


def chromaticity_to_rgb(x: float, y: float) -> Floats:
    return xyz_to_rgb(np.array([x / y, 1, (1 - x - y) / y]))


def radiance_rgb(values: Floats) -> Floats:
    """Convert values at WAVELENGTHS. A spectrum of ones has luminance 1, and is pinkish."""
    return xyz_to_rgb(np.array([math.fsum(curve * values) for curve in _OBSERVER])).clip(min=0)


def reflectance_rgb(values: Floats) -> Floats:
    """Convert values at WAVELENGTHS, as seen under D65. A flat spectrum is grey."""
    return radiance_rgb(values * _D65) / radiance_rgb(_D65)


def resample(samples: Floats, *, hold_ends: bool = False) -> Floats:
    """Return a spectrum's values at WAVELENGTHS. They are 0 outside it, unless `hold_ends`."""
    samples = samples[np.argsort(samples[:, 0], kind="stable")]
    is_inside = (samples[0, 0] <= WAVELENGTHS) & (samples[-1, 0] >= WAVELENGTHS)
    return interpolate(samples, WAVELENGTHS) * (is_inside | hold_ends)


def index_and_dispersion(samples: Floats) -> tuple[float, float]:
    """Return a spectrum of refractive indices as its index at the d line, and 20 / Abbe number."""
    d, f, c = interpolate(samples[np.argsort(samples[:, 0], kind="stable")], _FRAUNHOFER_LINES)
    return float(d), float(np.clip(20 * (f - c) / (d - 1), 0, 20)) if d > 1 else 0.0


def _planck(wavelengths: Floats, kelvin: float) -> Floats:
    squares = wavelengths * wavelengths
    growth = deterministic_math.exp(_SECOND_RADIATION_CONSTANT / (wavelengths * kelvin)) - 1
    return _FIRST_RADIATION_CONSTANT / (squares * squares * wavelengths) / growth


def black_body(kelvin: float, *, normalized: bool = False) -> Floats:
    """Return the radiance in W / (m² sr nm), or else relative to the spectrum's peak."""
    if not 1 <= kelvin <= 1e9:
        raise AssetError(f"a black body of {kelvin:g} K is not between 1 and 1e9 K")
    peak = _planck(np.array([_WIEN_CONSTANT / kelvin]), kelvin) if normalized else 1
    return radiance_rgb(_planck(WAVELENGTHS, kelvin) / peak)


def read_spectrum(path: Path) -> Floats:
    values = finite_numbers(text.without_comments(text.read_text(path)))
    if len(values) % 2 or not len(values):
        raise AssetError("should hold pairs of a wavelength and a value")
    return values.reshape(-1, 2)
