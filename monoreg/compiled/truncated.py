"""The law with density exp(slope t - precision t^2 / 2) on (low, high).

It is the conditional of a height or a level under a working likelihood. The precision may be 0
and either end infinite, provided that the mass is finite.
"""

from __future__ import annotations

import math

from monoreg.protocols import Rng

from .decorator import jit

# Where the quadratic term stays below this over the mass, the law counts as exponential.
_NEGLIGIBLE = 1e-9
# A proposal is accepted at least one time in ten. Only an improper law, or a NaN, uses up the
# tries, and it must not hang compiled code, which Ctrl-C cannot stop.
_MOST_TRIES = 2000


@jit
def _log_mills(z: float) -> float:
    """log of the integral of exp(-z t - t^2 / 2) over t > 0."""
    if z < 25.0:
        return 0.5 * z * z + math.log(math.sqrt(math.pi / 2) * math.erfc(z * math.sqrt(0.5)))
    inverse = 1.0 / (z * z)
    return math.log((1.0 - inverse * (1.0 - 3.0 * inverse * (1.0 - 5.0 * inverse))) / z)


@jit
def _log_falling_mass(decay: float, precision: float, width: float) -> float:
    """log of the integral of exp(-decay t - precision t^2 / 2) over (0, width), for decay >= 0."""
    if precision <= _NEGLIGIBLE * max(decay * decay, 1.0 / (width * width)):
        return math.log(-math.expm1(-decay * width) / decay if decay > 0.0 else width)
    root = math.sqrt(precision)
    whole = _log_mills(decay / root)
    drop = width * (decay + 0.5 * precision * width)
    if drop < 36.0:
        whole += math.log(-math.expm1(_log_mills(decay / root + width * root) - drop - whole))
    return whole - math.log(root)


@jit
def log_truncated_mass(slope: float, precision: float, low: float, high: float) -> float:
    """log of the integral of `draw_truncated`'s density. Minus infinity on an empty range."""
    if not low < high:
        return -math.inf
    if slope <= precision * low:
        at_end = low * (slope - 0.5 * precision * low)
        return at_end + _log_falling_mass(precision * low - slope, precision, high - low)
    if slope >= precision * high:
        at_end = high * (slope - 0.5 * precision * high)
        return at_end + _log_falling_mass(slope - precision * high, precision, high - low)
    if precision == 0.0:  # one end is infinite, and the products above were NaN
        end = low if slope < 0.0 else high
        return slope * end - math.log(abs(slope))
    mode, scale = slope / precision, math.sqrt(0.5 * precision)
    share = math.erf((high - mode) * scale) + math.erf((mode - low) * scale)
    return 0.5 * slope * mode + math.log(0.5 * math.sqrt(math.pi) * share / scale)


@jit
def _draw_falling(rng: Rng, decay: float, precision: float, width: float) -> float:
    """From exp(-decay t - precision t^2 / 2) on (0, width), by rejection (Robert 1995)."""
    if width * (decay + 0.5 * precision * width) < 1.0:
        for _ in range(_MOST_TRIES):
            t = width * rng.random()
            if rng.standard_exponential() > t * (decay + 0.5 * precision * t):
                return t
        return math.nan
    rate = 0.5 * (decay + math.sqrt(decay * decay + 4.0 * precision))
    for _ in range(_MOST_TRIES):
        t = rng.standard_exponential() / rate
        if t < width and rng.standard_exponential() >= 0.5 * precision * (t - 1.0 / rate) ** 2:
            return t
    return math.nan


@jit
def draw_truncated(rng: Rng, slope: float, precision: float, low: float, high: float) -> float:
    """A draw from the density exp(slope t - precision t^2 / 2) on (low, high), for low < high.

    It is a level's conditional law under a working likelihood.
    """
    if slope <= (precision * low if precision > 0.0 else 0.0):
        decay = precision * low - slope
        return low + _draw_falling(rng, decay, precision, high - low)
    if slope >= (precision * high if precision > 0.0 else 0.0):
        decay = slope - precision * high
        return high - _draw_falling(rng, decay, precision, high - low)
    mode, spread = slope / precision, 1.0 / math.sqrt(precision)
    if high - low < 2.0 * spread:
        for _ in range(_MOST_TRIES):
            t = low + (high - low) * rng.random()
            if rng.standard_exponential() > 0.5 * precision * (t - mode) ** 2:
                return t
        return math.nan
    for _ in range(_MOST_TRIES):
        t = mode + spread * rng.standard_normal()
        if low < t < high:
            return t
    return math.nan
