"""Finds the functions of one number that an image or a checker gives, and samples them."""

import numpy as np

from ..options import Json
from .evaluate import can_compute, evaluate
from .expressions import part_of
from .graph import Link, is_number

_SAMPLES, _TOLERANCE = 256, 0.002


def ramp_variable(link: Link) -> Link | None:
    """Return the number that a value is a function of, or None if no ramp suits the value."""
    variables = _variables(link)
    if len(variables) != 1 or (variable := variables.pop()) == link:
        return None
    if not is_number(variable) or _scales_only(link, variable):
        return None
    is_channel = variable.node.kind in ("RGBToBW", "SeparateColor")
    source = variable.node["Color"] if is_channel else variable
    return variable if source.node.kind in ("TexImage", "TexChecker") else None


def ramp_stops(link: Link, variable: Link, part: str) -> list[Json]:
    """Sample a value as its variable goes from 0 to 1. Keep what linear interpolation needs."""
    x = np.linspace(0, 1, _SAMPLES)
    y = evaluate(link, lambda each: x[:, None] if each == variable else None)
    colors, kept = np.broadcast_to(y, (_SAMPLES, 3)).clip(0), [0, _SAMPLES - 1]
    while True:
        fitted = np.column_stack([np.interp(x, x[kept], each[kept]) for each in colors.T])
        errors = (abs(fitted - colors) / np.sqrt(colors + 0.01)).max(axis=1)
        if errors.max() < _TOLERANCE:
            return [{"position": x[i], "color": part_of(colors[i], part)} for i in kept]
        kept = sorted([*kept, int(errors.argmax())])


def _variables(link: Link) -> set[Link]:
    """Return the links from which NumPy can compute a value. A color's channel counts as one."""
    found, pending, seen = set(), [link], set()
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            inputs = [v for v in each.node.inputs.values() if isinstance(v, Link)]
            is_channel = each.node.kind in ("RGBToBW", "SeparateColor")
            if not can_compute(each.node) or (is_channel and not can_compute(inputs[0].node)):
                found.add(each)
            else:
                pending += inputs
    return found


def is_scaled(link: Link) -> bool:
    """Test for a product with a constant, whose bake need not change when that does."""
    settings, inputs = link.node.settings, list(link.node.inputs.values())
    is_product = "MULTIPLY" in (settings.get("operation"), settings.get("blend_type"))
    is_plain = is_product and not settings.get("use_clamp", True)
    factors = [each for each in inputs if not isinstance(each, Link)]
    return is_plain and len(inputs) - len(factors) == 1 and min(map(np.min, factors)) >= 0


def _scales_only(link: Link, variable: Link) -> bool:
    """Test for a plain product, which needs no ramp, and so keeps values above 1."""
    return is_scaled(link) and variable in link.node.inputs.values()
