"""numba's compiler, without the work that this project's code has no use for.

numba optimises each function and turns it into machine code, then does both again in each of its
callers. A kernel only ever runs inside a caller, so here that is done once, at the entry point.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


@contextmanager
def no_collections() -> Iterator[None]:
    """The garbage collector would spend a fifth of the time looking through numba's objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only so far as to make it small. Combining instructions now would spoil vectorising."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())


class _Fragment(_Library):
    """Code to be linked into other code."""

    def _optimize_final_module(self) -> None:
        self._shared_module = _with_linkage(self._final_module.clone(), "linkonce_odr")
        _with_linkage(self._final_module, "available_externally")  # no machine code is made of it


def _with_linkage(module: Any, linkage: str) -> Any:
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = linkage
    return module


class EntryCompiler(Compiler):
    library_class: ClassVar = _Library

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        with no_collections():
            return super().compile_extra(func)


class KernelCompiler(EntryCompiler):
    """Once for given argument types, where numba would repeat it for each caller's options."""

    library_class: ClassVar = _Fragment
    _done: ClassVar[dict[Any, Any]] = {}

    def compile_extra(self, func: Any) -> Any:
        if (key := (func, self.state.args)) not in self._done:
            self._done[key] = super().compile_extra(func)
        return self._done[key]._replace(metadata=None)  # numba lets only one user write to that
