"""Driving one plan on threads of this process."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from rayfarm_core.plan.frame import FramePlan
from rayfarm_core.plan.tasks import Broadcast, Result, Task

_TICK_SECONDS = 0.1


class ThreadDriver:
    """Each thread fetches and commits its own tasks, so none waits for a dispatcher."""

    def __init__(
        self,
        plan: FramePlan,
        run_task: Callable[[Task, list[Broadcast]], Result],
        cores: int,
        time_limit: float = math.inf,
    ) -> None:
        self._plan, self._run_task, self._cores = plan, run_task, cores
        self._deadline = time.monotonic() + time_limit
        self._changed = threading.Condition()
        self._stopping = False

    def run(self, on_tick: Callable[[], None], interrupt: Callable[[], None]) -> None:
        """Run the plan to its end. On an error or Ctrl-C, `interrupt` ends the running tasks."""
        with ThreadPoolExecutor(self._cores, "render") as pool:
            try:
                running = {pool.submit(self._work) for _ in range(self._cores)}
                while running:
                    ended, running = wait(running, _TICK_SECONDS, FIRST_EXCEPTION)
                    for thread in ended:
                        thread.result()
                    on_tick()
            except BaseException:
                interrupt()
                raise
            finally:
                with self._changed:
                    self._stopping = True
                    self._changed.notify_all()

    def _work(self) -> None:
        plan = self._plan
        while task := self._wait_for_task():
            if ready := plan.prepare(task):
                plan.commit(self._run_task(ready, [plan.shared(name) for name in task.shared]))
            with self._changed:
                self._changed.notify_all()

    def _wait_for_task(self) -> Task | None:
        with self._changed:
            while not self._stopping:
                if task := self._plan.next_task(self._cores, self._deadline - time.monotonic()):
                    return task
                if self._plan.done:
                    self._changed.notify_all()
                    break
                self._changed.wait()
            return None
