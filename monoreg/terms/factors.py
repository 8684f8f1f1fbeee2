"""The factors of covariates and groupings, with what they learned from the training rows."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from monoreg.errors import InputError, suggestion
from monoreg.formula import limits
from monoreg.formula.bands import band_order
from monoreg.formula.expressions import Expression
from monoreg.formula.factors import BASES, FactorSpec, refuse_misspellings, truth_levels
from monoreg.formula.labels import Labels, shared_numbers
from monoreg.formula.rows import Column, Rows, as_labels, taken
from monoreg.protocols import Array, Indices


@frozen(eq=False)
class Factor:
    """A factor with what it has learned from the training rows."""

    spec: FactorSpec
    kind: Literal["number", "category", "basis", "line"]
    """A line is the straight part of a smooth."""
    levels: tuple[str, ...] = ()
    """The categories, or the names of a basis's columns."""
    state: dict[str, Any] = field(factory=dict)

    @classmethod
    def fit(cls, spec: FactorSpec, rows: Rows, most_levels: int = limits.LEVELS) -> Factor:
        if spec.kind in BASES:
            spec = evolve(spec, options=_settled(spec, spec.expression.numbers(rows)))
            state: dict[str, Any] = {}
            columns = _expand(spec, _repeated(spec, rows), state)
            return cls(spec, "basis", tuple(map(str, columns)), state)
        column = spec.expression.evaluate(rows)
        if spec.kind == "C" or _is_category(column):
            return cls(spec, "category", _levels(spec, column, rows, most_levels))
        return cls(spec, "number")

    def names(self, reduced: bool) -> list[str]:
        label = self.spec.label
        if self.kind in ("number", "line"):
            return [label]
        mark = "T." if self._dropped(reduced) is not None else ""
        return [f"{label}[{mark}{self.levels[index]}]" for index in self._kept(reduced)]

    def places(self, rows: Rows, unseen: bool = False) -> Indices:
        """Each row's place in `levels`. Another level is refused or, with `unseen`, gets -1."""
        name, column = self.spec.expression.text, self.spec.expression.evaluate(rows)
        labels = as_labels(column)
        if isinstance(column, Labels):
            by_value, is_clear = not rows.codes(column, name), True
        else:
            by_value, is_clear = True, not self._spells_a_number_twice
        # Exact matches come first, since they stay quick among many levels.
        places = self._index.get_indexer(pd.Index(labels.levels))[labels.codes]
        if is_clear and (places >= 0).all():
            return places
        if is_clear and unseen:
            return labels.places_in(self.levels, by_value)
        return rows.places(column, self.levels, name)

    @cached_property
    def _spells_a_number_twice(self) -> bool:
        return bool(shared_numbers(self.levels))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.levels)

    def columns(
        self, rows: Rows, reduced: bool, extrapolate: str = "error"
    ) -> Iterator[np.ndarray]:
        if self.kind == "category":
            places = self.places(rows)
            yield from (places == index for index in self._kept(reduced))
        elif self.kind == "basis":
            spec = self._spec_for(rows, extrapolate)
            yield from _expand(spec, rows, copy.deepcopy(self.state)).values()
        elif self.kind == "line":
            values = numbers_or_days(self.spec.expression, rows)
            yield values.clip(self.state["low"], self.state["high"]) - self.state["centre"]
        else:
            expression = self.spec.expression
            remedy = (
                "Correct these cells or leave them empty; if the values are categories, "
                f"write C({ast.unparse(expression.tree)})."
            )
            yield rows.numbers(expression.evaluate(rows), expression.text, remedy)

    def _spec_for(self, rows: Rows, extrapolate: str) -> FactorSpec:
        """`extrapolate` decides beyond a spline's bounds, unless the formula does. `bs` ends there,
        while a natural spline can go on as a line."""
        spec = self.spec
        if spec.kind in ("poly", "cc") or "extrapolation" in spec.options:
            return spec
        if extrapolate == "error":
            if spec.kind != "bs":
                return spec
            values = spec.expression.numbers(rows)
            low, high = self.state["lower_bound"], self.state["upper_bound"]
            refuse_outside(rows, spec.expression, values, low, high)
        return evolve(spec, options={**spec.options, "extrapolation": "clip"})

    def _dropped(self, reduced: bool) -> str | None:
        if reduced and self.kind == "category":
            return str(self.spec.options.get("reference", self.levels[0]))
        return None

    def _kept(self, reduced: bool) -> list[int]:
        dropped = self._dropped(reduced)
        return [index for index, level in enumerate(self.levels) if level != dropped]


def _is_category(column: Column) -> bool:
    """Text is a category, unless it looks like numbers with some faulty cells among them."""
    if not isinstance(column, Labels):
        return False
    if column.declared:
        return True
    numeric = ~np.isnan(column.numbers)
    if numeric.all():
        return False
    if len(column.used) <= limits.LEVELS and band_order(column.used):
        return True
    distinct = len(np.unique(column.codes[numeric]))
    commas = all(level.lstrip("-").replace(",", "", 1).isdigit() for level in column.used)
    return not commas and numeric.mean() < 0.5 and distinct < len(column.used) / 2


