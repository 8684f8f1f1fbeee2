"""Which parts one column may play in a formula."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monoreg.errors import InputError

from . import limits

if TYPE_CHECKING:
    from .parsing import Formula


def check_roles(formula: Formula) -> None:
    """Refuse a column that plays two parts which the data could not tell apart."""
    limits.at_most(
        limits.FUNCTIONS, len(formula.monos), "The formula", "mono() terms", "Use fewer."
    )
    columns = [axis.column for axis in formula.axes]
    for column in (column for column in columns if columns.count(column) > 1):
        raise InputError(
            f"{column!r} is an axis twice. Keep it in one mono() term: mono(a, b) already holds "
            "the effect of each axis as well as their interaction."
        )
    formula.refuse_as_main_effects(mono.by for mono in formula.monos if mono.by)
    formula.refuse_as_main_effects(() if formula.algebra else formula.factors)
    outcome = formula.outcome.parts["y"]
    if len(outcome.columns) == 1 and outcome.columns[0] in formula.predictors(offsets=False):
        raise InputError(f"{outcome.columns[0]!r} is on both sides of ~. Remove it from the right.")
    if formula.outcome.kind == "surv":
        _check_times(formula)


def _check_times(formula: Formula) -> None:
    entry, leaving = formula.outcome.parts.get("entry"), formula.outcome.parts["exit"]
    ending = set(leaving.columns) - set(entry.columns if entry else ())
    if len(ending) == 1 and ending <= set(formula.predictors(offsets=False)):
        raise InputError(
            f"{ending.pop()!r} is when follow-up ended, which the event decides, so it cannot be "
            "a predictor. For a hazard that rises with time, write mono(clock())."
        )
    for axis in formula.axes:
        origin = axis.expression if "clock" in axis.wrappers else None
        if origin and entry and origin.text == entry.text:
            raise InputError(
                f"{axis.label!r} would count {entry.text!r} twice, since Surv's time already "
                "starts there. Write clock()."
            )
