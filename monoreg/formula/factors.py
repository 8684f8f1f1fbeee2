"""A factor of a covariate as written: a number, a category or a spline basis."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Mapping
from typing import Any

from attrs import evolve, field, frozen

from monoreg.errors import InputError, listing

from . import limits
from .expressions import Expression, level_list, literal
from .labels import Labels, label_of, loosely
from .syntax import arguments, called, spelled

_CUBIC = ("df", "knots", "lower_bound", "upper_bound", "constraints", "extrapolation")
BASES = {
    "bs": ("df", "knots", "degree", "lower_bound", "upper_bound", "extrapolation"),
    "poly": ("degree", "raw"),
    **dict.fromkeys(("cr", "cs"), _CUBIC),
    "cc": (*_CUBIC, "period"),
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
        elif name in BASES:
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
    known = BASES[name]
    usage = f"{name}(x, {known[0]}=3), with any of the options {', '.join(known)}"
    (operand, *rest), named = arguments(node, usage, range(1, 3), *known)
    given = dict(zip(known, rest, strict=False)) | named
    options = {key: literal(value) for key, value in given.items()}
    for key in options.keys() & {"df", "degree"}:
        least = 2 if key == "df" and "constraints" in known else 1
        if options[key] not in range(least, limits.SPLINE_SIZE + 1):
            raise InputError(
                f"{key}= in {ast.unparse(node)!r} must be a whole number from {least} to "
                f"{limits.SPLINE_SIZE}."
            )
        options[key] = int(options[key])
    if isinstance(knots := options.get("knots"), list):
        limits.at_most(limits.SPLINE_SIZE, len(knots), f"{name}()", "knots", "Use fewer.")
    if "period" in options:
        period = options["period"]
        if not isinstance(period, float) or period <= 0 or "upper_bound" in options:
            raise InputError(
                f"period= in {ast.unparse(node)!r} must be a positive number, and takes the place "
                "of upper_bound=."
            )
    if "constraints" in known:  # or the basis would hold a second intercept
        options.setdefault("constraints", "center")
    return operand, options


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
