"""What all the stages of a frame have in common, and how long their tasks should last."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from rayfarm_core.plan.tasks import Result, Task

TASK_SECONDS = 0.7  # Long beside the cost of sending a task, short beside a user's patience.
SHORTEST_TASK_SECONDS = 0.04
SCHEDULER_SECONDS = 0.002  # For each task. With many cores, shorter tasks would queue behind it.
PATH_SECONDS = 1e-6  # Assumed until a frame has been measured.

State = Mapping[str, Any]  # Arrays and numbers, for a checkpoint.


class Demand(NamedTuple):
    """A scheduler's request for a task."""

    task_id: int
    cores: int  # That serve this frame.
    farm_cores: int  # That the same scheduler feeds.
    seconds_left: float  # Of a time limit.

    def task_seconds(self, unclaimed_seconds: float, longest: float = TASK_SECONDS) -> float:
        """Tasks shrink as the work runs out, so that all cores end together.

        This is guided self-scheduling (Polychronopoulos and Kuck 1987), with half of each share
        held back against poor estimates.
        """
        queueing = self.farm_cores * SCHEDULER_SECONDS
        share = unclaimed_seconds / (2 * self.cores - 1)
        return min(max(share, SHORTEST_TASK_SECONDS, queueing / 2), max(longest, 2 * queueing))


class Stage(ABC):
    """Tasks that may run side by side. A stage starts when the one before it is done."""

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @property
    @abstractmethod
    def work(self) -> tuple[float, float]:
        """What is done and what is left, in units of about one camera path."""

    @property
    def remaining_seconds(self) -> float | None:
        """On one core, if the stage has been measured."""
        return None

    @abstractmethod
    def next_task(self, demand: Demand) -> Task | None: ...

    @abstractmethod
    def commit(self, task: Any, result: Result) -> None:
        """Called at most once for a task. If it raises, `release` follows."""

    @abstractmethod
    def release(self, task: Any) -> None: ...

    @abstractmethod
    def snapshot(self) -> State:
        """A copy of what `restore` needs, with the tasks in flight counted as lost."""

    @abstractmethod
    def restore(self, state: State) -> None: ...
