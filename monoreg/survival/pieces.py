"""The pieces (a, b] of time on which a baseline hazard is constant, and where to cut them."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Literal

import numpy as np

from monoreg.protocols import Array, Indices, Response

from .times import follow_up, has_window, last_seen

_MOST_PIECES, _FEWEST_EVENTS = 50, 10
# A stratum's pieces are short even if it has few events, since one long piece would bias ratios.
_STRATUM_PIECES, _STRATUM_EVENTS, _PIECES_IN_ALL_STRATA = 12, 2, 1200
_THIN_STRATUM, _THIN_SHARE = 19.5, 0.25
_BLURRED_SPAN = 2.0
"""Windows that cover more pieces than this on average say little about any one of them."""


class Pieces:
    """Those of every stratum in turn. Among the cuts, infinity ends a stratum.

    `hazards` have the shape (..., pieces), and `strata` are None if there is only one.
    """

    def __init__(self, cuts: Array) -> None:
        self.ends = np.append(cuts, np.inf)
        is_last = np.isinf(self.ends)
        self.strata = np.cumsum(is_last) - is_last
        self.starts = np.append(0.0, np.where(is_last[:-1], 0.0, cuts))
        self.widths = np.where(is_last, 0.0, self.ends - self.starts)
        """0 for a stratum's last piece, which nobody outlasts."""
        self.spans = [slice(*pair) for pair in pairwise([0, *np.flatnonzero(is_last) + 1])]

    def __len__(self) -> int:
        return len(self.ends)

    def holding(
        self, times: Array, strata: Indices | None, side: Literal["left", "right"] = "left"
    ) -> Indices:
        """The piece of each time. With `side="right"`, that of the moment after it."""
        if len(self.spans) == 1:
            return np.searchsorted(self.ends[:-1], times, side)
        return np.searchsorted(lexical(self.strata, self.ends), lexical(strata, times), side)

    def _before(self, hazards: Array) -> Array:
        """The integral from 0 to the start of each piece."""
        amounts, total = hazards * self.widths, np.zeros_like(hazards)
        for span in self.spans:
            np.cumsum(amounts[..., span][..., :-1], axis=-1, out=total[..., span][..., 1:])
        return total

    def integral(self, hazards: Array, start: Array, stop: Array, strata: Indices | None) -> Array:
        """Over each (start, stop], in the shape (..., rows)."""
        if len(self) == 1:
            return hazards * (stop - start)
        before, last = self._before(hazards), self.holding(stop, strata)
        total = hazards[..., last] * (stop - np.maximum(self.starts[last], start))
        if not start.any():
            return total + before[..., last]
        first = self.holding(start, strata)
        # In three parts, so that a large hazard before the start costs no digits.
        opening = np.where(first < last, self.ends[first] - start, 0.0)
        between = before[..., last] - before[..., np.minimum(first + 1, last)]
        return total + hazards[..., first] * opening + between

    def time_to_reach(
        self, hazards: Array, start: Array, amounts: Array, strata: Indices | None
    ) -> Array:
        """When the integral of one draw's hazards from each start reaches each amount."""
        before = self._before(hazards)
        reached = self.integral(hazards, np.zeros(1), start, strata) + amounts
        piece = np.searchsorted(lexical(self.strata, before), lexical(strata, reached), "right") - 1
        time = self.starts[piece] + (reached - before[piece]) / hazards[piece]
        return np.maximum(time, np.nextafter(start, np.inf))

    def time_at_risk(
        self, start: Array, stop: Array, strata: Indices | None, weights: Array
    ) -> Array:
        """Each piece's weighted sum of the time that the rows spend in it."""
        total = np.zeros(len(self))
        for times, sign in ((stop, 1), (start, -1)):
            piece = self.holding(times, strata)
            ending = np.bincount(piece, weights, len(self))
            beyond = [ending[span].sum() - ending[span].cumsum() for span in self.spans]
            inside = np.bincount(piece, weights * (times - self.starts[piece]), len(self))
            total += sign * (np.concatenate(beyond) * self.widths + inside)
        return total.clip(min=0)

    def mean_span(self, response: Response) -> float:
        """The number of pieces in which an event may lie, on average."""
        events = response.y * response.repeats
        first = self.holding(last_seen(response), response.strata, "right")
        last = self.holding(np.asarray(response.exit), response.strata)
        return 1 + float(events @ ((last - first) * has_window(response))) / (events.sum() or 1)


