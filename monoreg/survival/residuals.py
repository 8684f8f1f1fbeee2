"""Observed and expected events of the fitted rows, in periods of follow-up."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monoreg.analysis.arrays import n_draws, slices, spread
from monoreg.analysis.hazards import completed_exits, cumulative_hazard
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from .times import follow_up

_DRAWS, _BLOCK = 16, 2**14


class Periods(NamedTuple):
    """One entry for each row and each period in which it is at risk."""

    rows: Indices
    number: Indices
    start: Array
    observed: Array
    expected: Array
    """At the posterior mean."""


def periods_of(result: Result, count: int) -> Periods:
    """Up to `count` periods, with about equally many events."""
    model, which = result.model, spread(n_draws(result), _DRAWS)
    entry, exit = follow_up(model.response)[0], completed_exits(result, which)
    events, cuts = model.response.y, np.empty(0)
    if events.any():
        cuts = np.unique(np.quantile(exit[events > 0], np.arange(1, count) / count))
    parts = []
    for number, (early, late) in enumerate(pairwise([0.0, *cuts, np.inf])):
        start, stop = np.maximum(entry, early), np.minimum(exit, late)
        at_risk = np.flatnonzero(stop > start)
        for rows in (at_risk[part] for part in slices(len(at_risk), _BLOCK)):
            design, observed = model.design.take(rows), events[rows] * (exit[rows] <= late)
            expected = cumulative_hazard(result, design, start[rows], stop[rows], which)
            numbers = np.full(len(rows), number)
            parts.append((rows, numbers, start[rows], observed, expected.mean(axis=0)))
    return Periods(*map(np.concatenate, zip(*parts, strict=True)))
