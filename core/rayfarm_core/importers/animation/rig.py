"""A model's node hierarchy, kept so that its clips can pose the model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.clips import Channel, Clip
from rayfarm_core.importers.animation.skinning import Deformable, Skin
from rayfarm_core.importers.errors import is_finite
from rayfarm_core.importers.parts import ModelPart
from rayfarm_core.resources import Mesh


@dataclass(frozen=True, eq=False)
class SceneGraph:
    parents: np.ndarray  # -1 for a root.
    levels: Sequence[np.ndarray]  # The nodes at each depth below the roots.
    matrices: Floats  # From each node's space to its parent's.
    trs: Mapping[str, Floats]  # "translation", "rotation" and "scale", of each node.

    def to_model(self, changes: Mapping[tuple[int, str], Floats]) -> Floats:
        """Compute each node's matrix, with `changes` replacing values by (node, path)."""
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

    def descendants(self, nodes: Iterable[int]) -> np.ndarray:
        """Return a mask of the given nodes and their descendants."""
        marked = np.zeros(len(self.parents), bool)
        marked[list(nodes)] = True
        for level in self.levels:
            marked[level] |= marked[self.parents[level]]
        return marked


@dataclass(frozen=True, eq=False)
class Binding:
    """A part, with the node and the skin that move it."""

    part: ModelPart  # In the rest pose. It has no instances if its scale there is 0.
    node: int
    shape: Deformable
    weights: Floats
    skin: Skin | None = None
    instances: Floats | None = None  # EXT_mesh_gpu_instancing's matrices, in the node's space.

    def placed(self, nodes: Floats) -> Floats:
        matrix = np.eye(4) if self.skin else nodes[self.node]
        instances = (
            matrix[None]
            if self.instances is None
            else deterministic_math.matmul(matrix, self.instances)
        )
        return transforms.invertible_only(instances)


@dataclass(frozen=True, eq=False)
class Rig:
    graph: SceneGraph
    bindings: Sequence[Binding]
    camera_nodes: Sequence[int]
    light_nodes: Sequence[int]
    clips: Sequence[Clip]

    @property
    def meshes(self) -> list[Mesh | None]:
        return [mesh for each in self.bindings for mesh in (each.shape.mesh, each.part.mesh)]

    def pose(self, names: Sequence[str], seconds: float) -> tuple[list[ModelPart], Floats]:
        """Return the parts and each node's matrix, at a time of the named clips."""
        clips = {clip.name: clip for clip in self.clips}
        channels = [channel for name in names for channel in clips[name].channels]
        changes = {(channel.node, channel.path): channel.at(seconds) for channel in channels}
        nodes = self.graph.to_model(changes)
        moved = self.graph.descendants(node for node, path in changes if path != "weights")
        parts = []
        for binding in self.bindings:
            part, skin, weights = binding.part, binding.skin, changes.get((binding.node, "weights"))
            if weights is not None or (skin and moved[skin.joints].any()):
                weights = binding.weights if weights is None else weights
                part = replace(part, mesh=binding.shape.deformed(weights, skin, nodes), moves=True)
            if moved[binding.node] and not skin:
                part = replace(
                    part, to_model=binding.placed(nodes), moves=True, rest_to_model=part.to_model
                )
            if len(part.to_model):
                parts.append(part)
        return parts, nodes


CLASSES = (Rig, SceneGraph, Binding, Clip, Channel, Deformable, Skin)
