"""Entry points: the functions that Python calls."""

import hashlib
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from . import cache
from .jit import OPTIONS, EntryCompiler
from .memory import Pointer


class Kernel:
    """Takes contiguous arrays of fixed dtypes, and sees pointers to them. Releases the GIL.

    So there is one signature, whether an array is writable or not, and whatever its shape. The
    code that the first argument's `zero_fields` guard is left out.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        dtypes: tuple[np.dtype[Any], ...],
        zero_fields: tuple[str, ...] = (),
    ) -> None:
        self.function, self.dtypes, self.zero_fields = function, dtypes, zero_fields
        self.name = function.__name__
        if zero_fields:
            self.name += "." + hashlib.sha256(repr(zero_fields).encode()).hexdigest()[:8]
        self._code: Any = None
        self._lock = threading.Lock()

    def without(self, zero_fields: tuple[str, ...]) -> "Kernel":
        """Make a variant for the calls in which these fields of the first argument are 0."""
        return Kernel(self.function, self.dtypes, zero_fields)

    def accepts(self, first_argument: np.ndarray[Any, Any]) -> bool:
        return not any(first_argument[name].any() for name in self.zero_fields)

    def __call__(self, *arrays: np.ndarray[Any, Any]) -> Any:
        for array, dtype in zip(arrays, self.dtypes, strict=True):
            if array.dtype != dtype or not array.flags.c_contiguous:
                raise TypeError(f"{self.name} needs a contiguous array of {dtype}")
        self.load()
        return self._code.entry_point(*(array.ctypes.data for array in arrays))

    def is_compiled(self) -> bool:
        return self._code is not None or cache.read_bytes(self.name) is not None

    def load(self) -> None:
        with self._lock:
            if self._code is None and not self._restore():
                with cache.compile_lock(self.name):
                    if not self._restore():
                        self._code = self.compile()
                        cache.save(self.name, self._code._reduce())

    def compile(self) -> CompileResult:
        signature = Pointer(self.dtypes[0], self.zero_fields), *map(Pointer, self.dtypes[1:])
        jit = numba.njit(signature, nogil=True, pipeline_class=EntryCompiler, **OPTIONS)
        return jit(self.function).overloads[signature]

    def _restore(self) -> bool:
        with global_compiler_lock:
            if stored := cache.restore(self.name):
                self._code = CompileResult._rebuild(cpu_target.target_context, *stored)
        return bool(stored)


def kernel(*dtypes: np.dtype[Any]) -> Callable[[Callable[..., Any]], Kernel]:
    return lambda function: Kernel(function, dtypes)
