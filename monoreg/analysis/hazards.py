"""Hazards and risks along follow-up, with the clocks running.

Each function returns an array (draws, rows). `which` picks draws, counted chain by chain, and a
time is one number or one per row.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from monoreg.compiled import fast_exp, jit
from monoreg.errors import InputError
from monoreg.model import Design, Model
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Indices, Rng
from monoreg.results.result import Result
from monoreg.survival.followup import Spells, Timeline, expected_events, without_clocks
from monoreg.survival.pieces import Pieces
from monoreg.survival.risk_sets import RiskSets
from monoreg.survival.times import (
    Censoring,
    follow_up,
    has_window,
    inspected,
    last_seen,
    log_chance,
    require_baseline,
    spell_response,
)

from .arrays import parameters
from .groups import averaged, drawn_effects, levels_of, rule, unseen_sd

Which = slice | Indices
_EVERY = slice(None)
_SPELLS_IN_CACHE = 512
_LEAST_WEIGHT = 1e-9
"""Pairs of two frailties' nodes that weigh less are skipped."""
_EARLY_ALLOWANCE = 0.1
"""How far before the first entry a risk may start, as a share of the span of follow-up."""
_piecewise: WeakKeyDictionary[Result, bool] = WeakKeyDictionary()


class _Cause(NamedTuple):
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
    def of(cls, result: Result, design: Design, which: Which, draw: bool = False) -> _Cause:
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

    def strata(self, rows: Indices | slice = _EVERY) -> Indices | None:
        return None if self.design.strata is None else self.design.strata[rows]

    def within(self, stratum: int, rows: Indices) -> _Cause:
        """Some rows of one stratum, with its baseline alone."""
        span = self.pieces.spans[stratum]
        if len(rows) < self.eta.shape[1]:
            sd = self.sd[:, rows] if self.sd.shape[1] > 1 else self.sd
            self = self._replace(design=self.design.take(rows), eta=self.eta[:, rows], sd=sd)
        pieces = Pieces(self.pieces.ends[span][:-1])
        return self._replace(pieces=pieces, log_baseline=self.log_baseline[:, span])

    def shifted(self, draws: Indices, shift: Array) -> _Cause:
        """Some of the draws, with an addition to eta."""
        eta, own = self.eta[draws] + shift, self.parameters[draws]
        return self._replace(
            draws=self.draws[draws], eta=eta, parameters=own, log_baseline=self.log_baseline[draws]
        )


def _density_to(model: Model, event: float, time: Array, eta: Array, own: Array) -> Array:
    """The log density of follow-up from 0 to `time`, which ends in an event or not."""
    _, exits = follow_up(model.response)
    time = np.maximum(time, 1e-12 * exits.max())  # a hazard such as Weibull's has no value at 0
    rows, events = np.zeros(len(time), np.int64), np.full(len(time), event, float)
    followed = spell_response(model.response, rows, events, np.zeros(len(time)), time)
    return model.likelihood.log_density(followed, eta, own)


def integrated(model: Model, start: Array, stop: Array, eta: Array, own: Array) -> Array:
    """The cumulative hazard over (start, stop], by the likelihood's own density."""
    return _density_to(model, 0, start, eta, own) - _density_to(model, 0, stop, eta, own)


def is_piecewise(result: Result) -> bool:
    """Whether the hazard is exp(eta) times the steps of `baseline`, which has fast closed forms."""
    if result not in _piecewise:
        model, own = result.model, parameters(result, np.zeros(1, np.int64))[0]
        times = follow_up(model.response)[1].max() * np.array([0.013, 0.21, 0.47, 0.93])
        eta = np.array([-2.0, 0.5, -1.0, 1.0]) - np.log(times)
        cuts, logs = model.likelihood.baseline(own)
        pieces, strata = Pieces(cuts), model.response.take(np.zeros(4, np.int64)).strata
        expected = np.exp(eta) * pieces.integral(np.exp(logs), np.zeros(4), times, strata)
        steps = eta + logs[pieces.holding(times, strata)] - expected
        _piecewise[result] = np.allclose(_density_to(model, 1, times, eta, own), steps)
    return _piecewise[result]


def _per_row(time: ArrayLike, design: Design, name: str) -> Array:
    times = np.array(np.broadcast_to(time, design.offset.shape), dtype=float)
    if not (valid := np.isfinite(times) & (times >= 0)).all():
        raise InputError(f"{name} must be a finite time of at least 0, not {times[~valid][0]:g}.")
    return times


def _has_clocks(design: Design) -> bool:
    return any(placement.origins for placement in design.placements)


def _spells(start: Array, stop: Array, *causes: _Cause) -> Iterator[tuple[Spells, Array]]:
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


def _exp(eta: Array) -> Array:
    """In place, and finite, since a prior draw's hazard can overflow."""
    return np.exp(np.minimum(eta, 600.0, out=eta), out=eta)


def log_hazard(
    result: Result, design: Design, at_time: ArrayLike, which: Which = _EVERY, draw: bool = False
) -> Array:
    return _log_hazard(_Cause.of(result, design, which, draw), _per_row(at_time, design, "at_time"))


