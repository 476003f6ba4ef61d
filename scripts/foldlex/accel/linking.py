"""Compile a kernel that another kernel calls only as a part of that one.

numba would optimise it, wrap it for Python and turn it into machine code, and then do so again in
each caller, and in theirs. This relies on private attributes; importing fails if they are gone.
"""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _Kernel(CPUDispatcher):
    """A kernel for which other kernels see a twin."""

    twin_options: dict[str, Any]

    @cached_property
    def _numba_type_(self) -> Any:
        options: dict[str, Any] = {"no_cpython_wrapper": True, "pipeline_class": _CalleeCompiler}
        self._twin = numba.njit(**self.twin_options, **options)(self.py_func)
        return self._twin._numba_type_


def link_when_called(kernel: Any, options: dict[str, Any]) -> None:
    """Change how `kernel`, which was made with these `options`, is compiled for other kernels."""
    kernel._compiler.pipeline_class = _KernelCompiler
    kernel.__class__, kernel.twin_options = _Kernel, options


class _KernelCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Code(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class _CalleeCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _UnfinishedCode(self.state.targetctx.codegen(), "callee")
        return super().define_pipelines()


class _Code(JITCodeLibrary):
    """LLVM code that is optimised once, as a whole, and not a function at a time before that."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _UnfinishedCode(_Code):
    """LLVM code that can be linked into other code, but not run."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
