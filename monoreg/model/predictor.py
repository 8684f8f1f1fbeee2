"""Functions and linear predictors at stored draws."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import is_compiled, jit
from monoreg.compiled.pointers import EVALUATE, call_evaluate
from monoreg.model import Design, Placement
from monoreg.protocols import Array, Domain, Draws, Indices, Points, Program

from .problem import Problem
from .samples import Samples


@jit
def _evaluate_each(
    address: int, values: Array, spans: Indices, settings: Array, points: Points, out: Array
) -> None:
    for index in range(len(out)):
        draw, own = values[spans[0, index] : spans[1, index]], out[index]
        call_evaluate(address, (draw, settings, points, own))
        origin = own[0]
        for point in range(len(own)):
            own[point] -= origin


def anchored_values(
    program: Program, draws: Draws, points: Points, which: slice | Indices = slice(None)
) -> Array:
    """Shape (draws, points): each draw's values, less its value at the first point."""
    spans = np.array([draws.offsets[:-1][which], draws.offsets[1:][which]])
    out = np.empty((spans.shape[1], points.values.shape[1]))
    if is_compiled(program.evaluate):
        address = EVALUATE.address(program.evaluate)
        _evaluate_each(address, draws.values, spans, program.settings, points, out)
        return out
    for start, stop, own in zip(*spans, out, strict=True):
        program.evaluate(draws.values[start:stop], program.settings, points, own)
    return out - out[:, :1]


def term_values(problem: Problem, term: int, draws: Draws, positions: Array) -> Array:
    """What a term adds to the linear predictor: (draws, points) for positions (axes, points)."""
    domain = problem.model.terms[term].domain
    points = domain.points(np.column_stack([np.zeros(domain.n_axes), positions]))
    values = anchored_values(problem.programs[term], draws, points)
    values *= problem.unit
    return values[:, 1:]


class _Runs(NamedTuple):
    points: Points
    """The origin, where a term is 0, and then the position of each run."""
    rows: Indices
    """Those away from the origin."""
    point_of: Indices
    multiplier: Array


_known_runs: WeakKeyDictionary[Placement, _Runs | None] = WeakKeyDictionary()


def linear_predictor(
    problem: Problem, samples: Samples, design: Design, which: slice | Indices = slice(None)
) -> Array:
    """Shape (draws, rows), offsets included. `which` picks draws, counted chain by chain."""
    coefficients = samples.coefficients.reshape(-1, samples.coefficients.shape[-1])[which]
    eta = coefficients[:, 1:] @ design.covariates
    eta += coefficients[:, :1]
    if design.offset.any():
        eta += design.offset
    add_terms(eta, problem, samples, design, range(len(design.placements)), which)
    for slots, effects in zip(design.effects, samples.effects, strict=True):
        stacked = effects.reshape(-1, effects.shape[-1])
        _add_effects(eta, *slots, stacked, np.arange(len(stacked))[which])
    return eta


@jit
def _add_effects(
    out: Array,
    place: NDArray[np.uint32],
    multiplier: Array,
    effects: NDArray[np.float32],
    draws: Indices,
) -> None:
    """Reads only the effects that the rows need, of which there can be 100,000 in each draw."""
    for draw in range(len(out)):
        total, own = out[draw], effects[draws[draw]]
        for slot in range(len(place)):
            for row in range(len(total)):
                total[row] += multiplier[slot, row] * own[place[slot, row]]


def add_terms(
    out: Array,
    problem: Problem,
    samples: Samples,
    design: Design,
    terms: Iterable[int],
    which: slice | Indices,
) -> None:
    """A term is evaluated only at the rows that it acts on, and once for a run of equal rows. So a
    level of `by` costs nothing in the rows of another, nor does a term whose axes are held fixed.
    """
    for term in terms:
        placement = design.placements[term]
        if placement.level not in placement.membership.present:
            continue
        if placement not in _known_runs:
            _known_runs[placement] = _runs(problem.model.terms[term].domain, placement)
        if runs := _known_runs[placement]:
            draws = samples.functions[term]
            values = anchored_values(problem.programs[term], draws, runs.points, which)
            _add(out, runs.rows, runs.point_of, values, problem.unit * runs.multiplier)


def _runs(domain: Domain, placement: Placement) -> _Runs | None:
    positions = placement.own_positions
    if not len(away := np.flatnonzero(positions.any(axis=0))):
        return None
    rows = placement.rows[away]
    placed = np.column_stack([np.zeros(len(positions)), positions.take(away, axis=1)])
    is_new = (placed[:, 1:] != placed[:, :-1]).any(axis=0)
    points = domain.points(placed.compress(np.append(True, is_new), axis=1))
    multiplier = np.ones(len(rows)) if placement.times is None else placement.times[rows]
    return _Runs(points, rows, np.cumsum(is_new), multiplier)


@jit
def _add(out: Array, rows: Indices, point_of: Indices, values: Array, factors: Array) -> None:
    for draw in range(len(out)):
        total, own = out[draw], values[draw]
        for at in range(len(rows)):
            total[np.uint64(rows[at])] += factors[at] * own[np.uint64(point_of[at])]
