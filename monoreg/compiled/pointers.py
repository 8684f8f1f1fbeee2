"""Compiled functions as integer addresses, so that one cached loop can call any component.

Numba's own function type does this too, but costs 20 us per pointer passed from Python, and
needs a typed list, slow to compile, for each signature.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from monoreg.protocols import Points

from .block import CONTROL, Block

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
        self._signature = result(*arguments)
        self._interpreted: dict[int, Callable[..., Any]] = {}
        self.call: Any = self._interpret if numba.config.DISABLE_JIT else self._intrinsic()

    @cache  # noqa: B019 (signatures live for good)
    def address(self, function: Any) -> int:
        """Compile a jitted function, or read it from the cache, and say where it is."""
        if numba.config.DISABLE_JIT:
            self._interpreted[id(function)] = function
            return id(function)
        function, arguments = getattr(function, "bare", function), self._signature.args
        if arguments not in function.overloads:
            function.compile(arguments)
        result = function.overloads[arguments]
        if result.signature.return_type != self._signature.return_type:
            raise TypeError(
                f"{function.__name__} must return {self._signature.return_type}, "
                f"not {result.signature.return_type}."
            )
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))

    def _interpret(self, address: int, arguments: tuple[Any, ...]) -> Any:
        return self._interpreted[address](*arguments)

    def _intrinsic(self) -> Any:
        result, argument_types = self._signature.return_type, self._signature.args

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            convention = context.call_conv
            pointer_type = convention.get_function_type(result, argument_types).as_pointer()
            function = builder.inttoptr(values[0], pointer_type)
            arguments = cgutils.unpack_tuple(builder, values[1])
            status, value = convention.call_function(
                builder, function, result, argument_types, arguments
            )
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return value

        @intrinsic
        def call(typing_context: Any, address: Any, arguments: Any) -> Any:
            return result(types.int64, types.Tuple(argument_types)), generate

        return call


STEP = Signature(types.float64, _BLOCK, _RNG)
EVALUATE = Signature(types.none, _VECTOR, _VECTOR, _POINTS, _VECTOR)
LOG_LIKELIHOOD = Signature(types.none, _MATRIX, _VECTOR, _VECTOR, _VECTOR)
UPDATE = Signature(types.none, _MATRIX, _VECTOR, _VECTOR, _VECTOR, _RNG)
CALLBACK = Signature(types.float64, types.int64)

call_step, call_evaluate, call_update = STEP.call, EVALUATE.call, UPDATE.call
call_log_likelihood, call_back = LOG_LIKELIHOOD.call, CALLBACK.call
