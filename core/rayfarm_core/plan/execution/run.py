"""Running a task on this machine. Importing this module loads numba."""

from collections.abc import Sequence
from concurrent.futures import Executor

from rayfarm_core import launch
from rayfarm_core.plan.kept_sums import KeptSums
from rayfarm_core.plan.tasks import Broadcast, Result, Task, TaskRunner


def run_task(
    scene: launch.CompiledScene | None,
    task: Task,
    shared: Sequence[Broadcast] = (),
    stop: launch.StopFlag | None = None,
    *,
    threads: int = 1,
    cores: Executor | None = None,
    kept: KeptSums | None = None,
) -> Result:
    """Run the task on the calling thread, and its parts on `cores`. Only `kept` is changed.

    `scene` may be None unless `task.needs_scene`. `shared` has the plan's data for each name in
    `task.shared`. Only denoising uses more `threads`. Raises `launch.Cancelled` once stopped.
    """
    return TaskRunner(launch, scene, stop, threads, cores=cores, kept=kept).run(task, shared)
