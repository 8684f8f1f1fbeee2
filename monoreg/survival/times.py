"""Follow-up times, and hazards that are constant on pieces (a, b] of time."""

from __future__ import annotations

import numpy as np

from monoreg.protocols import Array, Indices, Response, Rng


def follow_up(response: Response) -> tuple[Array, Array]:
    """Each row's time at risk, (start, stop].

    An event recorded at time 0 happened before the record could tell, so it is placed halfway to
    the first positive event time. With no time at risk, its likelihood would have no bound.
    """
    assert response.exit is not None, "only Surv has follow-up"
    stop = response.exit
    start = np.zeros_like(stop) if response.entry is None else response.entry
    at_zero = (stop == 0) & (response.y > 0)
    if at_zero.any():
        later = stop[(stop > 0) & (response.y > 0)]
        first = (later if len(later) else stop[stop > 0]).min(initial=stop.max())
        stop = np.where(at_zero, first / 2, stop)
    return start, stop


def locate(cuts: Array, times: Array) -> tuple[Indices, Array]:
    """The piece that holds each time, and the time spent in that piece."""
    piece = np.searchsorted(cuts, times)
    return piece, times - np.concatenate([[0.0], cuts])[piece]


def time_before(edges: Array, times: Array, weights: Array | None = None) -> Array:
    """For each edge, the sum over rows of weight * max(edge - time, 0)."""
    weights = np.ones(len(times)) if weights is None else weights
    cells = np.searchsorted(edges, times)
    count = np.bincount(cells, weights, len(edges) + 1).cumsum()[:-1]
    total = np.bincount(cells, weights * (times - edges[0]), len(edges) + 1).cumsum()[:-1]
    return count * (edges - edges[0]) - total


def _accumulated(cuts: Array, hazards: Array) -> Array:
    """The integral from 0 to the start of each piece. `hazards` has shape (..., pieces)."""
    total = np.zeros_like(hazards)
    np.cumsum(hazards[..., :-1] * np.diff(cuts, prepend=0.0), axis=-1, out=total[..., 1:])
    return total


def integral(cuts: Array, hazards: Array, start: Array, stop: Array) -> Array:
    """The integral of `hazards` over each (start, stop], in the shape (..., times)."""
    if not len(cuts):
        return hazards * (stop - start)
    before = _accumulated(cuts, hazards)

    def up_to(times: Array) -> Array:
        piece, spent = locate(cuts, times)
        return before[..., piece] + hazards[..., piece] * spent

    return up_to(stop) - up_to(start) if start.any() else up_to(stop)


def time_to_reach(cuts: Array, hazards: Array, start: Array, amounts: Array) -> Array:
    """When the integral of `hazards` from each start reaches each amount."""
    before = _accumulated(cuts, hazards)
    reached = integral(cuts, hazards, np.zeros(1), start) + amounts
    piece = np.searchsorted(before[1:], reached)
    time = np.append(0.0, cuts)[piece] + (reached - before[piece]) / hazards[piece]
    return np.maximum(time, np.nextafter(start, np.inf))


class Censoring:
    """When each row's follow-up would end if it had no event.

    A censored row keeps its time. A row with an event gets a later time from the Kaplan-Meier
    law of censoring, which ends with the longest follow-up.
    """

    def __init__(self, response: Response) -> None:
        start, stop = follow_up(response)
        self._stop = stop
        self._event, followed = response.y > 0, stop > start
        times, censored = np.unique(stop[followed & ~self._event], return_counts=True)
        # At a tie the event comes first, and is no longer at risk of censoring.
        entered = np.searchsorted(np.sort(start[followed]), times)
        gone = np.searchsorted(np.sort(stop[followed]), times, side="right")
        self._cumulative = np.cumsum(np.log1p(censored / np.maximum(entered - gone, 1e-12)))
        self._survived = np.append(0.0, self._cumulative)[np.searchsorted(times, stop[self._event])]
        self._times = np.append(times, stop.max())

    def draw(self, rng: Rng) -> Array:
        reached = self._survived + rng.standard_exponential(len(self._survived))
        ends = self._stop.copy()
        ends[self._event] = self._times[np.searchsorted(self._cumulative, reached)]
        return ends
