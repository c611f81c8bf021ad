"""Reads elements as plugins with typed parameters, named as in Mitsuba 3."""

import re

import numpy as np

from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.materials import Warn
from rayfarm_core.converters.common.parameters import (
    Parameter,
    Parameters,
    Place,
    PlacedError,
    at,
    finite_numbers,
)
from rayfarm_core.converters.mitsuba.elements import Element
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats.text import quote
from rayfarm_core.scene.values import unknown
from rayfarm_core.srgb import srgb_to_linear

_PLUGIN_TAGS = {
    "bsdf", "emitter", "film", "integrator", "medium", "phase", "rfilter", "sampler", "sensor",
    "shape", "spectrum", "subsurface", "texture", "volume",
}  # fmt: skip
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


class Plugin(Parameters):
    def __init__(self, kind: str, type: str, place: Place, id: str = "") -> None:
        super().__init__(kind, type, place)
        self.id = id
        self.nested: list[tuple[str, str, Plugin]] = []  # Each with its key, and its given name.

    def children(self, *kinds: str) -> "list[Plugin]":
        return [plugin for _, plugin in self.named_children(*kinds)]

    def named_children(self, *kinds: str) -> "list[tuple[str, Plugin]]":
        chosen = [each for each in self.nested if each[2].kind in kinds]
        self.skip(*(key for key, _, _ in chosen))
        return [(name, plugin) for _, name, plugin in chosen]

    def child(self, kind: str, default_type: str) -> "Plugin":
        """Return the first nested plugin of a kind, or else Mitsuba's default."""
        return next(iter(self.children(kind)), None) or Plugin(kind, default_type, self.place)

    def transform(self, name: str = "to_world") -> Floats:
        if (found := self.get(name)) and found.type != "transform":
            raise self.error(name, "should be a <transform>")
        return found.value.reshape(4, 4) if found else matrices.IDENTITY

    def listed_numbers(self, name: str) -> Floats:
        """Return the numbers in a string, which commas or spaces separate."""
        return _list(self.text(name))

    def adopt(self, name: str, plugin: "Plugin", place: Place) -> None:
        key = _snake_case(name) or plugin.kind
        self.values[key] = Parameter("plugin", plugin, place)
        self.nested.append((key, name, plugin))


def _snake_case(name: str) -> str:
    """Respell a name from before Mitsuba 2, such as "toWorld" or "intIOR"."""
    return _WORD_BOUNDARY.sub("_", name).lower()


def _list(text: str, *counts: int) -> Floats:
    values = finite_numbers(text.replace(",", " ").encode())
    if counts and len(values) not in counts:
        raise AssetError(f"{quote(text)} should be {' or '.join(map(str, counts))} numbers")
    return values


def _number(text: str) -> float:
    values = finite_numbers(text.encode())
    if len(values) != 1:
        raise AssetError(f"{quote(text)} is not a number")
    return float(values[0])


def _vector(element: Element, default: float) -> Floats:
    given = element.attributes
    if "value" in given:
        return _list(given["value"], 1, 3) * np.ones(3)
    return np.array([_number(given[axis]) if axis in given else default for axis in "xyz"])


def _transform_step(element: Element) -> Floats:
    match element.tag:
        case "translate":
            return matrices.translation(_vector(element, 0))
        case "scale":
            return matrices.scaling(_vector(element, 1))
        case "rotate":
            return matrices.rotation(_vector(element, 0), _number(element.require("angle")))
        case "lookat":
            origin, target = (_list(element.require(name), 3) for name in ("origin", "target"))
            up = _list(element.attributes.get("up", "0 0 0"), 3)
            return matrices.look_at(origin, target, up if up.any() else None)
        case "matrix":
            values, matrix = _list(element.require("value"), 9, 16), np.eye(4)
            size = 3 if len(values) == 9 else 4
            matrix[:size, :size] = values.reshape(size, size)
            return matrices.affine(matrix)
    steps = "translate", "rotate", "scale", "matrix", "lookat"
    raise AssetError(unknown("step of a transform", element.tag, steps))


def _transform(element: Element) -> Floats:
    matrix = matrices.IDENTITY
    for step in element.children:
        with at(step.place):
            matrix = matrices.chain(_transform_step(step), matrix)
    return matrix.ravel()


def _color(text: str) -> Floats:
    if re.fullmatch(r"\s*#[0-9a-fA-F]{6}\s*", text):
        return np.array(list(bytes.fromhex(text.strip()[1:]))) / 255
    return _list(text, 1, 3) * np.ones(3)


class PluginReader:
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._by_id: dict[str, Plugin] = {}
        self._references: list[tuple[Plugin, Element]] = []

    def read_scene(self, root: Element) -> Plugin:
        scene = self._plugin(root, "scene")
        for holder, element in self._references:
            holder.adopt(element.attributes.get("name", ""), self._named(element), element.place)
        return scene

    def _named(self, element: Element) -> Plugin:
        if (name := element.require("id")) not in self._by_id:
            raise PlacedError(f"{element.place}: {unknown('id', name, self._by_id)}")
        return self._by_id[name]

    def _plugin(self, element: Element, type: str) -> Plugin:
        plugin = Plugin(element.tag, type, element.place, element.attributes.get("id", ""))
        for child in element.children:
            name = child.attributes.get("name", "")
            if child.tag == "ref":
                # One that comes after an unknown id waits too, since their order may matter.
                is_waiting = self._references and self._references[-1][0] is plugin
                if child.require("id") in self._by_id and not is_waiting:
                    plugin.adopt(name, self._named(child), child.place)
                else:
                    self._references.append((plugin, child))
            elif child.tag == "alias":
                self._by_id[child.require("as")] = self._named(child)
            elif child.tag in _PLUGIN_TAGS and (
                child.tag != "spectrum" or "type" in child.attributes
            ):
                plugin.adopt(name, self._plugin(child, child.require("type").lower()), child.place)
            elif child.tag != "null":
                with at(child.place):
                    parameter = Parameter(*self._value(child), child.place)
                plugin.values[_snake_case(child.require("name"))] = parameter
        if plugin.id:
            if first := self._by_id.get(plugin.id):
                self._warn(f"{plugin.place}: the id {quote(first.id)} is used again, from here on")
            self._by_id[plugin.id] = plugin
        return plugin

    def _value(self, element: Element) -> tuple[str, object]:
        match tag := element.tag:
            case "float" | "integer":
                return "float", np.array([_number(element.require("value"))])
            case "string" | "boolean":
                return tag, [element.require("value").strip()]
            case "point" | "vector":
                return tag, _vector(element, 0)
            case "rgb":
                return "rgb", _color(element.require("value"))
            case "srgb":
                return "rgb", srgb_to_linear(_color(element.require("value")))
            case "spectrum" if "filename" in element.attributes:
                return "spectrum file", [element.attributes["filename"]]
            case "spectrum" if ":" in element.require("value"):
                return "samples", _list(element.require("value").replace(":", " "))
            case "spectrum":
                values = _list(element.require("value"), 1, 3)
                return "uniform" if len(values) == 1 else "rgb", values
            case "blackbody":
                kelvin = _number(element.require("temperature").strip().rstrip("Kk"))
                return tag, np.array([kelvin, _number(element.attributes.get("scale", "1"))])
            case "transform":
                return tag, _transform(element)
            case "animation" if element.children:
                self._warn("an animated transform keeps its first key")
                return "transform", _transform(element.children[0])
        raise AssetError(f"has the element {quote(tag)}, which is not one of Mitsuba's")
