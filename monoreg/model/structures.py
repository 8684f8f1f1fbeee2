"""A model as checked arrays: what the kernel and the analyses read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from attrs import frozen
from numpy.typing import ArrayLike

from monoreg.formula.expressions import Expression
from monoreg.formula.rows import NO_ROWS, Rows, given_column
from monoreg.protocols import (
    Array,
    Domain,
    GaussianTerm,
    Indices,
    Likelihood,
    Mask,
    Response,
    Slots,
)

if TYPE_CHECKING:
    from .encoder import Encoder

Extrapolate = Literal["error", "flat"]


@frozen(eq=False)
class Transform:
    """A strictly monotone expression of one column, turned by `sign` so that it rises."""

    expression: Expression
    memory: dict[str, Any]
    sign: float = 1.0

    def __call__(self, raw: Array) -> Array:
        rows = Rows({self.expression.columns[0]: raw.ravel()}, NO_ROWS, self.memory)
        image = rows.numbers(self.expression.evaluate(rows), self.expression.text)
        return self.sign * image.reshape(raw.shape)

    def inverse(self, image: Array, low: float, high: float) -> Array:
        """By bisection, which needs no formula for the inverse."""
        below, above = np.full(image.shape, low), np.full(image.shape, high)
        for _ in range(80):
            middle = below + (above - below) / 2
            short = self(middle) < image
            below, above = np.where(short, middle, below), np.where(short, above, middle)
        return above


@frozen(eq=False)
class Clock:
    """An axis that runs with `Surv`'s time t: its value is origin + t / per."""

    per: float
    edges: Array
    """The lattice in raw units, increasing. Cell j is (edges[j], edges[j + 1]]."""
    positions: Array
    """The position of each cell. The function is constant on a cell."""

    def cells(self, raw: ArrayLike) -> Indices:
        """The cell of each raw value. Values beyond the lattice fall in its end cells."""
        return np.searchsorted(self.edges[1:-1], raw)


@frozen(eq=False)
class Axis:
    """One argument of `mono`, and the map between a column's raw values and [0, 1]."""

    column: str
    """The name that questions use."""
    label: str
    """The axis as written, such as "dec(rank(hdl))"."""
    direction: Literal["increasing", "decreasing", "free"]
    """In the raw column: `mono(1 / x)` is decreasing."""
    low: float
    high: float
    """The range in raw units. Ordered categories count 0, 1, ..."""
    levels: tuple[str, ...] = ()
    clock: Clock | None = None
    table: tuple[Array, Array] | None = None
    """Rising values, after `transform`, and where they lie from 0 to 1. None for a straight map."""
    transform: Transform | None = None

    def positions(self, raw: ArrayLike) -> Array:
        """Raw values to [0, 1], clipped. Position 0 is the low-risk end."""
        values = np.asarray(np.clip(np.asarray(raw, float), self.low, self.high))
        if self.clock:
            return self.clock.positions[self.clock.cells(values)]
        rising = np.interp(self.transform(values) if self.transform else values, *self._table)
        return 1 - rising if self.direction == "decreasing" else rising

    def raw(self, positions: ArrayLike) -> Array:
        """The inverse of `positions`. A clock's cell gives its upper end."""
        rising = np.asarray(positions, float)
        rising = 1 - rising if self.direction == "decreasing" else rising
        values = np.interp(rising, self._table[1], self._table[0])
        if self.clock:  # rounding must not carry a cell's upper end into the next cell
            cells = np.searchsorted(self._table[1], rising - 1e-14).clip(
                max=len(self._table[0]) - 1
            )
            return np.minimum(values, self._table[0][cells])
        if self.transform:
            inside = self.transform.inverse(np.asarray(values), self.low, self.high)
            return np.select(
                [rising <= 0, rising < 1, rising >= 1], [self.low, inside, self.high], np.nan
            )
        return values

    def outside(self, raw: ArrayLike) -> Mask:
        """Whether raw values lie beyond the range by more than rounding error."""
        values, slack = np.asarray(raw, float), 1e-9 * (self.high - self.low)
        return (values < self.low - slack) | (values > self.high + slack)

    def numbers(self, given: Any) -> Array:
        """The raw values of a user's numbers or, on an axis with levels, of levels' labels."""
        rows, column = Rows({}, NO_ROWS, {}), given_column(given, self.column)
        if self.levels:
            return rows.places(column, self.levels, self.column).astype(float)
        return np.array(rows.numbers(column, self.column, "Give numbers."))

    @property
    def _table(self) -> tuple[Array, Array]:
        return self.table or (np.array([self.low, self.high]), np.array([0.0, 1.0]))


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
    times: Array | None = None
    """What the function is multiplied by in each row. None stands for 1."""


