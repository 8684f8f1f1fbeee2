"""How the spread of measurements changes, judged from the residuals of a rough fit.

An SD that followed the sampled mean would let a wrong law of the spread bend the curve. So it
follows the rough fit's mean, as in generalised least squares (Carroll and Ruppert 1982, "A
comparison between maximum likelihood and generalized least squares in a heteroscedastic linear
model"). Only sums of squares are used, so `means` lead to the same choice as their rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from monoreg.errors import InputError, listing
from monoreg.protocols import Array, Indices, Mask, Measurements, Parameter, Response, RoughFit

from .chances import chi_squared_tail

_POWER_CHANCE, _GROUPS_CHANCE = 0.1, 0.001
"""A needless power costs one parameter. Needless groups cost each its share of the residuals."""
_LEAST_POWER_RATIO, _LEAST_GROUPS_RATIO = 1.25, 2.0
"""Of the largest SD to the least. A smaller one does no harm, however certain."""
_MOST_TIED_RATIO = 200.0
"""Rows that do not vary would draw their SD to 0, under a law that lets them."""
_MEANS_CHANCE = 0.001
_MOST_GROUPS, _MOST_CHOSEN_GROUPS = 100, 24
_GAPS, _OTHER_ORIGIN = (0.002, 0.02, 0.15, 1.0), 2.0
"""Where else than at 0 a law may begin, in ranges beyond the means, and the deviance this costs."""


class PowerLaw(NamedTuple):
    """The SD is sigma * size^power, where size = (mean - origin) / (anchor - origin)."""

    origin: float
    anchor: float
    least: float
    """No size counts as smaller."""
    span: float
    """The log of the ratio of a large size to a small one."""

    def __str__(self) -> str:
        shift = f"(mean {'-' if self.origin > 0 else '+'} {abs(self.origin):.4g})"
        return f"({shift if self.origin else 'mean'} / {self.anchor - self.origin:.4g})"

    def log_sizes(self, means: Array) -> Array:
        return np.log(np.maximum((means - self.origin) / (self.anchor - self.origin), self.least))

    def means(self, log_sizes: Array) -> Array:
        return self.origin + (self.anchor - self.origin) * np.exp(log_sizes)

    @property
    def power_sd(self) -> float:
        """Of the power's normal prior. It allows a tenfold SD even if the means differ little."""
        return max(1.0, 2 / self.span)

    @property
    def power(self) -> Parameter:
        sd = self.power_sd
        return Parameter("power", lambda power: -0.5 * (power / sd) ** 2, -5 * sd, 5 * sd)


class _Fitted(NamedTuple):
    is_sound: bool
    gain: float
    """The deviance of a constant variance, less this law's."""
    power: float
    law: PowerLaw


