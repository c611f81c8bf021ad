"""Reduces the nodes behind a shader's input to one image or primvar, with a scale and a bias.

That covers all of UsdPreviewSurface's nodes, and MaterialX's plain values and image inputs.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pxr import UsdShade

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats.usd.layers import Layers, NamedFile
from rayfarm_core.importers.formats.usd.timeline import Timeline, table
from rayfarm_core.importers.limits import MAX_VALUE

_MAX_DEPTH = 32
_CHANNELS = {name: n % 4 for n, name in enumerate("rgbaxyzw")}
_WRAPS = {"black": "black", "constant": "black", "clamp": "clamp", "mirror": "mirror"}
_IMAGES = {"UsdUVTexture", "image", "tiledimage", "gltf_image", "gltf_colorimage", "gltf_normalmap"}
_PRIMVARS = {"UsdPrimvarReader": "varname", "geompropvalue": "geomprop"}
_UNCHANGED = {"dot", "convert", "normalize", "clamp"}  # Every material input is clamped anyway.
_UNARY = {*_UNCHANGED, "extract", "swizzle", "invert", "normalmap", "remap"}


@dataclass(frozen=True, eq=False)
class ImageSource:
    file: NamedFile
    color_space: str  # "srgb", "raw" or "auto".
    wrap: tuple[str, str]  # Ours, or "black".
    is_nearest: bool
    primvar: str | None  # That holds its coordinates. None is the mesh's default.
    uv_matrix: Floats  # 3 x 3


@dataclass(frozen=True, eq=False)
class PrimvarSource:
    name: str
    fallback: Floats


@dataclass(frozen=True, eq=False)
class Signal:
    """`scale` times some channels of a source, plus `bias`. Without a source, it is `bias`."""

    source: ImageSource | PrimvarSource | None
    channels: np.ndarray
    scale: Floats
    bias: Floats

    @classmethod
    def constant(cls, value: ArrayLike) -> "Signal":
        bias = np.ravel(value).astype(np.float64)
        return cls(None, np.zeros(len(bias), int), np.zeros(len(bias)), bias)

    @classmethod
    def of(cls, source: ImageSource | PrimvarSource) -> "Signal":
        return cls(source, np.arange(4), np.ones(4), np.zeros(4))

    def picked(self, indices: Sequence[int]) -> "Signal":
        """Select channels. Past the last one, it repeats, so a number becomes grey."""
        arrays = self.channels, self.scale, self.bias
        return Signal(self.source, *(each.take(indices, mode="clip") for each in arrays))

    def affine(self, factor: ArrayLike = 1, offset: ArrayLike = 0) -> "Signal":
        indices = range(max(len(self.bias), np.size(factor), np.size(offset)))
        factor, offset = (np.take(each, indices, mode="clip") for each in (factor, offset))
        wide = self.picked(indices)
        return replace(wide, scale=wide.scale * factor, bias=wide.bias * factor + offset)

    def with_value(self, value: np.ndarray) -> "Signal":
        """Replace the source by one value."""
        return Signal.constant(value.take(self.channels, mode="clip") * self.scale + self.bias)


def node_kind(shader: Any) -> str:
    """Return a node's id without MaterialX's prefix and types: "ND_image_color3" is "image"."""
    name = str(shader.GetAttribute("info:id").Get() or "") if shader.HasAttribute("info:id") else ""
    types = r"surfaceshader|float|color\d|vector\d|integer|boolean|normal|point|vector|\d+"
    return re.sub(f"^ND_|_({types})(?![a-z]).*", "", name)


class ShadingGraph:
    """Reads the inputs of one surface shader. `problems` lists what it had to approximate."""

    def __init__(self, layers: Layers, timeline: Timeline) -> None:
        self._layers, self._timeline = layers, timeline
        self._signals: dict[Any, Signal | None] = {}
        self._depth = 0
        self.problems: list[str] = []

    def signal(self, shader: Any, name: str, default: ArrayLike) -> Signal:
        return self._input(shader, name) or Signal.constant(default)

    def constant(self, shader: Any, name: str, default: ArrayLike) -> Floats:
        """Read an input that we cannot vary across a surface, with as many numbers as `default`."""
        signal = self.signal(shader, name, default)
        if signal.source:
            self.problems.append(f"{name} cannot be a texture or a primvar")
            signal = Signal.constant(default)
        return signal.picked(range(np.size(default))).bias

    def text(self, shader: Any, name: str) -> str:
        return str(self._timeline.value(_producer(shader, name), ""))

    def product(self, a: Signal, b: Signal) -> Signal:
        if a.source and b.source:
            self.problems.append("of two textures that multiply, only the first is used")
            return a
        return b.affine(a.bias) if b.source else a.affine(b.bias)

    def _input(self, shader: Any, name: str) -> Signal | None:
        attribute = _producer(shader, name)
        if attribute is None:
            return None
        if not attribute.GetName().startswith("outputs:"):
            value = self._timeline.value(attribute)
            if value is None or not (numbers := table(value, None, name)).size:
                return None
            if not (abs(numbers) < MAX_VALUE).all():
                raise AssetError(f"its {name} is not a finite number")
            return Signal.constant(numbers[0])
        if (path := attribute.GetPath()) not in self._signals:
            self._depth += 1
            if self._depth > _MAX_DEPTH:
                raise AssetError(f"its nodes form a cycle, or a chain of over {_MAX_DEPTH}")
            whole = self._node(attribute.GetPrim())
            self._signals[path] = whole and _output(whole, attribute.GetBaseName())
            self._depth -= 1
        return self._signals[path]

    def _node(self, node: Any) -> Signal | None:
        kind = node_kind(node)
        if kind in _IMAGES:
            is_number = str(node.GetAttribute("info:id").Get()).endswith("_float")
            return self._image(node, kind).picked([0] if is_number else range(4))
        if kind in _PRIMVARS or kind == "geomcolor":
            name = self.text(node, _PRIMVARS[kind]) if kind in _PRIMVARS else "displayColor"
            fallback = self._input(node, "fallback") or self.signal(node, "default", 0)
            return Signal.of(PrimvarSource(name, fallback.bias))
        if kind == "constant":
            return self.signal(node, "value", 0)
        if kind in ("multiply", "add", "subtract", "divide"):
            return self._arithmetic(node, kind)
        if kind == "mix":
            return self._mix(node)
        if kind in _UNARY or kind.startswith("separate"):
            signal = self._input(node, "in")
            return signal and self._unary(node, kind, signal)
        if kind in ("normal", "tangent"):  # The surface's own, which is every input's default.
            return None
        self.problems.append(f"the node {kind or node.GetName()} is not supported")
        if kind in ("heighttonormal", "bump"):  # Their heights would be taken for normals.
            return None
        return self._input(node, "in") or self._input(node, "in1") or self._input(node, "bg")

    def _unary(self, node: Any, kind: str, signal: Signal) -> Signal:
        if kind == "extract":
            return signal.picked([int(self.constant(node, "index", 0).clip(0, 3)[0])])
        if kind == "swizzle":
            letters = self.text(node, "channels")[:4] or "r"
            return signal.picked([_CHANNELS.get(letter, 0) for letter in letters])
        if kind == "invert":
            return signal.affine(-1, self.constant(node, "amount", (1, 1, 1)))
        if kind == "normalmap":
            return signal.affine(2, -1).affine([*self.constant(node, "scale", (1, 1)), 1])
        if kind == "remap":
            low, new_low = (self.constant(node, f"{end}low", (0, 0, 0)) for end in ("in", "out"))
            high, new_high = (self.constant(node, f"{end}high", (1, 1, 1)) for end in ("in", "out"))
            slope = np.where(high == low, 0, (new_high - new_low) / (high - low))
            return signal.affine(slope, new_low - slope * low)
        return signal

    def _arithmetic(self, node: Any, kind: str) -> Signal | None:
        first, second = self._input(node, "in1"), self._input(node, "in2")
        if not (first and second):
            return first or second
        if kind == "multiply":
            return self.product(first, second)
        if kind != "divide":
            return self._sum(first, second.affine(-1 if kind == "subtract" else 1))
        if second.source:
            self.problems.append("a division by a texture is not supported")
            return first
        return first.affine(np.where(second.bias == 0, 0, 1 / second.bias))

    def _mix(self, node: Any) -> Signal:
        back, front, share = (self.signal(node, name, 0) for name in ("bg", "fg", "mix"))
        if not share.source:
            return self._sum(back.affine(1 - share.bias), front.affine(share.bias))
        if back.source or front.source:
            self.problems.append("a mix of textures by a texture is not supported")
            return back
        return share.affine(front.affine(1, -back.bias).bias, back.bias)

    def _sum(self, a: Signal, b: Signal) -> Signal:
        if a.scale.any() and b.scale.any():
            self.problems.append("of two textures that add, only the first is used")
            return a
        return b.affine(1, a.bias) if b.scale.any() else a.affine(1, b.bias)

    def _image(self, node: Any, kind: str) -> Signal:
        attribute = _producer(node, "file")
        file = self._layers.named_file(self._timeline.value(attribute))
        is_preview = kind == "UsdUVTexture"
        if file is None:
            return self.signal(node, "fallback" if is_preview else "default", (0, 0, 0, 1))
        primvar, matrix = self._coordinates(node, "st" if is_preview else "texcoord")
        if kind == "tiledimage":
            tiling, offset = (
                self.constant(node, "uvtiling", (1, 1)),
                self.constant(node, "uvoffset", (0, 0)),
            )
            matrix = deterministic_math.matmul(_uv_matrix(tiling, 0, -offset), matrix)
        names = ("wrapS", "wrapT") if is_preview else ("uaddressmode", "vaddressmode")
        wrap_u, wrap_v = (_WRAPS.get(self.text(node, name), "repeat") for name in names)
        space = self.text(node, "sourceColorSpace").replace("auto", "") or attribute.GetColorSpace()
        is_nearest = self.text(node, "filtertype") == "closest"
        source = ImageSource(
            file, _color_space(space), (wrap_u, wrap_v), is_nearest, primvar, matrix
        )
        if kind == "gltf_normalmap":
            return Signal.of(source).affine(2, -1)
        factor = {"gltf_image": "factor", "gltf_colorimage": "color"}.get(kind, "scale")
        scale, bias = self.constant(node, factor, [1] * 4), self.constant(node, "bias", [0] * 4)
        return Signal.of(source).affine(scale, bias)

    def _coordinates(self, node: Any, name: str) -> tuple[str | None, Floats]:
        """Follow texture coordinates back to their primvar. Return its name, and their matrix."""
        matrix = np.eye(3)
        for _ in range(_MAX_DEPTH):
            attribute = _producer(node, name)
            if attribute is None or not attribute.GetName().startswith("outputs:"):
                break
            node, name, step = attribute.GetPrim(), "in", np.eye(3)
            kind = node_kind(node)
            if kind in _PRIMVARS:
                return self.text(node, _PRIMVARS[kind]), matrix
            if kind == "texcoord":
                index = int(self.constant(node, "index", 0)[0])
                return f"st{index}" if index else None, matrix
            if kind == "UsdTransform2d":
                scale, angle = (
                    self.constant(node, "scale", (1, 1)),
                    self.constant(node, "rotation", 0),
                )
                step = _uv_matrix(scale, angle[0], self.constant(node, "translation", (0, 0)))
            elif kind == "place2d":
                name, step = "texcoord", self._placement(node)
            elif kind == "multiply":
                name, step = "in1", _uv_matrix(self.constant(node, "in2", (1, 1)), 0, (0, 0))
            elif kind == "add":
                name, step = "in1", _uv_matrix((1, 1), 0, self.constant(node, "in2", (0, 0)))
            elif kind not in _UNCHANGED:
                self.problems.append(f"the node {kind or node.GetName()} is not supported")
            matrix = deterministic_math.matmul(matrix, step)
        return None, matrix

    def _placement(self, node: Any) -> Floats:
        """Return place2d's matrix, which moves the image and so the coordinates the other way."""
        pivot, offset = (self.constant(node, name, (0, 0)) for name in ("pivot", "offset"))
        scale, angle = self.constant(node, "scale", (1, 1)), self.constant(node, "rotate", 0)[0]
        about_pivot = _uv_matrix(1 / np.where(scale == 0, 1, scale), -angle, pivot - offset)
        return deterministic_math.matmul(about_pivot, _uv_matrix((1, 1), 0, -pivot))


def _producer(shader: Any, name: str) -> Any:
    """Return the attribute that gives an input its value, through any node graphs, or None."""
    given = UsdShade.Shader(shader).GetInput(name)
    if not given:
        return None
    found = given.GetValueProducingAttributes()
    return found[0] if found else given.GetAttr() if given.GetAttr().HasValue() else None


def _output(signal: Signal, name: str) -> Signal:
    letter = name.removeprefix("out")
    return signal.picked([_CHANNELS[letter]]) if letter in _CHANNELS else signal


def _color_space(name: str) -> str:
    if not name:
        return "auto"
    return "srgb" if re.match("srgb|g22|g18|gamma|rec709_display", name, re.IGNORECASE) else "raw"


def _uv_matrix(scale: Any, degrees: float, translation: Any) -> Floats:
    sine, cosine = deterministic_math.sin_degrees([degrees, 90 - abs(degrees)])
    (su, sv), (tu, tv) = scale, translation
    return np.array([[cosine * su, -sine * sv, tu], [sine * su, cosine * sv, tv], [0, 0, 1]])
