"""Running a task on this machine. Importing this module loads numba."""

from rayfarm_core import launch
from rayfarm_core.plan.tasks import Broadcast, Result, Task
from rayfarm_core.plan.work import TaskRunner


def run_task(
    frame: launch.CompiledScene | None,
    task: Task,
    shared: Broadcast | None = None,
    stop: launch.StopFlag | None = None,
    *,
    threads: int = 1,
) -> Result:
    """Run the task on the calling thread, changing none of the arguments.

    `frame` may be None unless `task.needs_frame`, and `shared` is what the plan has under
    `task.shared`. Only denoising uses more `threads`. Raises `launch.Cancelled` once stopped.
    """
    return TaskRunner(launch, frame, shared, stop, threads).do(task)
