"""The pose and the box of each object that has an id."""

import numpy as np

from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.extents import extents
from rayfarm_core.assembly.ids import IdTable
from rayfarm_core.assembly.report import Bounds, CameraReport, ObjectPose
from rayfarm_core.deterministic_math import Floats, inverse, matmul

MAX_POSES = 20_000  # A frame's manifest is one row of the database.


def describe_poses(
    evaluated: EvaluatedScene, id_table: IdTable, turn: Floats | None, camera: CameraReport
) -> dict[int, ObjectPose]:
    """`turn` is the turntable's matrix at the frame."""
    if not id_table.objects:
        return {}
    if len(id_table.objects) > MAX_POSES:
        evaluated.assets.warnings.append(
            f"{len(id_table.objects):,} objects have ids, so the manifest has no poses or visible"
            f" shares: the limit for those is {MAX_POSES:,}"
        )
        return {}
    count = max(id_table.objects) + 1
    to_world, is_placed, spins = np.zeros((count, 4, 4)), *np.zeros((2, count), bool)
    low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
    for instances in evaluated.instance_sets:
        ids = id_table.of(instances)[:, 0]
        if not ids.any():
            continue
        numbers, rows = np.unique(ids, return_index=True)
        numbers, rows = numbers[~is_placed[numbers]], rows[~is_placed[numbers]]
        is_node = (numbers > id_table.object_count)[:, None, None]
        of_object = evaluated.matrices[instances.object_indices[rows]]
        to_world[numbers] = np.where(is_node, instances.to_world[rows], of_object)
        is_placed[numbers], spins[numbers] = True, instances.spins
        to_object = matmul(inverse(to_world[ids]), instances.to_world)
        least, greatest = extents(instances, to_object[:, :3], evaluated.assets)
        np.minimum.at(low, ids, least)
        np.maximum.at(high, ids, greatest)
    if turn is not None:
        to_world[spins] = matmul(turn, to_world[spins])
    to_camera = matmul(camera.world_to_camera, to_world)
    return {
        number: ObjectPose(
            class_name=id_table.class_of_object[number],
            to_world=(to_world[number] + 0.0).tolist(),
            to_camera=(to_camera[number] + 0.0).tolist(),
            box=_bounds(low[number], high[number]),
        )
        for number in np.flatnonzero(is_placed).tolist()
    }


def _bounds(low: Floats, high: Floats) -> Bounds:
    return Bounds(min=low.tolist(), max=high.tolist(), size=(high - low).tolist())
