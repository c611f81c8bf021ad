"""The stage that makes the photon maps: batches of photons, then one task that indexes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.plan.batches import Batches
from rayfarm_core.plan.stage import PATH_SECONDS, Demand, Stage, State
from rayfarm_core.plan.tasks import Broadcast, IndexTask, PhotonTask, Result, Task

PHOTONS, MAPS = "photons", "photon_maps"
_INDEXING = 1.0  # The work of indexing a photon, where tracing it is 1.


class Photons(Stage):
    """The maps are too large for every checkpoint: the plan saves them once, by themselves."""

    def __init__(self, photons: int, caustic_photons: int) -> None:
        self.maps: Broadcast | None = None
        self._total = photons + caustic_photons
        self._batches = {False: Batches(0, photons), True: Batches(0, caustic_photons)}
        self._stored: dict[bool, dict[int, NDArray[Any]]] = {False: {}, True: {}}
        self._indexing = False

    @property
    def done(self) -> bool:
        return self.maps is not None

    @property
    def work(self) -> tuple[float, float]:
        left = 0 if self.done else self._left + self._total * _INDEXING
        return self._total * (1 + _INDEXING) - left, left

    @property
    def remaining_seconds(self) -> float | None:
        batches = self._batches[False]
        return self.work[1] * batches.path_seconds if batches.measured else None

    def photons(self) -> Broadcast:
        """In the order of their paths, so that the maps do not depend on how they were cut."""
        parts = {kind: [of[first] for first in sorted(of)] for kind, of in self._stored.items()}
        none = (parts[False] + parts[True])[0][:0]
        return {
            "global": np.concatenate([none, *parts[False]]),
            "caustic": np.concatenate([none, *parts[True]]),
        }

    def next_task(self, demand: Demand) -> Task | None:
        for caustic, batches in self._batches.items():
            if paths := batches.claim(demand):
                seconds = len(paths) * batches.path_seconds
                return PhotonTask(id=demand.task_id, seconds=seconds, paths=paths, caustic=caustic)
        if self._left or self._indexing:
            return None
        self._indexing = True
        seconds = self.remaining_seconds or self._total * PATH_SECONDS
        return IndexTask(id=demand.task_id, seconds=seconds, shared=PHOTONS)

    def commit(self, task: Task, result: Result) -> None:
        # Copies, since a result may be a view that pins a machine's shared memory.
        if isinstance(task, PhotonTask):
            self._stored[task.caustic][task.paths.start] = result.value.copy()
            self._batches[task.caustic].complete(task.paths, result.seconds)
        else:
            self.maps = {name: array.copy() for name, array in result.value.items()}
            self._stored.clear()

    def release(self, task: Task) -> None:
        if isinstance(task, PhotonTask):
            self._batches[task.caustic].release(task.paths)
        else:
            self._indexing = False

    @property
    def _left(self) -> int:
        return sum(batches.left for batches in self._batches.values())

    def snapshot(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass
