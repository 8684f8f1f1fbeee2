"""The types that all protocols speak in."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rng = np.random.Generator
Ranges = Mapping[int, tuple[float, float]]
"""A stretch (low, high] of some axes of a domain, by axis number."""


def nothing() -> Array:
    return np.empty(0)
