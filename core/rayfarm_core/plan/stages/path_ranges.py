"""Numbered paths, handed out in ranges that are sized by their measured cost."""

from rayfarm_core.plan.stage import DEFAULT_PATH_SECONDS, TASK_SECONDS, TaskRequest

_UNMEASURED_PATHS = 1 << 14  # In a range, until the cost is known.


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
        wanted = _UNMEASURED_PATHS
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
