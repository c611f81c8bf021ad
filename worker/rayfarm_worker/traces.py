"""Which cached things came from which job's own JSON, so that they can go when the job does.

What is made from an asset goes with the asset. An inline mesh has nothing but its job.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rayfarm_core.cache import Cache

T = TypeVar("T")

RECENT_JOBS = 64  # Few scenes come twice: what no job has asked for since then only takes up room.


class Traces:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self._made: OrderedDict[str, set[Hashable]] = OrderedDict()  # Least recently used first.
        self._makers: dict[Hashable, str] = {}
        self._lock = threading.Lock()

    @contextmanager
    def loading(self, job: str) -> Iterator["JobCache"]:
        with self._lock:
            self._made.setdefault(job, set())
            self._made.move_to_end(job)
            old = list(self._made)[:-RECENT_JOBS]
        self.erase(old)
        try:
            yield JobCache(self, job)
        finally:
            if job not in self._made:  # It was erased meanwhile.
                self.cache.forget(_mark(job))

    def note_made(self, key: Hashable, job: str) -> None:
        with self._lock:
            if job in self._made:
                self._made[job].add(key)
                self._makers[key] = job

    def note_wanted(self, key: Hashable) -> None:
        with self._lock:
            if maker := self._makers.get(key):
                self._made.move_to_end(maker)

    def erase(self, jobs: Collection[str]) -> None:
        with self._lock:
            for job in self._made.keys() & jobs:
                for key in self._made.pop(job):
                    if self._makers.get(key) == job:
                        del self._makers[key]
                self.cache.forget(_mark(job))


class JobCache(Cache):
    """A job's door to the machine's cache, which marks what the job puts there."""

    def __init__(self, traces: Traces, job: str) -> None:
        super().__init__(traces.cache.max_bytes)
        self.marks_everything = False  # Not only what is made from no asset.
        self._traces = traces
        self._job = job

    def get(
        self,
        key: Hashable,
        make: Callable[[], T],
        size: Callable[[T], int],
        sources: Iterable[str] = (),
    ) -> T:
        def marked() -> Iterator[str]:  # It runs only after `make`, which may add to the sources.
            yield from (assets := list(sources))
            if self.marks_everything or not assets:
                self._traces.note_made(key, self._job)
                yield _mark(self._job)

        self._traces.note_wanted(key)
        return self._traces.cache.get(key, make, size, marked())


def _mark(job: str) -> str:
    return f"made for {job}"
