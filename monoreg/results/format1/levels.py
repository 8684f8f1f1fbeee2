"""Which columns monoreg 0.1.0 took for categories, and in what order."""

from __future__ import annotations

import ast

import numpy as np

from monoreg.formula.expressions import Expression
from monoreg.formula.factors import FactorSpec, truth_levels
from monoreg.formula.labels import Labels
from monoreg.formula.rows import Column, Rows, as_labels
from monoreg.formula.tree import Formula

from .bands import band_order

_MOST_LEVELS = 1000


def bands_in(column: Labels) -> tuple[str, ...]:
    """The labels from low to high, or nothing if they are no bands."""
    return (len(column.used) <= _MOST_LEVELS and band_order(column.used)) or ()


def remember_orders(formula: Formula, rows: Rows) -> None:
    """Note the levels of each ordered column that an expression compares."""
    written = [each for term in formula.terms for each in term.expressions]
    trees = [each.tree for each in (*written, *formula.outcome.parts.values())]
    comparisons = [n for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Compare)]
    for node in reversed(comparisons):  # the inner ones first
        for operand in map(Expression.of, [node.left, *node.comparators[:-1]]):
            column = operand.evaluate(rows)
            if isinstance(column, Labels) and column.ordered:
                rows.memory[f"order of {operand.text}"] = column.levels


def is_category(column: Column) -> bool:
    """Other text was refused, unless all of it spelt numbers."""
    return isinstance(column, Labels) and (column.declared or bool(np.isnan(column.numbers).any()))


def factor_levels(spec: FactorSpec, rows: Rows) -> tuple[str, ...]:
    column = spec.expression.evaluate(rows)
    labels = as_labels(column)
    if listed := spec.options.get("levels"):
        return tuple(listed[place] for place in np.unique(rows.places(labels, listed, spec.label)))
    if not isinstance(column, Labels) or column.declared:
        return labels.used
    return truth_levels(column) if column.truth is not None else bands_in(column) or column.used


def axis_levels(column: Column) -> tuple[str, ...]:
    if not isinstance(column, Labels):
        return ()
    if column.ordered:
        return column.levels
    if column.truth is not None:
        return truth_levels(column)
    return bands_in(column) if np.isnan(column.numbers).any() else ()
