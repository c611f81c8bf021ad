"""What a machine remembers between frames and jobs: parsed files, trees and textures."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from rayfarm_core.cancellation import Cancelled, current_stop_flag

T = TypeVar("T")


def cache_folder() -> Path:
    """Where compiled kernels are kept: the only place in the user's home that we write to."""
    if chosen := os.environ.get("RAYFARM_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rayfarm"


class Cache(Protocol):
    """What importers, assembly and the scene compiler need from a cache."""

    def get(
        self,
        key: Hashable,
        make: Callable[[], T],
        size: Callable[[T], int],
        sources: Iterable[str] = (),
    ) -> T:
        """Return the value for `key`, calling `make` if there is none.

        `sources` names what the value is derived from, such as assets' hashes, for eviction.
        """


class _Entry(NamedTuple):
    value: Any
    size: int
    sources: frozenset[str]


class LruCache:
    """Holds up to `max_bytes`, dropping the least recently used. Safe to share between threads."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._in_progress: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()

    def get(
        self,
        key: Hashable,
        make: Callable[[], T],
        size: Callable[[T], int],
        sources: Iterable[str] = (),
    ) -> T:
        """Return the value for `key`. Of the threads that ask at once, only one calls `make`."""
        current_stop_flag().raise_if_set()  # Every slow step of a load begins here.
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key].value
            others = self._in_progress.get(key)
            self._in_progress.setdefault(key, Future())
        if others and isinstance(others.exception(), Cancelled):  # That was another job's wish.
            return self.get(key, make, size, sources)
        if others:
            return others.result()
        try:
            value = make()
            self._keep(key, _Entry(value, size(value), frozenset(sources)))
        except BaseException as error:
            self._end_making(key).set_exception(error)
            raise
        self._end_making(key).set_result(value)
        return value

    def forget(self, source: str) -> None:
        """Drop everything that was made from this source, such as an asset's SHA-256."""
        with self._lock:
            for key in [key for key, entry in self._entries.items() if source in entry.sources]:
                self.bytes -= self._entries.pop(key).size

    def _end_making(self, key: Hashable) -> Future[Any]:
        with self._lock:
            return self._in_progress.pop(key)

    def _keep(self, key: Hashable, entry: _Entry) -> None:
        if entry.size > self.max_bytes:
            return
        with self._lock:
            self._entries[key] = entry
            self.bytes += entry.size
            while self.bytes > self.max_bytes:
                self.bytes -= self._entries.popitem(last=False)[1].size
