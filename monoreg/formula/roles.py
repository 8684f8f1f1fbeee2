"""Which parts one column may play in a formula."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable

from monoreg.errors import InputError

from . import limits
from .syntax import spelled
from .tree import Formula, ProductSpec, RandomSpec, SmoothSpec


def check_roles(formula: Formula) -> None:
    """Refuse a column that plays two parts which the data could not tell apart."""
    limits.at_most(
        limits.FUNCTIONS, len(formula.monos), "The formula", "mono() terms", "Use fewer."
    )
    _check_repeats(formula)
    _check_axes(formula)
    outcome = formula.outcome.parts["y"]
    if len(outcome.columns) == 1 and outcome.columns[0] in formula.predictors(offsets=False):
        raise InputError(f"{outcome.columns[0]!r} is on both sides of ~. Remove it from the right.")
    if formula.outcome.kind == "surv":
        _check_times(formula)


def _repeated(keys: Iterable[tuple[str, Hashable]]) -> str | None:
    return next((name for (name, _), count in Counter(keys).items() if count > 1), None)


def _check_repeats(formula: Formula) -> None:
    if column := _repeated(
        (axis.column, mono.times and mono.times.expression.text)
        for mono in formula.monos
        for axis in mono.axes
    ):
        raise InputError(
            f"{column!r} is an axis twice. Keep it in one mono() term: mono(a, b) already holds "
            "the effect of each axis as well as their interaction."
        )
    if column := _repeated(
        (smooth.expression.columns[0], (smooth.by and smooth.by.expression.text, smooth.period))
        for smooth in formula.terms_of(SmoothSpec)
    ):
        raise InputError(f"{column!r} has the same smooth twice. Keep one s() term.")
    coded = [each.factors[0] for each in formula.terms_of(ProductSpec) if len(each.factors) == 1]
    categories = {factor.expression.text: factor.label for factor in coded if factor.kind == "C"}
    for smooth in formula.terms_of(SmoothSpec):
        if not smooth.by and (label := categories.get(smooth.expression.text)):
            raise InputError(f"{label!r} leaves nothing for {smooth.label!r}. Keep one of them.")
    effects: list[tuple[str, Hashable]] = []
    for term in formula.terms_of(RandomSpec):
        name = ":".join(sorted(factor.expression.text for factor in term.grouping))
        effects += [(name, frozenset(f.label for f in slope.factors)) for slope in term.slopes]
        effects += [(name, None)] * term.intercept
    if grouping := _repeated(effects):
        raise InputError(
            f"{grouping!r} has the same random effect twice. (x | g) includes an intercept: for "
            "a slope beside (1 | g), write (0 + x | g)."
        )


def _check_axes(formula: Formula) -> None:
    """No other term may be a function of an axis alone. A clock's origin is not the axis."""
    smooths, products = formula.terms_of(SmoothSpec), formula.terms_of(ProductSpec)
    mains = [product.factors[0] for product in products if len(product.factors) == 1]
    mains += [by for term in (formula.monos, smooths) for each in term if (by := each.by)]
    others = {factor.label: factor.expression for factor in mains}
    others |= {smooth.label: smooth.expression for smooth in smooths if not smooth.period}
    for mono in formula.monos:
        rivals = others
        if mono.times:
            own = [factor for factor in (mono.times, mono.by) if factor]
            rivals = {factor.label: factor.expression for factor in own}
        axes = {(axis.column,) for axis in mono.axes if "clock" not in axis.wrappers}
        for label, expression in rivals.items():
            if expression.columns in axes:
                [column] = expression.columns
                raise InputError(
                    f"{column!r} is both an axis of mono() and the covariate or group {label!r}, "
                    "so their effects cannot be told apart. Keep one of them; "
                    f"mono({spelled(column)}, by=g) lets the curve differ between groups."
                )


def _check_times(formula: Formula) -> None:
    if ending := formula.outcome.ending_columns.intersection(formula.predictors(offsets=False)):
        raise InputError(
            f"{min(ending)!r} is when follow-up ended, which the event decides, so it cannot "
            "be a predictor. For a hazard that rises with time, write mono(clock())."
        )
    entry = formula.outcome.parts.get("entry")
    for axis in formula.axes:
        origin = axis.expression if "clock" in axis.wrappers else None
        if origin and entry and origin.text == entry.text:
            raise InputError(
                f"{axis.label!r} would count {entry.text!r} twice, since Surv's time already "
                "starts there. Write clock()."
            )
