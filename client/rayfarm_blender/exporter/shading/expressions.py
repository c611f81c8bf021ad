"""Builds and inspects textures of the scene format."""

from typing import Any

import numpy as np

from ..options import Json
from .graph import LUMINANCE


def part_of(color: Any, part: str) -> Any:
    color = [max(float(channel), 0.0) for channel in color]
    if part == "gray":
        return color[0] if min(color) == max(color) else float(np.dot(color, LUMINANCE))
    return color if part in ("color", "data") else color["rgb".index(part)]


def read_part(image: Any, part: str, *, is_gray: bool) -> Any:
    if not isinstance(image, dict):
        return part_of(image, part)
    if part in ("color", "data"):
        return image
    if part != "gray" or is_gray:
        return image | {"channel": "r" if is_gray else part}
    r, g, b = (image | {"channel": channel} for channel in "rgb")
    yellow = {"type": "mix", "a": r, "b": g, "factor": LUMINANCE[1] / (1 - LUMINANCE[2])}
    return {"type": "mix", "a": yellow, "b": b, "factor": LUMINANCE[2]}


def as_part(number: Any, part: str) -> Any:
    """Make a texture that gives a number fit to stand where `part` is read."""
    if part != "color" or not isinstance(number, dict):
        return number
    return {"type": "mix", "a": 0, "b": 1, "factor": number}


def saturated(number: Any) -> Any:
    return number if isinstance(number, dict) else min(number, 1.0)


def multiplied(a: Any, b: Any) -> Any:
    for image, factor in (a, b), (b, a):
        if isinstance(image, dict) and "file" in image and not isinstance(factor, dict):
            return image | {"scale": np.multiply(image.get("scale", 1), factor).tolist()}
    if isinstance(a, dict) or isinstance(b, dict):
        return {"type": "multiply", "a": a, "b": b}
    return np.multiply(a, b).tolist()


def size_of(texture: Any) -> tuple[int, int]:
    """Return an expression's depth and its number of textures."""
    if not isinstance(texture, dict):
        return 0, 0
    depths, counts = zip(
        *(size_of(texture.get(name)) for name in ("a", "b", "factor")), strict=True
    )
    return 1 + max(depths), 1 + sum(counts)


def square_mask(image: Json, fade: float = 0.0) -> Any:
    """Return 1 inside an image's unit square and 0 outside, fading over a border inside."""
    levels = ((0, 0), (fade, 1), (1 - fade, 1), (1, 0)) if fade else ((-1, 0), (0, 1), (1.00001, 0))
    mask: Json = {"type": "ramp", "stops": [{"position": x, "color": y} for x, y in levels]}
    mask |= {name: image[name] for name in ("uv_set", "transform") if name in image}
    mask["interpolation"] = "linear" if fade else "step"
    return multiplied(mask | {"axis": "u"}, mask | {"axis": "v"})


def peak_of(texture: Any) -> float:
    """Return an upper bound of a texture whose images hold values up to 1."""
    if not isinstance(texture, dict):
        return float(np.max(texture))
    if "file" in texture:
        return peak_of(texture.get("scale", 1))
    if "stops" in texture:
        return max(peak_of(stop["color"]) for stop in texture["stops"])
    a, b = peak_of(texture["a"]), peak_of(texture["b"])
    return a * b if texture["type"] == "multiply" else max(a, b)


def scaled(texture: Any, factor: float) -> Any:
    """Multiply a texture's own constants, so that the expression does not grow."""
    if not isinstance(texture, dict) or "file" in texture:
        return multiplied(texture, factor)
    if stops := texture.get("stops"):
        return texture | {"stops": [s | {"color": scaled(s["color"], factor)} for s in stops]}
    sides = "a" if texture["type"] == "multiply" else "ab"
    return texture | {side: scaled(texture[side], factor) for side in sides}
