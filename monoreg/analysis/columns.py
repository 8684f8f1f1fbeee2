"""From the column that a question names to the parts of the model that read it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from monoreg.errors import InputError, listing, suggestion
from monoreg.model import Axis, Model, Term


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
    known = [*(place.axis.column for place in all_places(model)), *predictors(model)]
    if not isinstance(column, str) or column not in known:
        raise InputError(
            f"{column!r} is not an axis or covariate of the model. {suggestion(str(column), known)}"
        )


def term_columns(term: Term) -> list[str]:
    return [*(axis.column for axis in term.axes), *([] if term.by is None else [term.by])]


def predictors(model: Model) -> list[str]:
    """The columns of the data that the terms and the covariates read."""
    read = {*model.covariate_columns, *(name for t in model.terms for name in term_columns(t))}
    return [column for column in model.data.columns if column in read]


def level_of(model: Model, term: int) -> Any:
    """A term's level of `by`, as the data write it."""
    active = model.design.placements[term].active
    return model.data[model.terms[term].by].iloc[int(np.argmax(active))]


def by_levels(model: Model, terms: Iterable[int]) -> dict[str, list[Any]]:
    """The levels of each column by which some of the terms are split."""
    levels: dict[str, list[Any]] = {}
    for term in dict.fromkeys(terms):
        if (by := model.terms[term].by) is not None:
            known = levels.setdefault(by, [])
            if (level := level_of(model, term)) not in known:
                known.append(level)
    return levels


def applies(model: Model, term: int, group: Mapping[str, Any]) -> bool:
    """Whether a term acts on rows with these levels of `by`."""
    by = model.terms[term].by
    return by not in group or level_of(model, term) == group[by]


def as_written(axis: Axis, raw: Any) -> Any:
    """Raw values as a table holds them: labels, for ordered categories."""
    if not axis.levels:
        return raw
    return np.array(axis.levels, dtype=object)[np.rint(raw).astype(int)]


def check_range(axis: Axis, values: Any, extrapolate: str = "error") -> None:
    raw = axis.numbers(values)
    if extrapolate != "flat" and (outside := (raw < axis.low) | (raw > axis.high)).any():
        raise InputError(
            f"{axis.column!r} runs from {axis.low:g} to {axis.high:g}, which leaves out "
            f"{listing(np.unique(raw[outside]))}. Choose values in that range."
        )


def ends(axis: Axis) -> tuple[float, float]:
    """The raw values at the low-risk end and at the other one."""
    first, last = axis.raw(np.array([0.0, 1.0]))
    return (axis.low, axis.high) if first < last else (axis.high, axis.low)
