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

    def next_task(self, cores: int, farm_cores: int) -> Any:
        """Return a task, with its estimate in `seconds`, or None until more results are in."""


W = TypeVar("W", bound=TaskSource)


@dataclass(eq=False)
class QueueEntry(Generic[W]):
    id: str
    owner: str
    priority: int
    order: float  # Among equals, the lowest goes first.
    open_frame: Callable[[], W | None]  # Opens the next frame; None after the last.
    frames: list[ScheduledFrame[W]] = field(default_factory=list)  # The open ones.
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
    tasks: int = 0  # The assignments that are not loads.

    @property
    def slots(self) -> int:
        """A few tasks wait behind the running ones, so that no core waits for the network."""
        return self.cores + min(self.cores, max(2, self.cores // 4))


@dataclass(eq=False)
class Assignment(Generic[W]):
    machine: Machine[W]
    frame: ScheduledFrame[W]
    task: Any  # None means: load the frame.
    seconds: float  # The estimate.
    oversubscribe: bool = False  # Start at once, without waiting for a free core.
