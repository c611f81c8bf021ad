"""The linear changes of color that a download may ask for: light gains and white balance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.black_body import XYZ_TO_RGB, black_body_color
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import InputError
from rayfarm_core.scene.values import HEX_COLOR, linear_color, unknown

MAX_GAIN = 1e6
MIN_KELVIN, MAX_KELVIN = 1000, 40_000
_MIN_CONE_RESPONSE = 0.01  # Of a white to balance, relative to its strongest.
_GAIN_FORMS = f"a gain from 0 to {MAX_GAIN:,.0f}, R/G/B, #RRGGBB, 3200K, or several joined by *"
_BRADFORD = ((0.8951, 0.2664, -0.1614), (-0.7502, 1.7135, 0.0367), (0.0389, -0.0685, 1.0296))


def inverse(matrix: Any) -> Floats:
    """Invert a 3 x 3 matrix, with the same bits on every CPU."""
    padded = np.eye(4)
    padded[:3, :3] = matrix
    return deterministic_math.inverse(padded)[:3, :3]


RGB_TO_XYZ = inverse(XYZ_TO_RGB)


def parse_lights(text: str) -> dict[str, Floats]:
    """Read "key:2,fill:0.5*#ffd0a0" as each named group's factor on red, green and blue."""
    gains: dict[str, Floats] = {}
    for entry in filter(str.strip, text.split(",")):
        name, _, product = (part.strip() for part in entry.rpartition(":"))
        if not name:
            raise InputError(f"lights takes a list such as key:2,fill:0, not {entry[:100]!r}")
        if name in gains:
            raise InputError(f"lights names {name[:100]!r} twice")
        try:
            factors = [_factor(each.strip()) for each in product.split("*", 7)]
            gains[name] = _within(math.prod(factors, start=np.ones(3)), 0, MAX_GAIN)
        except ValueError:
            wrong = f"{name[:100]!r} needs {_GAIN_FORMS}, not {product[:100]!r}"
            raise InputError(f"lights: {wrong}") from None
    return gains


def light_gains(text: str, groups: Sequence[str]) -> Floats:
    """Return a row of factors for each of a film's light groups."""
    gains = parse_lights(text)
    if gains and not groups:
        raise InputError('The frame has no light groups: add "light_groups" to render.passes')
    for name in gains.keys() - groups:
        raise InputError(f"lights: {unknown('light group', name[:100], groups)}")
    return np.array([gains.get(name, np.ones(3)) for name in groups])


def white_balance_matrix(white: float | str) -> Floats:
    """Adapt from a black body's color, or an sRGB one, to neutral at the same luminance."""
    text = str(white).strip()
    try:
        color = linear_color(text) if HEX_COLOR.fullmatch(text) else _black_body(text)
    except ValueError:
        forms = f"kelvin from {MIN_KELVIN:,} to {MAX_KELVIN:,}, or #RRGGBB"
        raise InputError(f"white_balance must be {forms}, not {text[:100]!r}") from None
    source = deterministic_math.dot(RGB_TO_XYZ, np.array(color))
    cones = deterministic_math.dot(np.array(_BRADFORD), source)
    if HEX_COLOR.fullmatch(text) and not cones.min() > _MIN_CONE_RESPONSE * cones.max():
        raise InputError(f"white_balance: {text} is too far from grey to be made neutral")
    target = deterministic_math.dot(RGB_TO_XYZ, np.ones(3)) * source[1]
    adapted = deterministic_math.matmul(chromatic_adaptation(source, target), RGB_TO_XYZ)
    return deterministic_math.matmul(XYZ_TO_RGB, adapted)


def chromatic_adaptation(source: Floats, target: Floats) -> Floats:
    """The Bradford transform between two whites, all in CIE XYZ."""
    to_cones = np.array(_BRADFORD)
    ratios = deterministic_math.dot(to_cones, target) / deterministic_math.dot(to_cones, source)
    return deterministic_math.matmul(inverse(to_cones), ratios[:, None] * to_cones)


def transformed(matrix: Floats | None, color: NDArray[np.float32]) -> NDArray[np.float32]:
    if matrix is None:
        return color
    red, green, blue = np.moveaxis(color, -1, 0)
    return np.stack([r * red + g * green + b * blue for r, g, b in matrix.tolist()], axis=-1)


def _factor(text: str) -> Floats:
    if HEX_COLOR.fullmatch(text):
        return np.array(linear_color(text))
    if text.upper().endswith("K"):
        return _black_body(text)
    numbers = np.array([float(each) for each in text.split("/")])
    return _within(np.broadcast_to(numbers, 3), 0, MAX_GAIN)


def _black_body(text: str) -> Floats:
    kelvin = _within(np.array(float(text.upper().removesuffix("K"))), MIN_KELVIN, MAX_KELVIN)
    return np.array(black_body_color(float(kelvin)))


def _within(values: Floats, low: float, high: float) -> Floats:
    if not ((low <= values) & (values <= high)).all():
        raise ValueError(values)
    return values
