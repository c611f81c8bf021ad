"""Upper bounds on an owner's unfinished jobs and their bytes, which spare most submissions a scan.

A bound is the owner's last exact total, plus all that any owner has added since. A check that its
bound passes needs no query, so its cost does not grow with the queue.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any


class OwnerTotals:
    """One total for each owner. `lock` is the database's, and is held while anything is added."""

    def __init__(self, lock: AbstractContextManager[Any]) -> None:
        self._lock = lock
        self._added = 0
        self._offsets: dict[str, int] = {}  # Each owner's last exact total, less `_added` then.

    def add(self, amount: int) -> None:
        """Note a rise. A fall needs no note, since the bound stays true."""
        with self._lock:
            self._added += amount

    def exact_unless_within(self, owner: str, limit: int, measure: Callable[[], int]) -> int:
        """Return a bound if that is at most `limit`, and otherwise the exact total."""
        if owner in self._offsets and (bound := self._offsets[owner] + self._added) <= limit:
            return bound
        with self._lock:
            total = measure()
            self._offsets[owner] = total - self._added
        return total
