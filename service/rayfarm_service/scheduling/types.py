"""The scheduler's view of jobs, frames and machines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar


class TaskSource(Protocol):
    """One frame's tasks."""

    @property
    def remaining_seconds(self) -> float:
        """The core-seconds left: a guess until `measured`."""

    @property
    def measured(self) -> bool: ...

    def next_task(self, cores: int, machine: Machine[Any], farm_machines: int) -> Any:
        """Return a task for a machine among the frame's `cores`, or None until results are in.

        A task has the `cores` that it takes, and its estimate in core-`seconds`.
        """


W = TypeVar("W", bound=TaskSource)


@dataclass(eq=False)
class QueueEntry(Generic[W]):
    id: str
    owner: str
    priority: int
    order: float  # Among equals, the lowest goes first.
    open_frame: Callable[[], W | None]  # Opens the next frame; None after the last.
    frames: list[ScheduledFrame[W]] = field(default_factory=list)  # The open ones.
    is_opening: bool = False  # `open_frame` gave None only because the job is not ready yet.
    spent_seconds: float = 0.0
    in_flight: int = 0
    blocklist: set[str] = field(default_factory=set)  # Names of machines that keep failing it.
    isolate: bool = False  # After a crash, the job runs alone until one of its tasks succeeds.


@dataclass(eq=False)
class ScheduledFrame(Generic[W]):
    job: QueueEntry[W]
    work: W
    order: tuple[float, int]
    opened: float
    machines: dict[Machine[W], bool] = field(default_factory=dict)  # True once it is loaded there.
    cores: int = 0  # Of those machines.
    loaded_cores: int = 0  # Of those that take its tasks. A load can last minutes, if it compiles.
    load_seconds: float | None = None


@dataclass(eq=False)
class Machine(Generic[W]):
    name: str
    cores: int
    frames: set[ScheduledFrame[W]] = field(default_factory=set)
    assignments: set[Assignment[W]] = field(default_factory=set)
    busy_cores: int = 0  # Summed over its tasks, those that wait included.

    @property
    def slots(self) -> int:
        """Tasks go out until they take this many cores, so no core waits for the network."""
        return self.cores + min(self.cores, max(2, self.cores // 4))


@dataclass(eq=False)
class Assignment(Generic[W]):
    machine: Machine[W]
    frame: ScheduledFrame[W]
    task: Any  # None means: load the frame.
    seconds: float  # The estimate.
    oversubscribe: bool = False  # Start at once, without waiting for a free core.

    @property
    def cores(self) -> int:
        return int(self.task.cores) if self.task else 0
