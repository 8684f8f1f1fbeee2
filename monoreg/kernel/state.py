"""One chain's buffers, as the compiled sweep sees them.

A `pointer` is the address of a compiled function if positive, the negated handle of a Python
callback if negative, and nothing if zero.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray

from monoreg.compiled import Block, record
from monoreg.protocols import Array, Indices, Points

from .pinned import Pinned
from .sparse import Above, Csr, Places

Records = NDArray[Any]

BATCH = 1024
"""Rows that the likelihood takes at once."""

MOVE = record("cumulative_share", integers=("pointer", "tried", "accepted"))

# What an entry of the plan updates, and so what its `number` counts.
FUNCTION, COEFFICIENTS, EFFECTS, SPREAD, LEVELS, NESTED = range(6)
UPDATE = record(
    "temper",
    "step",  # how bold a redraw of coordinates is; 0 for none
    "rate",  # how often it runs per sweep, on average
    integers=(
        "kind",
        "number",  # of the function, the elimination, the term, the spread or the slot
        "elimination",  # whose coordinates are carried along; for nested functions, their slot
        "first",  # the residuals that are redrawn, in the order of elimination
        "last",
        "functions",  # how many are nested, from `number` on
        "length",  # the number of each one's moves
        "tried",
        "accepted",
    ),
)

STATUS = record(
    "log_likelihood",
    integers=(
        "stale",  # the state or the working likelihood was changed from Python
        "eta_is_current",
        "corrected",  # zero early in warm-up, where the working likelihood alone decides
        "conditioned",  # the function whose score is up to date, or -1
        "revisions",
        "sweeps",
        "since_kept",
        "kept",
    ),
)

SLOT = record("factor", integers=("multiplier",))  # a row of `Data.multipliers`, or -1
TERM = record(integers=("first", "levels", "width", "correlated", "first_spread"))
SPREAD_LAW = record(
    "scale",  # of an SD's prior; 0 for a correlation
    "shape",  # of a correlation's
    "centre",  # of log SD or atanh(correlation), by the pilot
    "deviation",
    integers=("term",),
)


class Function(NamedTuple):
    block: Block
    evaluate: int
    begin: int
    admits: int
    moves: Records
    prior_moves: Records
    sites: Points
    values: Array
    """At the sites, zero at the origin. It is part of `Data.values`."""
    revision: Indices
    site_at: Places
    at_points: Array
    """Room for its values at the working points."""
    centre: Array
    """Those at which the working likelihood was fitted."""
    deviation: Array
    """Its values there, less the centre."""
    base_score: Array
    """The working score with everything else at the centre."""
    coupling: Csr
    """The working weight that its points share with the other functions' points."""
    crossed: Csr
    """The same for each coordinate, with its points."""
    push: Array
    """`crossed` times `deviation`."""
    level: int
    """The coordinate of the level in which it is nested, or -1."""
    saved_draw: Array
    saved_values: Array
    saved_counts: Indices
    """The draw's length and revision."""
    kept_values: Array
    kept_offsets: Indices


class Cholesky(NamedTuple):
    """The factor of the working precision of some coordinates, at the current spreads."""

    members: Places
    root: Csr
    above: Above
    data: Array
    prior_entries: Indices
    prior_places: Indices
    first_varying: int
    """Earlier rows do not depend on the spreads."""
    saved: Array
    stale_from: Indices
    log_determinant: Array
    """Of the rows of `root` that vary."""


class Data(NamedTuple):
    """The exact likelihood."""

    values: Array
    """The coordinates, then each function at its sites."""
    dense: Array
    slots: Records
    places: Places
    multipliers: Array
    offset: Array
    """Empty if it is zero."""
    batches: Indices
    statistics: Array
    constants: Array
    log_likelihood: int
    update: int
    eta: Array
    pointwise: Array
    """These two are whole where anything reads them, and otherwise one batch long."""
    scratch: Array


class Linear(NamedTuple):
    """The coordinates, their prior, and the working likelihood in them."""

    values: Array
    intercept: int
    to_intercept: Array
    intercept_prior: tuple[float, float, float]
    precision: Csr
    """Of the prior, at the current spreads."""
    centre: Array
    pull: Array
    """The working likelihood's gradient at its centre."""
    gram: Csr
    block: Block
    """For the moves of the intercept and the dense coefficients."""
    moves: Records
    start: Array
    """The values before a proposal."""
    spare: Array
    gradient: Array
    whitened: Array
    work: Array


class Gaussian(NamedTuple):
    """What only the updates of Gaussian terms and sparse covariates need."""

    terms: Records
    laws: Records
    spreads: Array
    pattern: Array
    pair: Indices
    """These two are those of `coordinates.Prior`."""
    diagonal: Indices
    """Each coordinate's own entry of the precision."""
    levels: Csr
    """The coordinates of each slot."""
    weights: Array
    """The diagonal of `Linear.gram`."""
    eta: Array
    pointwise: Array
    """These two are copies, from before a proposal."""
    scratch: Array


class State(NamedTuple):
    n_functions: int
    n_eliminations: int
    status: Records
    plan: Records
    data: Data
    linear: Linear
    gaussian: Gaussian
    deviations: Array
    """Those of all functions, end to end."""
    parameters: Array
    exact_moves: int
    trampoline: int
    """The address through which Python callbacks are reached."""
    kept: Array
    """Per draw: the coordinates, the spreads and the parameters."""
    stop: Indices
    """Another thread sets its one entry to end the run."""


Functions = Pinned[Function]
Choleskys = Pinned[Cholesky]
States = Pinned[State]
"""Holds one."""
