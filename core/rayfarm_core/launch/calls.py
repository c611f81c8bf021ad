"""Load the kernels, call them, and stop them."""

from typing import Any

import numpy as np

from rayfarm_core.compile.struct import KernelStruct
from rayfarm_core.kernel.accel import grow
from rayfarm_core.kernel.accel.layout import ROOM
from rayfarm_core.kernel.integrators.balancing import balance
from rayfarm_core.kernel.integrators.run import run
from rayfarm_core.kernel.integrators.task import TASK
from rayfarm_core.kernel.integrators.wave import WAVE
from rayfarm_core.kernel.math.memory import aligned_zeros

_KERNELS = grow.grow_binary, grow.collapse, balance, run


class Cancelled(Exception):
    """The stop flag was raised; the call's output is spoilt."""


class StopFlag:
    """Set it from any thread; a running kernel raises Cancelled within milliseconds."""

    def __init__(self) -> None:
        self.array = np.zeros(1, np.int32)

    def set(self) -> None:
        self.array[0] = 1


def kernels_are_compiled() -> bool:
    """Whether `warm_up` will be quick."""
    return all(kernel.is_compiled() for kernel in _KERNELS)


def warm_up() -> None:
    """Load every kernel, compiling it if no process on this machine has."""
    for kernel in _KERNELS:
        kernel.load()


def run_kernel(scene: KernelStruct, stop: StopFlag | None, **fields: Any) -> KernelStruct:
    """Do the TASK that the fields describe, and return it with its results."""
    flag = (stop or StopFlag()).array
    task = KernelStruct(TASK, stop=flag, **fields)
    stacks = aligned_zeros(ROOM * int(scene["geometry"]["stack_size"]), np.int32)
    wave = KernelStruct(WAVE, stream={"stacks": stacks})
    run(scene.array, wave.array, task.array)
    if flag[0]:
        raise Cancelled
    return task
