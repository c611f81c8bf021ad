"""Compiles texture expressions, and the choices of `mix` materials, to the kernel's programs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rayfarm_core import scene as fmt
from rayfarm_core.geometry.transforms import from_euler
from rayfarm_core.kernel.textures import program as op
from rayfarm_core.kernel.textures.coordinates import OBJECT_POSITION
from rayfarm_core.kernel.textures.image import ALL_COLORS
from rayfarm_core.kernel.textures.patterns import INTERPOLATIONS, RAMP_STOP
from rayfarm_core.kernel.textures.program import (
    MAX_STACK_DEPTH,
    PROGRAM,
    SHADER_PROGRAMS,
    TEXTURE_NODE,
)
from rayfarm_core.scene.limits import MAX_NUMBER
from rayfarm_core.scene.materials import mixed_materials
from rayfarm_core.scene.textures import BaseTexture

from .struct import Array, KernelStruct
from .textures import ALPHA, RED, TextureTable

Node = dict[str, Any]  # Fields of a TEXTURE_NODE, and its `bump_steps`.
Nodes = list[Node]

# In cells. A face that lies on the border of two cubes would otherwise flicker between them.
_CHECKER_BIAS = 2.0**-9
# A bump's finite differences: in a checker's square, in a noise's finest cell, between two stops.
_CHECKER_STEPS, _NOISE_STEPS, _RAMP_STEPS = 32, 8, 64
_AXES = {"u": 0, "v": 1, "x": 0, "y": 1, "z": 2}
_STACK_CHANGES = {op.MULTIPLY: -1, op.DIVIDE: -1, op.MIX: -2}


def _node(operation: int, **fields: Any) -> Nodes:
    return [{"operation": operation, **fields}]


def constant(color: Any) -> Nodes:
    return _node(op.CONSTANT, color=color)


def product(a: Nodes, b: Nodes) -> Nodes:
    return a + b + _node(op.MULTIPLY) if a and b else a or b


def _mix(a: Nodes, b: Nodes, factor: Nodes) -> Nodes:
    return a + b + factor + _node(op.MIX)


def _pattern_matrix(texture: Any) -> Array:
    """The three rows that turn a point's coordinates, and 1, into a pattern's."""
    transform, matrix = texture.transform, np.eye(4)
    if isinstance(transform, fmt.UvTransform):
        matrix[:2, [0, 1, 3]] = transform.rows()
    elif transform and transform.matrix:
        matrix[:] = transform.matrix
    elif transform:
        parts = transform.scale, transform.rotate, transform.translate
        matrix[:] = from_euler(*(np.array([part]) for part in parts))[0]
    return matrix[:3]


def _pattern(operation: int, texture: Any, matrix: Array, steps: float, **fields: Any) -> Nodes:
    linear = matrix[:, : 2 if texture.space == "uv" else 3]
    return _node(
        operation,
        source=texture.uv_set if texture.space == "uv" else OBJECT_POSITION,
        matrix=matrix[:, :3].T.clip(-MAX_NUMBER, MAX_NUMBER),
        offset=matrix[:, 3].clip(-MAX_NUMBER, MAX_NUMBER),
        bump_steps=steps * math.sqrt((linear * linear).sum(axis=1).max()),
        **fields,
    )


def _checker(texture: fmt.CheckerTexture) -> Nodes:
    matrix = _pattern_matrix(texture) * texture.scale
    matrix[:, 3] += _CHECKER_BIAS * (texture.space == "object")
    return _pattern(op.CHECKER, texture, matrix, _CHECKER_STEPS)


def _noise(texture: fmt.NoiseTexture) -> Nodes:
    octaves = texture.octaves if texture.roughness else 1
    steps = min(_NOISE_STEPS * math.prod([texture.lacunarity] * (octaves - 1)), 4096)
    fields = {"count": octaves, "gain": texture.roughness, "lacunarity": texture.lacunarity}
    matrix = _pattern_matrix(texture) * texture.scale
    return _pattern(op.NOISE, texture, matrix, steps, index=texture.seed, **fields)


def _ramp_coordinate(texture: fmt.RampTexture) -> Nodes:
    matrix = np.zeros((3, 4))
    matrix[0] = _pattern_matrix(texture)[_AXES[texture.axis]]
    positions = sorted({stop.position for stop in texture.stops})
    gap = min((b - a for a, b in itertools.pairwise(positions)), default=1.0)
    span = positions[-1] - positions[0] or 1.0
    return _pattern(op.COORDINATE, texture, matrix, _RAMP_STEPS / max(gap, span / 64))


@dataclass(eq=False)
class ShaderPrograms:
    """The programs of one shader, as in SHADER_PROGRAMS. An empty list is no program."""

    inputs: list[tuple[Nodes, int, int, float]] = field(default_factory=list)  # As in PROGRAM.
    opacity: Nodes = field(default_factory=list)
    emission: Nodes = field(default_factory=list)
    bump: Nodes = field(default_factory=list)
    bump_height: float = 0.0
    choice: Nodes = field(default_factory=list)
    sides: tuple[int, int] = (0, 0)

    @property
    def runs_at_hits(self) -> bool:
        return bool(self.inputs or self.bump)


class ProgramTable:
    def __init__(self, textures: TextureTable) -> None:
        self._textures = textures
        self._stops: list[tuple[float, Any]] = []
        self._nodes: Nodes = []

    def expression(self, value: Any, channel: int) -> Nodes:
        """Compile a constant or a texture. `channel` is as for `TextureTable.add`."""
        if not isinstance(value, BaseTexture):
            return constant(value)
        if isinstance(value, fmt.Texture):
            scale = value.scale if channel == ALL_COLORS else value.scale[0]
            fields = {"source": value.uv_set, "texture": value, "channel": channel, "color": scale}
            return _node(op.IMAGE, bump_steps=self._textures.texels_per_uv(value), **fields)
        if isinstance(value, fmt.RampTexture):
            return self._ramp(value)
        a, b = (self.expression(getattr(value, name), channel) for name in "ab")
        match value:
            case fmt.CheckerTexture():
                return _mix(a, b, _checker(value))
            case fmt.NoiseTexture():
                return _mix(a, b, _noise(value))
            case fmt.MixTexture():
                return _mix(a, b, self.expression(value.factor, RED))
        return product(a, b)

    def fraction(self, value: Any, channel: int = RED) -> Nodes:
        return self.expression(value, channel) + _node(op.SATURATE)

    def _ramp(self, ramp: fmt.RampTexture) -> Nodes:
        x = _ramp_coordinate(ramp) if ramp.factor is None else self.expression(ramp.factor, RED)
        first, interpolation = len(self._stops), INTERPOLATIONS.index(ramp.interpolation)
        self._stops += sorted(((s.position, s.color) for s in ramp.stops), key=lambda s: s[0])
        return x + _node(op.RAMP, index=first, count=len(ramp.stops), interpolation=interpolation)

    def opacity(self, material: Any, *, of_lit_sides: bool = False) -> Nodes:
        """The share of rays that meet a material, or that meet a side that is not `unlit`."""
        if isinstance(material, fmt.Mix):
            a, b = (self.opacity(each, of_lit_sides=of_lit_sides) for each in material.sides)
            return _mix(a, b, self.expression(material.factor, RED))
        if of_lit_sides and isinstance(material, fmt.Unlit):
            return constant(0)
        nodes = self.fraction(getattr(material, "opacity", 1), ALPHA)
        cutoff = getattr(material, "alpha_cutoff", None)
        return nodes if cutoff is None else nodes + _node(op.THRESHOLD, color=cutoff)

    def choice(self, mix: fmt.Mix) -> Nodes:
        """The probability of side `b`, given that a ray has passed the mix's alpha test."""
        if not has_holes(mix):
            return self.fraction(mix.factor)
        share = product(self.fraction(mix.factor), self.opacity(mix.sides[1]))
        return share + self.opacity(mix) + _node(op.DIVIDE)

    def lit_share(self, mix: fmt.Mix) -> Nodes:
        """The probability that the chosen side shows its object's emission."""
        return self.opacity(mix, of_lit_sides=True) + self.opacity(mix) + _node(op.DIVIDE)

    def store(self, scene: KernelStruct, shaders: Sequence[ShaderPrograms], scale: float) -> Array:
        """Give the tables to the scene, and return each shader's row of SHADER_PROGRAMS, or -1.

        The rows are sorted, so that an index alone tells a batch of hits what it must run.
        """
        at_hits = [i for i, each in enumerate(shaders) if each.runs_at_hits and not each.choice]
        mixes = [i for i, each in enumerate(shaders) if each.choice]
        opacities = [i for i, each in enumerate(shaders) if each.opacity or each.emission]
        order = [*at_hits, *sorted(set(opacities).difference(at_hits, mixes)), *mixes]
        rows, indices = np.zeros(len(order), SHADER_PROGRAMS), np.full(len(shaders), -1)
        inputs: list[tuple[Any, ...]] = []
        indices[order] = np.arange(len(order))
        for row, programs in zip(rows, (shaders[index] for index in order), strict=True):
            row["first_input"], row["input_count"] = len(inputs), len(programs.inputs)
            inputs += [self._append(*each) for each in programs.inputs]
            for name in "opacity", "emission", "bump", "choice":
                row[name] = self._append(getattr(programs, name))
            row["bump_height"] = np.clip(programs.bump_height * scale, -1e30, 1e30)
            row["sides"] = programs.sides
            for node in filter(lambda node: "bump_steps" in node, programs.bump):
                steps, source = row["bump_steps"], node["source"]
                steps[source] = max(steps[source], min(node["bump_steps"], 1e30))
        scene.set(
            shader_programs=rows,
            input_programs=np.array(inputs, PROGRAM),
            texture_nodes=self._pack_nodes(),
            ramp_stops=np.array(self._stops, RAMP_STOP),
            first_opacity_programs=len(at_hits),
            first_mix_programs=len(order) - len(mixes),
            has_texture_programs=bool(order),
        )
        return indices

    def _append(
        self, nodes: Nodes, offset: int = 0, channels: int = 0, max_value: float = 0
    ) -> tuple[Any, ...]:
        """Return a PROGRAM. The scene format's limits keep it within the kernel's stack."""
        changes = (_STACK_CHANGES.get(n["operation"], n["operation"] < op.RAMP) for n in nodes)
        if max(itertools.accumulate(changes), default=0) > MAX_STACK_DEPTH:
            raise ValueError("a texture program would overflow its stack")
        self._nodes += nodes
        return len(self._nodes) - len(nodes), len(nodes), offset, channels, max_value

    def _pack_nodes(self) -> Array:
        rows = np.zeros(len(self._nodes), TEXTURE_NODE)
        images: dict[tuple[fmt.Texture, int], int] = {}
        for row, node in zip(rows, self._nodes, strict=True):
            for name in node.keys() & set(TEXTURE_NODE.names or ()):
                row[name] = node[name]
            if node["operation"] == op.IMAGE:
                texture, channel = key = node["texture"], node["channel"]
                if key not in images:
                    images[key] = self._textures.add(texture, 0, channel, math.inf)
                row["index"] = images[key]
        return rows


def has_holes(material: fmt.Material) -> bool:
    """Test whether a material, or a side of a mix, may let rays pass."""
    return any(getattr(each, "opacity", 1) != 1 for each in mixed_materials(material))
