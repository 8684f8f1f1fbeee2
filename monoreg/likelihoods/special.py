"""Special functions as straight-line code, so that loops over rows vectorise."""

from __future__ import annotations

import math

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate

from monoreg.compiled import fast_exp, fast_log, jit

LARGEST_SIZE = 1e40
_SMALL = 1e-3
"""Below this, a few terms of a series are more accurate than a difference from 1."""


@jit(inline=True)
def log_one_plus(x: float) -> float:
    series = x * (1 - x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5)))))
    whole = fast_log(1.0 + x)
    return series if abs(x) < _SMALL else whole


@jit(inline=True)
def log_event_chance(expected: float) -> float:
    """log(1 - exp(-expected)): of at least one event, under this cumulative hazard."""
    series = expected * (1 - expected * (1 / 2 - expected * (1 / 6 - expected * (1 / 24))))
    whole = 1.0 - fast_exp(-expected)
    return fast_log(max(series if expected < _SMALL else whole, 1e-300))


@jit(inline=True)
def _stirling_error(x: float) -> float:
    """To 1e-11 from x = 6 on."""
    step = 1.0 / x
    square = step * step
    tail = 1 / 1260 - square * (1 / 1680 - square * (1 / 1188))
    return step * (1 / 12 - square * (1 / 360 - square * tail))


@jit(inline=True)
def _six_rising(x: float) -> float:
    """x (x + 1) ... (x + 5)."""
    outer = x * (x + 5.0)
    return outer * (outer + 4.0) * (outer + 6.0)


@jit(inline=True)
def log_rising(size: float, count: float) -> float:
    """The log of Gamma(size + count) / Gamma(size), for a size from 1e-200 to `LARGEST_SIZE`.

    Both arguments are raised by 6, where Stirling's series is accurate.
    """
    low, high = size + 6.0, size + count + 6.0
    leading = (low - 0.5) * log_one_plus(count / low) + count * (fast_log(high) - 1.0)
    raised = fast_log(_six_rising(size + count) / _six_rising(size))
    return leading + _stirling_error(high) - _stirling_error(low) - raised


def _tail_correction(place: float) -> float:
    """log Pr(Z > z) + z^2 / 2 - log(t), where t = 3 / (3 + z) = (1 + place) / 2."""
    t = (1 + place) / 2
    z = 3 / t - 3
    if z < 30:
        return math.log(math.erfc(z / math.sqrt(2)) / (2 * t)) + z * z / 2
    mills = sum(math.prod(range(1, 2 * order, 2)) / (-z * z) ** order for order in range(8)) / z
    return math.log(mills / (t * math.sqrt(2 * math.pi)))


# Rounded, so that the last digits of one machine's arithmetic do not reach the compiled code.
_TAIL_SERIES = tuple(chebinterpolate(np.vectorize(_tail_correction), 21).round(13).tolist())


@jit(vectorise=True, inline=True)
def log_normal_tail(z: float) -> float:
    """log Pr(Z > z) for z >= 0, to 1e-11. The Chebyshev series is summed by Clenshaw's rule."""
    t = 3.0 / (3.0 + z)
    place, last, before = 2.0 * t - 1.0, 0.0, 0.0
    for step in range(len(_TAIL_SERIES) - 1):
        term = _TAIL_SERIES[len(_TAIL_SERIES) - 1 - step]
        last, before = 2.0 * place * last - before + term, last
    return place * last - before + _TAIL_SERIES[0] + fast_log(t) - 0.5 * z * z
