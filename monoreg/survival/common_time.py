"""The part of the hazard that depends on time alone: a baseline, and any plain `clock()` terms.

Beside another clock it only changes the pace of time, so follow-up needs no dividing for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monoreg.compiled import jit
from monoreg.protocols import Array, Indices

from .followup import ClockedTerm
from .pieces import Pieces

_GUIDES = 4096


class Pace(NamedTuple):
    """One draw of that part, on fixed cells of time."""

    guide: Indices
    """For each of many even steps of time, a cell that is not past it."""
    steps_per_unit: float
    starts: Array
    ends: Array
    logs: Array
    rates: Array
    before: Array


@jit(inline=True)
def cell_at(pace: Pace, time: float) -> np.uint64:
    cell = np.uint64(pace.guide[np.uint64(time * pace.steps_per_unit)])
    while time > pace.ends[cell]:
        cell += np.uint64(1)
    return cell


def is_common(term: ClockedTerm) -> bool:
    """Whether a term is the same function of time in every row."""
    is_plain = term.domain.n_axes == 1 and term.clocks[0].per == 1
    return is_plain and bool((term.multiplier == 1).all() and not term.origins[0].any())


class CommonTime:
    def __init__(self, terms: Sequence[ClockedTerm], baseline: Pieces, last: float) -> None:
        edges = [term.clocks[0].edges[1:-1] for term in terms]
        self.cells = Pieces(np.unique(np.concatenate([baseline.ends[:-1], *edges])))
        self.pieces = baseline.holding(self.cells.ends, None)
        """The baseline's piece that holds each cell."""
        self._terms, self._steps_per_unit = terms, _GUIDES / last
        times = (np.arange(_GUIDES + 2) - 0.01) / self._steps_per_unit
        self._guide = self.cells.holding(times, None)
        clocks = (term.clocks[0] for term in terms)
        positions = (np.append(0.0, each.positions[each.cells(self.cells.ends)]) for each in clocks)
        self._points = [term.domain.points(at) for term, at in zip(terms, positions, strict=True)]

    def pace(self, draws: Sequence[Array], log_multipliers: Array) -> Pace:
        cells, logs = self.cells, log_multipliers[self.pieces]
        values = np.empty(len(cells) + 1)
        for term, draw, points in zip(self._terms, draws, self._points, strict=True):
            term.program.evaluate(draw, term.program.settings, points, values)
            logs += term.unit * (values[1:] - values[0])
        rates = np.exp(logs)
        before = np.append(0.0, np.cumsum(rates * cells.widths)[:-1])
        return Pace(
            self._guide, self._steps_per_unit, cells.starts, cells.ends, logs, rates, before
        )
