"""Formula text to a `Formula`, checked without a table."""

from __future__ import annotations

from monoreg.errors import InputError

from .left_side import read_outcome
from .right_side import read_terms
from .roles import check_roles
from .syntax import tokenize, tree_of
from .tree import Formula


def parse_formula(text: str) -> Formula:
    """Raises `InputError` for a formula that no table could make right. It runs no code."""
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
    formula = Formula(outcome, read_terms(tokens[tildes[0] + 1 :], outcome))
    check_roles(formula)
    return formula
