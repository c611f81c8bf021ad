"""The decorators for functions that kernels call.

Left alone, numba optimises every function together with all that it calls and makes machine code
of it, at every level of the call tree. Only entry points need that, so these functions stay plain
LLVM IR until a kernel links them. It makes compiling several times faster.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core import codegen, compiler, compiler_machinery, ir, ir_utils, untyped_passes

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


class _FunctionLibrary(codegen.JITCodeLibrary):
    """One function's IR, and the list of what it calls."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _EntryLibrary(codegen.JITCodeLibrary):
    """An entry point, linked with every function that it reaches."""

    def finalize(self) -> None:
        self._linking_libraries: list[Any] = list(_reached(self, set()))
        super().finalize()

    def _optimize_final_module(self) -> None:
        # LLVM drops unused arguments, and the work behind them, only from internal functions.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        # Vectorising is done by hand, and there are no reference counts to prune first.
        passes, builder = self._codegen._module_pass_manager(loop_vectorize=False)
        passes.run(self._final_module, builder)


def _reached(library: Any, seen: set[Any]) -> Iterator[Any]:
    for callee in library._linking_libraries:
        if callee not in seen:
            seen.add(callee)
            yield callee
            if isinstance(callee, _FunctionLibrary):
                yield from _reached(callee, seen)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _FoldZeroFields(compiler_machinery.FunctionPass):
    """Turn reads of an argument's `Pointer.zero_fields` into constants.

    numba then prunes the branches on them before it infers types, so what they call is never
    compiled.
    """

    _name = "fold_zero_fields"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        arguments = dict(zip(function.arg_names, state.args, strict=True))
        for block in function.blocks.values():
            for assign in block.find_insts(ir.Assign):
                read = assign.value
                if not (isinstance(read, ir.Expr) and read.op == "getattr"):
                    continue
                if read.attr in getattr(arguments.get(read.value.name), "zero_fields", ()):
                    assign.value = ir.Const(0, read.loc)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_FoldZeroFields, untyped_passes.IRProcessing)
        passes.finalize()
        return [passes]


class _InlineCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        engine = _NoEngine(self.state.targetctx.codegen())
        self.state.library = _FunctionLibrary(engine, function.__qualname__)
        return super().compile_extra(function)


class _NoinlineCompiler(_InlineCompiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        result = super().compile_extra(function)
        result.library.get_function(result.fndesc.mangled_name).add_function_attribute("noinline")
        return result


class EntryCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _EntryLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Inline the function into each caller, so that its values stay in registers."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **OPTIONS}
    return numba.njit(pipeline_class=_InlineCompiler, **options)(function)


def noinline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep one copy of the function: for long code that is rare or has several callers."""
    options = {"forceinline": False, "no_cpython_wrapper": True, **OPTIONS}
    return numba.njit(pipeline_class=_NoinlineCompiler, **options)(function)
