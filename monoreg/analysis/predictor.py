"""The linear predictor on rows that are evaluated a few draws at a time.

A term is evaluated only at the rows that it acts on, and once for a run of equal rows. So a
level of `by` costs nothing in the rows of another, nor does a term whose axes a question sets.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from attrs import evolve

from monoreg.compiled import jit
from monoreg.kernel import evaluation
from monoreg.model import Design, Placement
from monoreg.protocols import Array, Domain, Indices, Points
from monoreg.results.result import Result


class _Runs(NamedTuple):
    points: Points
    """The origin, where a term is 0, and then the position of each run."""
    rows: Indices
    """Those away from the origin."""
    point_of: Indices


_known_runs: WeakKeyDictionary[Placement, _Runs | None] = WeakKeyDictionary()


def linear_predictor(result: Result, design: Design, which: Indices) -> Array:
    """Shape (draws, rows), offsets included. `which` picks draws, counted chain by chain."""
    linear = evolve(design, placements=())
    eta = evaluation.linear_predictor(result.problem, result.samples, linear, which)
    add_terms(eta, result, design, range(len(design.placements)), which)
    return eta


def add_terms(
    out: Array, result: Result, design: Design, terms: Iterable[int], which: Indices
) -> None:
    problem = result.problem
    for term in terms:
        placement = design.placements[term]
        if placement not in _known_runs:
            _known_runs[placement] = _runs(problem.model.terms[term].domain, placement.positions)
        if runs := _known_runs[placement]:
            draws = result.samples.functions[term].take(which)
            values = evaluation.anchored_values(problem.programs[term], draws, runs.points)
            _add(out, runs.rows, runs.point_of, values, problem.unit)


def _runs(domain: Domain, positions: Array) -> _Runs | None:
    if not len(rows := np.flatnonzero(positions.any(axis=0))):
        return None
    placed = np.column_stack([np.zeros(len(positions)), positions.take(rows, axis=1)])
    is_new = (placed[:, 1:] != placed[:, :-1]).any(axis=0)
    points = domain.points(placed.compress(np.append(True, is_new), axis=1))
    return _Runs(points, rows, np.cumsum(is_new))


@jit
def _add(out: Array, rows: Indices, point_of: Indices, values: Array, unit: float) -> None:
    for draw in range(len(out)):
        total, own = out[draw], values[draw]
        for at in range(len(rows)):
            total[np.uint64(rows[at])] += unit * own[np.uint64(point_of[at])]
