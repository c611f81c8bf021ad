"""A frame's shared data, such as photon maps, as references that go to each machine once."""

import threading
from typing import Any

from rayfarm_core.plan import FramePlan, Task
from rayfarm_worker.cluster.client import Pool


class SharedValues:
    def __init__(self) -> None:
        self._references: dict[str, Any] = {}
        self._lock = threading.Lock()

    def references(self, plan: FramePlan, task: Task, pool: Pool) -> list[Any]:
        """Return what the task names, sharing what is new and dropping what is superseded."""
        with self._lock:
            for name in plan.superseded(self._references):
                del self._references[name]
            for name in task.shared:
                if name not in self._references:
                    self._references[name] = pool.share(plan.shared(name))
            return [self._references[name] for name in task.shared]
