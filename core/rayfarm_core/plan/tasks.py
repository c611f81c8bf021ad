"""Tasks and their results, which travel between a plan and its workers. All of them pickle."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.kept_sums import KeptSums

T = TypeVar("T")
Part = TypeVar("Part")

Broadcast = dict[str, NDArray[Any]]  # Read-only arrays that are sent to each machine once.


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(ABC):
    """Work for one machine. A scheduler needs only these fields. Running it twice is harmless."""

    id: int
    seconds: float  # Summed over its cores. A rough estimate until the frame has been measured.
    cores: int = 1  # It spreads itself over these with `TaskRunner.map`.
    rect: Rect | None = None  # The task's part of the whole frame, if it has one.
    shared: tuple[str, ...] = ()  # The names of the `FramePlan.shared` data that it reads.
    needs_scene: ClassVar[bool] = True  # Whether `run` uses the compiled scene.

    @abstractmethod
    def run(self, runner: TaskRunner) -> Any:
        """Compute `Result.value` on a worker, without changing the task or the shared data."""


@dataclass(frozen=True, eq=False)
class Result:
    task_id: int
    seconds: float  # Wall time summed over its cores, which predicts how long the rest will take.
    cpu_seconds: float
    value: Any  # What `Task.run` returned.


class TaskRunner:
    """Runs and times one task. `launch` is `rayfarm_core.launch`, or a test's stand-in for it.

    `cores` runs the parts of a task of several cores. Without it they run one after another.
    """

    def __init__(
        self,
        launch: Any,
        scene: Any,
        stop: Any,
        threads: int = 1,
        clock: Callable[[], float] = time.perf_counter,
        cores: Executor | None = None,
        kept: KeptSums | None = None,
    ) -> None:
        self.launch, self.scene, self.stop, self.threads = launch, scene, stop, threads
        self.shared: dict[str, Broadcast] = {}
        self.seconds = self.cpu_seconds = 0.0
        self.kept = kept or KeptSums(max_bytes=0)
        self._clock, self._cores = clock, cores

    def run(self, task: Task, shared: Sequence[Broadcast]) -> Result:
        self.shared = dict(zip(task.shared, shared, strict=True))
        value = task.run(self)
        return Result(task.id, self.seconds, self.cpu_seconds, value)

    def map(self, function: Callable[[TaskRunner, Part], T], parts: Iterable[Part]) -> list[T]:
        """Call the function for each part, each on a core and with a runner of its own."""
        runners = [(copy(self), part) for part in parts]

        def run_part(runner_and_part: tuple[TaskRunner, Part]) -> T:
            runner, part = runner_and_part
            runner.seconds = runner.cpu_seconds = 0.0
            return function(runner, part)

        values = list((self._cores.map if self._cores else map)(run_part, runners))
        self.seconds += sum(runner.seconds for runner, _ in runners)
        self.cpu_seconds += sum(runner.cpu_seconds for runner, _ in runners)
        return values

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
