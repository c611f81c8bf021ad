"""A model's tree of nodes, kept so that its clips can pose it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.clips import Channel, Clip
from rayfarm_core.importers.deforming import Deformable, Skin
from rayfarm_core.importers.faults import is_finite
from rayfarm_core.importers.model import Model, Part
from rayfarm_core.resources import Mesh


@dataclass(frozen=True, eq=False)
class Tree:
    parents: np.ndarray  # -1 for a root.
    levels: Sequence[np.ndarray]  # The nodes at each depth below the roots.
    matrices: Floats  # Each into its parent's space.
    trs: Mapping[str, Floats]  # "translation", "rotation" and "scale", of each node.

    def to_model(self, changes: Mapping[tuple[int, str], Floats]) -> Floats:
        """Each node's matrix, with new values for some (node, path)."""
        matrices = self.matrices.copy()
        trs = {path: values.copy() for path, values in self.trs.items()}
        for (node, path), value in changes.items():
            if path in trs:
                trs[path][node] = value
        if moved := sorted({node for node, path in changes if path in trs}):
            matrices[moved] = transforms.compose(**{path: trs[path][moved] for path in trs})
        for level in self.levels:
            matrices[level] = deterministic_math.matmul(
                matrices[self.parents[level]], matrices[level]
            )
        if not is_finite(matrices):
            raise AssetError("a node's transform is not finite")
        return matrices

    def below(self, nodes: Iterable[int]) -> np.ndarray:
        """Whether each node is one of these, or a descendant of one."""
        marked = np.zeros(len(self.parents), bool)
        marked[list(nodes)] = True
        for level in self.levels:
            marked[level] |= marked[self.parents[level]]
        return marked


@dataclass(frozen=True, eq=False)
class Member:
    """A part, and what it hangs on."""

    part: Part  # At rest. It has no copies if it is scaled to nothing.
    node: int
    shape: Deformable
    weights: Floats
    skin: Skin | None = None
    copies: Floats | None = None  # In the node's space.

    def placed(self, nodes: Floats) -> Floats:
        matrix = np.eye(4) if self.skin else nodes[self.node]
        copies = (
            matrix[None] if self.copies is None else deterministic_math.matmul(matrix, self.copies)
        )
        return transforms.visible(copies)


@dataclass(frozen=True, eq=False)
class Rig:
    tree: Tree
    members: Sequence[Member]
    camera_nodes: Sequence[int]
    light_nodes: Sequence[int]
    clips: Sequence[Clip]

    @property
    def meshes(self) -> list[Mesh | None]:
        return [mesh for each in self.members for mesh in (each.shape.mesh, each.part.mesh)]

    def pose(self, model: Model, names: Sequence[str], seconds: float) -> Model:
        clips = {clip.name: clip for clip in self.clips}
        channels = [channel for name in names for channel in clips[name].channels]
        changes = {(channel.node, channel.path): channel.at(seconds) for channel in channels}
        nodes = self.tree.to_model(changes)
        moved = self.tree.below(node for node, path in changes if path != "weights")
        parts = []
        for member in self.members:
            part, skin, weights = member.part, member.skin, changes.get((member.node, "weights"))
            if weights is not None or (skin and moved[skin.joints].any()):
                weights = member.weights if weights is None else weights
                part = replace(part, mesh=member.shape.deformed(weights, skin, nodes), moves=True)
            if moved[member.node] and not skin:
                part = replace(part, to_model=member.placed(nodes), moves=True)
            if len(part.to_model):
                parts.append(part)
        cameras = [
            replace(camera, to_model=transforms.rigid(nodes[node]))
            for camera, node in zip(model.cameras, self.camera_nodes, strict=True)
        ]
        lights = [
            light.model_copy(update=aim(light.type, nodes[node]))
            for light, node in zip(model.lights, self.light_nodes, strict=True)
        ]
        return replace(model, parts=parts, cameras=cameras, lights=lights)


def aim(kind: str, matrix: Floats) -> dict[str, Any]:
    """The fields that put a light at a node's origin, shining down its -Z."""
    fields = {}
    if kind != "directional":
        fields["position"] = tuple(matrix[:3, 3].tolist())
    if kind != "point":
        fields["direction"] = tuple((-transforms.rigid(matrix)[:3, 2]).tolist())
    return fields


CLASSES = (Rig, Tree, Member, Clip, Channel, Deformable, Skin)
