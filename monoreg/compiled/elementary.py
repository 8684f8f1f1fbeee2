"""exp and log as straight-line code, so that loops over rows vectorise. Good to about 1e-15."""

from __future__ import annotations

import math

import numpy as np

from .decorator import jit

_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXPONENT_BIAS, _MANTISSA_BITS = 1023, 52
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@jit(inline=True)
def fast_exp(x: float) -> float:
    """exp(x), with x clipped to [-700, 700]."""
    x = min(max(x, -700.0), 700.0)
    exponent = np.rint(x * (1 / math.log(2)))
    rest = x - exponent * _LOG_2_HIGH - exponent * _LOG_2_LOW
    power_of_two = np.int64((np.int64(exponent) + _EXPONENT_BIAS) << _MANTISSA_BITS)
    return _polynomial(_EXP_SERIES, rest) * power_of_two.view(np.float64)


@jit(inline=True)
def fast_log(x: float) -> float:
    """log(x), for a finite x of at least 1e-300."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    return exponent * math.log(2) + _twice_atanh((mantissa - 1.0) / (mantissa + 1.0))


@jit(inline=True)
def softplus(x: float) -> float:
    """log(1 + exp(x)), accurate in both tails."""
    small = fast_exp(-abs(x))
    halve = small > math.sqrt(2) - 1
    ratio = (small - 1.0 if halve else small) / (small + (3.0 if halve else 2.0))
    return max(x, 0.0) + (math.log(2) if halve else 0.0) + _twice_atanh(ratio)


@jit(inline=True)
def _twice_atanh(x: float) -> float:
    return x * _polynomial(_ATANH_SERIES, x * x)


@jit(vectorise=True, inline=True)
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for index in range(len(coefficients)):
        total = total * x + coefficients[index]
    return total
