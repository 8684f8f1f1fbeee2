"""The response of a format 1 fit."""

from __future__ import annotations

import numpy as np

from monoreg.formula.factors import truth_levels
from monoreg.formula.labels import Labels
from monoreg.formula.rows import Column, Rows
from monoreg.formula.tree import Formula
from monoreg.protocols import Response

from .levels import bands_in


def response_of(formula: Formula, rows: Rows) -> Response:
    outcome = formula.outcome
    given = outcome.kind, outcome.label
    labels, size = rows.index.to_numpy(), len(rows)
    parts = {name: np.array(p.numbers(rows)) for name, p in outcome.parts.items() if name != "y"}
    column = outcome.parts["y"].evaluate(rows)
    if outcome.kind == "value" and isinstance(column, Labels) and (order := _order(column)):
        return Response(*given, column.places_in(order).astype(float), labels, levels=order)
    y = np.array(outcome.parts["y"].numbers(rows))
    if outcome.kind == "prop":
        return Response(*given, y.round(), labels, trials=parts["trials"].round())
    clocked = any("clock" in axis.wrappers for axis in formula.axes)
    entry = parts.get("entry", np.zeros(size)) if outcome.kind == "surv" else None
    return Response(
        *given,
        y,
        labels,
        entry=entry,
        exit=parts.get("exit"),
        levels=_two(column),
        clocked=clocked,
        clock_is_baseline=clocked,
    )


def _order(column: Labels) -> tuple[str, ...]:
    if column.truth is not None:
        return ()
    if column.ordered:
        return column.levels
    return bands_in(column) if np.isnan(column.numbers).mean() > 0.5 else ()


def _two(column: Column) -> tuple[str, ...]:
    """The labels of a yes/no outcome."""
    if not isinstance(column, Labels):
        return ("False", "True") if column.dtype == bool else ()
    if column.truth is None:
        return ()
    return spellings if len(spellings := truth_levels(column)) == 2 else ("no", "yes")
