"""Where each instance and the camera are in the next frame, for optical flow.

Unlike motion blur, this takes that frame as it is rendered: cuts and jumps are motion too.
"""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.assembly.evaluate import EvaluatedScene, evaluate_next_frame
from rayfarm_core.assembly.motion.models import matched_rows
from rayfarm_core.assembly.nodes import part_keys
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.world import NextPose
from rayfarm_core.deterministic_math import Floats, inverse, matmul
from rayfarm_core.scene import Scene

_Run = tuple[ObjectInstances, slice]  # The instances that one object has in a set.


def _runs(evaluated: EvaluatedScene) -> Iterator[tuple[Hashable, _Run]]:
    """Yield the runs of all that may move, each with a key that other frames give it too."""
    parts = {placed: part_keys(placed.posed.parts) for placed in evaluated.placed_models}
    seen: Counter[Hashable] = Counter()  # A mesh with twin faces is in two sets.
    for instances in evaluated.instance_sets:
        if instances.model or instances.source.inherited.keyframed or evaluated.lifts is not None:
            indices = instances.object_indices
            part = parts[instances.model][instances.part] if instances.model else None
            starts = [0, *(np.flatnonzero(np.diff(indices)) + 1).tolist()]
            for start, end in zip(starts, [*starts[1:], len(indices)], strict=True):
                seen[key := (int(indices[start]), part)] += 1
                yield (key, seen[key]), (instances, slice(start, end))


def _copies(instances: ObjectInstances) -> NDArray[np.intp]:
    copies = instances.model and instances.model.copies
    return copies.placed if copies else np.zeros(0, np.intp)


class NextFrame:
    def __init__(self, scene: Scene, evaluated: EvaluatedScene) -> None:
        self.evaluated = evaluate_next_frame(scene, evaluated)
        self._warnings, later = evaluated.assets.warnings, dict(_runs(self.evaluated))
        self._pairs: dict[ObjectInstances, list[tuple[slice, _Run]]] = {}
        for key, (instances, rows) in _runs(evaluated):
            if key in later:
                self._pairs.setdefault(instances, []).append((rows, later[key]))

    def pose_of(
        self, instances: ObjectInstances, turns: tuple[Floats, Floats] | None
    ) -> NextPose | None:
        """`turns` are a turntable's matrices at both frames. What the next one lacks stays put."""
        to_world, offsets = instances.to_world.copy(), None
        for rows, (later, later_rows) in self._pairs.get(instances, ()):
            matrices = later.to_world[later_rows]
            same_copies = np.array_equal(_copies(instances), _copies(later))
            if len(matrices) != len(to_world[rows]) or not same_copies:
                self._warn(instances, "its copies")
                continue
            to_world[rows] = matrices
            if offsets is None:  # The instances of one set deform alike.
                offsets = self._vertex_offsets(instances, later)
        now = instances.to_world
        if turns:
            now, to_world = matmul(turns[0], now), matmul(turns[1], to_world)
        is_still = (to_world == now).all(axis=(1, 2), keepdims=True)
        if is_still.all() and offsets is None:
            return None
        return NextPose(np.where(is_still, np.eye(4), matmul(to_world, inverse(now))), offsets)

    def _vertex_offsets(self, instances: ObjectInstances, later: ObjectInstances) -> Floats | None:
        if not (mesh := instances.mesh) or (later.mesh and later.mesh.key == mesh.key):
            return None
        if (rows := matched_rows(mesh, later.mesh)) is None:
            self._warn(instances, "a mesh's faces")
            return None
        return rows[:, :3] - mesh.positions

    def _warn(self, instances: ObjectInstances, what: str) -> None:
        self._warnings.append(
            f"{instances.label}: {what} change between frames, so `flow` lacks that motion"
        )
