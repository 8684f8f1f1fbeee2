"""`Surv` and `Interval`, evaluated and checked."""

from __future__ import annotations

import ast

import numpy as np

from monoreg.formula.expressions import Expression
from monoreg.formula.labels import Labels
from monoreg.formula.rows import Rows, gaps_in
from monoreg.formula.tree import Formula
from monoreg.protocols import Array, Likelihood, Response

from .people import refuse_overlaps

_MOST_CODES = 10
"""An event column with more values, and few ties, is more likely a time."""
_INFINITIES = {"inf": np.inf, "+inf": np.inf, "infinity": np.inf, "∞": np.inf, "-inf": -np.inf}


def times(expression: Expression, rows: Rows) -> Array:
    values = np.array(expression.numbers(rows))
    rows.refuse(
        values < 0, expression.text, "is a negative time", "Count time from an earlier origin."
    )
    return values


def surv_response(formula: Formula, rows: Rows, y: Array, levels: tuple[str, ...]) -> Response:
    label, parts = formula.outcome.label, formula.outcome.parts
    exit, entry = times(parts["exit"], rows), _entry(formula, rows)
    remedy = f"Say which code is the event, as in {ast.unparse(parts['y'].tree)} == {y.max():g}."
    if y.max() > 1 and len(np.unique(y)) > max(_MOST_CODES, len(y) / 4):
        remedy = "Write Surv(time, event), or for two times Interval(left, right)."
    problem = "has an event code other than 0/1 or false/true"
    rows.refuse((y != 0) & (y != 1), parts["y"].text, problem, remedy)
    rows.refuse(exit < entry, label, "has an exit before entry", "Write Surv(entry, exit, event).")
    return _response(formula, rows, y, entry, exit, None, levels)


def interval_response(formula: Formula, rows: Rows) -> Response:
    label, parts, entry = formula.outcome.label, formula.outcome.parts, _entry(formula, rows)
    left, right = (_open_ended(parts[name], rows) for name in ("earliest", "exit"))
    usage = "Write Interval(left, right) or Interval(entry, left, right)"
    rows.refuse(left == np.inf, label, "has an infinite left end", f"{usage}.")
    rows.refuse(
        right < np.nan_to_num(left, neginf=0.0),
        label,
        "has a right end before its left",
        f"{usage}, and leave the right end empty where no event was seen.",
    )
    left = np.where(left > 0, left, entry)
    rows.refuse(
        np.fmin(left, right) < entry,
        label,
        "has an end before entry",
        f"{usage}. Drop those who may have had the event before they entered.",
    )
    is_case = np.isfinite(right)
    exit = np.where(is_case, right, left)
    return _response(formula, rows, is_case.astype(float), entry, exit, left, ())


def _open_ended(expression: Expression, rows: Rows) -> Array:
    """Times, or NaN or an infinity where a column has one."""
    values = np.zeros(len(rows))
    for column in (rows.columns[name] for name in expression.columns):
        if isinstance(column, Labels):
            infinities = [_INFINITIES.get(label.casefold(), 0.0) for label in column.levels]
            numbers = np.array([*infinities, 0.0])[column.codes]
        else:
            numbers = column
        values += np.where(gaps_in(column), np.nan, np.where(np.isinf(numbers), numbers, 0.0))
    if (is_closed := values == 0).any():
        closed = rows.take(is_closed)
        values[is_closed] = times(expression, Rows(closed.columns, closed.index, rows.memory))
    return values


def _entry(formula: Formula, rows: Rows) -> Array:
    written = formula.outcome.parts.get("entry")
    return times(written, rows) if written else np.zeros(len(rows))


def _response(
    formula: Formula,
    rows: Rows,
    y: Array,
    entry: Array,
    exit: Array,
    earliest: Array | None,
    levels: tuple[str, ...],
) -> Response:
    label = formula.outcome.label
    rows.refuse(
        np.full(len(rows), (exit == entry).all()),
        label,
        "has no time at risk",
        "Some exit must come after its entry.",
    )
    clocked = [mono for mono in formula.monos if any("clock" in a.wrappers for a in mono.axes)]
    return Response(
        "surv",
        label,
        y,
        rows.index.to_numpy(),
        entry=entry,
        exit=exit,
        earliest=earliest,
        levels=levels,
        clocked=bool(clocked),
        clock_is_baseline=any(not mono.times for mono in clocked),
    )


def as_fitted(response: Response, likelihood: Likelihood) -> Response:
    """The response as a resolved likelihood reads its times, if it has any."""
    if response.exit is None:
        return response
    refuse_overlaps(response)
    response = likelihood.interpret(response)
    entry = np.asarray(response.entry)
    response.refuse(
        (response.y == 1) & (response.exit == entry) & (entry > 0),
        "has an event at the very time of entry",
        "These may be prevalent cases: drop them, or give them a little time at risk. If the times "
        "are rounded down, as whole years of age are, give Hazard(rounding='down').",
    )
    return response
