"""Computes the common math and color nodes in NumPy, for constants, ramps and volumes.

A number is an array whose last axis has the length 1, and a color one whose last has 3.
"""

import colorsys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..context import Array
from .graph import LUMINANCE, Link, Node, Value, as_color, equals, rewrite


def _divide(a: Array, b: Array) -> Array:
    return np.where(b != 0, a / b, 0)


def _lerp(a: Array, b: Array, factor: Array) -> Array:
    return a + (b - a) * factor


_MATH: dict[str, Callable[..., Any]] = {
    "ADD": lambda a, b, c: a + b,
    "SUBTRACT": lambda a, b, c: a - b,
    "MULTIPLY": lambda a, b, c: a * b,
    "DIVIDE": lambda a, b, c: _divide(a, b),
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "POWER": lambda a, b, c: a**b,
    "SQRT": lambda a, b, c: np.sqrt(a),
    "ABSOLUTE": lambda a, b, c: abs(a),
    "EXPONENT": lambda a, b, c: np.exp(a),
    "MINIMUM": lambda a, b, c: np.minimum(a, b),
    "MAXIMUM": lambda a, b, c: np.maximum(a, b),
    "LESS_THAN": lambda a, b, c: 1.0 * (a < b),
    "GREATER_THAN": lambda a, b, c: 1.0 * (a > b),
    "ROUND": lambda a, b, c: np.floor(a + 0.5),
    "FLOOR": lambda a, b, c: np.floor(a),
    "FRACT": lambda a, b, c: a % 1,
    "SINE": lambda a, b, c: np.sin(a),
    "COSINE": lambda a, b, c: np.cos(a),
    "RADIANS": lambda a, b, c: np.radians(a),
}
_BLENDS: dict[str, Callable[..., Any]] = {
    "MIX": lambda a, b: b,
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MULTIPLY": np.multiply,
    "DIVIDE": lambda a, b: np.where(b != 0, a / b, a),
    "DARKEN": np.minimum,
    "LIGHTEN": np.maximum,
    "SCREEN": lambda a, b: 1 - (1 - a) * (1 - b),
}
_EASINGS: dict[str, Callable[..., Any]] = {
    "LINEAR": lambda x: x,
    "SMOOTHSTEP": lambda x: (t := x.clip(0, 1)) * t * (3 - 2 * t),
}
_VECTOR_MATH: dict[str, Any] = {"ADD": np.add, "SUBTRACT": np.subtract, "MULTIPLY": np.multiply}
_VECTOR_MATH |= {"SCALE": np.multiply, "DIVIDE": _divide}
# For the kinds of node that are computed in some modes only: the setting, and those modes.
_MODES: dict[str, tuple[str, Any]] = {
    "Math": ("operation", _MATH),
    "MixRGB": ("blend_type", _BLENDS),
    "MapRange": ("interpolation_type", _EASINGS),
    "VectorMath": ("operation", _VECTOR_MATH),
    "SeparateColor": ("mode", {"RGB"}),
    "CombineColor": ("mode", {"RGB"}),
}
_ALWAYS = {"ValToRGB", "RGBToBW", "Invert", "Gamma", "Clamp", "BrightContrast", "HueSaturation"}
_ALWAYS |= {"Blackbody", "SeparateXYZ", "CombineXYZ"}


def can_compute(node: Node) -> bool:
    if node.kind in _MODES and node.settings.get("data_type") != "FLOAT_VECTOR":
        setting, modes = _MODES[node.kind]
        return node.settings[setting] in modes
    return node.kind in _ALWAYS


def evaluate(value: Value, known: Callable[[Link], Any]) -> Array:
    """Compute a value. `known` gives a link's array, or None to have the link computed."""
    results: dict[Link, Array] = {}

    def visit(each: Value) -> Array:
        if not isinstance(each, Link):
            return np.atleast_1d(np.array(each or 0.0, float))
        if each not in results:
            result = known(each)
            if result is None:
                inputs = {name: visit(given) for name, given in each.node.inputs.items()}
                with np.errstate(all="ignore"):
                    result = np.nan_to_num(_compute(each, inputs), posinf=0, neginf=0)
            results[each] = result
        return results[each]

    return visit(value)


def fold(value: Value) -> Value:
    """Replace what is constant by its value, and a mix that takes one side by that side."""
    return rewrite(value, fold_link)


