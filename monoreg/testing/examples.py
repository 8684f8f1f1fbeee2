"""The small table on which the checks run, and models of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd
from attrs import evolve

from monoreg.api.fitting import prepare
from monoreg.errors import InputError
from monoreg.intercepts import Normal
from monoreg.model.problem import Problem
from monoreg.priors import Increments
from monoreg.protocols import FunctionPrior, InterceptPrior, Likelihood
from monoreg.protocols.prior import SHAPES
from monoreg.registry import registry

Built = TypeVar("Built")

OUTCOMES = (
    "amount",
    "share",
    "grade",
    "count",
    "prop(cases, trials)",
    "event",
    "Surv(entry, exit, event)",
    "means(amount, sd, trials)",
    "estimate(amount, se)",
)
TERMS = (
    "mono(x1)",
    "mono(x1, x2)",
    "mono(x1, x2, x3)",
    "mono(free(x1))",
    "mono(free(x1), x2)",
    *(f"mono({shape}(x1))" for shape in SHAPES),
)
CLOCKED = "Surv(entry, exit, event)", "mono(clock())"
"""An outcome and a term."""
_FINE_ROWS = 48
GRADES = ("none", "mild", "moderate", "severe")
MILD_PRIOR = Increments(prob_null=0.3, alpha_shape=4.0, slope=(4.0, 4.0), precision=(20.0, 2.0))
"""For checks that are not about the function."""


def example_table(rows: int = 12, seed: int = 0) -> pd.DataFrame:
    """A table with one column for each kind of outcome, none of which depends on the rest.

    Axes `x1` (skewed), `x2` and `x3`, a covariate `z` and an exposure `years`. Outcomes `amount`
    (positive), `share` (between 0 and 1), `grade` (ordered), `count`, `cases` out of `trials`, and
    `event` with the times `entry` and `exit`, an `sd` and `se` of `amount`, and a matched
    `set`. A third of the rows repeat another's predictors.
    """
    rng = np.random.default_rng(seed)
    distinct = rows - rows // 3
    like = np.arange(rows) % distinct

    def spread() -> np.ndarray:
        return rng.permutation(np.linspace(0, 1, distinct))[like]

    def cycle(period: int) -> np.ndarray:
        return rng.permutation(np.arange(rows) % period)

    trials, entry = 3 + cycle(4), 0.2 * cycle(3)
    return pd.DataFrame(
        {
            "x1": 10 * spread() ** 2,
            "x2": spread(),
            "x3": np.round(4 * spread()),
            "z": spread() - 0.5,
            "years": np.where(like % 2, 0.5 + 0.5 * cycle(3), 1.5),
            "amount": rng.gamma(4.0, 0.5, rows),
            "share": rng.beta(3, 3, rows),
            "grade": pd.Categorical.from_codes(cycle(len(GRADES)), GRADES, ordered=True),
            "count": cycle(5),
            "cases": rng.binomial(trials, 0.5),
            "trials": trials,
            "event": np.minimum(cycle(3), 1),
            "entry": entry,
            "exit": entry + rng.permutation(np.linspace(0.3, 2, rows)),
            "sd": rng.uniform(0.3, 0.9, rows),
            "se": rng.uniform(0.3, 0.9, rows),
            "set": np.arange(rows) // 4,
        }
    )


def example_problem(
    likelihood: str | Likelihood,
    outcome: str | None,
    prior: str | FunctionPrior,
    term: str,
    intercept: InterceptPrior | None = None,
    *,
    fine: bool = False,
) -> Problem:
    """A model whose priors are narrow enough that their draws give ordinary data. A `fine` one has
    more rows, and its x1 is evenly spaced."""
    table = example_table(_FINE_ROWS).eval("x1 = x1 ** 0.5") if fine else example_table()
    for name in registry().create("likelihood", likelihood).further_columns:
        table[name] = table.get(name, table["se"])

    def build(left: str) -> Problem:
        formula = f"{left} ~ {term} + z + offset(log(years))"
        return prepare(formula, table, likelihood=likelihood, prior=prior)

    problem = build(outcome) if outcome else next(accepted(OUTCOMES, build, "outcome"))
    model = problem.model
    location, unit = model.likelihood.link_scale(model.response, model.design.offset)
    intercept = intercept or Normal(location - 0.5 * unit, 0.7 * unit)
    return evolve(problem, intercept=intercept, coefficient_sd=0.5 * unit)


def accepted(choices: Sequence[str], build: Callable[[str], Built], kind: str) -> Iterator[Built]:
    """The models that can be built from these choices, of which there must be one."""
    refusals = []
    for choice in choices:
        try:
            yield build(choice)
        except InputError as error:
            refusals.append(f"{choice}: {error}")
    if len(refusals) == len(choices):
        raise InputError("\n  ".join([f"Every example {kind} was refused.", *refusals]))