@frozen(eq=False)
class Design:
    """The right side of a formula, evaluated on some rows."""

    placements: tuple[Placement, ...]
    """One per term. Levels of `by` that have no rows share theirs."""
    covariates: Array
    """Shape (coefficients, rows), centred and scaled. The intercept is not among them."""
    offset: Array
    effects: tuple[Slots, ...] = ()
    """One per Gaussian term."""

    def take(self, rows: slice | Indices) -> Design:
        def columns(matrix: Array) -> Array:
            return matrix[:, rows].copy() if isinstance(rows, slice) else matrix.take(rows, axis=1)

        taken = {
            each: Placement(
                columns(each.positions),
                each.active[rows],
                {axis: origin[rows] for axis, origin in each.origins.items()},
                None if each.times is None else each.times[rows],
            )
            for each in set(self.placements)
        }
        placements = tuple(taken[each] for each in self.placements)
        effects = tuple(slots.take(rows) for slots in self.effects)
        return Design(placements, columns(self.covariates), self.offset[rows], effects)


@frozen(eq=False)
class Model:
    formula: str
    data: pd.DataFrame
    """The used columns of the used rows, with their index. With `formula`, it rebuilds the model.
    A column is boolean, numeric, text, or categorical with text for categories."""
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
    encoder: Encoder
    gaussian_terms: tuple[GaussianTerm, ...] = ()

    def design_for(
        self,
        table: object = None,
        *,
        values: Mapping[str, object] | None = None,
        extrapolate: Extrapolate = "error",
        offsets: bool = True,
    ) -> Design:
        """The design of new rows, in their order, or of the training rows if there is no table.

        `values` sets columns to one raw value or label in every row; the table need not have them.
        Without `offsets`, offset columns are unread. Treat the arrays as read-only.
        """
        return self.encoder.design(self, table, values or {}, extrapolate, offsets)

    def response_part(self, table: object, part: Literal["entry", "trials"]) -> Array | None:
        """That part of the outcome in new rows. None if the formula or the table has none."""
        return self.encoder.outcome_part(table, part)

    def predictors(self, offsets: bool = True) -> tuple[str, ...]:
        """The columns that new rows need."""
        return self.encoder.formula.predictors(offsets)

    @property
    def design_width(self) -> int:
        """The numbers that a design holds for each row."""
        return len(self.centres) + sum(len(term.axes) for term in self.terms)

    @property
    def covariate_columns(self) -> tuple[str, ...]:
        return self.encoder.covariates.columns

    def covariate_levels(self, column: str) -> tuple[str, ...]:
        """A categorical covariate's levels, the reference first. Nothing for any other column."""
        return self.encoder.covariates.levels(column)

    @property
    def offset_columns(self) -> tuple[str, ...]:
        offsets = self.encoder.formula.offsets
        return tuple(dict.fromkeys(name for offset in offsets for name in offset.columns))

    @property
    def event(self) -> str:
        """The expression whose value, cases or events are the response's y."""
        return self.encoder.formula.outcome.parts["y"].text
