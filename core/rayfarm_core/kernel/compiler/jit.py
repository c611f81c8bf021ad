"""The decorators for functions that kernels call.

Left alone, numba optimises every function together with all that it calls and makes machine code
of it, at every level of the call tree. Only entry points need that, so these functions stay plain
LLVM IR until a kernel links them. It makes compiling several times faster.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba.core import codegen, compiler

OPTIONS = {
    "_nrt": False,  # No reference counts, and so no allocation: callers hand in all memory.
    "error_model": "numpy",  # Dividing by zero gives inf, with no test and no exception.
    "fastmath": False,  # Any of its flags, even "contract", lets the bits depend on the CPU.
    "no_cfunc_wrapper": True,
}


class _NoEngine:
    """A code generator for functions that never run by themselves."""

    def __init__(self, real: codegen.CPUCodegen) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def set_env(self, name: str, env: object) -> None:
        pass


class _Part(codegen.JITCodeLibrary):
    """One function's IR, and the list of what it calls."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Whole(codegen.JITCodeLibrary):
    """An entry point, with every part that it reaches."""

    def finalize(self) -> None:
        self._linking_libraries: list[Any] = list(_reached(self, set()))
        super().finalize()

    def _optimize_final_module(self) -> None:
        # Vectorising is done by hand, and there are no reference counts to prune first.
        passes, builder = self._codegen._module_pass_manager(loop_vectorize=False)
        passes.run(self._final_module, builder)


def _reached(library: Any, seen: set[Any]) -> Iterator[Any]:
    for callee in library._linking_libraries:
        if callee not in seen:
            seen.add(callee)
            yield callee
            if isinstance(callee, _Part):
                yield from _reached(callee, seen)


class _PartCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        engine = _NoEngine(self.state.targetctx.codegen())
        self.state.library = _Part(engine, function.__qualname__)
        return super().compile_extra(function)


class _OutlineCompiler(_PartCompiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        result = super().compile_extra(function)
        result.library.get_function(result.fndesc.mangled_name).add_function_attribute("noinline")
        return result


class WholeCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """LLVM copies it into each caller, so that its values stay in registers."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **OPTIONS}
    return numba.njit(pipeline_class=_PartCompiler, **options)(function)


def outline(function: Callable[..., Any]) -> Callable[..., Any]:
    """It exists once in a kernel: for code that is long, and rare or called from several places."""
    options = {"forceinline": False, "no_cpython_wrapper": True, **OPTIONS}
    return numba.njit(pipeline_class=_OutlineCompiler, **options)(function)
