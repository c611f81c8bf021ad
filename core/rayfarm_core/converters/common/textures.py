"""Colours, numbers and textures, before they are bound to a shape's coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.importers.limits import check_count
from rayfarm_core.scene.limits import MAX_TEXTURE_NODES

Json = dict[str, Any]
Channel = Literal["rgb", "r", "g", "b", "a", "luminance", "alpha or mean"]
# A function of linear RGB rows, followed by its other arguments. Equal steps share a baked image.
Step = tuple[Any, ...]


def rgb(value: ArrayLike) -> Floats:
    return np.ones(3) * np.asarray(value, np.float64)


@dataclass(frozen=True, eq=False)
class ImageMap:
    file: str
    gamma: float | None = None  # Of integer texels. None is sRGB's curve.
    channel: Channel = "rgb"
    steps: tuple[Step, ...] = ()
    scale: Floats = field(default_factory=lambda: rgb(1))  # Applies after the steps.
    # From the file's (u, v, 1) of a shape to the image's, where v = 0 is the bottom.
    to_uv: Floats = field(default_factory=lambda: np.eye(3))
    options: Json = field(default_factory=dict)  # `wrap` and `filter`.


@dataclass(frozen=True, eq=False)
class Pattern:
    """Any other texture of the scene format."""

    type: Literal["checker", "noise", "mix", "multiply", "ramp"]
    inputs: "dict[str, Value]"
    options: Json = field(default_factory=dict)
    # To the pattern's coordinates: 3 x 3 from a shape's (u, v, 1), or 4 x 4 from the world.
    matrix: Floats | None = None

    def __post_init__(self) -> None:
        check_count(_node_count(self), MAX_TEXTURE_NODES, "textures in one expression")


Value = Floats | ImageMap | Pattern  # A constant is RGB, even where it stands for a number.


def _node_count(value: Value) -> int:
    if isinstance(value, Pattern):
        return 1 + sum(map(_node_count, value.inputs.values()))
    return int(isinstance(value, ImageMap))


def is_constant(value: Value) -> bool:
    return isinstance(value, np.ndarray)


def is_zero(value: Value) -> bool:
    return not upper_bound(value).any()


def is_grey(value: Value) -> bool:
    """Test whether a value is known to have three equal channels."""
    if isinstance(value, Pattern):
        return all(map(is_grey, value.inputs.values()))
    if isinstance(value, ImageMap):
        return value.channel != "rgb" and is_grey(value.scale)
    return bool(np.ptp(value) <= 1e-3 * abs(value).max())


def upper_bound(value: Value) -> Floats:
    """Return each channel's largest magnitude, taking a texel to be at most 1."""
    if isinstance(value, ImageMap):
        return abs(value.scale)
    if not isinstance(value, Pattern):
        return abs(value)
    if value.type == "ramp":
        return rgb(1)
    a, b = upper_bound(value.inputs["a"]), upper_bound(value.inputs["b"])
    return a * b if value.type == "multiply" else np.maximum(a, b)


def product(a: Value, b: Value) -> Value:
    if isinstance(a, np.ndarray):
        a, b = b, a
    if not isinstance(b, np.ndarray):
        return Pattern("multiply", {"a": a, "b": b})
    if isinstance(a, np.ndarray):
        return a * b
    if isinstance(a, ImageMap):
        return replace(a, scale=a.scale * b)
    if a.type == "ramp":
        return Pattern("multiply", {"a": a, "b": b})
    sides = "a" if a.type == "multiply" else "ab"
    return replace(a, inputs=a.inputs | {side: product(a.inputs[side], b) for side in sides})


def blend(a: Value, b: Value, factor: Value) -> Value:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and isinstance(factor, np.ndarray):
        return a + (b - a) * factor
    return Pattern("mix", {"a": a, "b": b, "factor": factor})


def mapped(value: Value, function: Callable[..., Floats], *arguments: Any) -> Value:
    """Apply a function to each texel. A pattern gets it on the two values that it combines."""
    if isinstance(value, np.ndarray):
        return function(value, *arguments)
    if isinstance(value, ImageMap):
        scaling = () if (value.scale == 1).all() else ((np.multiply, tuple(value.scale)),)
        return replace(value, steps=(*value.steps, *scaling, (function, *arguments)), scale=rgb(1))
    sides = {
        name: mapped(each, function, *arguments)
        for name, each in value.inputs.items()
        if name != "factor"
    }
    return replace(value, inputs=value.inputs | sides)
