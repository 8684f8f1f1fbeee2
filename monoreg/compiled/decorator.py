"""How monoreg and its plugins compile functions."""

from __future__ import annotations

import contextlib
import hashlib
import linecache
from collections.abc import Callable
from functools import cache, partial
from inspect import ismodule
from numbers import Number
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.extending import is_jitted

# Reordering lets sums vectorise. Infinities and NaN keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}


@cache
def _digest(path: str) -> bytes:
    """Of a source file or a notebook cell, as it was when first asked for."""
    return hashlib.sha256("".join(linecache.getlines(path)).encode()).digest()


_TOOLKIT = {_digest(str(path)) for path in Path(__file__).parent.glob("*.py")}


@cache
def _ingredients(function: Any) -> tuple[bytes, list[Any]]:
    """A digest of a function's file and of the constants that it names, and its callees."""
    names, spaces = function.__code__.co_names, [function.__globals__]
    spaces += [vars(found) for found in map(spaces[0].get, names) if ismodule(found)]
    values = [space[name] for space in spaces for name in names if name in space]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    digest = hashlib.sha256(_digest(function.__code__.co_filename))
    for value in values:
        if isinstance(value, np.ndarray):
            digest.update(value.tobytes())
        elif isinstance(value, Number | str | tuple | np.dtype):
            digest.update(repr(value).encode())
        elif isinstance(value, type):  # a named tuple's fields are part of the code
            digest.update(repr(getattr(value, "_fields", ())).encode())
    return digest.digest(), [value.py_func for value in values if is_jitted(value)]


class _Cache(FunctionCache):
    """Numba's disk cache with two faults mended. It would keep old code after a callee or an
    imported constant changes, and processes that save at once could swap their files."""

    def __init__(self, function: Any, role: str) -> None:
        super().__init__(function)
        self._role = f"{role} {numba.config.BOUNDSCHECK}"
        _digest(function.__code__.co_filename)  # now, before an upgrade can change the file

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Starts numba's runtime alone. Its compiler takes a third of a second to set up."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        entry = hashlib.sha256(f"{self._role} {sig} {codegen.magic_tuple()}".encode()).hexdigest()
        self._cache_file = IndexDataCacheFile(
            self.cache_path,
            f"{self._impl.filename_base}.{entry[:12]}",
            self._impl.locator.get_source_stamp(),
        )
        reached, pending = set(), [self._py_func]
        while pending:
            if (function := pending.pop()) not in reached:
                reached.add(function)
                pending.extend(_ingredients(function)[1])
        sources = {_ingredients(function)[0] for function in reached} | _TOOLKIT
        return (*super()._index_key(sig, codegen), *sorted(sources))


class _Unbuilt(JITCodeLibrary):
    """Code that is only ever linked into a caller, which optimises it and makes machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _UnbuiltCompiler(Compiler):
    def __init__(self, typing_context: Any, context: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing_context, context, _Unbuilt(context.codegen(), "callee"), *rest)
        self.state.flags.no_compile = True


class _Callee(CPUDispatcher):
    """A function as other compiled code calls it. Numba would build it once more for each
    literal argument, with a wrapper for Python, which doubles the time of a first fit."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_UnbuiltCompiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template([types.unliteral(kind) for kind in args], kws)

    def compile(self, sig: Any) -> Any:
        if sig not in self.overloads:
            result = self._compiler.compile(sig, None)._replace(entry_point=object())
            self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
            self.overloads[sig] = result
        return self.overloads[sig].entry_point


class _Entry(CPUDispatcher):
    """A function as Python calls it."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options)
        options = options | {"no_cpython_wrapper": True}
        self._callee = _Callee(function, options)
        self.bare = CPUDispatcher(function, targetoptions=options)
        """As a pointer calls it."""
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
            self._cache = _Cache(function, "python")
            self.bare._cache = _Cache(function, "pointer")

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)


def jit(
    function: Callable[..., Any] | None = None,
    *,
    allocates: bool = False,
    vectorise: bool = False,
    inline: bool = False,
    holds_gil: bool = False,
) -> Any:
    """Compile with numba: cached on disk, free of the GIL, with NumPy's rules for division.

    Reference counting would cost more than a small move itself, so it is off, and the function
    can neither create arrays nor return a bare one. `allocates=True` turns it on.
    `vectorise=True` lets the compiler reorder sums; `inline=True` suits a helper in a loop that
    must vectorise, or one that takes a tuple of arrays; `holds_gil=True` suits a function that
    calls back into Python.
    """
    if function is None:
        return partial(
            jit, allocates=allocates, vectorise=vectorise, inline=inline, holds_gil=holds_gil
        )
    if numba.config.DISABLE_JIT:
        function.py_func = function  # type: ignore[attr-defined]
        return function
    options = {
        "nopython": True,
        "nogil": not holds_gil,
        "error_model": "numpy",
        "fastmath": _REORDER if vectorise else False,
        "forceinline": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    return _Entry(function, options)


def is_compiled(function: object) -> bool:
    return bool(is_jitted(function))
