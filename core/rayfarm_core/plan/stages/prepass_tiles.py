"""The tile stage of a frame that has prepasses."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rayfarm_core.plan.stage import TaskRequest
from rayfarm_core.plan.stages.prepass_build import PrepassTask
from rayfarm_core.plan.stages.prepasses import Prepasses
from rayfarm_core.plan.stages.tile_progress import ALL_TILES
from rayfarm_core.plan.stages.tile_task import TileTask
from rayfarm_core.plan.stages.tiles import TileStage
from rayfarm_core.plan.tasks import Broadcast, Result, Task
from rayfarm_core.prepass import Prepass


class PrepassTileStage(TileStage):
    """A round ends where a prepass begins, and that prepass is built while the round runs.

    A round that would be too short to repay its overhead waits for more prepasses instead.
    """

    def __init__(self, *arguments: Any, schedule: Sequence[Prepass], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._prepasses = Prepasses(schedule)
        self._ready_until = self.samples
        self._wanted_until = 0  # It never falls, so that no build is begun in vain.

    @property
    def done(self) -> bool:
        return super().done and not self._prepasses.has_tasks_in_flight

    @property
    def remaining_seconds(self) -> float | None:
        if (seconds := super().remaining_seconds) is None:
            return None
        return seconds + self._prepasses.remaining_seconds(self._target, self.samples)

    def next_task(self, request: TaskRequest) -> Task | None:
        unfinished = self.progress.samples_needed(ALL_TILES, self.samples) > 0
        lowest = int(self.progress.samples_done[unfinished].min(initial=self.samples))
        self._wanted_until = max(self._wanted_until, self._min_next_target(request))
        wanted = range(lowest, min(self._wanted_until, self.samples))
        if prepass_task := self._prepasses.next_task(request, wanted):
            return prepass_task
        self._ready_until = self._prepasses.ready_until(range(lowest, self.samples))
        if self._ready_until < self._target:  # As after resuming.
            return None
        if not isinstance(task := super().next_task(request), TileTask):
            return None
        first = max(int(task.samples_done.min()), lowest)
        used = self._prepasses.used_by(range(first, task.samples))
        return replace(task, prepasses=used, shared=(*task.shared, *(each.name for each in used)))

    def prepare(self, task: Any) -> Task:
        return task if isinstance(task, PrepassTask) else super().prepare(task)

    def write(self, task: Any, result: Result) -> None:
        if isinstance(task, PrepassTask):
            self._prepasses.write(task, result)
        else:
            super().write(task, result)

    def commit(self, task: Any, result: Result) -> None:
        if isinstance(task, PrepassTask):
            self._prepasses.commit(task, result)
        else:
            super().commit(task, result)

    def release(self, task: Any) -> None:
        if isinstance(task, PrepassTask):
            self._prepasses.release(task)
        else:
            super().release(task)

    def abort(self, task: Any) -> None:
        if isinstance(task, PrepassTask):
            self._prepasses.release(task)
        else:
            super().abort(task)

    def shared(self, name: str) -> Broadcast | None:
        return self._prepasses.shared(name)

    def superseded(self, names: set[str]) -> set[str]:
        return names - self._prepasses.names()

    def _min_next_target(self, request: TaskRequest) -> int:
        if not self.measured or request.seconds_left < math.inf:
            return self._target + 1
        more = math.ceil(self._round_overhead_seconds(request) / self._sample_seconds(request))
        return self._prepasses.affordable_until(range(self._target, self._target + more))

    def _must_wait(self) -> bool:
        return self._ready_until < min(self._wanted_until, self.samples) or super()._must_wait()

    def _max_target(self) -> int:
        return min(self._ready_until, self.samples)
