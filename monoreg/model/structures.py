"""Axes, functions and designs as checked arrays: what the kernel and the analyses read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike

from monoreg.formula.expressions import Expression
from monoreg.formula.rows import NO_ROWS, Rows, given_column
from monoreg.protocols import Array, Domain, Indices, Mask, Slots

Extrapolate = Literal["error", "flat"]
Groups = Literal["known", "any", "none"]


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
    shape: str | None = None
    """The one of `SHAPES` that is stated. Under either, valley and peak the direction is free."""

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
    times: Expression | None = None
    times_unit: float = 1.0
    """A typical value of `times`, in which `Placement.times` counts."""

    @property
    def name(self) -> str:
        return self.label if self.by is None else f"{self.label}[{self.level}]"


@frozen(eq=False)
class Placement:
    """Where some rows lie in one term."""

    positions: Array
    """Shape (axes, rows). Rows that are not active lie at 0, and so do clock axes."""
    active: Mask
    """False for rows of another `by` level, and where `times` is 0."""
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
    """Shape (coefficients, rows), standardised. The intercept is not among them."""
    offset: Array
    effects: tuple[Slots, ...] = ()
    """One per Gaussian term. They add nothing to the rows of an unseen group."""
    unseen: Mapping[int, Slots] = field(factory=dict)
    """By the number of a Gaussian term that has rows of unseen groups: the design of those groups'
    own effects, which count from 0. Its multipliers are 0 in the other rows."""
    strata: Indices | None = None
    """For `Surv`, the stratum whose baseline each row has."""

    @property
    def unseen_rows(self) -> Mask:
        """The rows to which an effect of an unseen group belongs."""
        marks = [slots.multiplier.any(axis=0) for slots in self.unseen.values()]
        return np.logical_or.reduce([np.zeros(len(self.offset), bool), *marks])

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
        unseen = {number: slots.take(rows) for number, slots in self.unseen.items()}
        strata = None if self.strata is None else self.strata[rows]
        return Design(
            placements, columns(self.covariates), self.offset[rows], effects, unseen, strata
        )
