"""Numba's compiler, spared the work whose results no kernel uses.

Numba optimises every function and turns it into machine code, then does both again inside each
caller. Here only a function that Python calls gets that far, with all that it calls.
"""

import gc
from typing import Any

import numba
from numba.core import codegen, compiler

NEWEST_KNOWN = (0, 68)
"""`_Library` rests on Numba's private methods, so a later Numba compiles in its own, slower way."""


class _Library(codegen.JITCodeLibrary):
    """The LLVM code of one function."""

    _final_module: Any
    _shared_module: Any

    def _optimize_functions(self, module: Any) -> None:
        # The passes on the whole module include these.
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        defined = [one for one in self._final_module.functions if not one.is_declaration]
        if any(one.name.startswith("_ZN7cpython") for one in defined):
            super()._optimize_final_module()
            return
        # Callers link to the copy. LLVM makes no machine code of what is available elsewhere.
        self._shared_module = self._final_module.clone()
        for function in defined:
            if function.linkage.name == "external":
                self._shared_module.get_function(function.name).linkage = "linkonce_odr"
            function.linkage = "available_externally"


class Compiler(compiler.Compiler):
    """Numba holds one lock while it compiles, so the changes here reach no other program's code."""

    def compile_extra(self, function: Any) -> Any:
        """Compile a function and all that it calls."""
        generator = self.state.targetctx.codegen()
        library, collecting = generator._library_class, gc.isenabled()
        if numba.version_info.short <= NEWEST_KNOWN:
            generator._library_class = _Library
        # The compiler makes millions of objects, and each collection would go through them all.
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            generator._library_class = library
            if collecting:
                gc.enable()
