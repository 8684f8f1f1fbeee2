"""The levels of `by`, each of which gets an answer of its own."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from monoreg.formula.rows import NO_ROWS, Rows, given_column, new_rows
from monoreg.model import Model
from monoreg.protocols import Indices, Mask
from monoreg.terms.factors import Factor

from .columns import Place, as_in_data, places, smooths_of
from .remembering import remembered

Group = Mapping[str, Any]
"""Values by column. Those of columns that are no `by` are ignored here."""


def cells(labels: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Every combination of the labels, in the order of an answer: the last vary fastest."""
    return [dict(zip(labels, cell, strict=True)) for cell in product(*labels.values())]


def by_levels(model: Model, terms: Iterable[int]) -> dict[str, list[Any]]:
    """The levels of each column by which some of the terms are split."""
    levels: dict[str, dict[str, None]] = {}
    for term in (model.terms[number] for number in terms):
        if term.by is not None:
            levels.setdefault(term.by, {})[str(term.level)] = None
    return {by: as_in_data(model, by, labels) for by, labels in levels.items()}


def split_levels(model: Model, columns: Iterable[str]) -> dict[str, list[Any]]:
    """The levels of each `by` that splits a function or smooth of these columns."""
    levels: dict[str, list[Any]] = {}
    for column in columns:
        levels |= by_levels(model, (place.term for place in places(model, column)))
        for by in (smooth.by for smooth in smooths_of(model, column) if smooth.by):
            name = by.spec.expression.text
            levels.setdefault(name, as_in_data(model, name, by.levels))
    return levels


def unfixed_levels(
    model: Model, columns: Iterable[str], fixed: Container[str]
) -> dict[str, list[Any]]:
    """Those of `split_levels` that a question leaves open."""
    return {by: levels for by, levels in split_levels(model, columns).items() if by not in fixed}


def acting_terms(model: Model, group: Group) -> set[int]:
    """The terms that act on rows with the group's levels."""
    chosen = {
        name: by.levels[_number(by, group[name])]
        for name, by in _factors(model).items()
        if name in group
    }
    return {
        number
        for number, term in enumerate(model.terms)
        if term.by not in chosen or term.level == chosen[term.by]
    }


def acting_places(model: Model, found: Iterable[Place], group: Group) -> list[Place]:
    terms = acting_terms(model, group)
    return [place for place in found if place.term in terms]


def rows_in(model: Model, group: Group) -> Mask:
    """Which of the study's rows have the group's levels."""
    rows = np.ones(len(model.data), dtype=bool)
    for name, by in _factors(model).items():
        if name in group:
            rows &= _row_levels(model)[name] == _number(by, group[name])
    return rows


def group_numbers(model: Model, columns: Sequence[str]) -> Indices:
    """Each row's place among the `cells` of the levels that split these columns."""
    numbers = np.zeros(len(model.data), np.int64)
    for name, levels in unfixed_levels(model, columns, columns).items():
        numbers = numbers * len(levels) + _row_levels(model)[name]
    return numbers


def _factors(model: Model) -> dict[str, Factor]:
    splits = [term.by for term in model.encoder.smooths] + [term.by for term in model.encoder.monos]
    return {by.spec.expression.text: by for by in splits if by}


def _number(by: Factor, value: Any) -> int:
    """Of a level, which may be spelt in any way that a table could."""
    name = by.spec.expression.text
    return int(by.places(Rows({name: given_column([value], name)}, NO_ROWS, {}))[0])


@remembered
def _row_levels(model: Model) -> dict[str, Indices]:
    factors = _factors(model)
    rows = new_rows(model.data, list(factors), model.encoder.memory)
    return {name: by.places(rows) for name, by in factors.items()}
