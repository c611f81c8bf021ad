"""The stage that publishes the photon maps: tasks trace photons, then one task indexes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.plan.stage import DEFAULT_PATH_SECONDS, Stage, TaskRequest
from rayfarm_core.plan.stages.path_ranges import PathRanges, split
from rayfarm_core.plan.tasks import Broadcast, Result, Task, TaskRunner

PHOTON_MAPS = "photon_maps"
_PHOTONS = "photons"  # Shared with the indexing task alone, and never saved.
_INDEXING_WEIGHT = 1.0  # The work of indexing a photon, where tracing it is 1.


@dataclass(frozen=True, eq=False, kw_only=True)
class PhotonTask(Task):
    """Trace photons of the global or the caustic map, and return those that were stored."""

    paths: range
    caustic: bool

    def run(self, runner: TaskRunner) -> NDArray[Any]:
        return np.concatenate(runner.map(self._trace, split(self.paths, self.cores)))

    def _trace(self, runner: TaskRunner, paths: range) -> NDArray[Any]:
        arguments = runner.scene, self.caustic, paths.start, len(paths)
        return runner.timed(runner.launch.trace_photons, *arguments, stop=runner.stop)


@dataclass(frozen=True, eq=False, kw_only=True)
class PhotonIndexTask(Task):
    """Build the photon maps from all the stored photons."""

    def run(self, runner: TaskRunner) -> Broadcast:
        photons = runner.shared[_PHOTONS]
        arguments = runner.scene, photons["global"], photons["caustic"]
        return runner.timed(runner.launch.index_photons, *arguments)


class PhotonStage(Stage):
    """Only the finished maps are checkpointed: an interrupted stage starts again."""

    def __init__(self, photons: int, caustic_photons: int) -> None:
        super().__init__()
        self._total = photons + caustic_photons
        # Both are keyed by whether the map is the caustic one.
        self._ranges = {False: PathRanges(0, photons), True: PathRanges(0, caustic_photons)}
        self._stored: dict[bool, dict[int, NDArray[Any]]] = {False: {}, True: {}}
        self._indexing = False

    @property
    def done(self) -> bool:
        return PHOTON_MAPS in self.published

    @property
    def work(self) -> tuple[float, float]:
        left = 0 if self.done else self._paths_left + self._total * _INDEXING_WEIGHT
        return self._total * (1 + _INDEXING_WEIGHT) - left, left

    @property
    def remaining_seconds(self) -> float | None:
        ranges = self._ranges[False]
        return self.work[1] * ranges.path_seconds if ranges.measured else None

    def next_task(self, request: TaskRequest) -> Task | None:
        for caustic, ranges in self._ranges.items():
            if paths := ranges.claim(request):
                return PhotonTask(
                    id=request.task_id,
                    seconds=len(paths) * ranges.path_seconds,
                    cores=ranges.cores_for(paths, request),
                    paths=paths,
                    caustic=caustic,
                )
        if self._paths_left or self._indexing:
            return None
        self._indexing = True
        seconds = self.remaining_seconds or self._total * DEFAULT_PATH_SECONDS
        return PhotonIndexTask(id=request.task_id, seconds=seconds, shared=(_PHOTONS,))

    def write(self, task: Task, result: Result) -> None:
        # Results are copied, since one may be a view that pins a machine's shared memory.
        if isinstance(task, PhotonTask):
            self._stored[task.caustic][task.paths.start] = result.value.copy()

    def commit(self, task: Task, result: Result) -> None:
        if isinstance(task, PhotonTask):
            self._ranges[task.caustic].complete(task.paths, result.seconds)
        else:
            self.published[PHOTON_MAPS] = {name: part.copy() for name, part in result.value.items()}
            self._stored.clear()

    def release(self, task: Task) -> None:
        if isinstance(task, PhotonTask):
            self._ranges[task.caustic].release(task.paths)
        else:
            self._indexing = False

    def shared(self, name: str) -> Broadcast | None:
        return self._sorted_photons() if name == _PHOTONS else super().shared(name)

    @property
    def _paths_left(self) -> int:
        return sum(ranges.left for ranges in self._ranges.values())

    def _sorted_photons(self) -> Broadcast:
        """Join the photons in path order, so that the maps do not depend on the tasks' sizes."""
        parts = {
            caustic: [by_first_path[first] for first in sorted(by_first_path)]
            for caustic, by_first_path in self._stored.items()
        }
        empty = parts[False][0][:0]
        return {
            "global": np.concatenate(parts[False]),
            "caustic": np.concatenate([empty, *parts[True]]),
        }
