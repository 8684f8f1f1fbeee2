"""Functions and linear predictors at stored draws."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from monoreg.compiled import Routine, is_compiled, jit
from monoreg.compiled import signatures as sig
from monoreg.model import Design
from monoreg.protocols import Array, Draws, Indices, Points

from .problem import Problem
from .samples import Samples


@jit
def _evaluate_each(
    evaluate: Callable[[Array, Array, Points, Array], None],
    values: Array,
    offsets: Indices,
    settings: Array,
    points: Points,
    out: Array,
) -> None:
    for index in range(len(out)):
        evaluate(values[offsets[index] : offsets[index + 1]], settings, points, out[index])


_compiled_each = Routine(
    _evaluate_each, sig.EVALUATE, sig.VECTOR, sig.INDICES, sig.VECTOR, sig.POINTS, sig.MATRIX
)


def term_values(problem: Problem, term: int, draws: Draws, positions: Array) -> Array:
    """What a term adds to the linear predictor: (draws, points) for positions (axes, points)."""
    program, domain = problem.programs[term], problem.model.terms[term].domain
    points = domain.points(np.column_stack([np.zeros(domain.n_axes), positions]))
    out = np.empty((len(draws), points.values.shape[1]))
    each = _compiled_each if is_compiled(program.evaluate) else _evaluate_each.py_func
    each(program.evaluate, draws.values, draws.offsets, program.settings, points, out)
    return problem.unit * (out[:, 1:] - out[:, :1])


def linear_predictor(
    problem: Problem, samples: Samples, design: Design, which: slice | Indices = slice(None)
) -> Array:
    """Shape (draws, rows), offsets included. `which` picks draws, counted chain by chain."""
    coefficients = samples.coefficients.reshape(-1, samples.coefficients.shape[-1])[which]
    eta = coefficients[:, 1:] @ design.covariates
    eta += coefficients[:, :1]
    eta += design.offset
    for term, placement in enumerate(design.placements):
        eta += term_values(problem, term, samples.functions[term].take(which), placement.positions)
    return eta
