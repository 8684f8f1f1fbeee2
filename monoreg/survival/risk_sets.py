"""Cox's partial likelihood, for strata too small to have a baseline each.

Those at risk in a stratum at the time of an event form a matched set. Ties follow Breslow's rule.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from attrs import evolve

from monoreg.errors import InputError
from monoreg.model import Design, Model
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Indices, Response
from monoreg.results.result import Result

from .pieces import lexical
from .times import follow_up

_MOST_MEMBERS = 5_000_000


class RiskSets(NamedTuple):
    """One entry for each member of each set, set by set."""

    rows: Indices
    number: Indices
    time: Array
    events: Array

    @classmethod
    def of(cls, response: Response) -> RiskSets:
        entry, exit = (lexical(response.strata, times) for times in follow_up(response))
        moments = np.unique(exit[response.y > 0])
        first, last = (moments.searchsorted(each, "right") for each in (entry, exit))
        if (size := (last - first).sum()) > _MOST_MEMBERS:
            raise InputError(
                f"The partial likelihood would need {size:,} places in risk sets, and the limit is "
                f"{_MOST_MEMBERS:,}. Merge the small strata, or fit the large ones apart."
            )
        rows = np.repeat(np.arange(len(exit)), last - first)
        number = np.arange(size) + (last - np.cumsum(last - first))[rows]
        kept = np.flatnonzero(np.bincount(number)[number] > 1)
        response.refuse(
            np.full(len(exit), not len(kept)),
            "has no contrast within any stratum",
            "Some event needs another row of its stratum to be at risk at that time.",
        )
        kept = kept[np.argsort(number[kept], kind="stable")]
        rows, moment = rows[kept], moments[number[kept]]
        number = np.unique(number[kept], return_inverse=True)[1]
        return cls(rows, number, moment.imag, response.y[rows] * (exit[rows] == moment))

    def design(self, model: Model) -> Design:
        """With the clocks stopped at each set's time."""
        design = model.design.take(self.rows)
        placements = list(design.placements)
        for index, (term, placement) in enumerate(zip(model.terms, placements, strict=True)):
            if not placement.origins:
                continue
            positions = placement.positions.copy()
            for number, origins in placement.origins.items():
                axis = term.axes[number]
                assert axis.clock is not None
                positions[number] = axis.positions(origins + self.time / axis.clock.per)
            placements[index] = evolve(placement, positions=positions, origins={})
        return evolve(design, placements=tuple(placements))

    def as_matched(self, model: Model) -> Model:
        """The model of counts in matched sets that has the same likelihood."""
        own, labels = model.response, model.response.rows[self.rows]
        response = Response(
            "value", own.label, self.events, labels, frequency=own.repeats[self.rows]
        )
        return evolve(
            model, design=self.design(model), response=evolve(response, strata=self.number)
        )

    def log_chances(self, result: Result, which: Indices | slice) -> Array:
        """Shape (draws, members): that an event of the set falls to this member."""
        eta = linear_predictor(result.problem, result.samples, self.design(result.model), which)
        weighted = eta + np.log(result.model.response.repeats[self.rows])
        starts = np.flatnonzero(np.diff(self.number, prepend=-1))
        return eta - np.logaddexp.reduceat(weighted, starts, axis=1)[:, self.number]

    def expected(self, result: Result, which: Indices | slice) -> Array:
        """Shape (draws, members): each one's share of its set's events."""
        totals = np.bincount(self.number, self.events * result.model.response.repeats[self.rows])
        return np.exp(self.log_chances(result, which)) * totals.astype(float)[self.number]

    def by_row(self, values: Array, rows: int) -> Array:
        return np.array([np.bincount(self.rows, each, rows) for each in values]).astype(float)
