"""Numbered paths from the lights, handed out in batches that are sized by what they cost."""

from rayfarm_core.plan.stage import PATH_SECONDS, TASK_SECONDS, Demand

_UNMEASURED_PATHS = 1 << 14


class Batches:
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
        return max(self._seconds / self._timed_paths, 1e-9) if self.measured else PATH_SECONDS

    def claim(self, demand: Demand, longest: float = TASK_SECONDS) -> range | None:
        if not self._unclaimed:
            return None
        wanted = _UNMEASURED_PATHS
        if self.measured:
            seconds = demand.task_seconds(self._unclaimed * self.path_seconds, longest)
            wanted = max(1, int(seconds / self.path_seconds))
        if self.lost:
            lost = self.lost.pop()
            batch = lost[:wanted]
            self.lost += [lost[wanted:]] if len(lost) > wanted else []
        else:
            batch = range(self.next, self.stop)[:wanted]
            self.next = batch.stop
        self.claimed.add(batch)
        return batch

    def complete(self, batch: range, seconds: float) -> None:
        self.claimed.remove(batch)
        # The past fades, since the first small batches were mostly overhead.
        self._seconds = self._seconds / 2 + seconds
        self._timed_paths = self._timed_paths // 2 + len(batch)

    def release(self, batch: range) -> None:
        self.claimed.remove(batch)
        self.lost.append(batch)

    @property
    def _unclaimed(self) -> int:
        return self.stop - self.next + sum(map(len, self.lost))
