"""Entry points: the functions that Python calls."""

import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from ..math.memory import Pointer
from . import store
from .jit import OPTIONS, WholeCompiler


class Kernel:
    """Takes contiguous arrays of fixed dtypes, and sees pointers to them. Releases the GIL.

    So there is one signature, whether an array is writable or not, and whatever its shape.
    """

    def __init__(self, function: Callable[..., Any], dtypes: tuple[np.dtype[Any], ...]) -> None:
        self.function, self.dtypes = function, dtypes
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._code: Any = None
        self._lock = threading.Lock()

    def __call__(self, *arrays: np.ndarray[Any, Any]) -> Any:
        for array, dtype in zip(arrays, self.dtypes, strict=True):
            if array.dtype != dtype or not array.flags.c_contiguous:
                raise TypeError(f"{self.name} needs a contiguous array of {dtype}")
        self.load()
        return self._code.entry_point(*(array.ctypes.data for array in arrays))

    def is_compiled(self) -> bool:
        return self._code is not None or store.read(self.name) is not None

    def load(self) -> None:
        with self._lock:
            if self._code is None and not self._restore():
                with store.compiling(self.name):
                    if not self._restore():
                        self._code = self.compile()
                        store.save(self.name, self._code._reduce())

    def compile(self) -> CompileResult:
        signature = tuple(map(Pointer, self.dtypes))
        jit = numba.njit(signature, nogil=True, pipeline_class=WholeCompiler, **OPTIONS)
        return jit(self.function).overloads[signature]

    def _restore(self) -> bool:
        with global_compiler_lock:
            if stored := store.load(self.name):
                self._code = CompileResult._rebuild(cpu_target.target_context, *stored)
        return bool(stored)


def kernel(*dtypes: np.dtype[Any]) -> Callable[[Callable[..., Any]], Kernel]:
    return lambda function: Kernel(function, dtypes)