def _levels(spec: FactorSpec, column: Column, rows: Rows, most: int) -> tuple[str, ...]:
    name, labels = spec.expression.text, as_labels(column)
    levels = labels.used
    remedy = "Merge some."
    if most < limits.GROUPS:
        remedy = f"Merge some, or write strata({name}) for matched sets, (1 | {name}) for clusters."
    limits.at_most(most, len(levels), repr(name), "levels", remedy)
    if listed := spec.options.get("levels"):
        levels = tuple(listed[place] for place in np.unique(rows.places(labels, listed, name)))
    elif isinstance(column, Labels) and not column.declared:
        if column.truth is not None:
            levels = truth_levels(column)
        elif len(levels) <= limits.LEVELS:  # among more, codes can look alike by chance
            listed_as = f"C({ast.unparse(spec.expression.tree)}, levels=[...])"
            refuse_misspellings(levels, name, listed_as)
            levels = band_order(levels) or levels
    if (reference := spec.options.get("reference", levels[0])) not in levels:
        raise InputError(f"{name!r} has no level {reference!r}. {suggestion(reference, levels)}")
    return levels


def _settled(spec: FactorSpec, values: Array) -> dict[str, Any]:
    """A basis's options, where formulaic's own reading of them would give a wrong basis."""
    options, distinct = dict(spec.options), np.unique(values)
    low, high = options.get("lower_bound", distinct[0]), options.get("upper_bound", distinct[-1])
    size = options.get("degree", 1) if spec.kind == "poly" else options.get("df", 1)
    if size >= len(distinct):
        raise InputError(
            f"{spec.label!r} needs more than {size} distinct values, and {spec.expression.text!r} "
            f"has {len(distinct)}. Use a smaller basis, or C({ast.unparse(spec.expression.tree)})."
        )
    knots = options.get("knots", [])
    knots = knots if isinstance(knots, list) else [knots]
    if not all(isinstance(number, float) for number in (low, high, *knots)):
        raise InputError(f"The knots and bounds of {spec.label!r} must be numbers.")
    if spec.kind == "cc" and len(distinct) > 1:
        # January follows December by one step, so the cycle is that much longer than the range.
        lacking = max(np.ptp(distinct) + np.median(np.diff(distinct)) - (high - low), 0)
        if "period" in options:
            high = low + options.pop("period")
        elif "upper_bound" not in options:
            high += lacking
        elif "lower_bound" not in options:
            low -= lacking
        options |= {"lower_bound": float(low), "upper_bound": float(high)}
    if not all(low <= knot <= high for knot in knots):
        raise InputError(f"The knots of {spec.label!r} must lie between {low:g} and {high:g}.")
    return options | ({"knots": sorted(knots)} if "knots" in options else {})


def _repeated(spec: FactorSpec, rows: Rows) -> Rows:
    """The rows from which a basis learns its knots: each as often as its frequency says, or in
    that proportion if they would be too many."""
    if rows.frequency is None:
        return rows
    copies = np.ceil(rows.frequency * min(1, limits.REPEATED_ROWS / 10 / rows.frequency.sum()))
    picked: Any = np.repeat(np.arange(len(rows)), copies.astype(np.int64))
    own = {name: taken(rows.columns[name], picked) for name in spec.expression.columns}
    return Rows(own, rows.index[picked], rows.memory)


def _expand(spec: FactorSpec, rows: Rows, state: dict[str, Any]) -> dict[Any, Array]:
    from formulaic.transforms import TRANSFORMS  # slow to import

    values = np.array(spec.expression.numbers(rows))
    try:
        with np.errstate(all="ignore"):
            basis = TRANSFORMS[spec.kind](values, **spec.options, _state=state)
    except (ValueError, TypeError, ArithmeticError, LookupError, RuntimeError) as error:
        raise InputError(f"{spec.label!r} cannot be computed: {error}") from None
    if isinstance(basis, dict):
        columns = {key: np.asarray(column, float) for key, column in basis.items()}
    else:
        columns = dict(
            enumerate(np.asarray(basis, float).T, start=int(not spec.options.get("raw")))
        )
    for column in columns.values():
        rows.refuse(~np.isfinite(column), spec.label, "is undefined", "Use a smaller basis.")
    return columns


def fit_by(spec: FactorSpec | None, rows: Rows) -> Factor | None:
    """The category of a term's `by=`."""
    if spec is None:
        return None
    by = Factor.fit(spec.as_category(), rows)
    remedy = "Merge levels, or make the column a second axis, or a grouping as in (1 + x | g)."
    subject = f"by={spec.expression.text}"
    limits.at_most(limits.BY_LEVELS, len(by.levels), subject, "levels", remedy)
    return by


def numbers_or_days(expression: Expression, rows: Rows) -> Array:
    """An expression's numbers. Dates, written as in 2020-12-31, count the days since 1970."""
    column = expression.evaluate(rows)
    if isinstance(column, Labels) and np.isnan(column.numbers).all():
        dates = pd.to_datetime(list(column.levels), format="ISO8601", errors="coerce", utc=True)
        days = np.array((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1))[column.codes]
        if not np.isnan(days).all():
            rows.refuse(np.isnan(days), expression.text, "is no date", "Write it as 2020-12-31.")
            return days
    return rows.numbers(column, expression.text)


def refuse_outside(
    rows: Rows, expression: Expression, values: Array, low: float, high: float
) -> None:
    """Of the range of a spline."""
    if (outside := np.abs(values - values.clip(low, high)) > 1e-9 * (high - low)).any():
        rows.refuse(
            outside,
            expression.text,
            f"is {values[outside][0]:g}, outside the fitted range {low:g} to {high:g},",
            'Pass extrapolate="flat" to hold the smooth level beyond its ends.',
        )


def typical_size(values: Array, shares: Array) -> float:
    """The root mean square of the values other than 0, which is 1 for an indicator."""
    largest = np.abs(values).max()
    return float(largest * np.sqrt((values / largest) ** 2 @ shares / ((values != 0) @ shares)))
