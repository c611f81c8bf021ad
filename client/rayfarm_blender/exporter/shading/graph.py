"""Shader nodes as an immutable graph, with no groups, reroutes or implicit conversions."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

Rgb = tuple[float, float, float]
BLACK: Rgb = (0.0, 0.0, 0.0)
WHITE: Rgb = (1.0, 1.0, 1.0)
LUMINANCE: Rgb = (0.2126, 0.7152, 0.0722)


@dataclass(frozen=True, eq=False)
class Node:
    kind: str  # The class name without "ShaderNode".
    inputs: dict[str, Any] = field(default_factory=dict)  # Values, by the sockets' identifiers.
    # The node's properties. A key that starts with "_" describes a data-block that it refers to.
    settings: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        """Equal for nodes that compute the same, in any export."""
        plain = {name: v for name, v in self.settings.items() if not hasattr(v, "id_type")}
        return digest(self.kind, sorted(self.inputs.items()), sorted(plain.items()))

    def __repr__(self) -> str:
        return self.digest

    def __getitem__(self, name: str) -> Any:
        return self.inputs[name]

    def changed(self, inputs: dict[str, Any] | None = None, **settings: Any) -> Node:
        return Node(self.kind, self.inputs | (inputs or {}), self.settings | settings)


class Link(NamedTuple):
    node: Node
    output: str  # The socket's identifier.
    type: str  # "VALUE", "RGBA", "VECTOR" or "SHADER".


# A number, three numbers or a Link. None is an unconnected shader, normal or coordinate.
Value = Any


def digest(*parts: Any) -> str:
    """Hash arrays by their bytes, and anything else by its repr."""
    total = hashlib.sha256()
    for part in parts:
        total.update(part.tobytes() if hasattr(part, "tobytes") else ascii(part).encode())
    return total.hexdigest()[:32]


def kind_of(value: Value) -> str | None:
    return value.node.kind if isinstance(value, Link) else None


def is_number(value: Value) -> bool:
    return value.type == "VALUE" if isinstance(value, Link) else isinstance(value, float | int)


def equals(value: Value, number: float) -> bool:
    """Test for a constant with that number in every channel."""
    return not isinstance(value, Link) and value in (number, (number,) * 3)


def links_in(*values: Value) -> Iterator[Link]:
    """Yield the links that the values are or depend on, each once."""
    pending, seen = list(values), set()
    while pending:
        if isinstance(value := pending.pop(), Link) and value not in seen:
            seen.add(value)
            yield value
            pending += value.node.inputs.values()


def kinds_in(*values: Value) -> set[str]:
    return {link.node.kind for link in links_in(*values)}


def rewrite(value: Value, replace: Callable[[Link], Value]) -> Value:
    """Pass each link through `replace`, after the links that it depends on."""
    nodes: dict[Node, Node] = {}

    def visit(each: Value) -> Value:
        if not isinstance(each, Link):
            return each
        if (node := each.node) not in nodes:
            inputs = {name: visit(given) for name, given in node.inputs.items()}
            nodes[node] = node if inputs == node.inputs else node.changed(inputs)
        return replace(each._replace(node=nodes[node]))

    return visit(value)


def as_color(value: Value) -> Value:
    return (value,) * 3 if isinstance(value, float | int) else value


def as_number(value: Value, weights: Rgb = LUMINANCE) -> Value:
    """Convert as Cycles does: a color by its luminance, and a vector by its mean."""
    if value is None or is_number(value):
        return value
    if not isinstance(value, Link):
        is_gray = value[0] == value[1] == value[2]
        return value[0] if is_gray else sum(a * b for a, b in zip(value, weights, strict=True))
    if value.type == "RGBA":
        return Link(Node("RGBToBW", {"Color": value}), "Val", "VALUE")
    return vector_math("DOT_PRODUCT", value, (1 / 3,) * 3)._replace(output="Value", type="VALUE")


def vector_math(operation: str, a: Value, b: Value = BLACK) -> Link:
    node = Node("VectorMath", {"Vector": a, "Vector_001": b}, {"operation": operation})
    return Link(node, "Vector", "VECTOR")


def math(operation: str, a: Value, b: Value = 0.0, c: Value = 0.0, *, clamp: bool = False) -> Link:
    inputs = {"Value": a, "Value_001": b, "Value_002": c}
    settings = {"operation": operation, "use_clamp": clamp}
    return Link(Node("Math", inputs, settings), "Value", "VALUE")


def blend(blend_type: str, a: Value, b: Value, factor: Value = 1.0, *, clamp: bool = False) -> Link:
    inputs = {"Fac": factor, "Color1": as_color(a), "Color2": as_color(b)}
    settings = {"blend_type": blend_type, "use_clamp": clamp}
    return Link(Node("MixRGB", inputs, settings), "Color", "RGBA")


def mix(a: Value, b: Value, factor: Value) -> Value:
    if a == b or equals(factor, 0):
        return a
    if equals(factor, 1):
        return b
    mixed = blend("MIX", a, b, factor)
    return as_number(mixed) if is_number(a) and is_number(b) else mixed


def multiply(a: Value, b: Value) -> Value:
    if equals(a, 0) or equals(b, 1):
        return a
    if equals(b, 0) or equals(a, 1):
        return b
    return math("MULTIPLY", a, b) if is_number(a) and is_number(b) else blend("MULTIPLY", a, b)


def add(a: Value, b: Value) -> Value:
    if equals(a, 0) or equals(b, 0):
        return b if equals(a, 0) else a
    return math("ADD", a, b) if is_number(a) and is_number(b) else blend("ADD", a, b)


def complement(value: Value) -> Link:
    """Return 1 - value, kept between 0 and 1."""
    if is_number(value):
        return math("SUBTRACT", 1.0, value, clamp=True)
    return blend("SUBTRACT", 1.0, value, clamp=True)


def gamma(color: Value, exponent: float) -> Link:
    return Link(Node("Gamma", {"Color": as_color(color), "Gamma": exponent}), "Color", "RGBA")
