"""Converts pbrt's textures."""

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.parameters import at, finite_numbers
from rayfarm_core.converters.common.textures import (
    Channel,
    ImageMap,
    Pattern,
    Value,
    blend,
    mapped,
    product,
    rgb,
)
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.converters.pbrt.description import Item, Named
from rayfarm_core.converters.pbrt.spectra import Use, color
from rayfarm_core.deterministic_math import Floats, cross, length
from rayfarm_core.scene.limits import MAX_OCTAVES

_NOISES = "fbm", "wrinkled", "windy", "marble"
_MARBLE_COLORS = (0.2, 0.2, 0.33), (0.6, 0.59, 0.6)


def spectrum_texture(
    context: Context, item: Item, name: str, default: ArrayLike, use: Use = "reflectance"
) -> Value:
    found = item.parameters.get(name)
    if found and found.type == "texture":
        return _named_texture(context, item, name, is_float=False)
    return color(context, item.parameters, name, default, use)


def float_texture(context: Context, item: Item, name: str, default: float) -> Value:
    found = item.parameters.get(name)
    if found and found.type == "texture":
        return _named_texture(context, item, name, is_float=True)
    if found and found.type in ("rgb", "spectrum"):
        return rgb(color(context, item.parameters, name, default).mean())
    return rgb(item.parameters.number(name, default))


def _named_texture(context: Context, item: Item, name: str, *, is_float: bool) -> Value:
    scene, use = context.scene, Named(item.parameters.text(name), item.position)
    tables = {True: scene.float_textures, False: scene.color_textures}
    table = tables[is_float]
    if use.name not in table and use.name in tables[not is_float]:
        table = tables[not is_float]
    with at(item.parameters.values[name].place):
        return context.once(_convert, table.find(use), is_float or table is tables[True])


def _convert(context: Context, item: Item, is_float: bool) -> Value:
    given = item.parameters

    def inner(name: str, default: float) -> Value:
        read = float_texture if is_float else spectrum_texture
        return read(context, item, name, default)

    match given.type:
        case "constant":
            return inner("value", 1)
        case "imagemap":
            return _image_map(context, item, is_float)
        case "scale" if "tex1" in given or "tex2" in given:
            return product(inner("tex1", 1), inner("tex2", 1))
        case "scale":
            return product(inner("tex", 1), float_texture(context, item, "scale", 1))
        case "mix":
            amount = float_texture(context, item, "amount", 0.5)
            return blend(inner("tex1", 0), inner("tex2", 1), amount)
        case "checkerboard":
            given.skip("aamode")
            is_solid = given.integer("dimension", 2, 2, 3) == 3
            matrix = matrices.inverse(item.state.to_world) if is_solid else _planar(context, item)
            sides = {"a": inner("tex1", 1), "b": inner("tex2", 0)}
            return Pattern("checker", sides, {"scale": 1}, matrix)
        case "bilerp":
            matrix = _to_uv(context, item)
            u, v = (Pattern("ramp", {}, {"axis": axis}, matrix) for axis in "uv")
            left, right = (blend(inner(f"v{n}0", 0), inner(f"v{n}1", 1), v) for n in "01")
            return blend(left, right, u)
        case "directionmix":
            context.builder.substitute(given, "became an even mix")
            return blend(inner("tex1", 0), inner("tex2", 1), rgb(0.5))
        case "dots":
            context.builder.substitute(given, "became its background")
            return inner("outside", 0)
        case kind if kind in _NOISES:
            return _noise(context, item)
    context.builder.substitute(given, "became grey")
    return rgb(0.5)


def _noise(context: Context, item: Item) -> Value:
    given = item.parameters
    context.warn(f"{given} became our own noise, of about the same scale")
    given.skip("variation")
    options = {
        "scale": given.positive("scale", 1),
        "octaves": min(max(given.integer("octaves", 8), 1), MAX_OCTAVES),
        "roughness": given.number("roughness", 0.5, 0, 1),
    }
    low, high = _MARBLE_COLORS if given.type == "marble" else (0, 1)
    to_texture = matrices.inverse(item.state.to_world)
    return Pattern("noise", {"a": rgb(low), "b": rgb(high)}, options, to_texture)


def _planar(context: Context, item: Item) -> Floats:
    """Return a checker's matrix. One that is mapped from a plane has cubes of infinite depth."""
    given = item.parameters
    if given.text("mapping", "uv") != "planar":
        return _to_uv(context, item)
    u, v = given.numbers("v1", (1, 0, 0)), given.numbers("v2", (0, 1, 0))
    matrix = np.eye(4)
    matrix[:3, :3] = u, v, cross(u, v) * 1e-9 / max(float(length(cross(u, v))), 1e-30)
    matrix[:3, 3] = given.number("udelta", 0), given.number("vdelta", 0), 0.5
    return (
        matrix if context.is_v3 else matrices.chain(matrix, matrices.inverse(item.state.to_world))
    )


def _to_uv(context: Context, item: Item) -> Floats:
    given, matrix = item.parameters, np.eye(3)
    if (mapping := given.choice("mapping", "uv", "planar", "spherical", "cylindrical")) != "uv":
        context.warn(f"a texture's {mapping} mapping became the shape's own coordinates")
        given.skip("v1", "v2", "udelta", "vdelta")
        return matrix
    for row, axis in enumerate("uv"):
        matrix[row, row] = given.number(f"{axis}scale", 1)
        matrix[row, 2] = given.number(f"{axis}delta", 0)
    return matrix


def _gamma(item: Item) -> float | None:
    given = item.parameters
    if "gamma" in given and not given.values["gamma"].is_numeric:
        return None if given.flag("gamma") else 1.0
    encoding = given.text("encoding", "sRGB")
    if encoding in ("sRGB", "linear"):
        return 1.0 if encoding == "linear" else None
    exponent = finite_numbers(encoding.removeprefix("gamma").encode())
    if len(exponent) != 1 or not 0 < exponent[0] <= 100:
        raise given.error("encoding", 'should be "sRGB", "linear", or such as "gamma 2.2"')
    return float(exponent[0])


def _inverted(values: Floats) -> Floats:
    return (1 - values).clip(min=0)


def _image_map(context: Context, item: Item, is_float: bool) -> Value:
    given = item.parameters
    given.skip("maxanisotropy", "trilinear")
    options = {"filter": "nearest"} if given.text("filter", "") == "point" else {}
    if (wrap := given.choice("wrap", "repeat", "clamp", "black", "octahedralsphere")) != "repeat":
        options["wrap"] = "clamp"
        if wrap != "clamp":
            context.warn("an image that is constant beyond its edges repeats its edges instead")
    as_number: Channel = "luminance" if context.is_v3 else "alpha or mean"
    image = ImageMap(
        context.find(given, "filename", None),
        gamma=_gamma(item),
        channel=as_number if is_float else "rgb",
        scale=rgb(given.number("scale", 1)),
        to_uv=_to_uv(context, item),
        options=options,
    )
    return mapped(image, _inverted) if given.flag("invert") else image
