"""The engine's periods and deadlines, and its clock."""

import time
from dataclasses import dataclass

_MAX_STEP_SECONDS = 2.0


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    tick: float = 0.1
    checkpoint: float = 4.0
    retry: float = 1.0  # After a full disk or an unreachable store.
    nodes: float = 0.5
    heartbeat: float = 0.5
    heartbeat_timeout: float = 15.0  # An actor that answers no heartbeat for this long is lost.
    start: float = 120.0  # The timeout of the first heartbeat, and of any while kernels compile.
    # Deadlines on an actor that still answers heartbeats. They double after a job's timeout.
    task: float = 600.0
    load: float = 1800.0
    worker_disk: float = 30.0  # How long a worker with a full disk is quarantined.
    scale_down: float = 120.0  # Idle time after which an autoscaler may remove the nodes.


class Clock:
    """Monotonic time that skips a suspension of the server, so that no worker times out then."""

    def __init__(self) -> None:
        self.now = 0.0
        self._last = time.monotonic()

    def advance(self) -> float:
        real = time.monotonic()
        self.now += min(real - self._last, _MAX_STEP_SECONDS)
        self._last = real
        return self.now
