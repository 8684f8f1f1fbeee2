"""Follow-up times. An event's *window* is the interval (earliest, exit] in which it is known to
lie. An event without one has an exact time."""

from __future__ import annotations

import numpy as np
from attrs import evolve

from monoreg.errors import InputError
from monoreg.protocols import Array, Indices, Mask, Response, Rng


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


def require_baseline(response: Response) -> None:
    if response.in_risk_sets:
        raise InputError(
            "This fit uses the partial likelihood, as small strata need, so it has ratios but no "
            "absolute hazards or risks. Use contrast(), or fit with (1 | g) in place of strata(g)."
        )


def has_window(response: Response) -> Mask:
    if response.earliest is None:
        return np.zeros(len(response.y), bool)
    return response.earliest < np.asarray(response.exit)


def last_seen(response: Response) -> Array:
    """The time up to which each row is known to have been at risk."""
    _, stop = follow_up(response)
    if response.earliest is None:
        return stop
    return np.where(has_window(response), response.earliest, stop)


def middle_exit(response: Response) -> Array:
    """Each exit, with an event at the middle of its window."""
    return (last_seen(response) + follow_up(response)[1]) / 2


def log_chance(expected: Array) -> Array:
    """The log probability of an event in a window with this cumulative hazard."""
    return np.log(-np.expm1(-np.maximum(expected, 1e-300)))


def spell_response(
    response: Response, rows: Indices, events: Array, start: Array, stop: Array
) -> Response:
    """Other stretches of follow-up, with exact times, for some rows."""
    return evolve(response.take(rows), y=events, entry=start, exit=stop, earliest=None)


def inspected(response: Response, times: Array, ends: Array) -> Response:
    """What a study like this one would record of events at `times`, if follow-up stops at `ends`.

    Where it has windows, it looks at everyone at each of their ends.
    """
    is_case, exit = times <= ends, np.minimum(times, ends)
    earliest = None
    if (windows := has_window(response)).any():
        edges = np.r_[0.0, last_seen(response)[windows], np.asarray(response.exit)[windows], np.inf]
        after = (edges := np.unique(edges)).searchsorted(exit).clip(min=1)
        exit = np.where(is_case, np.minimum(edges[after], ends), exit)
        earliest = np.where(is_case, np.maximum(edges[after - 1], follow_up(response)[0]), exit)
    return evolve(response, y=is_case.astype(float), exit=exit, earliest=earliest)


def usual_gap(gaps: Array, level: float = 0.5) -> float:
    """The mean of the gaps near a quantile of them: 30.4 for months that are written in days."""
    usual = np.quantile(gaps, level, method="lower")
    return float(gaps[abs(gaps - usual) <= usual / 4].mean())


def time_before(edges: Array, times: Array, weights: Array | None = None) -> Array:
    """For each edge, the sum over rows of weight * max(edge - time, 0)."""
    weights = np.ones(len(times)) if weights is None else weights
    cells = np.searchsorted(edges, times)
    count = np.bincount(cells, weights, len(edges) + 1).cumsum()[:-1]
    total = np.bincount(cells, weights * (times - edges[0]), len(edges) + 1).cumsum()[:-1]
    return count * (edges - edges[0]) - total


class Censoring:
    """When each row's follow-up would end if it had no event.

    A censored row keeps its time. A row with an event gets a later time from the Kaplan-Meier
    law of censoring, which ends with the longest follow-up.
    """

    def __init__(self, response: Response) -> None:
        start, stop = follow_up(response)
        self._stop = stop
        self._event, followed = response.y > 0, stop > start
        weights, is_censored = response.repeats * followed, followed & ~self._event
        times, which = np.unique(stop[is_censored], return_inverse=True)
        censored = np.bincount(which, weights[is_censored], len(times))
        # At a tie the event comes first, and is no longer at risk of censoring.
        entered, gone = (
            np.bincount(after, weights, len(times) + 1).cumsum()[:-1]
            for after in (times.searchsorted(start, "right"), times.searchsorted(stop))
        )
        self._cumulative = np.cumsum(np.log1p(censored / np.maximum(entered - gone, 1e-12)))
        self._survived = np.append(0.0, self._cumulative)[np.searchsorted(times, stop[self._event])]
        self._times = np.append(times, stop.max())

    def draw(self, rng: Rng) -> Array:
        reached = self._survived + rng.standard_exponential(len(self._survived))
        ends = self._stop.copy()
        ends[self._event] = self._times[np.searchsorted(self._cumulative, reached)]
        return ends
