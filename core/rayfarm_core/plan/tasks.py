"""Tasks and their results, which travel between a plan and its workers. All of them pickle."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect

T = TypeVar("T")

Broadcast = dict[str, NDArray[Any]]  # Read-only arrays that are sent to each machine once.


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(ABC):
    """Work for one core. A scheduler needs only these fields. Running a task twice is harmless."""

    id: int
    seconds: float  # An estimate, and a rough one until the frame has been measured.
    rect: Rect | None = None  # The task's part of the whole frame, if it has one.
    shared: tuple[str, ...] = ()  # The names of the `FramePlan.shared` data that it reads.
    needs_scene: ClassVar[bool] = True  # Whether `run` uses the compiled scene.

    @abstractmethod
    def run(self, runner: TaskRunner) -> Any:
        """Compute `Result.value` on a worker, without changing the task or the shared data."""


@dataclass(frozen=True, eq=False)
class Result:
    task_id: int
    seconds: float  # Wall time, which is what predicts how long the rest will take.
    cpu_seconds: float
    value: Any  # What `Task.run` returned.


class TaskRunner:
    """Runs and times one task. `launch` is `rayfarm_core.launch`, or a test's stand-in for it."""

    def __init__(
        self,
        launch: Any,
        scene: Any,
        stop: Any,
        threads: int = 1,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.launch, self.scene, self.stop, self.threads = launch, scene, stop, threads
        self.shared: dict[str, Broadcast] = {}
        self.seconds = self.cpu_seconds = 0.0
        self._clock = clock

    def run(self, task: Task, shared: Sequence[Broadcast]) -> Result:
        self.shared = dict(zip(task.shared, shared, strict=True))
        value = task.run(self)
        return Result(task.id, self.seconds, self.cpu_seconds, value)

    def timed(self, function: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """Call the function, and add its duration to the task's."""
        self.raise_if_stopped()
        start, cpu_start = self._clock(), time.thread_time()
        value = function(*arguments, **options)
        self.seconds += self._clock() - start
        self.cpu_seconds += time.thread_time() - cpu_start
        return value

    def raise_if_stopped(self) -> None:
        if self.stop is not None and self.stop.array[0]:
            raise self.launch.Cancelled
