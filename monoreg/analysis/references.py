"""The value that a summary, plot or table compares with: one that has data around it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monoreg.errors import InputError, listing
from monoreg.model import Model
from monoreg.protocols import Array

from .columns import check_values, places, require_predictor
from .effects import single
from .spans import as_written, axis_of, is_dated, raw_values, usual_values
from .times import is_survival

FEW_VALUES = 12
"""Up to so many distinct values are dose groups."""
_CONTROL_SHARE, _FLOOR_SHARE, _FEWEST_ROWS = 0.02, 0.1, 3


def distribution(model: Model, column: str) -> tuple[Array, Array]:
    """A column's distinct raw values, and the share of the subjects or person-time at each."""
    if (axis := axis_of(model, column)).clock:
        term, number, _ = places(model, column)[0]
        domain = model.terms[term].domain
        order = np.argsort(domain.raw[number])
        shares = np.gradient(domain.ranks[number])[order]
        return domain.raw[number][order].clip(axis.low, axis.high), shares / shares.sum()
    values, numbers = np.unique(raw_values(model, column), return_inverse=True)
    totals = np.bincount(numbers, row_sizes(model))
    return values, totals / totals.sum()


def row_sizes(model: Model) -> Array:
    """Rows of `Surv` count as persons, unless they are parts of a person's follow-up."""
    response = model.response
    return response.repeats if is_survival(model) and not np.any(response.entry) else model.weights


def quantiles(values: Array, shares: Array, levels: Any) -> Any:
    """Of sorted values with weights. Each is one of the values."""
    reached = np.cumsum(shares) / shares.sum()
    return values[np.searchsorted(reached, np.asarray(levels) - 1e-9).clip(max=len(values) - 1)]


def rounded(value: float, values: Array, shares: Array) -> float:
    """Without the digits that are far finer than the spread of the values."""
    low, high = quantiles(values, shares, [0.25, 0.75])
    if len(values) <= FEW_VALUES or not (spread := min(high - low, abs(value))):
        return float(value)
    short = round(float(value), 1 - math.floor(math.log10(spread)))
    return short if values[0] <= short <= values[-1] else float(value)


def control_group(model: Model, column: str) -> float | None:
    """The raw value, 0 or else the lowest, that a fair share of the subjects have in common."""
    if axis_of(model, column).clock:
        return None
    values, shares = distribution(model, column)
    is_grouped = len(values) <= FEW_VALUES or bool(axis_of(model, column).levels)
    for place in (*np.flatnonzero(values == 0), 0):
        least = _CONTROL_SHARE if is_grouped or values[place] == 0 else _FLOOR_SHARE
        if shares[place] >= (least if is_grouped else max(least, _FEWEST_ROWS / len(model.data))):
            return float(values[place])
    return None


def usual_reference(model: Model, column: str) -> Any:
    """A covariate's reference level, the control group, or else the median."""
    axis = axis_of(model, column)
    if axis.levels and not places(model, column):
        return usual_values(model, column)[0]
    if (raw := control_group(model, column)) is None:
        values, shares = distribution(model, column)
        raw = quantiles(values, shares, 0.5)
        if not (axis.levels or is_dated(model, column)):
            raw = rounded(raw, values, shares)
    return as_written(model, axis, np.array([raw]))[0]


def given_references(model: Model, reference: Any, columns: Sequence[str]) -> dict[str, Any]:
    """`reference=` by column. A bare value belongs to the only one of `columns`."""
    if reference is None:
        return {}
    if not isinstance(reference, Mapping):
        if len(columns) != 1:
            example = columns[0] if columns else "x"
            which = f"could be of {listing(map(repr, columns))}" if columns else "has no curve"
            raise InputError(
                f"The reference {reference!r} {which}. Name its column, as in "
                f"reference={{{example!r}: {reference!r}}}."
            )
        reference = {columns[0]: reference}
    for column, value in reference.items():
        require_predictor(model, column)
        check_values(model, column, [single(f"reference[{column!r}]", value)])
    return {column: single("reference", value) for column, value in reference.items()}


def reference_of(model: Model, column: str, given: Mapping[str, Any]) -> Any:
    return given[column] if column in given else usual_reference(model, column)
