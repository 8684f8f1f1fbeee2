"""Lets the compiled sweep call plain Python components."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from numba import objmode

from monoreg.compiled import is_compiled, jit
from monoreg.compiled.pointers import CALLBACK, Signature

_handles = itertools.count(1)
_live: weakref.WeakValueDictionary[int, Callable[[], Any]] = weakref.WeakValueDictionary()


def _run(handle: int) -> float:
    return float(_live[handle]() or 0.0)


@jit(allocates=True, holds_gil=True)
def _trampoline(handle: int) -> float:
    with objmode(result="float64"):
        result = _run(handle)
    return result  # noqa: RET504 (numba needs the name)


class Callbacks:
    """Makes pointers, as `state` defines them, that last as long as this object."""

    def __init__(self) -> None:
        self._owned: list[Callable[[], Any]] = []

    def __bool__(self) -> bool:
        return bool(self._owned)

    @property
    def trampoline(self) -> int:
        return CALLBACK.address(_trampoline) if self._owned else 0

    def python(self, callback: Callable[[], Any]) -> int:
        handle = next(_handles)
        self._owned.append(partial(callback))
        _live[handle] = self._owned[-1]
        return -handle

    def pointer(
        self, signature: Signature, function: Any, arguments: Callable[[], tuple[Any, ...]]
    ) -> int:
        """A function's pointer. A plain one gets its `arguments()` when it is called."""
        if function is None:
            return 0
        if is_compiled(function):
            return signature.address(function)
        return self.python(lambda: function(*arguments()))