class Scatter:
    def __init__(self, data: Measurements, offset: Array, rough: RoughFit) -> None:
        self._data, self._offset, self._rough = data, offset, rough
        self._sample = Measurements(*(part[rough.rows] for part in data))
        self._smooth(self._sample.n)

    def _smooth(self, weights: Array) -> None:
        sample, offset = self._sample, self._offset[self._rough.rows]
        centre = self._centre = sample.grand_mean - float(offset.mean())
        self._smoothed = self._rough.smooth(sample.mean - offset - centre, weights)
        self._means = self._smoothed.fitted + offset + centre
        self._squares = sample.about(self._means)
        self._degrees = (sample.n - self._smoothed.leverage).clip(min=0)
        self._variance = self._squares.sum() / max(self._degrees.sum(), 1.0)

    def called_for(self) -> Literal["constant", "power", "groups"]:
        if self._degrees.sum() < 6 or self._is_nothing(self._squares.sum()):
            return "constant"
        choice: Literal["constant", "power"] = "constant"
        gain = 0.0
        if self._means_differ():
            best = self._best_law()
            is_large = abs(best.power) * best.law.span > math.log(_LEAST_POWER_RATIO)
            if best.is_sound and is_large and chi_squared_tail(best.gain, 1) < _POWER_CHANCE:
                choice, gain = "power", best.gain
        if self._has_ties or (groups := self._rough.groups(_MOST_CHOSEN_GROUPS)) is None:
            return choice
        degrees, squares = self._by(groups[0][self._rough.rows], len(groups[1]))
        if (extra := len(degrees) - 1 - (choice == "power")) < 1 or degrees.min() < 1.5:
            return choice
        log_ratios = np.log(squares / degrees / self._variance)  # for Bartlett's test
        is_large = np.ptp(log_ratios) > 2 * math.log(_LEAST_GROUPS_RATIO)
        statistic = (-degrees @ log_ratios - gain) / (1 + np.mean(1 / degrees) / 3)
        is_clear = chi_squared_tail(statistic, extra) < _GROUPS_CHANCE
        return "groups" if is_large and is_clear else choice

    def required_groups(self, response: Response) -> tuple[Indices, tuple[str, ...]]:
        if (groups := self._rough.groups(_MOST_GROUPS)) is None:
            raise InputError(
                f"Gaussian(variance='groups') needs a mono() term with at most {_MOST_GROUPS} dose "
                "groups. Use variance='power'."
            )
        degrees, squares = self._by(groups[0][self._rough.rows], len(groups[1]))
        if (tied := (degrees > 0.5) & self._is_nothing(squares)).any():
            raise InputError(
                f"{response.label!r} does not vary in the dose group "
                f"{listing(np.array(groups[1])[tied])}, so it has no SD of its own. Use another "
                "variance= than 'groups'."
            )
        return groups

    @cached_property
    def law(self) -> PowerLaw:
        """The fit is made again under a first law, so that it is exact where the data are."""
        if self._variance > 0:
            *_, power, law = self._best_law()
            self._smooth(self._sample.n * np.exp(-2 * power * law.log_sizes(self._means)))
        return self._best_law().law

    def log_sizes(self) -> Array:
        """Of every row, rounded so that like rows agree."""
        law, base = self.law, self._offset + self._centre
        means = base + self._smoothed.everywhere(self._data.mean - base, self._data.n)
        return law.span * (law.log_sizes(means) / law.span).round(6)

    def _by(self, groups: Indices, count: int = 0) -> tuple[Array, Array]:
        degrees, squares = (np.bincount(groups, a, count) for a in (self._degrees, self._squares))
        return degrees.astype(float), squares.astype(float)

    def _is_nothing(self, squares: Array) -> Mask:
        return squares <= 1e-20 * self._sample.about(self._sample.grand_mean).sum()

    @cached_property
    def _has_ties(self) -> bool:
        """Whether like rows have no spread at all, as at a floor."""
        steps = (self._means - self._means.min()) / (np.ptp(self._means) or 1.0)
        degrees, squares = self._by(np.unique(steps.round(9), return_inverse=True)[1])
        is_tied = self._is_nothing(squares)
        return bool(degrees[is_tied].sum() > 1.5)

    def _means_differ(self) -> bool:
        """If they do not, skewed noise would pass for a spread that follows them."""
        explained = self._sample.n @ (self._means - self._sample.grand_mean) ** 2
        fitted = max(self._smoothed.leverage.sum() - 1, 1.0)
        return chi_squared_tail(explained / self._variance, fitted) < _MEANS_CHANCE

    def _laws(self) -> Iterator[PowerLaw]:
        count = self._sample.n
        low, high = np.quantile(self._means, [0.02, 0.98], weights=count, method="inverted_cdf")
        width = max(high - low, math.sqrt(self._variance), 1e-9 * abs(high)) or 1.0
        gaps = width * np.array(_GAPS)
        for origin in [*([0.0] if low * high > 0 else []), *(low - gaps), *(high + gaps)]:
            side, near = np.sign(low - origin), min(abs(low - origin), abs(high - origin))
            distances = np.maximum(side * (self._means - origin), near / 2)
            typical = math.exp(np.average(np.log(distances), weights=count))
            law = origin, origin + side * typical, near / 2 / typical, math.log1p(width / near)
            yield PowerLaw(*map(float, law))

    def _best_law(self) -> _Fitted:
        return max(map(self._fit, self._laws()))

    def _fit(self, law: PowerLaw) -> _Fitted:
        """Newton's method on the deviance with sigma profiled out, which is convex."""
        if not self._variance > 0:
            return _Fitted(True, -bool(law.origin), 0.0, law)
        total, sizes = max(self._degrees.sum(), 1.0), law.log_sizes(self._means)
        sizes -= self._degrees @ sizes / total
        power, shares, precision = 0.0, self._squares / self._squares.sum(), law.power_sd**-2
        for _ in range(30):
            tilted = shares * np.exp(-2 * power * sizes)
            mean, square = tilted @ sizes / tilted.sum(), tilted @ sizes**2 / tilted.sum()
            step = (total * mean - precision * power) / (2 * total * (square - mean**2) + precision)
            power += float(np.clip(step * law.span, -0.5, 0.5)) / law.span
            if abs(step * law.span) < 1e-6:
                break
        gain = -total * math.log(shares @ np.exp(-2 * power * sizes))
        is_sound = abs(power) * law.span < math.log(_MOST_TIED_RATIO) or not self._has_ties
        return _Fitted(is_sound, gain - _OTHER_ORIGIN * bool(law.origin), power, law)
