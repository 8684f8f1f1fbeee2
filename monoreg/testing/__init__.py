"""Checks for the authors of likelihoods, priors and moves.

Each check returns a `Report` or raises `CheckFailure`. `monoreg.testing.strategies` has hypothesis
strategies for data sets and models.

All checks require a frozen class that inherits from its protocol. A seed must fix its output,
global random state must be untouched, and a fit must give the same answers after it is saved.
"""

from .evidence import CheckFailure
from .examples import example_table
from .likelihood import check_likelihood
from .move import check_move
from .prior import check_prior
from .report import Report

__all__ = [
    "CheckFailure",
    "Report",
    "check_likelihood",
    "check_move",
    "check_prior",
    "example_table",
]
