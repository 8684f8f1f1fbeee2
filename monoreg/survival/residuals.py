"""Observed and expected events of the fitted rows, in periods of follow-up."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from monoreg.analysis.arrays import n_draws, slices, spread
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from .fitted import completed_exits
from .hazards import cumulative_hazard
from .risk_sets import RiskSets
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
    cell: Indices
    """Entries that share a baseline hazard."""


def periods_of(result: Result, count: int) -> Periods:
    """Up to `count` periods, with about equally many of each stratum's events."""
    model, which = result.model, spread(n_draws(result), _DRAWS)
    if model.response.in_risk_sets:
        sets = RiskSets.of(model.response)
        cuts = np.quantile(sets.time[sets.events > 0], np.arange(1, count) / count)
        expected = sets.expected(result, which).mean(axis=0)
        return Periods(
            sets.rows, cuts.searchsorted(sets.time), sets.time, sets.events, expected, sets.number
        )
    entry, exit = follow_up(model.response)[0], completed_exits(result, which)
    events, strata = model.response.y, model.response.strata
    strata = np.zeros(len(events), np.int64) if strata is None else strata
    edges = np.tile([0.0, *[np.inf] * count], (strata.max() + 1, 1))
    for stratum, times in pd.Series(exit[events > 0]).groupby(strata[events > 0]):
        edges[stratum, 1:-1] = np.quantile(times, np.arange(1, count) / count)
    parts = []
    for number in range(count):
        early, late = edges[strata, number], edges[strata, number + 1]
        start, stop = np.maximum(entry, early), np.minimum(exit, late)
        at_risk = np.flatnonzero(stop > start)
        for rows in (at_risk[part] for part in slices(len(at_risk), _BLOCK)):
            design, observed = model.design.take(rows), events[rows] * (exit[rows] <= late[rows])
            expected = cumulative_hazard(result, design, start[rows], stop[rows], which)
            numbers = np.full(len(rows), number)
            parts.append(
                (
                    rows,
                    numbers,
                    start[rows],
                    observed,
                    expected.mean(axis=0),
                    number + count * strata[rows],
                )
            )
    return Periods(*map(np.concatenate, zip(*parts, strict=True)))
