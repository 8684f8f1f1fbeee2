"""Rising factorials, which turn the Poisson and binomial laws into their overdispersed kin."""

from __future__ import annotations

import math

from monoreg.compiled import jit

_MOST_FACTORS = 24


@jit
def _stirling_error(x: float) -> float:
    if x < 30.0:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - 0.5 * math.log(2 * math.pi)
    return (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x


@jit
def log_rising(size: float, count: float) -> float:
    """The log of Gamma(size + count) / (Gamma(size) size^count), even for a huge size."""
    if count <= _MOST_FACTORS and count == math.floor(count) and size > 1e-9:
        product, step = 1.0, 1.0 / size
        for factor in range(1, int(count)):
            product *= 1.0 + factor * step
        return math.log(product)
    rising = (size + count - 0.5) * math.log1p(count / size) - count
    return rising + _stirling_error(size + count) - _stirling_error(size)
