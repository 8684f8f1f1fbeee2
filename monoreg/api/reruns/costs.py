"""What a sweep costs, in rough nanoseconds. No clock is read, so that a seed fixes every run."""

from __future__ import annotations

from attrs import evolve

from monoreg.compiled import is_compiled
from monoreg.kernel import tuning
from monoreg.model.problem import Problem

from ..targets import target_of

_MOVES, _POINT, _MOST_POINTS = 10_000, 150, 100
"""Of one function's moves, and what each of its working points adds."""
_PASSES, _ROW, _COLUMN = 2, 1.5, 0.3
"""The passes over the rows that each `mono()` takes, and their cost."""
_UPDATES, _EFFECT, _PAIR = 2, 100, 3
"""Of the likelihood's parameters, of each Gaussian effect, and of each pair of coefficients."""
_PYTHON_PASSES = 4
"""For each parameter of a likelihood that is not compiled."""


def sweep_cost(problem: Problem) -> float:
    """A sampler knows better, but only once it has warmed up. Of imputed tables, that of one."""
    model = (problem.model.imputed or [problem.model])[0]
    target = target_of(evolve(problem, model=model))
    rows, fast = len(target.rows), target.fast
    in_python = sum(not is_compiled(program.evaluate) for program in problem.programs)
    moves = len(model.terms) * (_MOVES + _POINT * min(rows, _MOST_POINTS))
    moves += in_python * tuning.FIRST_LENGTH * tuning.PYTHON_COST
    one_pass = target.cost + rows * (_ROW + _COLUMN * len(model.covariate_columns))
    passes = _PASSES * max(len(model.encoder.monos), 1) * one_pass
    if fast and is_compiled(fast.log_likelihood):
        updates = _UPDATES * fast.update_cost * rows
    else:
        updates = _PYTHON_PASSES * len(model.likelihood.parameter_names) * one_pass
    effects = _EFFECT * sum(term.size for term in model.gaussian_terms)
    return moves + passes + updates + effects + _PAIR * len(model.coefficient_names) ** 2
