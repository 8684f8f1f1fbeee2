"""Numbers as text."""

from __future__ import annotations

import math


def number(value: float, digits: int = 3) -> str:
    """Significant digits, without an exponent unless the number is extreme."""
    if not 1e-5 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def estimate(median: float, lower: float, upper: float) -> tuple[str, str]:
    """The median and the interval, with enough digits to tell its ends apart."""
    digits = 3
    if 0 < upper - lower < abs(median) < math.inf:
        digits = max(digits, min(2 + int(math.log10(abs(median) / (upper - lower))), 12))
    return number(median, digits), f"{number(lower, digits)} to {number(upper, digits)}"
