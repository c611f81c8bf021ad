"""Stopping long work from another thread: kernels, BVH builds and the parsers' subprocesses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np


class Cancelled(Exception):
    """The stop flag was set, so the call's output is incomplete."""


class StopFlag:
    """Set it from any thread; a running kernel raises Cancelled within milliseconds."""

    def __init__(self) -> None:
        self.array = np.zeros(1, np.int32)
        self._callbacks: list[Callable[[], object]] = []

    def set(self) -> None:
        self.array[0] = 1
        for callback in self._callbacks.copy():
            callback()

    def raise_if_set(self) -> None:
        if self.array[0]:
            raise Cancelled

    @contextmanager
    def interrupting(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Call `interrupt` if the flag is set during the block, which then raises Cancelled."""
        self._callbacks.append(interrupt)
        try:
            self.raise_if_set()
            yield
        finally:
            self._callbacks.remove(interrupt)
            self.raise_if_set()


_current: ContextVar[StopFlag | None] = ContextVar("stop flag", default=None)


@contextmanager
def stopped_by(flag: StopFlag) -> Iterator[None]:
    """Let the flag stop the loading of a scene within the block."""
    token = _current.set(flag)
    try:
        yield
    finally:
        _current.reset(token)


def current_stop_flag() -> StopFlag:
    """The flag of the enclosing `stopped_by`, or else one that nothing sets."""
    return _current.get() or StopFlag()
