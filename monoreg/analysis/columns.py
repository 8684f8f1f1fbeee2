"""From the column that a question names to the parts of the model that read it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from monoreg.errors import InputError, listing, suggestion
from monoreg.formula.expressions import Expression
from monoreg.formula.labels import label_of
from monoreg.formula.rows import NO_ROWS, Rows, given_column, new_rows
from monoreg.model import Axis, Model, Term
from monoreg.protocols import Array
from monoreg.results.layout import labels

_CHECKED_VALUES = 20


class Place(NamedTuple):
    """An axis, with the number of its term and its number there."""

    term: int
    number: int
    axis: Axis


def all_places(model: Model) -> list[Place]:
    return [
        Place(index, number, axis)
        for index, term in enumerate(model.terms)
        for number, axis in enumerate(term.axes)
    ]


def places(model: Model, column: str) -> list[Place]:
    return [place for place in all_places(model) if place.axis.column == column]


def require_axis(model: Model, column: str | None) -> list[Place]:
    """The places of a column that must be an axis. None stands for the only one."""
    known = list(dict.fromkeys(place.axis.column for place in all_places(model)))
    if not known:
        raise InputError(f"{model.formula!r} has no mono() term, so the question does not apply.")
    if column is None and len(known) > 1:
        raise InputError(f"Name the axis: one of {listing(map(repr, known), most=20)}.")
    if column is not None and (not isinstance(column, str) or column not in known):
        raise InputError(f"{column!r} is not an axis of mono(). {suggestion(str(column), known)}")
    return places(model, column or known[0])


def require_predictor(model: Model, column: str) -> None:
    known = [*(place.axis.column for place in all_places(model)), *model.predictors(offsets=False)]
    if not isinstance(column, str) or column not in known:
        raise InputError(
            f"{column!r} is not an axis or covariate of the model. {suggestion(str(column), known)}"
        )


def term_columns(term: Term) -> list[str]:
    return [*(axis.column for axis in term.axes), *([] if term.by is None else [term.by])]


def _level(model: Model, term: int) -> Any:
    """A term's level of `by`: a number or a truth value if the data hold those, or else text."""
    column, active = model.data[model.terms[term].by], model.design.placements[term].active
    return column.iloc[np.argmax(active)] if is_numeric(column) else model.terms[term].level


def is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column))


def numeric_columns(model: Model) -> dict[str, Array]:
    """The used columns whose numbers are amounts, not the names of groups."""
    groups = {term.by for term in model.terms}
    return {
        str(name): column.to_numpy(float)
        for name, column in model.data.items()
        if column.dtype.kind in "iuf"
        and name not in groups
        and not model.covariate_levels(str(name))
    }


def by_levels(model: Model, terms: Iterable[int]) -> dict[str, list[Any]]:
    """The levels of each column by which some of the terms are split."""
    levels: dict[str, list[Any]] = {}
    for term in dict.fromkeys(terms):
        if (by := model.terms[term].by) is not None:
            known = levels.setdefault(by, [])
            if (level := _level(model, term)) not in known:
                known.append(level)
    return levels


def applies(model: Model, term: int, group: Mapping[str, Any]) -> bool:
    """Whether a term acts on rows with these levels of `by`."""
    by, label = model.terms[term].by, model.terms[term].label
    if by is None or by not in group:
        return True
    levels = [str(each.level) for each in model.terms if each.label == label]
    if (level := label_of(group[by])) not in levels:  # it is spelt in another way, or unknown
        [place] = Rows({}, NO_ROWS, {}).places(given_column([group[by]], by), levels, by)
        level = levels[place]
    return model.terms[term].level == level


def with_columns(table: pd.DataFrame, columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Like `assign`, for any names."""
    table = table.copy(deep=False)
    for name, values in columns.items():
        table[name] = values
    return table


def check_values(model: Model, column: str, values: Any, extrapolate: str = "error") -> None:
    """Refuse values that a column cannot take, without the blame falling on a row."""
    if not (found := places(model, column)):
        for value in pd.unique(pd.Series(values))[:_CHECKED_VALUES]:
            model.design_for(model.data.iloc[:2], values={column: value}, offsets=False)
        return
    axis = found[0].axis
    raw = axis.numbers(pd.unique(pd.Series(values)))
    if extrapolate != "flat" and (outside := axis.outside(raw)).any():
        raise InputError(
            f"{column!r} was fitted from {axis.low:g} to {axis.high:g}, which leaves out "
            f"{listing(f'{value:g}' for value in raw[outside])}. Pass extrapolate='flat' to hold "
            "the curve level beyond its ends, or fit with a wider range= in mono()."
        )


def evaluated(model: Model, expression: Expression, table: pd.DataFrame) -> Array:
    """A part of the formula, in each row of a table."""
    return expression.numbers(new_rows(table, expression.columns, model.encoder.training.memory))


def coefficient_origins(model: Model) -> list[dict[str, Any]]:
    """For each coefficient, the values of any axes at which alone it holds.

    Groups whose functions differ are a coefficient apart only where those functions are 0.
    """
    origins: dict[str, dict[str, Any]] = {}
    for term in model.terms:
        if term.by is not None:
            ends = {axis.column: low_risk_end(axis) for axis in term.axes}
            origins.setdefault(term.by, {}).update(ends)
    read = [
        [name for factor, _ in block for name in factor.spec.expression.columns]
        for block in model.encoder.covariates.blocks
        for _ in range(math.prod(len(factor.names(reduced)) for factor, reduced in block))
    ]
    return [{k: v for name in names for k, v in origins.get(name, {}).items()} for names in read]


def low_risk_end(axis: Axis) -> Any:
    end = axis.high if axis.direction == "decreasing" else axis.low
    return labels(axis, np.array([end])).item()
