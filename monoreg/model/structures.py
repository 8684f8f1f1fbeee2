"""A model as checked arrays: what the kernel and the analyses read."""

from __future__ import annotations

from typing import Literal

import pandas as pd
from attrs import frozen

from monoreg.protocols import Array, Domain, Likelihood, Mask, Response


@frozen(eq=False)
class Clock:
    """An axis that runs with `Surv`'s time t: its value is origin + t / per."""

    per: float
    edges: Array
    """The lattice in raw units, increasing. Cell j is (edges[j], edges[j + 1]]."""
    positions: Array
    """The position of each cell. The function is constant on a cell."""


@frozen(eq=False)
class Axis:
    """One argument of `mono`, and the map between a column's raw values and [0, 1]."""

    column: str
    """The name that questions use."""
    label: str
    """The axis as written, such as "dec(rank(hdl))"."""
    direction: Literal["increasing", "decreasing", "free"]
    low: float
    high: float
    """The range in raw units. Ordered categories count 0, 1, ..."""
    levels: tuple[str, ...] = ()
    clock: Clock | None = None

    def positions(self, raw: Array) -> Array:
        """Raw values to [0, 1], clipped. Position 0 is the low-risk end."""
        raise NotImplementedError

    def raw(self, positions: Array) -> Array:
        """The inverse of `positions`."""
        raise NotImplementedError


@frozen(eq=False)
class Term:
    """One function. `mono(x, by=g)` gives one term per level of g."""

    label: str
    """The term as written, shared by the levels of `by`."""
    axes: tuple[Axis, ...]
    domain: Domain
    by: str | None = None
    level: str | None = None

    @property
    def name(self) -> str:
        return self.label if self.by is None else f"{self.label}[{self.level}]"


@frozen(eq=False)
class Placement:
    """Where some rows lie in one term."""

    positions: Array
    """Shape (axes, rows). Rows of another `by` level lie at 0, and so do clock axes."""
    active: Mask
    """False for rows of another `by` level."""
    origins: dict[int, Array]
    """For each clock axis, by number, each row's raw value at t = 0."""


@frozen(eq=False)
class Design:
    """The right side of a formula, evaluated on some rows."""

    placements: tuple[Placement, ...]
    """One per term."""
    covariates: Array
    """Shape (coefficients, rows), centred and scaled. The intercept is not among them."""
    offset: Array


@frozen(eq=False)
class Model:
    formula: str
    data: pd.DataFrame
    """The used columns of the used rows, with their index. With `formula`, it rebuilds the model."""
    dropped: int
    """The number of rows left out for a gap in a used column."""
    likelihood: Likelihood
    """Resolved."""
    response: Response
    weights: Array
    terms: tuple[Term, ...]
    coefficient_names: tuple[str, ...]
    centres: Array
    scales: Array
    design: Design
    """The training rows. Their positions are among the domains' knots."""

    def design_for(
        self, table: object, *, extrapolate: Literal["error", "flat"] = "error", offsets: bool = True
    ) -> Design:
        """The design of new rows, in their order. Without `offsets`, offset columns are unread."""
        raise NotImplementedError
