"""How large a model may be. Anything larger is refused before it is built."""

from __future__ import annotations

from monoreg.errors import InputError

FORMULA_LENGTH = 20_000
NESTING = 100
AXES_PER_TERM = 20
FUNCTIONS = 1_000
BY_LEVELS = 500
LEVELS = 1_000
GROUPS = 100_000
EFFECTS_PER_GROUP = 20
COVARIATES = 1_000
INTERACTION_ORDER = 5
SPLINE_SIZE = 50
SMOOTH_SIZE = 500
DESIGN_VALUES = 200_000_000
KNOTS = 2_048
CLOCK_CELLS = 1_024
CLOCKED_FUNCTIONS = 100
IMPUTATIONS = 200
REPEATED_ROWS = 10_000_000


def at_most(limit: int, count: float, subject: str, things: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{subject} has {count:,.0f} {things}; the limit is {limit:,}. {remedy}")
