"""Net risks and cumulative incidences, as arrays (draws, rows) like those of `hazards`."""

from __future__ import annotations

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from monoreg.analysis.groups import averaged, levels_of, rule
from monoreg.compiled import fast_exp, jit
from monoreg.errors import InputError
from monoreg.model import Design
from monoreg.protocols import Array
from monoreg.results.result import Result

from .densities import is_piecewise
from .followup import Spells
from .hazards import (
    EVERY,
    Cause,
    Which,
    finite_exp,
    integrate,
    spells_by_draw,
    time_by_row,
)
from .times import (
    follow_up,
    require_baseline,
)

_SPELLS_IN_CACHE = 512
_LEAST_WEIGHT = 1e-9
"""Pairs of two frailties' nodes that weigh less are skipped."""
_EARLY_ALLOWANCE = 0.1
"""How far before the first entry a risk may start, as a share of the span of follow-up."""


def risk(
    result: Result,
    design: Design,
    start: ArrayLike,
    horizon: ArrayLike,
    which: Which = EVERY,
    competing: tuple[Result, Design] | None = None,
    draw: bool = False,
) -> Array:
    """The probability of the event in (start, start + horizon], for someone at risk at `start`.

    It is the net risk, or with the fit of a competing cause the cumulative incidence. The frailty
    of an unseen group is averaged over, or with `draw` is drawn, independently for each cause.
    """
    start = time_by_row(start, design, "start")
    stop = start + time_by_row(horizon, design, "horizon")
    require_followed(result, start, stop)
    own = Cause.of(result, design, which, draw)
    if competing is None:
        return _net_risk(own, start, stop)
    require_followed(competing[0], start, stop)
    for fit in (fit for fit in (result, competing[0]) if not is_piecewise(fit.model)):
        raise InputError(
            "competing= needs hazards that are constant on pieces of time, and that of "
            f"{type(fit.model.likelihood).__name__} is not. Fit with likelihood='hazard'."
        )
    # The causes' posteriors are independent, so any pairing of their draws will do.
    other = Cause.of(*competing, own.draws % np.prod(competing[0].samples.shape), draw)
    each = (cause.strata() for cause in (own, other))
    strata = np.array(
        [np.zeros(len(start), np.int64) if codes is None else codes for codes in each]
    )
    pairs, which_pair = np.unique(strata, axis=1, return_inverse=True)
    out = np.empty_like(own.eta)
    for number, pair in enumerate(pairs.T):
        rows = np.flatnonzero(which_pair == number)
        causes = own.within(pair[0], rows), other.within(pair[1], rows)
        out[:, rows] = _cumulative_incidence(*causes, start[rows], stop[rows])
    return out


def _cumulative_incidence(own: Cause, other: Cause, start: Array, stop: Array) -> Array:
    """Of rows in one stratum of each cause."""
    ends = np.union1d(own.pieces.ends, other.pieces.ends)
    multipliers = np.exp(
        [cause.log_baseline[:, cause.pieces.holding(ends, None)] for cause in (own, other)]
    )
    out, part = np.zeros_like(own.eta), np.empty(len(start))
    levels = np.transpose([levels_of(own.sd), levels_of(other.sd)]).tolist()
    for at, (spells, eta) in enumerate(spells_by_draw(start, stop, own, other)):
        sds = [np.broadcast_to(cause.sd[at], len(start))[spells.row] for cause in (own, other)]
        first, second = (
            [(finite_exp(logs + node * sd), weight) for node, weight in rule(level)]
            for logs, sd, level in zip(eta, sds, levels[at], strict=True)
        )
        steps = multipliers[:, at].copy()
        for (rate, weight), (rival, share) in product(first, second):
            if weight * share > _LEAST_WEIGHT:
                _incidence(spells, np.array([rate, rival]), ends, steps, part)
                out[at] += weight * share * part
    return out


