"""This pipeline is numba's compiler without the work that agents have no use for.

numba optimises each function and turns it into machine code, then does both again in each of its
callers. A kernel only ever runs inside a caller, so here that is done once, at the entry point.
Every use of numba's private parts is in this module, which only tested releases import.
"""

from types import FunctionType
from typing import Any, ClassVar

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typing.templates import builtin_registry

from covbandit_gym.jit.caching import no_collections


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the module, since combining instructions now would spoil vectorising."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())


class _Fragment(_Library):
    """A fragment is code that is only ever linked into other code."""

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
    """Compile a kernel once for its argument types, not again for each caller's options."""

    library_class: ClassVar = _Fragment
    _done: ClassVar[dict[Any, Any]] = {}

    def compile_extra(self, func: Any) -> Any:
        if (key := (func, self.state.args)) not in self._done:
            self._done[key] = super().compile_extra(func)
        return self._done[key]._replace(metadata=None)  # numba lets only one user write to that


ENTRY_OPTIONS: dict[str, Any] = {"pipeline_class": EntryCompiler, "no_cfunc_wrapper": True}
IN_PLACE_OPTIONS = ENTRY_OPTIONS | {"_nrt": False}
KERNEL_OPTIONS = IN_PLACE_OPTIONS | {"pipeline_class": KernelCompiler}


def is_jitable(value: object) -> bool:
    """Say whether numba's `register_jitable` marked a value, which leaves no trace on it."""
    return type(value) is FunctionType and any(
        "register_jitable" in getattr(template, "_overload_func", value).__qualname__
        for function, kind in builtin_registry.globals
        if function is value and not value.__module__.startswith("numba")
        for template in kind.templates
    )
