"""Checks for the authors of likelihoods, priors and moves.

Each check returns a `Report` or raises `CheckFailure`. `monoreg.testing.strategies` has hypothesis
strategies for data sets and models.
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
