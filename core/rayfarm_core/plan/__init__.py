"""A frame as stages of tasks. Loads no numba: only `execution.run`, which runs a task, does.

Start at `FramePlan`. `execution.local` drives it on threads; the farm drives it on Ray.
"""

from rayfarm_core.plan.frame import FramePlan
from rayfarm_core.plan.stage import Requester
from rayfarm_core.plan.stages.denoiser import denoiser_is_installed, require_denoiser
from rayfarm_core.plan.stats import Stats
from rayfarm_core.plan.tasks import Broadcast, Result, Task
from rayfarm_core.plan.version import renderer_version

__all__ = [
    "Broadcast",
    "FramePlan",
    "Requester",
    "Result",
    "Stats",
    "Task",
    "denoiser_is_installed",
    "renderer_version",
    "require_denoiser",
]
