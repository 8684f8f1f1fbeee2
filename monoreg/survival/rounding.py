"""Recorded times as the intervals that they stand for."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
from attrs import evolve

from monoreg.protocols import Array, Mask, Response

from .times import usual_gap

Rounding = Literal["up", "down", "nearest", "none"]

_COARSE = 0.1
"""Times are coarse if the chance that two events tie, times the root of their number, exceeds this.
Below it, taking them as exact moves a log hazard ratio of 1 by about 0.05 standard errors."""
_COMMON_SHARE, _FIRM_COUNT = 0.9, 5
_STRAY_ZEROS = 0.03
"""Events at time 0 that are rarer than this, beside those of the next step, tell nothing."""
_FIRST_STEPS, _GRID = 5, np.linspace(-1.5, 1.5, 151)
_SHAPE_SD, _TREND_SD, _LEAD_OF_DOWN = 0.15, 0.15, 2.0
"""Priors of the first steps' hazard: its log Weibull shape, and its log change per step. The
last is the log odds for rounding down, which is the more common."""
_PLANNED = 3
"""A censoring time that is so many times as common as its neighbours is a planned end."""
_BELOW = {"up": 1.0, "nearest": 0.5, "down": 0.0}
"""The share of a step by which an interval reaches below its recorded time."""


class Marks(NamedTuple):
    """The distinct times at which events are recorded."""

    times: Array
    counts: Array
    step: float
    is_common: Mask
    """The fewest marks that hold most events. Stray times between them do not part intervals."""

    @classmethod
    def of(cls, response: Response) -> Marks:
        cases, exit = response.y > 0, np.asarray(response.exit)
        distinct, which = np.unique(exit[cases], return_inverse=True)
        counts = np.bincount(which, response.copies[cases]).astype(float).round(6)
        ends = np.flatnonzero(np.append(_are_apart(distinct, counts), True))
        times, counts = distinct[ends], np.diff(np.cumsum(counts)[ends], prepend=0)
        ranked = np.sort(counts)[::-1]
        is_common = counts >= ranked[np.argmax(ranked.cumsum() >= _COMMON_SHARE * counts.sum())]
        gaps = np.diff(times[is_common] if is_common.sum() > 1 else np.union1d(times, 0.0))
        gaps = gaps if len(gaps) else exit[exit > 0].min(keepdims=True)
        return cls(times, counts, usual_gap(gaps, 0.25 if len(gaps) > 4 else 0.5), is_common)

    @property
    def are_coarse(self) -> bool:
        total = self.counts.sum()
        return bool(self.counts @ (self.counts - 1) > _COARSE * np.sqrt(total) * (total - 1))

    @property
    def are_regular(self) -> bool:
        """Whether they look like a rounding, and not like a schedule of visits."""
        gaps = np.diff(self.times[self.is_common])
        return bool(np.count_nonzero(gaps > 1.25 * self.step) <= len(gaps) / 4)

    def around(self, recorded: Array) -> tuple[Array, Array, Array]:
        """Each time's mark, and the previous and the next time that could have been recorded."""
        number = np.searchsorted(self.times, recorded).clip(max=len(self.times) - 1)
        mark = self.times[number]
        common = np.r_[-np.inf, self.times[self.is_common], np.inf]
        is_firm = np.r_[False, self.counts[self.is_common] >= _FIRM_COUNT, False]
        own = self.is_common[number] & (self.counts[number] >= _FIRM_COUNT)
        neighbours = []
        for at, sign in (
            (common.searchsorted(mark) - 1, -1),
            (common.searchsorted(mark, "right"), 1),
        ):
            # Between two well-used times, an unused one is more likely absent than missed.
            is_beside = common[at] == self.times.take(number + sign, mode="clip")
            is_next = (abs(common[at] - mark) < 1.25 * self.step) | (own & is_firm[at] & is_beside)
            neighbours.append(np.where(is_next, common[at], mark + sign * self.step))
        return mark, neighbours[0], neighbours[1]


def _are_apart(times: Array, counts: Array) -> Mask:
    """For each gap, whether it parts two marks. Calendar months in days give 28 to 31, 59 to 62."""
    gaps = np.diff(times)
    is_real = gaps > 1e-7 * times[1:]
    bulk = np.sort(gaps[counts.cumsum()[:-1] <= 0.95 * counts.sum()])
    if not len(bulk):
        return is_real
    usual = bulk[np.searchsorted(bulk.cumsum(), bulk.sum() / 2)]
    is_wide = gaps > 0.7 * usual
    widths = np.bincount(np.cumsum(is_wide), gaps * ~is_wide)
    return is_wide if 4 <= len(widths) <= counts.sum() / 3 and widths.max() < usual / 5 else is_real


