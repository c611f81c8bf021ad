"""Which prepasses a range of samples needs, and the building and keeping of their results.

Results are in no checkpoint. They are pure functions of the scene, so a frame that resumes or is
extended builds again those that its remaining samples need.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from rayfarm_core.plan.stage import DEFAULT_PATH_SECONDS, TaskRequest
from rayfarm_core.plan.stages.prepass_build import PrepassBuild, PrepassTask, copy_of, parts_name
from rayfarm_core.plan.tasks import Broadcast, Result
from rayfarm_core.prepass import VALID_UNTIL, Prepass

_MAX_PATHS_AHEAD = 1 << 21  # It bounds the memory of results that no round has reached.


def _first_sample(prepass: Prepass) -> int:
    return prepass.first_sample


class Prepasses:
    def __init__(self, schedule: Sequence[Prepass]) -> None:
        """`schedule` is in the order of `first_sample`."""
        self._set_schedule(schedule)
        self._results: dict[Prepass, Broadcast] = {}
        self._builds: dict[Prepass, PrepassBuild] = {}
        self._path_seconds = DEFAULT_PATH_SECONDS

    @property
    def has_tasks_in_flight(self) -> bool:
        return any(build.has_tasks_in_flight for build in self._builds.values())

    def used_by(self, samples: range) -> tuple[Prepass, ...]:
        """The prepasses whose results the tiles read for these samples."""
        return tuple(each for each in self._current(samples) if each.is_for_tiles)

    def ready_until(self, samples: range) -> int:
        """The first of these samples that cannot be rendered yet, or else their end."""
        first, end = samples.start, min(samples.start + 1, samples.stop)
        while first < end:
            if any(each not in self._results for each in self.used_by(range(first, end))):
                return first
            later = bisect_right(self._schedule, first, key=_first_sample)
            if later == len(self._schedule):
                break
            first = self._schedule[later].first_sample
            end = min(first + 1, samples.stop)
        return samples.stop

    def affordable_until(self, samples: range) -> int:
        """The end of those samples whose prepasses may be built ahead of the first."""
        first = bisect_right(self._schedule, samples.start, key=_first_sample)
        end = bisect_right(self._paths_before, self._paths_before[first] + _MAX_PATHS_AHEAD) - 1
        return min([samples.stop, *(each.first_sample for each in self._schedule[end : end + 1])])

    def next_task(self, request: TaskRequest, samples: range) -> PrepassTask | None:
        """Claim work toward what these samples need, and forget what only earlier ones did."""
        missing = self._missing(samples)
        self._builds = {
            prepass: build
            for prepass, build in self._builds.items()
            if prepass in missing or build.has_tasks_in_flight
        }
        kept = {*self._current(samples)}
        kept.update(each for reader in (*missing, *self._builds) for each in self._inputs[reader])
        for each in self._results.keys() - kept:
            if each.first_sample <= samples.start:
                del self._results[each]
        for prepass in sorted(missing, key=_first_sample):
            inputs = self._inputs[prepass]
            if all(each in self._results for each in inputs):
                build = self._builds.setdefault(prepass, PrepassBuild(prepass, inputs))
                if task := build.next_task(request):
                    return task
        return None

    def write(self, task: PrepassTask, result: Result) -> None:
        if task.paths is not None:
            self._builds[task.prepass].add_part(task.paths, result)

    def commit(self, task: PrepassTask, result: Result) -> None:
        build = self._builds[task.prepass]
        if task.paths is None:
            self._results[task.prepass] = copy_of(result.value)
            del self._builds[task.prepass]
            if VALID_UNTIL in result.value:
                self._skip_after(task.prepass, int(result.value[VALID_UNTIL]))
        else:
            build.ranges.complete(task.paths, result.seconds)
            self._path_seconds = build.ranges.path_seconds

    def release(self, task: PrepassTask) -> None:
        self._builds[task.prepass].release(task)

    def names(self) -> set[str]:
        """The names that `shared` answers to."""
        return {*(each.name for each in self._results), *map(parts_name, self._builds)}

    def shared(self, name: str) -> Broadcast | None:
        # Copies, since `next_task` may change either meanwhile.
        builds, results = self._builds.copy(), self._results.copy()
        for prepass, build in builds.items():
            if name == parts_name(prepass):
                return build.parts()
        return next((data for each, data in results.items() if each.name == name), None)

    def remaining_seconds(self, started_until: int, samples: int) -> float:
        """The time for the builds in progress, and for those after `started_until`."""
        first = bisect_right(self._schedule, started_until, key=_first_sample)
        end = max(first, bisect_left(self._schedule, samples, key=_first_sample))
        paths = self._paths_before[end] - self._paths_before[first]
        paths += sum(build.ranges.left for build in self._builds.values())
        return paths * self._path_seconds

    def _set_schedule(self, schedule: Sequence[Prepass]) -> None:
        self._schedule = schedule
        self._paths_before = [0, *accumulate(each.paths for each in schedule)]
        self._by_kind: dict[str, list[Prepass]] = {}
        self._inputs: dict[Prepass, tuple[Prepass, ...]] = {}
        for each in schedule:
            earlier = (self._by_kind[kind] for kind in each.reads if kind in self._by_kind)
            self._inputs[each] = tuple(of_kind[-1] for of_kind in earlier)
            self._by_kind.setdefault(each.kind, []).append(each)

    def _skip_after(self, prepass: Prepass, until: int) -> None:
        """Those that are built or begun stay in the schedule, since tasks may name them."""
        of_kind = self._by_kind[prepass.kind]
        later = of_kind[of_kind.index(prepass) + 1 :]
        skipped = {each for each in later if each.first_sample < until}
        skipped -= {*self._results, *self._builds}
        self._set_schedule([each for each in self._schedule if each not in skipped])

    def _current(self, samples: range) -> list[Prepass]:
        """Of each kind, the last prepass at or before the first sample, and those that follow."""
        found = []
        for of_kind in self._by_kind.values() if samples else ():
            first = max(bisect_right(of_kind, samples.start, key=_first_sample) - 1, 0)
            found += of_kind[first : bisect_left(of_kind, samples.stop, key=_first_sample)]
        return found

    def _missing(self, samples: range) -> list[Prepass]:
        """The prepasses to build for these samples, with those that they read in turn."""
        missing, pending = [], list(self.used_by(samples))
        while pending:
            if (prepass := pending.pop()) not in self._results and prepass not in missing:
                missing.append(prepass)
                pending += self._inputs[prepass]
        return missing
