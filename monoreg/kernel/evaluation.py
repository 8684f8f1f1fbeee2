"""Functions and linear predictors at stored draws."""

from __future__ import annotations

import numpy as np

from monoreg.compiled import is_compiled, jit
from monoreg.compiled.pointers import EVALUATE, call_evaluate
from monoreg.model import Design
from monoreg.protocols import Array, Draws, Indices, Points, Program

from .problem import Problem
from .samples import Samples


@jit
def _evaluate_each(
    address: int, values: Array, offsets: Indices, settings: Array, points: Points, out: Array
) -> None:
    for index in range(len(out)):
        draw = values[offsets[index] : offsets[index + 1]]
        call_evaluate(address, (draw, settings, points, out[index]))


def anchored_values(program: Program, draws: Draws, points: Points) -> Array:
    """Shape (draws, points): each draw's values, less its value at the first point."""
    out = np.empty((len(draws), points.values.shape[1]))
    if is_compiled(program.evaluate):
        address = EVALUATE.address(program.evaluate)
        _evaluate_each(address, draws.values, draws.offsets, program.settings, points, out)
    else:
        for draw, row in zip(draws, out, strict=True):
            program.evaluate(draw, program.settings, points, row)
    out -= out[:, :1].copy()
    return out


def term_values(problem: Problem, term: int, draws: Draws, positions: Array) -> Array:
    """What a term adds to the linear predictor: (draws, points) for positions (axes, points)."""
    domain = problem.model.terms[term].domain
    points = domain.points(np.column_stack([np.zeros(domain.n_axes), positions]))
    values = anchored_values(problem.programs[term], draws, points)
    values *= problem.unit
    return values[:, 1:]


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