def lexical(strata: Indices | None, values: Array) -> np.ndarray:
    """Keys that sort by stratum and then by value, as complex numbers do."""
    first = np.asarray(0 if strata is None else strata)
    pairs = np.empty(np.broadcast_shapes(first.shape, values.shape), np.complex128)
    pairs.real, pairs.imag = first, values
    return pairs


def joined(cuts_by_stratum: list[Array]) -> Array:
    """As `Pieces` takes them."""
    return np.concatenate([np.append(cuts, np.inf) for cuts in cuts_by_stratum])[:-1]


def default_cuts(response: Response, *, stratified: bool = True) -> list[Array]:
    """For each stratum, recorded times that part its events about equally."""
    if response.strata is None or not stratified:
        return [_cuts(response, 0, _MOST_PIECES)]
    order = np.argsort(response.strata, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(response.strata))[:-1])
    most = min(max(_PIECES_IN_ALL_STRATA // len(groups), _STRATUM_PIECES), _MOST_PIECES)
    return [_cuts(response.take(rows), _STRATUM_PIECES, most) for rows in groups]


def has_thin_strata(response: Response, at_risk_below: float = _THIN_STRATUM) -> bool:
    """Whether so many events lie in small strata that a baseline for each would bias ratios."""
    if response.strata is None:
        return False
    # Only those who overlap count, so that splitting follow-up into rows changes nothing.
    start, stop = (lexical(response.strata, times) for times in follow_up(response))
    order = np.argsort(np.r_[stop, start], kind="stable")
    at_risk = np.cumsum(np.r_[-response.copies, response.copies][order])
    sizes = np.zeros(response.strata.max() + 1)
    np.maximum.at(sizes, np.tile(response.strata, 2)[order], at_risk)
    events = response.y * response.copies
    return bool(events @ (sizes[response.strata] < at_risk_below) > _THIN_SHARE * events.sum())


def tied_share(response: Response) -> float:
    """Of the others at risk in its stratum, the mean share who fail at the time of an event."""
    start, stop = (lexical(response.strata, times) for times in follow_up(response))
    moments, place = np.unique(stop[response.y > 0], return_inverse=True)
    events = np.bincount(place, (response.y * response.copies)[response.y > 0])
    entering, leaving = (
        np.bincount(moments.searchsorted(each, "right"), response.copies, len(moments) + 1)
        for each in (start, stop)
    )
    others = np.cumsum(entering - leaving)[:-1] - 1
    if not (shared := others > 0.5).any():
        return 0.0
    return float(np.average((events - 1)[shared] / others[shared], weights=events[shared]))


def is_blurred(response: Response) -> bool:
    """Whether events are known much less finely than their number would let time be cut."""
    if response.earliest is None:
        return False
    events = float(response.y @ response.copies)
    levels = np.arange(1, count := max(_piece_count(events), 10)) / count
    return Pieces(_quantiles(response, levels)).mean_span(response) > _BLURRED_SPAN


def _piece_count(events: float) -> int:
    return min(math.isqrt(round(events)), round(events) // _FEWEST_EVENTS, _MOST_PIECES)


def _cuts(response: Response, wanted: int, most: int) -> Array:
    events = float(response.y @ response.copies)
    count = min(max(_piece_count(events), min(wanted, round(events) // _STRATUM_EVENTS)), most)
    if not is_blurred(response):
        return _quantiles(response, np.arange(1, count) / max(count, 1))
    # Current status resolves about the cube root. Events come earlier than their windows' ends.
    count = min(count, math.ceil(1.2 * events ** (1 / 3)))
    return _quantiles(response, (np.arange(1, count) / max(count, 1)) ** 1.5)


def _quantiles(response: Response, levels: Array) -> Array:
    """Of the events' exits, as far as someone is known to be at risk afterwards."""
    cases = np.flatnonzero(response.y)
    if not len(cases):
        return np.empty(0)
    times = np.asarray(response.exit)[cases]
    order = np.argsort(times)
    counted = np.cumsum(response.repeats[cases][order])
    counted = (counted * response.copies[cases].sum() / counted[-1]).round(6)
    ranks = np.searchsorted(counted[:-1], np.floor(levels * (counted[-1] - 1)), "right")
    cuts = np.unique(times[order[ranks]])
    return cuts[(cuts > 0) & (cuts < last_seen(response).max())]
