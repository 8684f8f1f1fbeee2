"""How monoreg and its plugins compile functions."""

from __future__ import annotations

import contextlib
import hashlib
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
    holds_gil: bool = False,
) -> Any:
    """Compile with numba: cached on disk, free of the GIL, with NumPy's rules for division.

    Reference counting would cost more than a small move itself, so it is off, and the function
    can neither create arrays nor return a bare one. `allocates=True` turns it on.
    `vectorise=True` lets the compiler reorder sums; `inline=True` suits a scalar helper in a
    loop that must vectorise; `holds_gil=True` suits one that calls back into Python.
    """
    if function is None:
        return partial(
            jit, allocates=allocates, vectorise=vectorise, inline=inline, holds_gil=holds_gil
        )
    compiled = numba.njit(
        nogil=not holds_gil,
        error_model="numpy",
        fastmath=_REORDER if vectorise else False,
        forceinline=inline,
        no_cfunc_wrapper=True,
        _nrt=allocates,
    )(function)
    if is_jitted(compiled):  # not so under NUMBA_DISABLE_JIT
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
            compiled._cache = _Cache(function)
    return compiled


def is_compiled(function: object) -> bool:
    return bool(is_jitted(function))
