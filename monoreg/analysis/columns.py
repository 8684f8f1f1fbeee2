"""From the column that a question names to the parts of the model that read it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from monoreg.errors import InputError, listing, suggestion
from monoreg.formula.expressions import Expression
from monoreg.formula.labels import label_of
from monoreg.formula.rows import new_rows
from monoreg.formula.tree import Formula, StrataSpec, columns_of
from monoreg.model import Axis, Model, Term
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array
from monoreg.results.layout import labels
from monoreg.terms.smooths import Smooth

WHOLE = 0.0, 1.0
"""The positions of an axis's ends."""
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


def axis_columns(model: Model) -> list[str]:
    return columns_in(all_places(model))


def columns_in(found: Iterable[Place]) -> list[str]:
    return list(dict.fromkeys(place.axis.column for place in found))


def constrained_places(model: Model) -> list[Place]:
    """Those that are monotone or have a stated shape."""
    return [p for p in all_places(model) if p.axis.direction != "free" or p.axis.shape]


def places(model: Model, column: str) -> list[Place]:
    """Those in terms with `times` come last."""
    found = (place for place in all_places(model) if place.axis.column == column)
    return sorted(found, key=lambda place: model.terms[place.term].times is not None)


def smooths_of(model: Model, column: str) -> list[Smooth]:
    return [each for each in model.encoder.smooths if column in each.spec.expression.columns]


def times_columns(term: Term) -> tuple[str, ...]:
    return term.times.columns if term.times else ()


def require_axis(model: Model, column: str | None) -> list[Place]:
    """The places of a column that must be an axis. None stands for the only one."""
    known = axis_columns(model)
    if not known:
        raise InputError(f"{model.formula!r} has no mono() term, so the question does not apply.")
    if column is None and len(known) > 1:
        raise InputError(f"Name the axis: one of {listing(map(repr, known), most=20)}.")
    if column is not None and (not isinstance(column, str) or column not in known):
        raise InputError(f"{column!r} is not an axis of mono(). {suggestion(str(column), known)}")
    return places(model, column or known[0])


def require_predictor(model: Model, column: str) -> None:
    known = [*axis_columns(model), *model.predictors(offsets=False)]
    if not isinstance(column, str) or column not in known:
        raise InputError(
            f"{column!r} is not an axis or covariate of the model. {suggestion(str(column), known)}"
        )


def term_columns(term: Term) -> list[str]:
    by = [] if term.by is None else [term.by]
    return [*(axis.column for axis in term.axes), *by, *times_columns(term)]


def as_in_data(model: Model, column: str, levels: Iterable[str]) -> list[Any]:
    """Levels as numbers or truth values if the data hold those, or else as text."""
    if not is_numeric(values := model.data[column]):
        return list(levels)
    by_label = {label_of(value): value for value in values.unique().tolist()}
    return [by_label.get(level, level) for level in levels]


def is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column))


def numeric_columns(model: Model) -> dict[str, Array]:
    """The used columns whose numbers are amounts, not weights or the names of groups."""
    formula = model.encoder.formula
    amounts = [term for term in formula.terms if not isinstance(term, StrataSpec)]
    groups = set(formula.design_columns.values()) | set(formula.predictors())
    groups |= set(columns_of(formula.strata.expressions if formula.strata else ()))
    groups -= set(Formula(formula.outcome, tuple(amounts)).predictors(groupings=False))
    groups -= set(columns_of(formula.outcome.parts.values()))
    return {
        str(name): column.to_numpy(float)
        for name, column in model.data.items()
        if column.dtype.kind in "iuf"
        and name not in groups
        and not model.covariate_levels(str(name))
        and name not in formula.open_columns
    }


def with_columns(table: pd.DataFrame, columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Like `assign`, for any names."""
    table = table.copy(deep=False)
    for name, values in columns.items():
        table[name] = values
    return table


def check_values(
    model: Model, column: str, values: Any, extrapolate: Extrapolate = "error"
) -> None:
    """Refuse values that a column cannot take, without the blame falling on a row."""
    if not (found := places(model, column)):
        for value in pd.unique(pd.Series(values))[:_CHECKED_VALUES]:
            model.design_for(
                model.data.iloc[:2],
                values={column: value},
                extrapolate=extrapolate,
                offsets=False,
                groups="none",
            )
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
    return expression.numbers(new_rows(table, expression.columns, model.encoder.memory))


def coefficient_origins(model: Model) -> list[dict[str, Any]]:
    """For each listed coefficient, the values of any axes at which alone it holds.

    What multiplies a function, as `by` or `times`, has just its coefficient where that is 0.
    """
    origins: dict[str, dict[str, Any]] = {}
    for term in model.terms:
        ends = {axis.column: low_risk_end(axis) for axis in term.axes}
        for column in times_columns(term) or ([term.by] if term.by else []):
            origins.setdefault(column, {}).update(ends)
    read = model.coefficient_columns[: len(model.listed_coefficients)]
    return [{k: v for name in names for k, v in origins.get(name, {}).items()} for names in read]


def low_risk_end(axis: Axis) -> Any:
    end = axis.high if axis.direction == "decreasing" else axis.low
    return labels(axis, np.array([end])).item()
