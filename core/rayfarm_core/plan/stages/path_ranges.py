"""Numbered paths, handed out in ranges that are sized by their measured cost."""

from itertools import pairwise

from rayfarm_core.plan.stage import DEFAULT_PATH_SECONDS, TASK_SECONDS, TaskRequest

_UNMEASURED_PATHS = 1 << 14  # For each core of a task, until the cost is known.


def split(paths: range, parts: int) -> list[range]:
    """Cut the paths into consecutive ranges of about equal length, none of them empty."""
    parts = min(parts, len(paths))
    edges = [len(paths) * index // parts for index in range(parts + 1)]
    return [paths[start:stop] for start, stop in pairwise(edges)]


class PathRanges:
    def __init__(self, first: int, stop: int) -> None:
        self.next, self.stop = first, stop
        self.lost: list[range] = []
        self.claimed: set[range] = set()
        self._seconds, self._timed_paths = 0.0, 0

    @property
    def left(self) -> int:
        return self._unclaimed + sum(map(len, self.claimed))

    @property
    def measured(self) -> bool:
        return self._timed_paths > 0

    @property
    def path_seconds(self) -> float:
        if not self.measured:
            return DEFAULT_PATH_SECONDS
        return max(self._seconds / self._timed_paths, 1e-9)

    def claim(self, request: TaskRequest, max_seconds: float = TASK_SECONDS) -> range | None:
        if not self._unclaimed:
            return None
        wanted = _UNMEASURED_PATHS * request.machine.cores
        if self.measured:
            seconds = request.task_seconds(self._unclaimed * self.path_seconds, max_seconds)
            wanted = max(1, int(seconds / self.path_seconds))
        if self.lost:
            lost = self.lost.pop()
            paths = lost[:wanted]
            self.lost += [lost[wanted:]] if len(lost) > wanted else []
        else:
            paths = range(self.next, self.stop)[:wanted]
            self.next = paths.stop
        self.claimed.add(paths)
        return paths

    def cores_for(self, paths: range, request: TaskRequest) -> int:
        if not self.measured:
            return -(-len(paths) // _UNMEASURED_PATHS)
        return request.cores_for(len(paths) * self.path_seconds)

    def complete(self, paths: range, seconds: float) -> None:
        self.claimed.remove(paths)
        # Older timings decay, since the first small ranges were mostly overhead.
        self._seconds = self._seconds / 2 + seconds
        self._timed_paths = self._timed_paths // 2 + len(paths)

    def release(self, paths: range) -> None:
        self.claimed.remove(paths)
        self.lost.append(paths)

    @property
    def _unclaimed(self) -> int:
        return self.stop - self.next + sum(map(len, self.lost))
