"""Gaps in an event column that stand for "no event", as a cause of death is empty for survivors."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from monoreg.errors import InputError
from monoreg.formula.labels import Labels
from monoreg.formula.rows import Column, Rows, gaps_in, read_rows
from monoreg.formula.syntax import spelled
from monoreg.formula.tree import Formula
from monoreg.protocols import Array, Mask

_MOST_UNKNOWN = 1 / 3
"""The share of rows from which gaps among event codes are more likely a code of their own."""
_BEYOND_CHANCE = 4.0
_NOTHING = ("0", "no", "n", "false", "none", "alive", "censored", "control")


def formula_rows(formula: Formula, table: Any, further: Sequence[str] = ()) -> tuple[Rows, int]:
    """The rows with no gap left in the formula's columns or `further`, and how many had one."""
    names = tuple(dict.fromkeys([*formula.columns, *further]))
    rows = read_rows(table, names, dates=formula.date_columns)
    for name, value in formula.outcome.fills.items():
        rows.columns[name] = _filled(rows.columns[name], name, value)
    if formula.outcome.kind == "means":
        _fill_sds(formula, rows)
    complete = rows.complete(ends := formula.open_columns)
    if len(ends) > 1:  # with neither end, the outcome is missing
        is_known = ~np.logical_and.reduce([gaps_in(complete.columns[name]) for name in ends])
        complete = complete.take(is_known).complete(ends)
    if len(complete) < len(rows) and not ends:
        _refuse_empty_non_events(formula, rows, complete)
    if formula.date_columns:
        complete.memory["dates"] = tuple(sorted(formula.date_columns))
    return complete, len(rows) - len(complete)


def _filled(column: Column, name: str, label: str) -> Column:
    if isinstance(column, Labels):
        levels = tuple(dict.fromkeys((*column.levels, label)))
        codes = np.where(column.codes < 0, levels.index(label), column.codes)
        return Labels(codes, levels, column.declared, column.ordered)
    given = Labels(np.zeros(1, np.int64), (label,))
    [number] = given.numbers if given.truth is None else given.truth
    if not math.isfinite(number):
        raise InputError(
            f"{name!r} holds numbers, so fill it with one, as in fill({spelled(name)}, 0)."
        )
    return np.where(np.isnan(column), number, column) if np.isnan(column).any() else column


def _fill_sds(formula: Formula, rows: Rows) -> None:
    """A group of one has no SD. To drop any other group for lack of one would hide its mean."""
    parts = formula.outcome.parts
    own = set(parts["sd"].columns) - {*parts["y"].columns, *parts["n"].columns}
    gaps = {name: gaps_in(column) for name, column in rows.columns.items()}
    usable = ~np.logical_or.reduce([gaps[name] for name in gaps.keys() - own])
    for name in sorted(own):
        if (lacking := gaps[name] & usable).any():
            rows.columns[name] = _filled(rows.columns[name], name, "0")
            groups = rows.take(lacking)
            groups.refuse(
                parts["n"].numbers(groups) > 1,
                name,
                f"is missing where {parts['n'].text!r} is above 1,",
                "Give the group's SD, or delete the row.",
            )


def _refuse_empty_non_events(formula: Formula, rows: Rows, complete: Rows) -> None:
    outcome = formula.outcome
    event = outcome.parts["y"]
    own = [name for name in event.columns if name not in formula.columns_beside_event]
    usable = np.ones(len(rows), bool)
    for name in set(formula.columns) - set(own):
        usable &= ~gaps_in(rows.columns[name])
    for name in own if outcome.kind in ("value", "surv") else ():
        if not (empty := gaps_in(rows.columns[name])[usable]).any():
            continue
        column = event.evaluate(complete)
        happened = column.truth if isinstance(column, Labels) else column
        sign = ""
        if happened is not None and np.all(happened == 1):
            sign = "every other row has the event"
        elif _compares_codes(event.tree) and not _codes_non_events(complete, name):
            if empty.mean() >= _MOST_UNKNOWN:
                sign = f"those are {empty.mean():.0%} of all rows"
            elif outcome.kind == "surv":
                times = outcome.parts["exit"].numbers(rows.take(usable))
                if _lead(times, empty) > _BEYOND_CHANCE:
                    sign = "those were followed longer than the others"
        if sign:
            value = "'no'" if isinstance(rows.columns[name], Labels) else "0"
            raise InputError(
                f"{name!r} is empty{rows.where(gaps_in(rows.columns[name]))}, and {sign}. If a "
                "gap means that there was no event, dropping these rows would inflate the risk: "
                f"write fill({spelled(name)}, {value}) in place of {spelled(name)}. If their "
                "outcome is unknown, delete them from the table."
            )


def _compares_codes(tree: ast.expr) -> bool:
    return any(isinstance(node, ast.Eq | ast.NotEq | ast.In | ast.NotIn) for node in ast.walk(tree))


def _codes_non_events(rows: Rows, name: str) -> bool:
    """Whether a column has its own way to say that nothing happened."""
    column = rows.columns[name]
    if not isinstance(column, Labels):
        return bool((column == 0).any())
    return any(label.casefold() in _NOTHING for label in column.used)


def _lead(times: Array, group: Mask) -> float:
    """How much later a group's times are than the others', as Wilcoxon's z."""
    ranks, size, total = pd.Series(times).rank().to_numpy(), group.sum(), len(times)
    excess = ranks[group].mean() - (total + 1) / 2
    return float(excess / math.sqrt((total - size) * (total + 1) / (12 * size)))
