"""Converts pbrt's ways to give a colour."""

import re
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core.converters.common import spectra
from rayfarm_core.converters.common.measured import conductor_index
from rayfarm_core.converters.common.parameters import Parameters, at
from rayfarm_core.converters.common.textures import rgb
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.deterministic_math import Floats

# "unbounded" is for a metal's index and a medium's coefficients.
Use = Literal["reflectance", "unbounded", "radiance"]
_GLASSES = {  # The index at the d line, and the Abbe number.
    "glass-BK7": (1.5168, 64.17), "glass-BAF10": (1.67, 47.11), "glass-FK51A": (1.4866, 84.47),
    "glass-LASF9": (1.8503, 32.17), "glass-F5": (1.6727, 32.21), "glass-F10": (1.7283, 28.41),
    "glass-F11": (1.7847, 25.68),
}  # fmt: skip
_ILLUMINANTS = {  # CIE 1931 chromaticities.
    "A": (0.44757, 0.40745), "D50": (0.34567, 0.3585), "D65": (0.3127, 0.329),
    "acesD60": (0.32168, 0.33767), "F1": (0.3131, 0.33727), "F2": (0.37208, 0.37529),
    "F3": (0.4091, 0.3943), "F4": (0.44018, 0.40329), "F5": (0.31379, 0.34531),
    "F6": (0.3779, 0.38835), "F7": (0.31292, 0.32933), "F8": (0.34588, 0.35875),
    "F9": (0.37417, 0.37281), "F10": (0.34609, 0.35986), "F11": (0.38052, 0.37713),
    "F12": (0.43695, 0.40441),
}  # fmt: skip


def _samples(context: Context, given: Parameters, name: str) -> Floats:
    if given.values[name].is_numeric:
        return given.rows(name, 2)
    file = context.find(given, name, spectra.SPECTRUM_EXTENSIONS)
    with context.builder.files.reading(file) as path:
        return spectra.read_spectrum(path)


def _named(name: str) -> Floats | None:
    if metal := re.fullmatch(r"metal-(\w+)-(eta|k)", name):
        return conductor_index(metal[1])[metal[2] == "k"]
    if name in _GLASSES:
        return rgb(_GLASSES[name][0])
    if (illuminant := re.fullmatch(r"(?:std)?illum-(\w+)", name)) and illuminant[1] in _ILLUMINANTS:
        return spectra.chromaticity_to_rgb(*_ILLUMINANTS[illuminant[1]])
    return None


def _spectral_color(context: Context, given: Parameters, name: str, use: Use) -> Floats:
    found = given.values[name]
    if found.type == "blackbody":
        kelvin, *scale = given.numbers(name, (0, 0) if np.size(found.value) == 2 else (0,))
        return spectra.black_body(kelvin, normalized=True) * (scale[0] if scale else 1)
    if not found.is_numeric and (named := _named(given.text(name))) is not None:
        return named
    # pbrt-v3 holds a spectrum's ends, and takes no account of the light that it is seen under.
    values = spectra.resample(_samples(context, given, name), hold_ends=context.is_v3)
    if context.is_v3 or use == "radiance":
        return spectra.radiance_rgb(values)
    return spectra.reflectance_rgb(values)


def color(
    context: Context, given: Parameters, name: str, default: ArrayLike, use: Use = "reflectance"
) -> Floats:
    if (found := given.get(name)) is None:
        return rgb(default)
    match found.type:
        case "rgb":
            return given.numbers(name, (0, 0, 0))
        case "xyz":
            return spectra.xyz_to_rgb(given.numbers(name, (0, 0, 0)))
        case "float":
            return rgb(given.number(name, 0))
        case "spectrum" | "blackbody":
            context.warn("spectra became RGB")
            with at(found.place):
                value = _spectral_color(context, given, name, use)
            if use == "radiance" and not context.is_v3:  # pbrt-v4 gives it a luminance of 1.
                return value / max(float(spectra.luminance(value)), 1e-300)
            return value
    raise given.error(name, "should be a colour or a spectrum")


def refractive_index(
    context: Context, given: Parameters, name: str, default: float
) -> tuple[float, float]:
    """Return an index, and its dispersion."""
    found = given.get(name)
    if found is None or found.type == "float":
        return given.number(name, default, 0.01, 100), 0.0
    if found.type != "spectrum":
        context.warn(f'"{name}" of {given} is not one number or a spectrum, so it is {default:g}')
        return default, 0.0
    if not found.is_numeric and given.text(name) in _GLASSES:
        index, abbe_number = _GLASSES[given.text(name)]
        return index, 20 / abbe_number
    with at(found.place):
        index, dispersion = spectra.index_and_dispersion(_samples(context, given, name))
    if not 0.01 <= index <= 100:
        raise given.error(name, f"is {index:g}, and should be from 0.01 to 100")
    return index, dispersion
