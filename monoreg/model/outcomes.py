"""The left side of a formula, evaluated and checked."""

from __future__ import annotations

import ast
from collections.abc import Mapping

import numpy as np

from monoreg.formula import limits
from monoreg.formula.bands import band_order
from monoreg.formula.expressions import Expression
from monoreg.formula.factors import truth_levels
from monoreg.formula.labels import Labels
from monoreg.formula.rows import Rows
from monoreg.formula.tree import Formula
from monoreg.protocols import Array, Response
from monoreg.survival.response import interval_response, surv_response


def response_of(formula: Formula, rows: Rows) -> Response:
    kind, label, parts = formula.outcome.kind, formula.outcome.label, formula.outcome.parts
    labels = rows.index.to_numpy()
    if kind == "prop":
        remedy = "prop() takes counts of cases and of trials."
        cases, trials = _counts(parts["y"], rows, remedy), _amounts(parts["trials"], rows, remedy)
        rows.refuse(
            cases > trials,
            parts["y"].text,
            f"is above {parts['trials'].text!r}",
            "prop() takes the cases, then all the trials, cases included.",
        )
        return Response(kind, label, cases, labels, trials=trials)
    if kind == "means":
        return _means(label, parts, rows)
    if kind == "estimate":
        y, se = (np.array(parts[name].numbers(rows)) for name in ("y", "se"))
        remedy = "estimate() takes a value and its standard error."
        rows.refuse(se <= 0, parts["se"].text, "is 0 or negative", remedy)
        return Response(kind, label, y, labels, se=se)
    if "earliest" in parts:
        return interval_response(formula, rows)
    _refuse_bar(parts["y"], rows)
    y, levels = _coded(parts["y"], rows, ordinal=kind == "value")
    if kind == "value":
        return Response(kind, label, y, labels, levels=levels)
    return surv_response(formula, rows, y, levels)


def _refuse_bar(outcome: Expression, rows: Rows) -> None:
    """Other packages write cases | trials, which here would mean that either is not 0."""
    if isinstance(tree := outcome.tree, ast.BoolOp) and isinstance(tree.op, ast.Or):
        for part in map(Expression.of, tree.values):
            remedy = "| means 'or'. Write prop(cases, trials) for groups, or compare, as in x > 0."
            rows.refuse(~np.isin(part.numbers(rows), (0, 1)), part.text, "is not yes or no", remedy)


def _means(label: str, parts: Mapping[str, Expression], rows: Rows) -> Response:
    remedy = "means() takes each group's mean, then its SD, then its size."
    y, sd = (np.array(parts[name].numbers(rows)) for name in ("y", "sd"))
    n = _counts(parts["n"], rows, remedy)
    rows.refuse(sd < 0, parts["sd"].text, "is a negative SD", remedy)
    rows.refuse(n == 0, parts["n"].text, "is 0", "Delete a group that has no members.")
    rows.refuse(
        (n == 1) & (sd > 0),
        parts["sd"].text,
        "is the SD of a group of one",
        "Leave it empty. For a value with a known standard error, write estimate(y, se).",
    )
    return Response("means", label, y, rows.index.to_numpy(), sd=sd, n=n)


def _amounts(expression: Expression, rows: Rows, remedy: str) -> Array:
    """Numbers that are whole but for rounding error become whole."""
    values = expression.numbers(rows)
    rows.refuse(values < 0, expression.text, "is negative", remedy)
    return np.where(abs(values - values.round()) > 1e-8, values, values.round())


def _counts(expression: Expression, rows: Rows, remedy: str) -> Array:
    values = _amounts(expression, rows, remedy)
    rows.refuse(values % 1 > 0, expression.text, "is fractional, not a whole number,", remedy)
    return values


def _coded(expression: Expression, rows: Rows, ordinal: bool) -> tuple[Array, tuple[str, ...]]:
    """Numbers, and the labels that they stand for if the outcome is yes/no or ordered."""
    column = expression.evaluate(rows)
    levels: tuple[str, ...] = ()
    remedy = ""
    if not isinstance(column, Labels):
        levels = ("False", "True") if column.dtype == bool else ()
    elif column.truth is not None:
        spellings = truth_levels(column)
        levels = spellings if len(spellings) == 2 else ("no", "yes")
    elif ordinal and column.ordered:
        limits.at_most(
            limits.LEVELS, len(column.levels), repr(expression.text), "levels", "Merge some."
        )
        return column.codes.astype(float), column.levels
    elif np.isnan(column.numbers).mean() > 0.5 and len(column.used) <= limits.LEVELS:
        if ordinal and (order := band_order(column.used)):
            return column.places_in(order).astype(float), order
        name = ast.unparse(expression.tree)
        remedy = f"Say which label is the event, as in {name} == {column.used[0]!r}"
        remedy += (
            f", or give their order, as in ordered({name}, 'low', 'high')." if ordinal else "."
        )
    return np.array(
        np.broadcast_to(rows.numbers(column, expression.text, remedy), len(rows))
    ), levels