def fold_link(link: Link) -> Value:
    node = link.node
    if node.kind == "MixShader" and not isinstance(factor := node["Fac"], Link):
        return node["Shader"] if factor <= 0 else node["Shader_001"] if factor >= 1 else link
    if node.kind == "MixRGB" and not node.settings["use_clamp"]:
        if equals(node["Fac"], 0):
            return as_color(node["Color1"])
        if equals(node["Fac"], 1) and node.settings["blend_type"] == "MIX":
            return as_color(node["Color2"])
    if not can_compute(node) or any(isinstance(each, Link) for each in node.inputs.values()):
        return link
    result = evaluate(link, lambda _: None)
    return float(result[0]) if link.type == "VALUE" else tuple(_rgb(result).tolist())


def _rgb(values: Array) -> Array:
    return np.broadcast_to(values, (*values.shape[:-1], 3))


def _compute(link: Link, inputs: dict[str, Array]) -> Array:
    settings, given = link.node.settings, list(inputs.values())
    match link.node.kind:
        case "Math":
            operands = (inputs.get(name) for name in ("Value", "Value_001", "Value_002"))
            result = _MATH[settings["operation"]](*operands)
            return np.nan_to_num(result).clip(0, 1) if settings["use_clamp"] else result
        case "MixRGB":
            a, b = inputs["Color1"], inputs["Color2"]
            result = _lerp(a, _BLENDS[settings["blend_type"]](a, b), inputs["Fac"].clip(0, 1))
            return result.clip(0, 1) if settings["use_clamp"] else result
        case "MapRange":
            x, start, end, low, high = given[:5]
            ease = _EASINGS[settings["interpolation_type"]]
            share = ease(_divide(x - start, end - start))
            return _lerp(low, high, share.clip(0, 1) if settings["clamp"] else share)
        case "VectorMath":
            return _VECTOR_MATH[settings["operation"]](*given[:2])
        case "ValToRGB":
            table = np.array(settings["_table"]).T
            positions, x = np.linspace(0, 1, table.shape[1]), inputs["Fac"][..., 0]
            rows = table[3:] if link.output == "Alpha" else table[:3]
            return np.stack([np.interp(x, positions, row) for row in rows], -1)
        case "RGBToBW":
            return (given[0] * LUMINANCE).sum(-1, keepdims=True)
        case "Invert":
            return _lerp(inputs["Color"], 1 - inputs["Color"], inputs["Fac"])
        case "Gamma":
            return np.where(given[0] > 0, given[0] ** given[1], given[0])
        case "Clamp":
            x, low, high = given
            if settings["clamp_type"] == "RANGE":
                low, high = np.minimum(low, high), np.maximum(low, high)
            return np.minimum(np.maximum(x, low), high)
        case "BrightContrast":
            color, bright, contrast = given
            return np.maximum((1 + contrast) * color + bright - contrast / 2, 0)
        case "HueSaturation":
            color = _rgb(inputs["Color"])
            changes = (inputs[name][..., 0] for name in ("Hue", "Saturation", "Value"))
            changed = np.stack(_change_hsv(*np.moveaxis(color, -1, 0), *changes), -1)
            return np.maximum(_lerp(color, changed, inputs["Fac"]), 0)
        case "Blackbody":
            return _black_body(given[0][..., 0])
        case "SeparateColor" | "SeparateXYZ":
            return _rgb(given[0])[..., "RGBXYZ".index(link.output[0]) % 3, None]
    return np.concatenate(np.broadcast_arrays(*given), -1)  # Combine Color and Combine XYZ.


@np.vectorize
def _change_hsv(r: float, g: float, b: float, hue: float, saturation: float, value: float) -> Any:
    h, s, v = colorsys.rgb_to_hsv(max(r, 0.0), max(g, 0.0), max(b, 0.0))
    changed = colorsys.hsv_to_rgb((h + hue + 0.5) % 1, min(max(s * saturation, 0), 1), v * value)
    return tuple(map(float, changed))


# Wyman, Sloan and Shirley's (2013) fit of the CIE 1931 observer: weight, center and two widths.
_OBSERVER = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
_FROM_XYZ = [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]


def _black_body(kelvin: Array) -> Array:
    """Return the color at luminance 1, within Cycles' range of temperatures."""
    table, nm = np.geomspace(800, 12000, 128), np.arange(380.0, 781, 5)
    observer = [
        sum(w * np.exp(-(((nm - c) / np.where(nm < c, a, b)) ** 2) / 2) for w, c, a, b in lobes)
        for lobes in _OBSERVER
    ]
    xyz = np.array(observer) @ (nm**-5 / np.expm1(1.4388e7 / (nm * table[:, None]))).T
    colors = np.maximum(np.array(_FROM_XYZ) @ (xyz / xyz[1]), 0)
    return np.stack([np.interp(kelvin, table, channel) for channel in colors], -1)
