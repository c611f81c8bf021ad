"""Morph targets and skins."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.errors import is_finite
from rayfarm_core.resources import Mesh


@dataclass(frozen=True, eq=False)
class Skin:
    joints: np.ndarray  # The node index of each joint.
    inverse_binds: Floats  # (joints, 4, 4)


@dataclass(frozen=True, eq=False)
class Deformable:
    mesh: Mesh
    targets: Sequence[Mapping[str, np.ndarray]] = ()  # (n, 3) offsets, by field of Mesh.
    joints: np.ndarray | None = None  # (n, influences), into a Skin's joints.
    influences: np.ndarray | None = None  # Each row sums to 1.

    def deformed(self, weights: Floats, skin: Skin | None, nodes: Floats) -> Mesh:
        """Apply morph weights and a skin, given each node's matrix in `nodes`.

        A skinned mesh comes out in the model's space, not its node's.
        """
        weights = weights[: len(self.targets)]
        if not (skin or weights.any()):
            return self.mesh
        mesh = self.mesh
        given = {"positions": mesh.positions, "normals": mesh.normals, "tangents": mesh.tangents}
        arrays = {name: a.astype(np.float64) for name, a in given.items() if a is not None}
        for weight, target in zip(weights, self.targets, strict=False):
            for name in arrays.keys() & target.keys() if weight else ():
                arrays[name][:, :3] += weight * target[name]
        pose = hashlib.sha256(weights.tobytes())
        if skin:
            matrices = deterministic_math.matmul(nodes[skin.joints], skin.inverse_binds)[:, :3]
            pose.update(matrices.tobytes())
            self._skin(arrays, matrices)
        fields: dict[str, Any] = {
            name: values.astype(np.float32) for name, values in arrays.items()
        }
        if not all(map(is_finite, fields.values())):
            raise AssetError("a skin or morph target moves a vertex out of range")
        return dataclasses.replace(mesh, key=f"{mesh.key}:{pose.hexdigest()[:32]}", **fields)

    def _skin(self, arrays: dict[str, Floats], matrices: Floats) -> None:
        assert self.joints is not None and self.influences is not None
        blend = np.zeros((len(self.joints), 3, 4))
        for joint, influence in zip(self.joints.T, self.influences.T, strict=True):
            blend += matrices[joint] * influence[:, None, None]
        linear = blend[..., :3]
        for name, values in arrays.items():
            if name == "normals":  # The cofactor matrix: the inverse transpose, up to scale.
                rows = deterministic_math.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
                values[:] = deterministic_math.unit(deterministic_math.dot(rows, values[:, None]))
            else:
                values[:, :3] = deterministic_math.dot(linear, values[:, None, :3])
        arrays["positions"] += blend[..., 3]
