"""Formula text to a `Formula`, checked without a table."""

from __future__ import annotations

from monoreg.errors import InputError

from .left_side import read_outcome
from .right_side import read_terms
from .roles import check_roles
from .slips import refuse_slips
from .syntax import tokenize, tree_of
from .tree import Formula


def parse_formula(text: str, *, saved: bool = False) -> Formula:
    """Raises `InputError` for a formula that no table could make right. It runs no code.

    That of a `saved` fit stands even if it holds an evident slip.
    """
    example = "as in 'cases ~ mono(dose) + age'"
    if not isinstance(text, str):
        raise InputError(
            f"The formula comes first and is text, {example}; got {type(text).__name__}."
        )
    tokens = tokenize(text)
    tildes = [index for index, token in enumerate(tokens) if token.text == "~"]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise InputError(f"{text!r} needs one ~ between an outcome and its predictors, {example}.")
    outcome = read_outcome(tree_of(tokens[: tildes[0]]))
    terms, absent = read_terms(tokens[tildes[0] + 1 :], outcome)
    check_roles(formula := Formula(outcome, terms))
    if not saved:
        refuse_slips(formula, absent)
    return formula
