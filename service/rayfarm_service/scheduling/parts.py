"""What the scheduler knows of jobs, frames and machines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar


class Work(Protocol):
    """One frame's tasks."""

    @property
    def remaining_seconds(self) -> float:
        """On one core. A guess until `measured`."""

    @property
    def measured(self) -> bool: ...

    def next_task(self, cores: int, farm_cores: int) -> Any:
        """A task, with its estimate in `seconds`, or None until more results are in."""


W = TypeVar("W", bound=Work)


@dataclass(eq=False)
class Job(Generic[W]):
    id: str
    owner: str
    priority: int
    order: float  # Among equals, the lowest goes first.
    open_frame: Callable[[], W | None]  # The next frame in turn, or None after the last.
    frames: list[Frame[W]] = field(default_factory=list)  # Those that are open.
    spent_seconds: float = 0.0
    in_flight: int = 0
    barred: set[str] = field(default_factory=set)  # Names of machines that keep failing it.
    suspect: bool = False  # It was there when an actor crashed, so it runs alone for a while.


@dataclass(eq=False)
class Frame(Generic[W]):
    job: Job[W]
    work: W
    order: tuple[float, int]
    opened: float
    machines: dict[Machine[W], bool] = field(default_factory=dict)  # True once it is loaded there.
    cores: int = 0  # Of those machines.
    load_seconds: float | None = None


@dataclass(eq=False)
class Machine(Generic[W]):
    name: str
    cores: int
    frames: set[Frame[W]] = field(default_factory=set)
    assignments: set[Assignment[W]] = field(default_factory=set)
    tasks: int = 0  # The assignments that are not loads.

    @property
    def slots(self) -> int:
        """A few tasks wait behind the running ones, so that no core waits for the network."""
        return self.cores + min(self.cores, max(2, self.cores // 4))


@dataclass(eq=False)
class Assignment(Generic[W]):
    machine: Machine[W]
    frame: Frame[W]
    task: Any  # None means: load the frame.
    seconds: float  # The estimate.
    express: bool = False  # It starts at once, beside the running tasks, and not after them.
