"""How much rows count and how they were collected: weights, clusters, persons and imputations."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from monoreg.errors import InputError
from monoreg.formula import limits
from monoreg.formula.labels import Labels
from monoreg.formula.rows import Rows, gaps_in, read_rows
from monoreg.formula.tree import Formula, RandomSpec
from monoreg.protocols import Array, Indices, Likelihood, Response
from monoreg.terms.groupings import combined

_WEIGHTS = ("frequency", "sampling_weights")
_MOST_COPIES = 1e15
_FEWEST_CLUSTERS = 4


def counted_rows(formula: Formula, rows: Rows) -> Rows:
    """Without the rows of weight 0, once the weights are found sound."""
    counted = np.ones(len(rows), bool)
    for option in _WEIGHTS:
        if (weights := _numbers(formula, rows, option)) is None:
            continue
        name = formula.design_columns[option]
        rows.refuse(weights < 0, name, "is a negative weight", "Correct these cells.")
        if option == "frequency":
            remedy = "frequency= counts equal rows. For other weights, use sampling_weights=."
            rows.refuse(abs(weights - weights.round()) > 1e-8, name, "is fractional", remedy)
            rows.refuse(weights > _MOST_COPIES, name, "is above 1e15", "Check the column.")
            weights = weights.round()
        counted &= weights > 0
        rows.refuse(np.full(len(rows), not counted.any()), name, "is 0", "Some row must count.")
    rows = rows.subset(counted)
    if (frequency := _numbers(formula, rows, "frequency")) is not None:
        rows.frequency = frequency.round()
    return rows


def dropped_copies(formula: Formula, table: Any, rows: Rows) -> int:
    """Under frequency=, how many of the repeated rows have a gap."""
    name = formula.design_columns["frequency"]
    every = read_rows(table, [name])
    known = ~gaps_in(every.columns[name])
    column = every.take(known).columns[name]
    values = column.numbers if isinstance(column, Labels) else column
    assert rows.frequency is not None
    total = np.nan_to_num(values.astype(float), posinf=0).clip(min=0).sum()
    return max(round(total - rows.frequency.sum()), 0) + int((~known).sum())


def _numbers(formula: Formula, rows: Rows, option: str) -> Array | None:
    name = formula.design_columns.get(option)
    return None if name is None else rows.numbers(rows.columns[name], name)


def _codes(formula: Formula, rows: Rows, option: str) -> Indices | None:
    if (name := formula.design_columns.get(option)) is None:
        return None
    column = rows.columns[name]
    values = column.codes if isinstance(column, Labels) else column
    return pd.factorize(values, sort=True)[0].astype(np.int64)


def design_parts(formula: Formula, rows: Rows, strata: Indices | None) -> dict[str, Any]:
    """The fields of a `Response` that the design gives."""
    imputation, person = (_codes(formula, rows, option) for option in ("imputation", "id"))
    if imputation is not None and person is not None:
        person = combined(np.array([imputation, person]))
    if imputation is not None and strata is not None and formula.has_sets:
        strata = combined(np.array([imputation, strata]))
    if person is not None and formula.outcome.kind != "surv":
        name = formula.design_columns["id"]
        raise InputError(
            f"id= joins the start-stop rows of Surv(). For other repeated outcomes, add "
            f"(1 | {name}) to the formula, or give cluster={name!r}."
        )
    weights = _numbers(formula, rows, "sampling_weights")
    clusters = _codes(formula, rows, "cluster")
    parts = {
        "strata": strata,
        "frequency": rows.frequency,
        "imputation": imputation,
        "person": person,
    }
    if weights is None and clusters is None:
        return parts
    if clusters is not None and clusters.max() + 1 < _FEWEST_CLUSTERS:
        raise InputError(
            f"cluster= needs at least {_FEWEST_CLUSTERS} clusters to learn how they differ, and "
            f"{formula.design_columns['cluster']!r} has {clusters.max() + 1}."
        )
    for units, noun in ((strata if formula.has_sets else None, "matched set"), (person, "person")):
        if units is None:
            continue
        if clusters is not None:
            _refuse_varying(formula, rows, "cluster", clusters, units, noun)
        clusters = units if clusters is None else clusters
    if weights is not None and strata is not None and formula.has_sets:
        _refuse_varying(formula, rows, "sampling_weights", weights, strata, "matched set")
    weights = np.ones(len(rows)) if weights is None else _effective(weights, rows.frequency)
    return parts | {"sampling_weights": weights, "clusters": clusters}


def _refuse_varying(
    formula: Formula, rows: Rows, option: str, values: np.ndarray, units: Indices, noun: str
) -> None:
    first = np.unique(units, return_index=True)[1]
    differs = np.isin(units, units[values != values[first[units]]])
    remedy = f"{option}= takes one value for each {noun}."
    rows.refuse(differs, formula.design_columns[option], f"varies within a {noun}", remedy)


def _effective(weights: Array, frequency: Array | None) -> Array:
    """Scaled to add up to Kish's effective sample size. The rounding hides their unit from the
    last digits too, so that it cannot change a seeded fit."""
    relative = (weights / weights.max()).astype(np.float32).astype(float).clip(min=1e-30)
    return relative / np.average(
        relative, weights=relative * (1 if frequency is None else frequency)
    )


def as_read_by(likelihood: Likelihood, response: Response) -> tuple[Response, Indices | slice]:
    """A likelihood that knows no weights gets each row as often as its frequency says.
    Also which row each of those is."""
    if response.frequency is None or likelihood.reads_repeats:
        return response, slice(None)
    subject = f"With frequency=, the data of {type(likelihood).__name__}"
    remedy = "That likelihood takes no weights, so its rows are really repeated."
    limits.at_most(limits.REPEATED_ROWS, response.frequency.sum(), subject, "rows", remedy)
    return response.repeated()


def refuse_unweighted(likelihood: Likelihood, response: Response, formula: Formula) -> None:
    """Refuse what sampling weights cannot reach."""
    if response.sampling_weights is None:
        return
    for term in formula.terms_of(RandomSpec):
        raise InputError(
            f"{term.label} cannot go with sampling_weights= or cluster=: the SD of its effects "
            "would depend on the scale of the weights. Remove it and give "
            f"cluster={term.grouping_columns[0]!r}, for the population's average effect."
        )
    if likelihood.parameter_names and not (likelihood.reads_repeats or likelihood.parameter_priors):
        raise InputError(
            f"The likelihood {type(likelihood).__name__} updates its parameters without weights, "
            "so it cannot take sampling_weights= or cluster=. Its author can have it read "
            "response.repeats, and set reads_repeats = True."
        )
