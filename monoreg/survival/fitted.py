"""The study's own rows under a fit: their densities, expected events and replicates."""

from __future__ import annotations

import numpy as np

from monoreg.model import Design
from monoreg.protocols import Array, Rng
from monoreg.results.result import Result

from .hazards import (
    EVERY,
    Cause,
    Which,
    cumulative_hazard,
    has_clocks,
    integrate,
    spells_by_draw,
)
from .risk_sets import RiskSets
from .times import (
    Censoring,
    follow_up,
    has_window,
    inspected,
    last_seen,
    log_chance,
)


def pointwise_log_likelihood(result: Result, which: Which = EVERY) -> Array:
    """Of the rows that were fitted: the likelihood's density, summed over each row's spells.
    Of a partial likelihood, each event has its own factor."""
    if result.model.response.in_risk_sets:
        sets = RiskSets.of(result.model.response)
        return sets.by_row(sets.events * sets.log_chances(result, which), len(result.model.data))
    model, cause = result.model, Cause.of(result, result.model.design, which)
    response, density = model.response, model.likelihood.log_density
    if not has_clocks(model.design):
        return density(response, cause.eta, cause.parameters)
    (start, stop), seen, windows = follow_up(response), last_seen(response), has_window(response)
    out = np.empty_like(cause.eta)
    for at, (spells, (eta,)) in enumerate(spells_by_draw(start, seen, cause)):
        parts = spells.response(response, response.y * ~windows)
        out[at] = spells.by_row(density(parts, eta, cause.parameters[at]))
    if windows.any():
        out[:, windows] += log_chance(integrate(cause, seen, stop)[:, windows])
    return out


def completed_exits(result: Result, which: Which) -> Array:
    """Each fitted row's exit, with an event in a window at a time that the fit draws for it.
    Residuals of these behave like those of exact times."""
    response = result.model.response
    seen, stop, windows = last_seen(response), follow_up(response)[1], has_window(response)
    if not windows.any():
        return stop
    rows, rng = np.flatnonzero(windows), np.random.default_rng(0)
    cause = Cause.of(result, result.model.design.take(rows), which)
    hazards, opens, closes = np.exp(cause.log_baseline).mean(axis=0), seen[rows], stop[rows]
    expected = integrate(cause, opens, closes).mean(axis=0) + 1e-300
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
    model, cause = result.model, Cause.of(result, result.model.design, which)
    response, draw = model.response, model.likelihood.simulate
    exits, events = np.empty_like(cause.eta), np.empty_like(cause.eta)
    if not has_clocks(model.design):
        for at, eta in enumerate(cause.eta):
            new = draw(response, eta, cause.parameters[at], rng)
            exits[at], events[at] = new.exit, new.y
        return exits, events
    (start, stop), censoring = follow_up(response), Censoring(response)
    longest = np.where(response.y > 0, stop.max(), stop)
    for at, (spells, (eta,)) in enumerate(spells_by_draw(start, longest, cause)):
        # Each spell draws its own first event, and a row keeps the earliest.
        quiet = spells.response(response, np.zeros(len(start)))
        new = draw(quiet, eta, cause.parameters[at], rng)
        assert new.exit is not None
        times = np.where((new.y > 0) & (new.exit <= spells.stop), new.exit, np.inf)
        first, end = np.minimum.reduceat(times, spells.bounds[:-1]), censoring.draw(rng)
        new = inspected(response, first, end)
        exits[at], events[at] = new.exit, new.y
    return exits, events