def hazard(
    result: Result, design: Design, at_time: ArrayLike, which: Which = _EVERY, draw: bool = False
) -> Array:
    """The frailty of an unseen group is averaged over, or with `draw` is drawn."""
    time, cause = _per_row(at_time, design, "at_time"), _Cause.of(result, design, which, draw)
    with np.errstate(over="ignore"):
        if is_piecewise(result):
            return np.exp(_log_hazard(cause, time) + cause.sd**2 / 2)
        return averaged(lambda *at: np.exp(_log_hazard(cause.shifted(*at), time)), cause.sd)


def _log_hazard(cause: _Cause, time: Array) -> Array:
    """It overwrites the cause's eta."""
    result, design, out = cause.result, cause.design, cause.eta
    if _has_clocks(design):
        for at, (_, (eta,)) in enumerate(_spells(time, time, cause)):
            out[at] = eta
    if not is_piecewise(result):
        ended, going = (_density_to(result.model, y, time, out, cause.parameters) for y in (1, 0))
        return ended - going
    out += cause.log_baseline[:, cause.pieces.holding(time, cause.strata())]
    return out


def cumulative_hazard(
    result: Result, design: Design, start: ArrayLike, stop: ArrayLike, which: Which = _EVERY
) -> Array:
    """The integral of the hazard over (start, stop]."""
    start, stop = _per_row(start, design, "start"), _per_row(stop, design, "stop")
    return _cumulative(_Cause.of(result, design, which), start, stop)


def _cumulative(cause: _Cause, start: Array, stop: Array) -> Array:
    """It overwrites the cause's eta."""
    result, design, out = cause.result, cause.design, cause.eta
    if _has_clocks(design):
        for at, (spells, (eta,)) in enumerate(_spells(start, stop, cause)):
            if is_piecewise(result):
                multipliers = np.exp(cause.log_baseline[at])
                exposure = cause.pieces.integral(
                    multipliers, spells.start, spells.stop, cause.strata(spells.row)
                )
                out[at] = expected_events(spells, eta, exposure)
            else:
                parts = integrated(
                    result.model, spells.start, spells.stop, eta, cause.parameters[at]
                )
                out[at] = np.add.reduceat(parts, spells.bounds[:-1])
        return out
    if not is_piecewise(result):
        return integrated(result.model, start, stop, out, cause.parameters)
    hazards, strata = np.exp(cause.log_baseline), cause.strata()
    _exp(out)
    if (start != start[:1]).any() or (stop != stop[:1]).any():
        out *= cause.pieces.integral(hazards, start, stop, strata)
    elif strata is None:
        out *= cause.pieces.integral(hazards, start[:1], stop[:1], None)
    else:
        distinct, which = np.unique(strata, return_inverse=True)
        out *= cause.pieces.integral(hazards, start[:1], stop[:1], distinct)[:, which]
    return out


def risk(
    result: Result,
    design: Design,
    start: ArrayLike,
    horizon: ArrayLike,
    which: Which = _EVERY,
    competing: tuple[Result, Design] | None = None,
    draw: bool = False,
) -> Array:
    """The probability of the event in (start, start + horizon], for someone at risk at `start`.

    It is the net risk, or with the fit of a competing cause the cumulative incidence. The frailty
    of an unseen group is averaged over, or with `draw` is drawn, independently for each cause.
    """
    start = _per_row(start, design, "start")
    stop = start + _per_row(horizon, design, "horizon")
    require_followed(result, start, stop)
    own = _Cause.of(result, design, which, draw)
    if competing is None:
        return _net_risk(own, start, stop)
    require_followed(competing[0], start, stop)
    for fit in (fit for fit in (result, competing[0]) if not is_piecewise(fit)):
        raise InputError(
            "competing= needs hazards that are constant on pieces of time, and that of "
            f"{type(fit.model.likelihood).__name__} is not. Fit with likelihood='hazard'."
        )
    # The causes' posteriors are independent, so any pairing of their draws will do.
    other = _Cause.of(*competing, own.draws % np.prod(competing[0].samples.shape), draw)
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


def _cumulative_incidence(own: _Cause, other: _Cause, start: Array, stop: Array) -> Array:
    """Of rows in one stratum of each cause."""
    ends = np.union1d(own.pieces.ends, other.pieces.ends)
    multipliers = np.exp(
        [cause.log_baseline[:, cause.pieces.holding(ends, None)] for cause in (own, other)]
    )
    out, part = np.zeros_like(own.eta), np.empty(len(start))
    levels = np.transpose([levels_of(own.sd), levels_of(other.sd)]).tolist()
    for at, (spells, eta) in enumerate(_spells(start, stop, own, other)):
        sds = [np.broadcast_to(cause.sd[at], len(start))[spells.row] for cause in (own, other)]
        first, second = (
            [(_exp(logs + node * sd), weight) for node, weight in rule(level)]
            for logs, sd, level in zip(eta, sds, levels[at], strict=True)
        )
        steps = multipliers[:, at].copy()
        for (rate, weight), (rival, share) in product(first, second):
            if weight * share > _LEAST_WEIGHT:
                _incidence(spells, np.array([rate, rival]), ends, steps, part)
                out[at] += weight * share * part
    return out


