"""Hazards along follow-up, with the clocks running.

Each function returns an array (draws, rows). `which` picks draws, counted chain by chain, and a
time is one number or one per row.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from monoreg.analysis.arrays import parameters
from monoreg.analysis.groups import averaged, drawn_effects, unseen_sd
from monoreg.errors import InputError
from monoreg.model import Design
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from .densities import density_to, integrated, is_piecewise
from .followup import Spells, Timeline, expected_events, without_clocks
from .pieces import Pieces
from .times import (
    require_baseline,
)

Which = slice | Indices
EVERY = slice(None)


class Cause(NamedTuple):
    """Chosen draws of one fit's hazard on some rows, clocks aside."""

    result: Result
    design: Design
    draws: Indices
    eta: Array
    sd: Array
    """Of the frailty that is still to be averaged over."""
    parameters: Array
    pieces: Pieces
    log_baseline: Array

    @classmethod
    def of(cls, result: Result, design: Design, which: Which, draw: bool = False) -> Cause:
        """Unseen groups get drawn effects if `draw` is set, and are otherwise left to `sd`."""
        require_baseline(result.model.response)
        draws = np.arange(np.prod(result.samples.shape))[which]
        eta = linear_predictor(result.problem, result.samples, without_clocks(design), draws)
        if draw:
            eta += drawn_effects(result, design, draws)
        sd = unseen_sd(result, evolve(design, unseen={}) if draw else design, draws)
        own = parameters(result, draws)
        cuts, logs = result.model.likelihood.baseline(own)
        return cls(result, design, draws, eta, sd, own, Pieces(cuts), logs)

    def strata(self, rows: Indices | slice = EVERY) -> Indices | None:
        return None if self.design.strata is None else self.design.strata[rows]

    def within(self, stratum: int, rows: Indices) -> Cause:
        """Some rows of one stratum, with its baseline alone."""
        span = self.pieces.spans[stratum]
        if len(rows) < self.eta.shape[1]:
            sd = self.sd[:, rows] if self.sd.shape[1] > 1 else self.sd
            self = self._replace(design=self.design.take(rows), eta=self.eta[:, rows], sd=sd)
        pieces = Pieces(self.pieces.ends[span][:-1])
        return self._replace(pieces=pieces, log_baseline=self.log_baseline[:, span])

    def shifted(self, draws: Indices, shift: Array) -> Cause:
        """Some of the draws, with an addition to eta."""
        eta, own = self.eta[draws] + shift, self.parameters[draws]
        return self._replace(
            draws=self.draws[draws], eta=eta, parameters=own, log_baseline=self.log_baseline[draws]
        )


def time_by_row(time: ArrayLike, design: Design, name: str) -> Array:
    times = np.array(np.broadcast_to(time, design.offset.shape), dtype=float)
    if not (valid := np.isfinite(times) & (times >= 0)).all():
        raise InputError(f"{name} must be a finite time of at least 0, not {times[~valid][0]:g}.")
    return times


def has_clocks(design: Design) -> bool:
    return any(placement.origins for placement in design.placements)


def spells_by_draw(start: Array, stop: Array, *causes: Cause) -> Iterator[tuple[Spells, Array]]:
    """Per draw, the spells and each cause's log hazard on them, baselines aside."""
    timeline = Timeline(*((cause.result.problem, cause.design) for cause in causes))
    for at in range(len(causes[0].draws)):
        draws = [
            causes[number].result.samples.functions[term.index][causes[number].draws[at]]
            for number, term in timeline.terms
        ]
        spells, eta = timeline.divide(draws, start, stop)
        for number, cause in enumerate(causes):
            eta[number] += cause.eta[at][spells.row]
        yield spells, eta


def finite_exp(eta: Array) -> Array:
    """In place, and finite, since a prior draw's hazard can overflow."""
    return np.exp(np.minimum(eta, 600.0, out=eta), out=eta)


def log_hazard(
    result: Result, design: Design, at_time: ArrayLike, which: Which = EVERY, draw: bool = False
) -> Array:
    return _log_hazard(
        Cause.of(result, design, which, draw), time_by_row(at_time, design, "at_time")
    )


def hazard(
    result: Result, design: Design, at_time: ArrayLike, which: Which = EVERY, draw: bool = False
) -> Array:
    """The frailty of an unseen group is averaged over, or with `draw` is drawn."""
    time, cause = time_by_row(at_time, design, "at_time"), Cause.of(result, design, which, draw)
    with np.errstate(over="ignore"):
        if is_piecewise(result.model):
            return np.exp(_log_hazard(cause, time) + cause.sd**2 / 2)
        return averaged(lambda *at: np.exp(_log_hazard(cause.shifted(*at), time)), cause.sd)


def _log_hazard(cause: Cause, time: Array) -> Array:
    """It overwrites the cause's eta."""
    result, design, out = cause.result, cause.design, cause.eta
    if has_clocks(design):
        for at, (_, (eta,)) in enumerate(spells_by_draw(time, time, cause)):
            out[at] = eta
    if not is_piecewise(result.model):
        ended, going = (density_to(result.model, y, time, out, cause.parameters) for y in (1, 0))
        return ended - going
    out += cause.log_baseline[:, cause.pieces.holding(time, cause.strata())]
    return out


def cumulative_hazard(
    result: Result, design: Design, start: ArrayLike, stop: ArrayLike, which: Which = EVERY
) -> Array:
    """The integral of the hazard over (start, stop]."""
    start, stop = time_by_row(start, design, "start"), time_by_row(stop, design, "stop")
    return integrate(Cause.of(result, design, which), start, stop)


def integrate(cause: Cause, start: Array, stop: Array) -> Array:
    """It overwrites the cause's eta."""
    result, design, out = cause.result, cause.design, cause.eta
    if has_clocks(design):
        for at, (spells, (eta,)) in enumerate(spells_by_draw(start, stop, cause)):
            if is_piecewise(result.model):
                multipliers = np.exp(cause.log_baseline[at])
                exposure = cause.pieces.integral(
                    multipliers, spells.start, spells.stop, cause.strata(spells.row)
                )
                out[at] = expected_events(spells, eta, exposure)
            else:
                parts = integrated(
                    result.model, spells.start, spells.stop, eta, cause.parameters[at]
                )
                out[at] = spells.by_row(parts)
        return out
    if not is_piecewise(result.model):
        return integrated(result.model, start, stop, out, cause.parameters)
    hazards, strata = np.exp(cause.log_baseline), cause.strata()
    finite_exp(out)
    if (start != start[:1]).any() or (stop != stop[:1]).any():
        out *= cause.pieces.integral(hazards, start, stop, strata)
    elif strata is None:
        out *= cause.pieces.integral(hazards, start[:1], stop[:1], None)
    else:
        distinct, which = np.unique(strata, return_inverse=True)
        out *= cause.pieces.integral(hazards, start[:1], stop[:1], distinct)[:, which]
    return out
