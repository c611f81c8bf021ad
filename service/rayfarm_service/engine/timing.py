"""The engine's periods and deadlines, and the clock that they go by."""

import time
from dataclasses import dataclass

_LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    tick: float = 0.1
    checkpoint: float = 4.0
    retry: float = 1.0  # After a full disk or an unreachable store.
    nodes: float = 0.5
    health: float = 0.5
    silence: float = 15.0  # An actor that answers no health call for this long is frozen.
    start: float = 120.0  # The same until its first answer, and while kernels compile.
    # A living actor's task is taken for hung only after this long, and twice that the next time.
    task: float = 600.0
    load: float = 1800.0
    worker_disk: float = 30.0  # How long a worker with a full disk is set aside.
    rest: float = 120.0  # Idle time after which an autoscaler may have its nodes back.


class Clock:
    """It stands still while the server does, so a suspended server finds no worker overdue."""

    def __init__(self) -> None:
        self.now = 0.0
        self._last = time.monotonic()

    def advance(self) -> float:
        real = time.monotonic()
        self.now += min(real - self._last, _LONGEST_STEP)
        self._last = real
        return self.now
