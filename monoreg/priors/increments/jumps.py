"""The law of a jump s = log(gamma), where gamma ~ Gamma(shape, rate) is truncated to exceed 1."""

from __future__ import annotations

import math

from monoreg.compiled import jit
from monoreg.protocols import Rng

_PRECISION = 1e-13


@jit(inline=True)
def jump_log_kernel(size: float, shape: float, rate: float) -> float:
    return shape * size - rate * math.expm1(size)


@jit
def jump_log_normaliser(shape: float, rate: float) -> float:
    """log of the integral of exp(`jump_log_kernel`) over s > 0.

    This is an upper incomplete gamma function, here in logs since large counts underflow it.
    """
    if rate < shape + 1.0:
        # The series of the lower function (DLMF 8.7.1).
        term, rest, index = 1.0, 0.0, shape
        while term > _PRECISION * rest:
            index += 1.0
            term *= rate / index
            rest += term
        scale = math.lgamma(shape + 1.0) + rate - shape * math.log(rate)
        return scale + math.log(-math.expm1(math.log1p(rest) - scale) / shape)
    # Legendre's continued fraction (DLMF 8.9.2), by Lentz's method.
    denominator = rate + 1.0 - shape
    upper, lower, index = math.inf, 1.0 / denominator, 0.0
    fraction, change = lower, 0.0
    while abs(change - 1.0) > _PRECISION:
        index += 1.0
        numerator = index * (shape - index)
        denominator += 2.0
        lower = 1.0 / (numerator * lower + denominator)
        upper = denominator + numerator / upper
        change = lower * upper
        fraction *= change
    return math.log(fraction)


@jit
def draw_jump(rng: Rng, shape: float, rate: float) -> float:
    """By rejection. The density is log-concave, so it lies under a cap with exponential tails."""
    mode = max(math.log(shape / rate), 0.0)
    peak_rate = rate * math.exp(mode)
    # Each end of the cap is where the log density has dropped by at least a half.
    right = left = 0.5 / (peak_rate - shape + math.sqrt(peak_rate) + 1.0)
    while jump_log_kernel(right, shape, peak_rate) > -0.5:
        right *= 2.0
    while left < mode and jump_log_kernel(-left, shape, peak_rate) > -0.5:
        left *= 2.0
    while True:
        # In widths of the cap: uniform up to 1, then falling at a rate of a half.
        distance = 3.0 * rng.random()
        if distance > 1.0:
            distance = 1.0 + 2.0 * rng.standard_exponential()
        offset = distance * (right if rng.random() * (left + right) < right else -left)
        log_ratio = jump_log_kernel(offset, shape, peak_rate) + 0.5 * max(distance - 1.0, 0.0)
        if not (mode + offset <= 0.0 or rng.standard_exponential() < -log_ratio):
            return mode + offset
