"""Arrays that start on a cache line, where vector loads are about twice as fast."""

from __future__ import annotations

from typing import Any

import numpy as np

from monoreg.protocols import Array


def aligned(values: Any) -> Array:
    copy = aligned_zeros(values.size).reshape(values.shape)
    copy[...] = values
    return copy


def aligned_zeros(count: int) -> Array:
    buffer = np.zeros(count + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][:count]