def evident_rounding(response: Response, step: float | None) -> Rounding:
    """How the times look to have been rounded. With a `step`, they are known to have been."""
    if not response.y.any():
        return "up" if step else "none"
    marks = Marks.of(response)
    if step is None and not marks.are_coarse:
        return "none"
    step = step or marks.step
    if (abs(marks.times[:2] / step - (0.5, 1.5)[: len(marks.times)]) < 0.1).all():
        return "nearest"
    return _rounding_by_zeros(response, step)


def _rounding_by_zeros(response: Response, step: float) -> Rounding:
    """Rounding to the nearest leaves time 0 half a step, for events and for dropouts."""
    exit = np.asarray(response.exit)
    steps = np.rint(exit / step).clip(exit > 0, _FIRST_STEPS).astype(int)
    weights = response.copies * (np.asarray(response.entry) == 0)
    events, dropouts, leaving = (
        np.bincount(steps, weights * each, _FIRST_STEPS + 1)
        for each in (response.y, (1 - response.y) * (abs(exit / step - steps) < 0.1), 1)
    )
    # Where early events are too rare to tell, the dropouts may.
    telling = events if events[0] or events[1] >= _FIRM_COUNT else dropouts
    if telling[0] <= _STRAY_ZEROS * telling[1] or (
        telling is dropouts and telling[0] < _FIRM_COUNT
    ):
        return "up"
    lasting = leaving.sum() - leaving.cumsum()
    used = np.flatnonzero(lasting[:-1] > 0)
    lead = 0.0
    for counts in (each for each in (events, dropouts) if each[0] and len(used) > 1):
        seen, at_risk = counts[used].astype(float), (lasting + (leaving + counts) / 2)[used]
        lead += _support(seen, at_risk, 0.5) - _support(seen, at_risk, 0.0)
    return "nearest" if lead > _LEAD_OF_DOWN else "down"


def _support(counts: Array, at_risk: Array, below: float) -> float:
    """How well a smooth hazard, most likely a level one, fits the counts of the first steps."""
    share = (counts / at_risk).clip(min=1e-12)
    edges = (np.arange(len(counts) + 1) - below).clip(min=0)
    shape, trend = _GRID[:, None, None], _GRID[:, None] / 3
    rises = np.diff(edges ** np.exp(shape)) * np.exp(trend * (edges[1:] + edges[:-1]) / 2)
    expected = rises * at_risk * share / -np.log1p(-share)
    fit = np.log(expected / expected.sum(axis=-1, keepdims=True)) @ counts
    return float(np.max(fit - ((shape / _SHAPE_SD) ** 2 + (trend / _TREND_SD) ** 2)[..., 0] / 2))


def with_windows(response: Response, rounding: Rounding, step: float | None) -> Response:
    """Each event in the interval that its time stands for, and each dropout in its middle."""
    if rounding == "none" or response.earliest is not None:
        return response
    entry, recorded, is_case = np.asarray(response.entry), np.asarray(response.exit), response.y > 0
    if not response.y.any():
        return response
    below, marks = _BELOW[rounding], Marks.of(response)
    mark, previous, following = marks.around(recorded)
    if step:
        mark, previous, following = recorded, recorded - step, recorded + step
    is_regular, step = bool(step) or marks.are_regular, step or marks.step
    # Written so that neighbouring intervals share their end to the last digit.
    low = np.maximum(below * previous + (1 - below) * mark, entry)
    high = below * mark + (1 - below) * following
    high = np.where(high > 0, high, step)

    last = recorded.max()
    if rounding == "nearest" and (recorded[~is_case] == last).any():
        high = np.where(low < last, np.minimum(high, last), high)
    dropped = is_regular & ~is_case & _are_dropouts(response, step, rounding == "down")
    censored = np.maximum(recorded + dropped * (0.5 - below) * step, entry)
    return evolve(
        response, earliest=np.where(is_case, low, censored), exit=np.where(is_case, high, censored)
    )


def _are_dropouts(response: Response, step: float, is_down: bool) -> Mask:
    """Whether each exit, if censored, was rounded as events were. A planned end of follow-up was
    not, nor was a time at which rows go on in others."""
    exit, is_case = np.asarray(response.exit), response.y > 0
    steps = np.rint(exit / step)
    distinct, which = np.unique(steps, return_inverse=True)
    is_round = abs(exit / step - steps) < 0.1
    counts = np.bincount(which, response.copies * (is_round & ~is_case))
    if 2 * counts.sum() < response.copies[~is_case].sum():
        return np.zeros(len(exit), bool)
    is_planned = counts > _PLANNED * np.maximum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
    is_planned[-1] = True
    if is_down:  # events at that time show that follow-up went on past it
        is_planned &= ~np.isin(distinct, steps[is_case])
    entry = np.asarray(response.entry)
    goes_on = np.isin(exit, entry[entry > 0])
    if response.person is not None:
        goes_on = np.isin(response.person + 1j * exit, response.person + 1j * entry)
    return is_round & ~is_planned[which] & ~goes_on
