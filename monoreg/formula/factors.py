"""The factors of linear covariates: a number, a category or a spline basis."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from attrs import evolve, field, frozen

from monoreg.errors import InputError, listing, suggestion
from monoreg.protocols import Array, Indices

from . import limits
from .bands import band_order
from .expressions import Expression, level_list, literal
from .labels import Labels, label_of, loosely
from .rows import Column, Rows, as_labels
from .syntax import arguments, called, spelled

_CUBIC = ("df", "knots", "lower_bound", "upper_bound", "constraints", "extrapolation")
_BASES = {
    "bs": ("df", "knots", "degree", "lower_bound", "upper_bound", "extrapolation"),
    "poly": ("degree", "raw"),
    **dict.fromkeys(("cr", "cs", "cc"), _CUBIC),
}


@frozen(eq=False)
class FactorSpec:
    label: str
    expression: Expression
    kind: str = "plain"
    """"plain", "C" or the name of a basis."""
    options: Mapping[str, Any] = field(factory=dict)

    @classmethod
    def of(cls, node: ast.expr) -> FactorSpec:
        name = called(node)
        if name == "C":
            operand, options = _categories(node)
        elif name in _BASES:
            operand, options = _basis(node, name)
        else:
            expression = Expression.of(node)
            spec = cls(expression.text, expression)
            operand = None
        if operand:
            spec = cls(ast.unparse(node), Expression.of(operand), str(name), options)
        if not spec.expression.columns:
            raise InputError(f"{spec.label!r} names no column. Write a column without quotes.")
        return spec

    def as_category(self) -> FactorSpec:
        if self.kind == "C":
            return self
        return evolve(self, label=f"C({spelled(self.label)})", kind="C")


def _categories(node: ast.expr) -> tuple[ast.expr, dict[str, Any]]:
    usage = "C(g), C(g, contr.treatment('reference')) or C(g, levels=['a', 'b'])"
    (operand, *rest), named = arguments(node, usage, range(1, 3), "levels", "contrasts")
    options: dict[str, Any] = {}
    if "levels" in named:
        options["levels"] = level_list([named.pop("levels")])
    for contrast in [*rest, *named.values()]:
        if called(contrast) not in ("contr.treatment", "Treatment"):
            raise InputError(
                f"{ast.unparse(node)!r} can only name a reference level. Write {usage}."
            )
        given, keywords = arguments(contrast, usage, range(2), "base", "reference")
        for reference in [*given, *keywords.values()]:
            options["reference"] = label_of(literal(reference))
    return operand, options


def _basis(node: ast.expr, name: str) -> tuple[ast.expr, dict[str, Any]]:
    known = _BASES[name]
    usage = f"{name}(x, {known[0]}=3), with any of the options {', '.join(known)}"
    (operand, *rest), named = arguments(node, usage, range(1, 3), *known)
    given = dict(zip(known, rest, strict=False)) | named
    options = {key: literal(value) for key, value in given.items()}
    for key in options.keys() & {"df", "degree"}:
        if options[key] not in range(1, limits.SPLINE_SIZE + 1):
            raise InputError(
                f"{key}= in {ast.unparse(node)!r} must be a whole number from 1 to "
                f"{limits.SPLINE_SIZE}."
            )
        options[key] = int(options[key])
    if isinstance(knots := options.get("knots"), list):
        limits.at_most(limits.SPLINE_SIZE, len(knots), f"{name}()", "knots", "Use fewer.")
    if known is _CUBIC:  # or the basis would hold a second intercept
        options.setdefault("constraints", "center")
    return operand, options


@frozen(eq=False)
class Factor:
    """A factor with what it has learned from the training rows."""

    spec: FactorSpec
    kind: Literal["number", "category", "basis"]
    levels: tuple[str, ...] = ()
    """The categories, or the names of a basis's columns."""
    state: dict[str, Any] = field(factory=dict)

    @classmethod
    def fit(cls, spec: FactorSpec, rows: Rows) -> Factor:
        if spec.kind in _BASES:
            state: dict[str, Any] = {}
            return cls(spec, "basis", tuple(map(str, _expand(spec, rows, state))), state)
        column = spec.expression.evaluate(rows)
        if spec.kind == "C" or _is_category(column):
            return cls(spec, "category", _levels(spec, column, rows))
        return cls(spec, "number")

    def names(self, reduced: bool) -> list[str]:
        label = self.spec.label
        if self.kind == "number":
            return [label]
        mark = "T." if self._dropped(reduced) is not None else ""
        return [f"{label}[{mark}{self.levels[index]}]" for index in self._kept(reduced)]

    def places(self, rows: Rows) -> Indices:
        expression = self.spec.expression
        return rows.places(expression.evaluate(rows), self.levels, expression.text)

    def columns(self, rows: Rows, reduced: bool) -> Iterator[np.ndarray]:
        if self.kind == "category":
            places = self.places(rows)
            yield from (places == index for index in self._kept(reduced))
        elif self.kind == "basis":
            yield from _expand(self.spec, rows, copy.deepcopy(self.state)).values()
        else:
            expression = self.spec.expression
            remedy = (
                "Correct these cells or leave them empty; if the values are categories, "
                f"write C({ast.unparse(expression.tree)})."
            )
            yield rows.numbers(expression.evaluate(rows), expression.text, remedy)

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


def _levels(spec: FactorSpec, column: Column, rows: Rows) -> tuple[str, ...]:
    name, labels = spec.expression.text, as_labels(column)
    levels = labels.used
    remedy = "Merge levels, or leave the column out if it is an identifier."
    limits.at_most(limits.LEVELS, len(levels), repr(name), "levels", remedy)
    if listed := spec.options.get("levels"):
        levels = tuple(listed[place] for place in np.unique(rows.places(labels, listed, name)))
    elif isinstance(column, Labels) and not column.declared:
        if column.truth is not None:
            levels = truth_levels(column)
        else:
            listed_as = f"C({ast.unparse(spec.expression.tree)}, levels=[...])"
            refuse_misspellings(levels, name, listed_as)
            levels = band_order(levels) or levels
    if (reference := spec.options.get("reference", levels[0])) not in levels:
        raise InputError(f"{name!r} has no level {reference!r}. {suggestion(reference, levels)}")
    return levels


def truth_levels(column: Labels) -> tuple[str, ...]:
    """One spelling of no and one of yes, as far as they occur."""
    assert column.truth is not None
    groups = (column.codes[column.truth == value] for value in (0, 1))
    return tuple(column.levels[codes.min()] for codes in groups if len(codes))


def refuse_misspellings(levels: tuple[str, ...], name: str, listed_as: str) -> None:
    counts = Counter(loosely(level) for level in levels)
    if alike := [repr(level) for level in levels if counts[loosely(level)] > 1]:
        raise InputError(
            f"{name!r} has levels that differ only in case, spaces, dashes or a point: "
            f"{listing(alike)}. Spell each one way or, if they do differ, list all the levels in "
            f"{listed_as}."
        )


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
