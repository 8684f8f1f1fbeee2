"""Axes and functions as the kernel and the analyses read them."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from monoreg.formula.expressions import Expression
from monoreg.formula.rows import NO_ROWS, Rows, given_column
from monoreg.protocols import Array, Domain, Indices, Mask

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
