"""How monoreg and its plugins compile functions."""

from __future__ import annotations

import contextlib
import hashlib
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

# Reordering lets sums vectorise. Infinities and NaN keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}


@cache
def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _callees(function: FunctionType) -> Iterator[FunctionType]:
    for name in function.__code__.co_names:
        if is_jitted(callee := function.__globals__.get(name)):
            yield callee.py_func  # type: ignore[union-attr]


class _Cache(FunctionCache):
    """Numba's disk cache, which would otherwise keep a callee's old code after an upgrade."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        reached, pending = set(), [self._py_func]
        while pending:
            if (function := pending.pop()) not in reached:
                reached.add(function)
                pending.extend(_callees(function))
        paths = {function.__code__.co_filename for function in reached}
        paths.update(map(str, Path(__file__).parent.glob("*.py")))
        return (*super()._index_key(sig, codegen), *sorted(map(_digest, paths)))


def jit(
    function: Callable[..., Any] | None = None,
    *,
    allocates: bool = False,
    vectorise: bool = False,
    inline: bool = False,
) -> Any:
    """Compile with numba: cached on disk, free of the GIL, with NumPy's rules for division.

    Reference counting would cost more than a small move itself, so it is off, and the function
    can neither create arrays nor return a bare one. `allocates=True` turns it on.
    `vectorise=True` lets the compiler reorder sums; `inline=True` suits a scalar helper in a
    loop that must vectorise.
    """
    if function is None:
        return partial(jit, allocates=allocates, vectorise=vectorise, inline=inline)
    compiled = numba.njit(
        nogil=True,
        error_model="numpy",
        fastmath=_REORDER if vectorise else False,
        forceinline=inline,
        no_cfunc_wrapper=inline,
        _nrt=allocates,
    )(function)
    if not is_jitted(compiled):  # NUMBA_DISABLE_JIT
        compiled.py_func = compiled
        return compiled
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled._cache = _Cache(function)
    return compiled


def is_compiled(function: object) -> bool:
    return bool(is_jitted(function))


class Routine:
    """A compiled function that takes other compiled functions, as pointers of stated types.

    Numba can cache such a function only under an explicit signature. This one is compiled, or
    read from the cache, on first use.
    """

    def __init__(self, function: Any, *argument_types: Any) -> None:
        self._function = function
        self._argument_types = argument_types
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        with self._lock:
            if is_jitted(self._function) and not self._function.signatures:
                self._function.compile(self._argument_types)
                self._function.disable_compile()
        return self._function(*arguments)
