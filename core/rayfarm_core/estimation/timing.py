"""Timing a part of some work, in CPU seconds, which other work on the machine hardly changes."""

import time
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")

_FIRST_PATHS = 1024
_MAX_GROWTH = 64


class PathSample(NamedTuple, Generic[T]):
    path_seconds: float
    paths: int
    value: T


def timed(function: Callable[..., T], *arguments: Any, **options: Any) -> tuple[T, float]:
    start, wall_start = time.thread_time(), time.perf_counter()
    value = function(*arguments, **options)
    # Windows counts CPU time in ticks of 16 ms, and so gives 0 for a short call.
    return value, time.thread_time() - start or time.perf_counter() - wall_start


def sample_paths(trace: Callable[[int], T], total: int, seconds: float) -> PathSample[T]:
    """Call `trace` with more and more of the `total` paths, until it takes about `seconds`."""
    paths = min(total, _FIRST_PATHS)
    while True:
        value, spent = timed(trace, paths)
        if paths == total or spent > seconds / 2:
            return PathSample(spent / max(paths, 1), paths, value)
        paths = min(total, int(paths * min(seconds / spent, _MAX_GROWTH)))
