"""Tail probabilities that are good enough to choose a model by."""

from __future__ import annotations

from statistics import NormalDist


def chi_squared_tail(statistic: float, degrees: float) -> float:
    """By Wilson and Hilferty's cube root, since SciPy takes longer to load than a small fit."""
    variance = 2 / (9 * degrees)
    return 1 - NormalDist(1 - variance, variance**0.5).cdf(max(statistic / degrees, 0) ** (1 / 3))
