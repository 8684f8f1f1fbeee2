"""One chain's buffers, as the compiled sweep sees them.

A `pointer` is the address of a compiled function if positive, the negated handle of a Python
callback if negative, and nothing if zero.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import Block, record
from monoreg.protocols import Array, Indices, Points

from .pinned import Pinned

Records = NDArray[Any]

BATCH = 1024
"""Rows that the likelihood takes at once."""

MOVE = record("cumulative_share", integers=("pointer", "tried", "accepted"))

STRETCH = record(
    "temper",
    "step",  # of the one coefficient move that goes with it; 0 for none
    "rate",  # how often it runs per sweep, on average
    integers=(
        "term",  # the function that it updates, or -1 for the coefficients alone
        "length",  # the number of moves
        "tried",
        "accepted",
    ),
)

STATUS = record(
    "log_likelihood",
    integers=(
        "stale",  # draws, coefficients or the working likelihood were changed from Python
        "eta_is_current",
        "corrected",  # zero early in warm-up, where the working likelihood alone decides
        "sweeps",
        "since_kept",
        "kept",
    ),
)


class Coupling(NamedTuple):
    """The weight of the rows that a function's working points share with the other functions',
    as compressed sparse rows."""

    starts: Indices
    points: NDArray[np.uint32]
    """Positions in `Coefficients.point_values`."""
    weights: Array


UNCOUPLED = Coupling(np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0))


class Function(NamedTuple):
    """One term."""

    block: Block
    evaluate: int
    begin: int
    admits: int
    moves: Records
    prior_moves: Records
    sites: Points
    site_of: NDArray[np.uint32]
    values: Array
    """At the sites, zero at the origin."""
    site_at: NDArray[np.uint32]
    coupling: Coupling
    point_values: Array
    lone_score: Array
    """The working score with every other function at zero."""
    saved_draw: Array
    saved_values: Array
    kept_values: Array
    kept_offsets: Indices


class Data(NamedTuple):
    """The exact posterior, apart from the functions' priors."""

    covariates: Array
    offset: Array
    """Empty if it is zero."""
    unit: float
    statistics: Array
    constants: Array
    log_likelihood: int
    update: int
    intercept_prior: tuple[float, float, float]
    coefficient_precision: float
    eta: Array
    """Whole where `update` or Python reads it, and otherwise one batch long."""
    scratch: Array


class Coefficients(NamedTuple):
    """The coefficients, and their working law as `working.Working` gives it."""

    block: Block
    moves: Records
    values: Array
    saved_values: Array
    saved_residuals: Array
    centre: Array
    pull: Array
    root: Array
    inverse_root: Array
    projections: Array
    """Shape (terms, coefficients): each function's loadings times its values."""
    point_values: Array
    """Those of all functions, end to end."""


class State(NamedTuple):
    n_terms: int
    status: Records
    plan: Records
    data: Data
    coefficients: Coefficients
    parameters: Array
    exact_moves: int
    trampoline: int
    """The address through which Python callbacks are reached."""
    kept_coefficients: Array
    kept_parameters: Array
    stop: Indices
    """Another thread sets its one entry to end the run."""


Functions = Pinned[Function]
Chain = Pinned[State]
"""Holds one."""