def _net_risk(cause: _Cause, start: Array, stop: Array) -> Array:
    if not is_piecewise(cause.result):
        return averaged(
            lambda *at: -np.expm1(-_cumulative(cause.shifted(*at), start, stop)), cause.sd
        )
    expected = _cumulative(cause, start, stop)  # once, since a frailty only multiplies it
    if not cause.sd.any():
        return np.negative(
            np.expm1(np.negative(expected, out=expected), out=expected), out=expected
        )
    with np.errstate(over="ignore"):
        return averaged(lambda draws, shift: -np.expm1(expected[draws] * -_exp(shift)), cause.sd)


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
    varies = response.clocked or result.samples.parameters.size > 0 or not is_piecewise(result)
    if varies and (start < first - _EARLY_ALLOWANCE * (last - first)).any():
        raise InputError(
            f"Time {start.min():g} is before all follow-up of {response.label!r}, which begins at "
            f"{first:g}. Give a later start=, or a column of entry times."
        )


def pointwise_log_likelihood(result: Result, which: Which = _EVERY) -> Array:
    """Of the rows that were fitted: the likelihood's density, summed over each row's spells.
    Of a partial likelihood, each event has its own factor."""
    if result.model.response.in_risk_sets:
        sets = RiskSets.of(result.model.response)
        return sets.by_row(sets.events * sets.log_chances(result, which), len(result.model.data))
    model, cause = result.model, _Cause.of(result, result.model.design, which)
    response, density = model.response, model.likelihood.log_density
    if not _has_clocks(model.design):
        return density(response, cause.eta, cause.parameters)
    (start, stop), seen, windows = follow_up(response), last_seen(response), has_window(response)
    out = np.empty_like(cause.eta)
    for at, (spells, (eta,)) in enumerate(_spells(start, seen, cause)):
        events = np.zeros(len(eta))
        events[spells.bounds[1:] - 1] = response.y * ~windows
        parts = spell_response(response, spells.row, events, spells.start, spells.stop)
        out[at] = np.add.reduceat(density(parts, eta, cause.parameters[at]), spells.bounds[:-1])
    if windows.any():
        out[:, windows] += log_chance(_cumulative(cause, seen, stop)[:, windows])
    return out


def completed_exits(result: Result, which: Which) -> Array:
    """Each fitted row's exit, with an event in a window at a time that the fit draws for it.
    Residuals of these behave like those of exact times."""
    response = result.model.response
    seen, stop, windows = last_seen(response), follow_up(response)[1], has_window(response)
    if not windows.any():
        return stop
    rows, rng = np.flatnonzero(windows), np.random.default_rng(0)
    cause = _Cause.of(result, result.model.design.take(rows), which)
    hazards, opens, closes = np.exp(cause.log_baseline).mean(axis=0), seen[rows], stop[rows]
    expected = _cumulative(cause, opens, closes).mean(axis=0) + 1e-300
    used = -np.log1p(rng.random(len(rows)) * np.expm1(-expected)) / expected
    amounts = used * cause.pieces.integral(hazards, opens, closes, cause.strata())
    exits = stop.copy()
    exits[rows] = cause.pieces.time_to_reach(hazards, opens, amounts, cause.strata()).clip(
        max=closes
    )
    return exits


def expected_counts(result: Result, design: Design, which: Which) -> Array:
    """Each fitted row's cumulative hazard over its time at risk."""
    if result.model.response.in_risk_sets:
        sets, events = RiskSets.of(result.model.response), result.model.response.y
        return events + sets.by_row(sets.expected(result, which) - sets.events, len(events))
    start, stop = follow_up(result.model.response)[0], completed_exits(result, which)
    return cumulative_hazard(result, design, start, stop, which)


def simulate(result: Result, which: Which, rng: Rng) -> tuple[Array, Array]:
    """New exit times and events for the rows that were fitted, as the likelihood draws them."""
    model, cause = result.model, _Cause.of(result, result.model.design, which)
    response, draw = model.response, model.likelihood.simulate
    exits, events = np.empty_like(cause.eta), np.empty_like(cause.eta)
    if not _has_clocks(model.design):
        for at, eta in enumerate(cause.eta):
            new = draw(response, eta, cause.parameters[at], rng)
            exits[at], events[at] = new.exit, new.y
        return exits, events
    (start, stop), censoring = follow_up(response), Censoring(response)
    longest = np.where(response.y > 0, stop.max(), stop)
    for at, (spells, (eta,)) in enumerate(_spells(start, longest, cause)):
        # Each spell draws its own first event, and a row keeps the earliest.
        quiet = spell_response(response, spells.row, np.zeros(len(eta)), spells.start, spells.stop)
        new = draw(quiet, eta, cause.parameters[at], rng)
        assert new.exit is not None
        times = np.where((new.y > 0) & (new.exit <= spells.stop), new.exit, np.inf)
        first, end = np.minimum.reduceat(times, spells.bounds[:-1]), censoring.draw(rng)
        new = inspected(response, first, end)
        exits[at], events[at] = new.exit, new.y
    return exits, events
