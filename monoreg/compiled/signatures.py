"""The numba types of the pointers through which the kernel calls components."""

from __future__ import annotations

import numba
import numpy as np
from numba import types

from monoreg.protocols import Points

from .block import CONTROL, Block

VECTOR, MATRIX, INDICES = types.float64[::1], types.float64[:, ::1], types.int64[::1]
RNG = numba.typeof(np.random.default_rng(0))
POINTS = types.NamedUniTuple(MATRIX, 2, Points)
BLOCK = types.NamedTuple(
    (VECTOR, numba.from_dtype(CONTROL)[::1], VECTOR, POINTS, VECTOR, VECTOR, MATRIX, VECTOR), Block
)

STEP = types.FunctionType(types.float64(BLOCK, RNG))
EVALUATE = types.FunctionType(types.none(VECTOR, VECTOR, POINTS, VECTOR))
LOG_LIKELIHOOD = types.FunctionType(types.none(MATRIX, VECTOR, VECTOR, VECTOR))
UPDATE = types.FunctionType(types.none(MATRIX, VECTOR, VECTOR, VECTOR, RNG))
