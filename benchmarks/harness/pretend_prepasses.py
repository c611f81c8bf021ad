"""Stand-ins for prepasses, on their real schedule and with about their real sizes.

Guiding's pilot declines unless `guiding` is true, and there are photons only if `caustics` is.
"""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.assembly.world import World
from rayfarm_core.launch import list_prepasses
from rayfarm_core.plan.stages.prepass_build import PrepassTask
from rayfarm_core.prepass import EVERY_SAMPLE, VALID_UNTIL, Prepass
from rayfarm_core.scene import Render

MAX_TRACED_PATHS = 1 << 21  # Of one prepass.


class Costs(NamedTuple):
    bytes_per_path: int
    max_part_bytes: int  # Of all a prepass's parts.
    finishing_seconds_per_byte: float
    result_bytes: int


# As measured on a room lit through a door's gap, and on the reference scene `outdoor`.
COSTS = {
    "guiding": Costs(90, 50_000_000, 12e-9, 300_000),
    "caustic_aim": Costs(5, 5_000_000, 6e-9, 300_000),
    "caustics": Costs(6, 48_000_000, 2e-9, 25_000_000),
}


def schedule(world: World) -> tuple[Prepass, ...]:
    has_photons = world.render.integrator.caustics is True
    caustics = SimpleNamespace(aim={"pairs": [None]}) if has_photons else None
    return list_prepasses(SimpleNamespace(world=world, caustics=caustics))


def run(
    task: PrepassTask, render: Render, shared: Any, path_seconds: float
) -> tuple[dict[str, Any], float]:
    """Return what the task would, and its seconds."""
    costs, total = COSTS[task.prepass.kind], task.prepass.paths
    if task.paths is not None:
        share = len(task.paths) / total
        size = share * min(costs.bytes_per_path * total, costs.max_part_bytes)
        seconds = share * min(total, MAX_TRACED_PATHS) * path_seconds
        return {"parts": np.zeros(int(size), np.uint8)}, seconds
    if task.prepass.kind == "guiding" and render.integrator.guiding is not True:
        return {VALID_UNTIL: np.array(EVERY_SAMPLE)}, 0.001
    seconds = shared[-1]["parts"].nbytes * costs.finishing_seconds_per_byte
    return {"result": np.zeros(costs.result_bytes, np.uint8)}, seconds
