"""Formulas that have a meaning, but hardly the one intended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from monoreg.errors import InputError

from .tree import Formula


def refuse_slips(formula: Formula, absent: Sequence[str]) -> None:
    """`absent` has the terms that a minus sign would remove, but that were not there."""
    if absent:
        raise InputError(
            f"'- {absent[0]}' removes a term that the formula does not have. Put a difference "
            "inside I(), as in I(a - b), and a column name with a dash in backticks."
        )
    for text, count in Counter(offset.text for offset in formula.offsets).items():
        if count > 1:
            raise InputError(f"offset({text}) stands {count} times, and would count as often.")
    for offset in formula.offsets:
        if ending := formula.outcome.ending_columns.intersection(offset.columns):
            raise InputError(
                f"offset({offset.text}) reads {ending.pop()!r}, which is when follow-up ended. "
                "A hazard model already counts the time at risk, so remove the offset."
            )
