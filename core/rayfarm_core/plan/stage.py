"""The interface of a frame's stages, and how long their tasks should last."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.tasks import Broadcast, Result, Task

TASK_SECONDS = 0.7  # Far above the cost of sending a task, yet short enough to cancel promptly.
MIN_TASK_SECONDS = 0.04
SCHEDULER_SECONDS = 0.002  # Its time for each task. With many cores, short tasks queue behind it.
DEFAULT_PATH_SECONDS = 1e-6  # Assumed until a frame has been measured.

State = Mapping[str, Any]  # Arrays and numbers, for a checkpoint.


class TaskRequest(NamedTuple):
    """A scheduler's request for a task."""

    task_id: int
    cores: int  # The cores that work on this frame.
    farm_cores: int  # All the cores that the scheduler feeds.
    seconds_left: float  # Until the job's time limit.

    def task_seconds(self, unclaimed_seconds: float, max_seconds: float = TASK_SECONDS) -> float:
        """Choose a task's duration. Tasks shrink as the work runs out, so cores end together.

        This is guided self-scheduling (Polychronopoulos and Kuck 1987), with half of each share
        held back in case the estimate is poor.
        """
        queueing = self.farm_cores * SCHEDULER_SECONDS
        share = unclaimed_seconds / (2 * self.cores - 1)
        return min(max(share, MIN_TASK_SECONDS, queueing / 2), max(max_seconds, 2 * queueing))


class Stage(ABC):
    """Tasks that may run in parallel. A stage starts when the one before it is done."""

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

    @abstractmethod
    def commit(self, task: Any, result: Result) -> None:
        """Take in a task's result, at most once. If this raises, `release` follows."""

    @abstractmethod
    def release(self, task: Any) -> None:
        """Make a lost task's work available again."""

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