def _net_risk(cause: Cause, start: Array, stop: Array) -> Array:
    if not is_piecewise(cause.result.model):
        return averaged(
            lambda *at: -np.expm1(-integrate(cause.shifted(*at), start, stop)), cause.sd
        )
    expected = integrate(cause, start, stop)  # once, since a frailty only multiplies it
    if not cause.sd.any():
        return np.negative(
            np.expm1(np.negative(expected, out=expected), out=expected), out=expected
        )
    with np.errstate(over="ignore"):
        return averaged(
            lambda draws, shift: -np.expm1(expected[draws] * -finite_exp(shift)), cause.sd
        )


@jit(vectorise=True)
def _compete(
    start: Array,
    stop: Array,
    own: Array,
    other: Array,
    ends: Array,
    multipliers: Array,
    incidence: Array,
    surviving: Array,
) -> None:
    """Carry each spell's incidence of its own cause, and its survival, through the pieces."""
    earliest, latest = np.inf, 0.0
    for spell in range(len(start)):
        earliest, latest = min(earliest, start[spell]), max(latest, stop[spell])
    for piece in range(len(ends)):
        low, high = ends[piece - 1] if piece else 0.0, ends[piece]
        if high <= earliest or low >= latest:
            continue
        own_multiplier, other_multiplier = multipliers[0, piece], multipliers[1, piece]
        for spell in range(len(start)):
            duration = max(min(stop[spell], high) - max(start[spell], low), 0.0)
            hazard = own[spell] * own_multiplier
            total = hazard + other[spell] * other_multiplier + 1e-300
            expected = total * duration
            ending = 1.0 - fast_exp(-expected) if expected > 1e-5 else expected * (1 - expected / 2)
            incidence[spell] += surviving[spell] * ending * hazard / total
            surviving[spell] *= 1.0 - ending


@jit(allocates=True)
def _incidence(spells: Spells, rates: Array, ends: Array, multipliers: Array, out: Array) -> None:
    """The first cause's cumulative incidence. `rates` and `multipliers` have a row per cause."""
    incidence, surviving = np.zeros(len(spells.row)), np.ones(len(spells.row))
    for first in range(0, len(spells.row), _SPELLS_IN_CACHE):
        part = slice(first, first + _SPELLS_IN_CACHE)
        start, stop = spells.start[part], spells.stop[part]
        own, other = rates[0][part], rates[1][part]
        _compete(start, stop, own, other, ends, multipliers, incidence[part], surviving[part])
    for row in range(len(out)):
        total = 0.0
        for spell in range(spells.bounds[row + 1] - 1, spells.bounds[row] - 1, -1):
            total = incidence[spell] + surviving[spell] * total
        out[row] = min(total, 1.0)


def require_followed(result: Result, start: Array, stop: Array) -> None:
    """Refuse a stretch of time about which the fit's data say nothing."""
    response = result.model.response
    if response.kind != "surv":
        raise InputError(f"A risk over time needs a Surv() outcome, and {response.label!r} is not.")
    require_baseline(response)
    entry, exit = follow_up(response)
    first, last = entry.min(), exit.max()
    if (late := stop > last * (1 + 1e-9)).any():
        row = np.argmax(np.where(late, stop, 0))
        raise InputError(
            f"A horizon of {stop[row] - start[row]:g} from time {start[row]:g} is beyond all "
            f"follow-up of {response.label!r}, which ends at {last:g}. Give a shorter horizon"
            f"{' or an earlier start=' if start[row] else ''}, in the unit of those times."
        )
    has_shape = result.samples.parameters.size > 0 or not is_piecewise(result.model)
    varies = response.clocked or has_shape
    if varies and (start < first - _EARLY_ALLOWANCE * (last - first)).any():
        raise InputError(
            f"Time {start.min():g} is before all follow-up of {response.label!r}, which begins at "
            f"{first:g}. Give a later start=, or a column of entry times."
        )
