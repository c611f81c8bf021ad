"""One prepass in progress: tasks trace its paths, and then one task finishes it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rayfarm_core.plan.stage import TaskRequest
from rayfarm_core.plan.stages.path_ranges import PathRanges, split
from rayfarm_core.plan.tasks import Broadcast, Result, Task, TaskRunner
from rayfarm_core.prepass import Prepass

_FINISHING_SHARE = 0.2  # The time to finish a prepass, as a guessed share of the time to trace it.


def parts_name(prepass: Prepass) -> str:
    return f"{prepass.name}.parts"


@dataclass(frozen=True, eq=False, kw_only=True)
class PrepassTask(Task):
    """Trace some paths of a prepass or, with no `paths`, make its result from all the parts."""

    prepass: Prepass
    inputs: tuple[Prepass, ...]
    paths: range | None

    def run(self, runner: TaskRunner) -> Broadcast:
        launch, inputs = runner.launch, {one.kind: runner.shared[one.name] for one in self.inputs}
        if self.paths is None:
            parts = runner.shared[parts_name(self.prepass)]
            return runner.timed(launch.finish_prepass, runner.scene, self.prepass, parts, inputs)

        def trace(core: TaskRunner, paths: range) -> Broadcast:
            arguments = core.scene, self.prepass, paths, inputs
            return core.timed(launch.trace_prepass, *arguments, stop=core.stop)

        return _combined(self.prepass, runner.map(trace, split(self.paths, self.cores)))


class PrepassBuild:
    def __init__(self, prepass: Prepass, inputs: tuple[Prepass, ...]) -> None:
        self.prepass, self.inputs = prepass, inputs
        self.ranges = PathRanges(0, prepass.paths)
        self._parts: dict[int, Broadcast] = {}  # By first path. Sums are all kept under 0.
        self._finishing = False

    @property
    def has_tasks_in_flight(self) -> bool:
        return self._finishing or bool(self.ranges.claimed)

    def next_task(self, request: TaskRequest) -> PrepassTask | None:
        shared = tuple(each.name for each in self.inputs)
        if paths := self.ranges.claim(request):
            weight = float(len(paths))
        elif self.ranges.left or self._finishing:
            return None
        else:
            self._finishing, weight = True, _FINISHING_SHARE * self.prepass.paths
            shared += (parts_name(self.prepass),)
        return PrepassTask(
            id=request.task_id,
            seconds=weight * self.ranges.path_seconds,
            cores=self.ranges.cores_for(paths, request) if paths else 1,
            shared=shared,
            prepass=self.prepass,
            inputs=self.inputs,
            paths=paths,
        )

    def add_part(self, paths: range, result: Result) -> None:
        if self.prepass.is_summed and self._parts:
            for name, sums in self._parts[0].items():
                sums += result.value[name]
        else:
            self._parts[0 if self.prepass.is_summed else paths.start] = copy_of(result.value)

    def release(self, task: PrepassTask) -> None:
        if task.paths is None:
            self._finishing = False
        else:
            self.ranges.release(task.paths)

    def parts(self) -> Broadcast:
        """All the tasks' parts as one, which does not depend on the tasks' sizes or order."""
        parts = [self._parts[first] for first in sorted(self._parts)]
        self._parts = {0: _combined(self.prepass, parts)}
        return self._parts[0]


def _combined(prepass: Prepass, parts: Sequence[Broadcast]) -> Broadcast:
    """Make one part of the parts of consecutive ranges."""
    if len(parts) == 1:
        return parts[0]
    if not prepass.is_summed:
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    total = copy_of(parts[0])
    for part in parts[1:]:
        for name, sums in total.items():
            sums += part[name]
    return total


def copy_of(data: Broadcast) -> Broadcast:
    """A result may be a view that pins a machine's shared memory."""
    return {name: array.copy() for name, array in data.items()}
