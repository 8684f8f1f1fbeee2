"""The calls that are terms of their own: `mono()`, `s()`, `strata()` and `offset()`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from typing import Any

from monoreg.errors import InputError
from monoreg.protocols.prior import CURVATURES, SHAPES

from . import limits
from .expressions import Expression, literal
from .factors import FactorSpec
from .syntax import arguments, called
from .tree import AxisSpec, MonoSpec, OffsetSpec, Outcome, SmoothSpec, StrataSpec, TermSpec


def _offset(tree: ast.expr, outcome: Outcome) -> OffsetSpec:
    return OffsetSpec(Expression.of(arguments(tree, "offset(x)", range(1, 2))[0][0]))


def _strata(tree: ast.expr, outcome: Outcome) -> StrataSpec:
    usage = "strata(g), or strata(a, b) for each combination of a and b"
    nodes, label = arguments(tree, usage, range(1, limits.AXES_PER_TERM))[0], ast.unparse(tree)
    grouping = tuple(map(FactorSpec.of, nodes))
    if {factor.kind for factor in grouping} - {"plain", "C"}:
        raise InputError(f"{label!r} takes columns, not a basis. Write {usage}.")
    return StrataSpec(label, grouping)


def _smooth(tree: ast.expr, outcome: Outcome) -> SmoothSpec:
    usage = "s(x), s(x, by=g), s(month, period=12) or s(x, k=40)"
    [node], named = arguments(tree, usage, range(1, 2), "by", "period", "k")
    label, expression = ast.unparse(tree), Expression.of(node)
    if len(expression.columns) != 1:
        raise InputError(f"{label!r} must use exactly one column, without quotes.")
    period, size = (literal(named[key]) if key in named else None for key in ("period", "k"))
    if period is not None and not (isinstance(period, float) and period > 0):
        raise InputError(f"period= in {label!r} must be a positive number, such as 12 for months.")
    if size is not None and size not in range(3, limits.SMOOTH_SIZE + 1):
        raise InputError(f"k= in {label!r} must be a whole number from 3 to {limits.SMOOTH_SIZE}.")
    return SmoothSpec(label, expression, _by(named, label), period, size and int(size))


def _mono(tree: ast.expr, outcome: Outcome) -> MonoSpec:
    usage = (
        "mono(x), mono(dec(x)), mono(x1, x2), mono(x, by=g), mono(x, times=z) or "
        "mono(x, range=(0, 100))"
    )
    nodes, named = arguments(tree, usage, range(1, limits.FORMULA_LENGTH), "by", "times", "range")
    label = ast.unparse(tree)
    limits.at_most(limits.AXES_PER_TERM, len(nodes), "A mono() term", "axes", "Split it in two.")
    ranges = _ranges(named["range"], len(nodes), label) if "range" in named else [None] * len(nodes)
    times = FactorSpec.of(named["times"]) if "times" in named else None
    if times and times.kind not in ("plain", "C"):
        raise InputError(f"times= in {label!r} must be one number for each row, not a basis.")
    axes = (_axis(node, span, outcome) for node, span in zip(nodes, ranges, strict=True))
    return MonoSpec(label, tuple(axes), _by(named, label), times)


def _by(named: Mapping[str, ast.expr], label: str) -> FactorSpec | None:
    if "by" not in named:
        return None
    by = FactorSpec.of(named["by"])
    if not by.expression.is_column or by.kind not in ("plain", "C"):
        raise InputError(f"by= in {label!r} must name one column, without quotes.")
    return by


def _ranges(node: ast.expr, axes: int, label: str) -> list[Any]:
    given = literal(node)
    pairs = given if isinstance(given, list) and given and isinstance(given[0], list) else [given]
    if len(pairs) != axes or not all(
        isinstance(pair, list) and list(map(type, pair)) == [float, float] and pair[0] < pair[1]
        for pair in pairs
    ):
        raise InputError(
            f"range= in {label!r} must give (low, high) with low < high for each axis, as in "
            "range=(0, 100) or range=[(0, 100), (18, 90)]."
        )
    return [tuple(pair) for pair in pairs]


def _axis(node: ast.expr, span: tuple[float, float] | None, outcome: Outcome) -> AxisSpec:
    label, wrappers, per = ast.unparse(node), list[str](), None
    while (name := called(node)) in ("dec", "free", "rank", *SHAPES):
        wrappers.append(name)
        node = arguments(node, f"{name}(x)", range(1, 2))[0][0]
    shapes = [each for each in wrappers if each in SHAPES]
    if sum(each not in ("rank", *CURVATURES) for each in wrappers) > 1:
        raise InputError(
            f"{label!r} states two directions. Keep one of dec(), free(), either(), valley() and "
            "peak()."
        )
    if len(shapes) + wrappers.count("free") > 1:
        raise InputError(
            f"{label!r} states two shapes. convex() and concave() are for a rising axis, or with "
            "dec() for a falling one."
        )
    if name == "clock" and shapes:
        raise InputError(f"{shapes[0]}() cannot take a clock. Use free() in {label!r}.")
    if name == "clock":
        if outcome.kind != "surv":
            raise InputError(f"{label!r} runs with follow-up time, so the outcome must be Surv().")
        nodes, named = arguments(node, "clock() or clock(age, per=365.25)", range(2), "per")
        wrappers.append(name)
        per = literal(named["per"]) if named else None
        if named and not (isinstance(per, float) and per > 0):
            raise InputError(f"per= in {label!r} must be a positive number.")
        if not nodes:
            time = outcome.parts["exit"]
            column = time.text if time.is_column and "earliest" not in outcome.parts else "time"
            return AxisSpec(label, column, None, frozenset(wrappers), per, span)
        node = nodes[0]
    expression = Expression.of(node)
    if len(expression.columns) != 1:
        raise InputError(
            f"The axis {label!r} must use exactly one column, in whose units questions are "
            "answered. Add it to the table as a column, or put a name with signs in backticks. "
            "A surface is mono(x, z), and a curve for each group is mono(x, by=g)."
        )
    return AxisSpec(label, expression.columns[0], expression, frozenset(wrappers), per, span)


SPECIAL_TERMS: dict[str, Callable[[ast.expr, Outcome], TermSpec]] = {
    "mono": _mono,
    "s": _smooth,
    "offset": _offset,
    "strata": _strata,
}
