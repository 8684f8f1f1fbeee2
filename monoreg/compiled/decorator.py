"""How monoreg and its plugins compile functions."""

from __future__ import annotations

import inspect
import io
import pickle
import sys
from collections.abc import Callable, Hashable
from functools import partial, update_wrapper
from typing import Any

import cloudpickle
import numba
import numpy as np
from numba.extending import is_jitted, typeof_impl

from .building import callee, entry_point

# Reordering lets sums vectorise. Infinities and NaN keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}
_TYPED_BY_CLASS = {bool, int, float, type(None), np.float64, np.int64, np.random.Generator}


class Compiled:
    """A function that is compiled when it is first called, from Python or from compiled code."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.py_func, self.targetoptions = function, options
        self._by_types: dict[Hashable, Any] = {}
        self._by_kinds: dict[Hashable, Any] = {}

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if named or len(arguments) != self.py_func.__code__.co_argcount:
            bound = inspect.signature(self.py_func).bind(*arguments, **named)
            bound.apply_defaults()
            arguments = tuple(bound.arguments.values())
        kinds = tuple(map(_kind, arguments))
        if (dispatcher := self._by_kinds.get(kinds)) is None:
            dispatcher = self._by_kinds[kinds] = self.for_types(tuple(map(numba.typeof, arguments)))
        return dispatcher(*arguments)

    def for_types(self, arguments: tuple[Any, ...], caller: str = "python") -> Any:
        """Numba's dispatcher for these types of arguments, read from the cache or compiled."""
        if (key := (arguments, caller)) not in self._by_types:
            self._by_types[key] = entry_point(self, arguments, caller)
        return self._by_types[key]

    def __repr__(self) -> str:
        return f"<compiled function {self.py_func.__module__}.{self.py_func.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if a worker can import it. Otherwise whole, which plain `pickle` cannot do."""
        if self._is_importable():
            return str(self.py_func.__qualname__)
        _WholePickler(file := io.BytesIO()).dump(self)
        return pickle.loads, (file.getvalue(),)

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        Compiled.__init__(self, *state)

    def _is_importable(self) -> bool:
        name = self.py_func.__module__
        sent_whole = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
        is_listed = getattr(sys.modules.get(name), self.py_func.__qualname__, None) is self
        return is_listed and not any(f"{name}.".startswith(f"{top}.") for top in sent_whole)


class _WholePickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Compiled) and not value._is_importable():
            # The function is state, not an argument, because it may call itself.
            return object.__new__, (Compiled,), (value.py_func, value.targetoptions)
        return super().reducer_override(value)


@typeof_impl.register(Compiled)
def _type_of_compiled(function: Compiled, context: Any) -> Any:
    return numba.typeof(callee(function))


def _kind(value: Any) -> Any:
    """Values of one kind have one numba type. `numba.typeof` takes longer than most calls."""
    cls = type(value)
    if cls is np.ndarray:
        return value.dtype, value.ndim, value.flags.num
    if cls in _TYPED_BY_CLASS:
        return cls
    if isinstance(value, tuple):
        return cls, *map(_kind, value)
    return numba.typeof(value)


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

    Bounds are not checked: test with `NUMBA_BOUNDSCHECK=1`, and debug with `NUMBA_DISABLE_JIT=1`.
    `f.py_func` is the plain function. The result can be pickled, even if it is a closure.

    Global values are fixed when a function is compiled. The next process compiles it again if it
    has changed, or a function that it calls, a constant that it names, or numba's version or
    settings. The cache is in `NUMBA_CACHE_DIR` if that is set, else in `__pycache__` beside the
    source, else in the user's cache folder. A damaged entry is replaced, and beyond 32 MiB in a
    folder the entries unused longest are deleted. If nothing can be written, each process compiles
    for itself. Compiling, and failing to save, are each reported once, through the logger
    `monoreg`.
    """
    if function is None:
        return partial(
            jit, allocates=allocates, vectorise=vectorise, inline=inline, holds_gil=holds_gil
        )
    if numba.config.DISABLE_JIT:
        function.py_func = function  # type: ignore[attr-defined]
        return function
    options = {
        "nogil": not holds_gil,
        "error_model": "numpy",
        "fastmath": _REORDER if vectorise else False,
        "forceinline": inline,
        "_nrt": allocates,
    }
    return Compiled(function, options)


def is_compiled(function: object) -> bool:
    """Whether a function is compiled, and not plain Python."""
    return isinstance(function, Compiled) or bool(is_jitted(function))
