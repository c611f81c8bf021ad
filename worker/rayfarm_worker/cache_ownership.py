"""Tracks which job owns a cache entry, so that deleting the job evicts the entry.

An entry derived from an asset is evicted with the asset. One derived from a job's own JSON, such
as an inline mesh's BVH, has no asset, and is tagged with the job.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rayfarm_core.cache import LruCache

T = TypeVar("T")

RECENT_JOBS = 64  # Few scenes come twice, so entries unused for this many jobs are evicted.


class CacheOwnership:
    def __init__(self, cache: LruCache) -> None:
        self.cache = cache
        self._entries: OrderedDict[str, set[Hashable]] = OrderedDict()  # Least recently used first.
        self._owners: dict[Hashable, str] = {}
        self._lock = threading.Lock()

    @contextmanager
    def loading(self, job: str) -> Iterator["JobCache"]:
        with self._lock:
            self._entries.setdefault(job, set())
            self._entries.move_to_end(job)
            old = list(self._entries)[:-RECENT_JOBS]
        self.evict_jobs(old)
        try:
            yield JobCache(self, job)
        finally:
            if job not in self._entries:  # The job was evicted during the load.
                self.cache.forget(_owner_tag(job))

    def record_created(self, key: Hashable, job: str) -> None:
        with self._lock:
            if job in self._entries:
                self._entries[job].add(key)
                self._owners[key] = job

    def record_used(self, key: Hashable) -> None:
        with self._lock:
            if owner := self._owners.get(key):
                self._entries.move_to_end(owner)

    def evict_jobs(self, jobs: Collection[str]) -> None:
        with self._lock:
            for job in self._entries.keys() & jobs:
                for key in self._entries.pop(job):
                    if self._owners.get(key) == job:
                        del self._owners[key]
                self.cache.forget(_owner_tag(job))


class JobCache:
    """A job's `Cache`: a view of the machine's, which tags the entries that the job creates."""

    def __init__(self, ownership: CacheOwnership, job: str) -> None:
        self.owns_everything = False  # Also tag the entries that are derived from assets.
        self._ownership = ownership
        self._job = job

    def get(
        self,
        key: Hashable,
        make: Callable[[], T],
        size: Callable[[T], int],
        sources: Iterable[str] = (),
    ) -> T:
        def tagged() -> Iterator[str]:  # It runs only after `make`, which may add to the sources.
            yield from (assets := list(sources))
            if self.owns_everything or not assets:
                self._ownership.record_created(key, self._job)
                yield _owner_tag(self._job)

        self._ownership.record_used(key)
        return self._ownership.cache.get(key, make, size, tagged())


def _owner_tag(job: str) -> str:
    return f"made for {job}"
