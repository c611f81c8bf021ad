"""Converts Mitsuba's colours, spectra and textures."""

from typing import Literal

import numpy as np

from rayfarm_core.converters.common import spectra
from rayfarm_core.converters.common.matrices import FLIP_V, chain
from rayfarm_core.converters.common.parameters import at
from rayfarm_core.converters.common.textures import (
    Channel,
    ImageMap,
    Pattern,
    Value,
    product,
    rgb,
)
from rayfarm_core.converters.mitsuba.context import Context
from rayfarm_core.converters.mitsuba.plugins import Plugin
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError

Use = Literal["reflectance", "radiance", "number"]
_WRAPS = {"repeat", "mirror", "clamp"}
_CHANNELS: dict[str, Channel] = {"r": "r", "g": "g", "b": "b", "a": "a", "y": "luminance"}


def texture(
    context: Context, plugin: Plugin, name: str, default: float, use: Use = "reflectance"
) -> Value:
    found = plugin.get(name)
    if found is None:
        return rgb(default)
    if found.type == "plugin" and found.value.kind in ("texture", "spectrum"):
        return nested_texture(context, found.value, use)
    with at(found.place):
        match found.type:
            case "float" | "rgb":
                color = rgb(found.value)
            case "uniform":
                color = _uniform(context, found.value[0], use)
            case "samples":
                color = _sampled(context, plugin.rows(name, 2), use)
            case "spectrum file":
                files = context.builder.files
                file = files.find(found.value[0], spectra.SPECTRUM_EXTENSIONS, found.place.file)
                with files.reading(file) as path:
                    color = _sampled(context, spectra.read_spectrum(path), use)
            case "blackbody":
                color = _black_body(context, found.value[0]) * found.value[1]
            case _:
                raise plugin.error(name, "should be a colour, a spectrum or a texture")
    return _for_use(color, use)


def constant(
    context: Context, plugin: Plugin, name: str, default: float, use: Use = "reflectance"
) -> Floats:
    value = texture(context, plugin, name, default, use)
    if isinstance(value, np.ndarray):
        return value
    context.warn(f'"{name}" of {plugin} cannot be a texture, so it became {default:g}')
    return rgb(default)


def nested_texture(context: Context, plugin: Plugin, use: Use) -> Value:
    return context.once(_convert, plugin, use)


def _for_use(color: Floats, use: Use) -> Floats:
    return rgb(spectra.luminance(color)) if use == "number" and np.ptp(color) else color


def _uniform(context: Context, value: float, use: Use) -> Floats:
    """Since Mitsuba 2, a flat spectrum of light is the illuminant E, and not white."""
    is_white = use != "radiance" or context.is_legacy
    return value * (rgb(1) if is_white else spectra.radiance_rgb(np.ones_like(spectra.WAVELENGTHS)))


def _sampled(context: Context, samples: Floats, use: Use) -> Floats:
    context.warn("spectra became RGB")
    under_daylight = use != "radiance" and not context.is_legacy
    to_rgb = spectra.reflectance_rgb if under_daylight else spectra.radiance_rgb
    return to_rgb(spectra.resample(samples))


def _black_body(context: Context, kelvin: float) -> Floats:
    context.warn("spectra became RGB")
    return spectra.black_body(kelvin)


def _convert(context: Context, plugin: Plugin, use: Use) -> Value:
    match plugin.type:
        case "bitmap":
            return _bitmap(context, plugin, use)
        case "checkerboard":
            first, second = (
                texture(context, plugin, "color0", 0.4, use),
                texture(context, plugin, "color1", 0.2, use),
            )
            return Pattern("checker", {"a": first, "b": second}, {"scale": 2}, _to_uv(plugin))
        case "gridtexture":
            context.builder.substitute(plugin, "became its background colour")
            return texture(context, plugin, "color0", 0.2, use)
        case "scale":
            factor = texture(context, plugin, "scale", 1, use)
            others = [each for name, each in plugin.named_children("texture") if name != "scale"]
            if others:
                return product(nested_texture(context, others[0], use), factor)
            return product(texture(context, plugin, "value", 1, use), factor)
        case "uniform":
            plugin.skip("wavelength_min", "wavelength_max")
            return _uniform(context, plugin.number("value", 1), use)
        case "srgb" | "rgb" | "rawconstant" | "d65" | "srgb_d65":
            plugin.skip("unbounded")
            name = plugin.first_of("color", "value", "texture")
            return product(texture(context, plugin, name, 1, use), rgb(plugin.number("scale", 1)))
        case "blackbody":
            plugin.skip("wavelength_min", "wavelength_max")
            return _for_use(_black_body(context, plugin.number("temperature", 6500)), use)
        case "regular" | "irregular":
            return _for_use(_sampled(context, _listed_spectrum(plugin), use), use)
    context.builder.substitute(plugin, "became grey")
    return rgb(0.5)


def _listed_spectrum(plugin: Plugin) -> Floats:
    values = plugin.listed_numbers("values")
    if plugin.type == "irregular":
        wavelengths = plugin.listed_numbers("wavelengths")
    else:
        first = plugin.number(plugin.first_of("wavelength_min", "lambda_min"), 360)
        last = plugin.number(plugin.first_of("wavelength_max", "lambda_max"), 830)
        wavelengths = np.linspace(first, last, len(values))
    if len(wavelengths) != len(values) or not len(values):
        raise AssetError(f"has {len(values)} values for {len(wavelengths)} wavelengths")
    return np.column_stack([wavelengths, values])


def _to_uv(plugin: Plugin) -> Floats:
    if "to_uv" in plugin:
        return plugin.transform("to_uv")[np.ix_([0, 1, 3], [0, 1, 3])]
    both, matrix = plugin.number("uvscale", 1), np.eye(3)
    for row, axis in enumerate("uv"):
        matrix[row, row] = plugin.number(f"{axis}scale", both)
        matrix[row, 2] = plugin.number(f"{axis}offset", 0)
    return matrix


def _bitmap(context: Context, plugin: Plugin, use: Use) -> ImageMap:
    plugin.skip("accel", "format", "cache", "max_anisotropy")
    both = plugin.text("wrap_mode", "repeat")
    modes = [plugin.text(f"wrap_mode_{axis}", both).lower() for axis in "uv"]
    options: dict[str, object] = {}
    if modes != ["repeat", "repeat"]:
        if not set(modes) <= _WRAPS:
            context.warn("an image that is constant beyond its edges repeats its edges instead")
        options["wrap"] = [mode if mode in _WRAPS else "clamp" for mode in modes]
    if plugin.choice("filter_type", "bilinear", "nearest", "trilinear", "ewa") == "nearest":
        options["filter"] = "nearest"
    gamma = 1.0 if plugin.flag("raw") else plugin.number("gamma", 0, -1, 100)
    default: Channel = "luminance" if use == "number" else "rgb"
    return ImageMap(
        context.find(plugin, None),
        gamma=gamma if gamma > 0 else None,
        channel=_CHANNELS.get(plugin.choice("channel", "", *_CHANNELS), default),
        to_uv=chain(FLIP_V, _to_uv(plugin)),  # Mitsuba's v = 0 is an image's top.
        options=options,
    )
