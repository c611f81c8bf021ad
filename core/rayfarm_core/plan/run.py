"""Running a task on this machine. Importing this module loads numba."""

from rayfarm_core import tracing
from rayfarm_core.plan.tasks import Result, Shared, Task
from rayfarm_core.plan.work import Work


def run_task(
    frame: tracing.BuiltFrame | None,
    task: Task,
    shared: Shared | None = None,
    stop: tracing.StopFlag | None = None,
    *,
    threads: int = 1,
) -> Result:
    """Run the task on the calling thread, changing none of the arguments.

    `frame` may be None unless `task.needs_frame`, and `shared` is what the plan has under
    `task.shared`. Only denoising uses more `threads`. Raises `tracing.Cancelled` once stopped.
    """
    return Work(tracing, frame, shared, stop, threads).do(task)
