"""The passes that come from one ray through each pixel's centre: depth, distance and ids."""

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.film.channels import MISS_DEPTH
from rayfarm_core.kernel.accel.layout import MISS
from rayfarm_core.kernel.integrators.task import CENTRE_HIT, CENTRE_RAYS
from rayfarm_core.kernel.math.lanes import WIDTH

from .calls import StopFlag, run_kernel


def fill_centre_passes(
    frame: CompiledScene, starts: Array, records: Array, stop: StopFlag | None
) -> None:
    if not (count := len(starts)):
        return
    hits, padded = np.zeros(count + WIDTH, CENTRE_HIT), np.resize(starts, count + WIDTH)
    run_kernel(frame.scene, stop, mode=CENTRE_RAYS, pixels=padded, count=count, centre_hits=hits)
    hits, geometry = hits[:count], frame.geometry

    flat_ends = np.cumsum(
        [len(p.mesh.faces) * len(p.to_world) for p in geometry.flat_placements if p.mesh]
    )
    instance_ends = 1 + np.cumsum([len(p.to_world) for p in geometry.instanced])
    in_flat = np.searchsorted(flat_ends, hits["primitive"], "right")
    instanced = len(flat_ends) + np.searchsorted(instance_ends, hits["instance"], "right")
    which = np.select([hits["instance"] == MISS, hits["instance"] == 0], [-1, in_flat], instanced)
    instance_sets = geometry.flat_placements + geometry.instanced
    facts = [(p.object_id, p.class_id, not p.shader.shadow_catcher) for p in instance_sets]
    object_id, class_id, is_seen = np.array([*facts, (0, 0, 0)])[which].T

    where = starts["record"]
    records["object_id"][where], records["class_id"][where] = (
        object_id * is_seen,
        class_id * is_seen,
    )
    for name in "depth", "distance":
        records[name][where] = np.where(
            is_seen, hits[name].astype(float) / frame.units.scale, MISS_DEPTH
        )
