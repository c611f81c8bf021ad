"""The interface of a frame's stages, and how long their tasks should last."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.tasks import Broadcast, Result, Task

TASK_SECONDS = 0.7  # Far above the cost of sending a task, yet short enough to cancel promptly.
MIN_TASK_SECONDS = 0.04
_MIN_SECONDS_PER_CORE = 0.1  # A task takes another core only for this much more work.
# With many takers, short tasks queue behind the plan, and on a farm behind the server's messages.
_PLAN_SECONDS, _SERVER_SECONDS = 0.002, 0.012
DEFAULT_PATH_SECONDS = 1e-6  # Assumed until a frame has been measured.

State = Mapping[str, Any]  # Arrays and numbers, for a checkpoint.


class Requester(NamedTuple):
    """The machine that asks for a task. The default is one thread of the plan's own process."""

    name: str | None = None  # A machine with a name keeps its tiles' sums for the next round.
    cores: int = 1  # One task may take them all.
    farm_machines: int = 0  # How many machines the server feeds.
    has_other_work: bool = False  # If so, no core waits for the end of this frame.


class TaskRequest(NamedTuple):
    """A scheduler's request for a task."""

    task_id: int
    cores: int  # The cores that work on this frame.
    seconds_left: float  # Until the job's time limit.
    machine: Requester

    @property
    def queueing_seconds(self) -> float:
        """How long it takes to give every taker one task."""
        in_plan = self.cores / self.machine.cores * _PLAN_SECONDS
        return max(in_plan, self.machine.farm_machines * _SERVER_SECONDS)

    def task_seconds(self, unclaimed_seconds: float, max_seconds: float = TASK_SECONDS) -> float:
        """Choose a task's core-seconds. Tasks shrink as the work runs out, so cores end together.

        This is guided self-scheduling (Polychronopoulos and Kuck 1987), with half of each share
        held back in case the estimate is poor. `max_seconds` is in wall time.
        """
        share, queueing = unclaimed_seconds / (2 * self.cores - 1), self.queueing_seconds
        if self.machine.has_other_work and self.seconds_left == math.inf:
            share = math.inf
        wall = min(max(share, MIN_TASK_SECONDS, queueing / 2), max(max_seconds, 2 * queueing))
        return wall * self.machine.cores

    def cores_for(self, seconds: float) -> int:
        """The cores that a task of so many core-seconds should take."""
        return max(1, min(int(seconds / _MIN_SECONDS_PER_CORE), self.machine.cores))


class Stage(ABC):
    """Tasks that may run in parallel. A stage starts when the one before it is done.

    `prepare`, `write` and `shared` do the slow work. They run one at a time, but `next_task`,
    `finish_now` and the properties may run meanwhile, so they must change nothing that those use.
    """

    def __init__(self) -> None:
        # Data for later stages' tasks, by name. A name is set once, and its value never changes.
        # The first checkpoint after that saves the value, and resuming puts it back here.
        self.published: dict[str, Broadcast] = {}
        self.warnings: list[str] = []

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @property
    @abstractmethod
    def work(self) -> tuple[float, float]:
        """The work done and the work left, in units of about one camera path."""

    @property
    def remaining_seconds(self) -> float | None:
        """The time that one core would need, or None until the stage has been measured."""
        return None

    @abstractmethod
    def next_task(self, request: TaskRequest) -> Task | None:
        """Claim some work, or return None if there is none until a result comes in."""

    def prepare(self, task: Any) -> Task:
        """Return the task with the pixels that it needs from the film."""
        return task

    def write(self, task: Any, result: Result) -> None:
        """Store the bulk of a task's result. `commit` follows, with no snapshot in between."""
        return

    @abstractmethod
    def commit(self, task: Any, result: Result) -> None:
        """Count a task as done, at most once."""

    @abstractmethod
    def release(self, task: Any) -> None:
        """Make a lost task's work available again."""

    def abort(self, task: Any) -> None:
        """Release a task whose `write` or `commit` raised."""
        self.release(task)

    def shared(self, name: str) -> Broadcast | None:
        """The data of this name, if it is this stage's."""
        return self.published.get(name)

    def superseded(self, names: set[str]) -> set[str]:
        """Those of some names that the stage has shared, and now no longer holds."""
        return set()

    def snapshot(self) -> State:
        """Copy what `restore` needs, apart from `published`. Tasks in flight count as lost."""
        return {}

    def restore(self, state: State) -> None:
        """Go back to a snapshot, whose values are now all arrays."""
        return

    def finish_now(self) -> None:
        """Lower the frame's sample count as far as possible, if this stage decides that count."""
        return

    def film_info(self) -> dict[str, Any]:
        """The fields of `FilmInfo` that this stage decides. An earlier stage's take precedence."""
        return {}

    def add_to_preview(self, pixels: NDArray[np.void], rect: Rect, stride: int) -> None:
        """Add what the stage has rendered outside the tiles to a copy of their pixels."""
        return
