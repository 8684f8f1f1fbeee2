"""Compiled functions as integer addresses, so that one cached loop can call any component.

An address is that of one of numba's first-class functions, stored once. Passing the function itself
costs 20 us on each call from Python, and a typed list of them is slow to compile.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from monoreg.protocols import Points

from .block import CONTROL, Block
from .decorator import Compiled, jit
from .memory import Placed, PointerType, pointer_at

_VECTOR, _MATRIX = types.float64[::1], types.float64[:, ::1]
_RNG = numba.typeof(np.random.default_rng(0))
_POINTS = types.NamedUniTuple(_MATRIX, 2, Points)
_CONTROLS = numba.from_dtype(CONTROL)[::1]
_BLOCK = types.NamedTuple(
    (_VECTOR, _CONTROLS, _VECTOR, _POINTS, _VECTOR, _VECTOR, _MATRIX, _VECTOR), Block
)


class Signature:
    """A kind of function. Compiled code runs one by `call(address, (arguments,))`."""

    def __init__(self, result: Any, *arguments: Any) -> None:
        self._result, self._arguments = result, arguments
        self._type = function_type = types.FunctionType(result(*arguments))
        self._placed: dict[Any, Placed] = {}
        self._interpreted: dict[int, Callable[..., Any]] = {}

        @jit(inline=True)
        def call(address: int, arguments: tuple[Any, ...]) -> Any:
            return pointer_at(address, function_type)[0](*arguments)

        self.call: Any = self._interpret if numba.config.DISABLE_JIT else call

    def address(self, function: Any) -> int:
        """Compile a jitted function, or read it from the cache, and say where it is."""
        if numba.config.DISABLE_JIT:
            self._interpreted[id(function)] = function
            return id(function)
        if function not in self._placed:
            is_ours = isinstance(function, Compiled)
            dispatcher = function.for_types(self._arguments, "pointer") if is_ours else function
            self._check_result(dispatcher)
            self._placed.setdefault(function, Placed([dispatcher], PointerType(self._type)))
        return self._placed[function].address

    def _check_result(self, dispatcher: Any) -> None:
        if self._arguments not in dispatcher.signatures:  # decorated by numba itself
            dispatcher.compile(self._arguments)
        for signature in dispatcher.nopython_signatures:
            if signature.args == self._arguments and signature.return_type != self._result:
                raise TypeError(
                    f"{dispatcher.__name__} must return {self._result}, "
                    f"not {signature.return_type}."
                )

    def _interpret(self, address: int, arguments: tuple[Any, ...]) -> Any:
        return self._interpreted[address](*arguments)


STEP = Signature(types.float64, _BLOCK, _RNG)
EVALUATE = Signature(types.none, _VECTOR, _VECTOR, _POINTS, _VECTOR)
LOG_LIKELIHOOD = Signature(types.none, _MATRIX, _VECTOR, _VECTOR, _VECTOR)
UPDATE = Signature(types.none, _MATRIX, _VECTOR, _VECTOR, _VECTOR, _RNG)
CALLBACK = Signature(types.float64, types.int64)

call_step, call_evaluate, call_update = STEP.call, EVALUATE.call, UPDATE.call
call_log_likelihood, call_back = LOG_LIKELIHOOD.call, CALLBACK.call
