"""A basis in plain NumPy, as a table that compiled code can interpolate."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monoreg.errors import InputError
from monoreg.protocols import Array, Mask

MOST_FUNCTIONS = 200
_TOLERANCE, _ROUNDING = 1e-5, 1e-12
"""As shares of a function's rise."""
_FIRST_CELLS, _MOST_HALVINGS, _MOST_VALUES = 256, 60, 10_000_000


class Table(NamedTuple):
    grid: Array
    values: Array
    """Shape (grid, functions). Each rises from 0 to 1, and those that rise early come first."""

    def rises(self, low: float, high: float) -> Mask:
        """Which functions rise over a range."""
        ends = np.array([np.interp((low, high), self.grid, each) for each in self.values.T])
        return ends[:, 1] - ends[:, 0] > 10 * _ROUNDING


def tabulate(basis: Callable[[Array], Array], name: str) -> Table:
    """Halves each cell in which a straight line is a poor fit, or a function starts or stops
    rising. Constant functions are left out, since the model has an intercept."""
    grid = np.linspace(0, 1, _FIRST_CELLS + 1)
    first = _checked(basis, grid, name)
    is_used = np.ptp(first, axis=0) > _ROUNDING * np.abs(first).max(axis=0)
    if not 0 < is_used.sum() <= MOST_FUNCTIONS:
        raise InputError(
            f"{name} must give from 1 to {MOST_FUNCTIONS} functions that rise, not {is_used.sum()}."
        )
    _require_rising(first / np.where(is_used, np.ptp(first, axis=0), np.inf), grid, name)
    bottom, top = first[0, is_used], first[-1, is_used]

    def scaled(raw: Array) -> Array:
        values = (raw[:, is_used] - bottom) / (top - bottom)
        return np.where(np.abs(values - 0.5) > 0.5 - _ROUNDING, values.round(11), values)

    values, open_cells = scaled(first), np.arange(_FIRST_CELLS)
    for _ in range(_MOST_HALVINGS):
        middles = (grid[open_cells] + grid[open_cells + 1]) / 2
        left, right = values[open_cells], values[open_cells + 1]
        found = scaled(_checked(basis, middles, name))
        has_end = (left < right) & ((left == 0) | (right == 1))
        split = (has_end | (np.abs(found - (left + right) / 2) > _TOLERANCE)).any(axis=1)
        split &= (grid[open_cells] < middles) & (middles < grid[open_cells + 1])
        if not split.any():
            break
        if values.size > _MOST_VALUES:
            raise InputError(f"{name} is too rough to tabulate. Use fewer or smoother functions.")
        places = open_cells[split] + 1
        grid = np.insert(grid, places, middles[split])
        values = np.insert(values, places, found[split], axis=0)
        open_cells = ((places + np.arange(len(places)))[:, None] + [-1, 0]).ravel()
    _require_rising(values, grid, name)
    order = np.argsort(-np.trapezoid(values, grid, axis=0), kind="stable")
    return Table(grid, np.maximum.accumulate(values.take(order, axis=1)))


def _checked(basis: Callable[[Array], Array], x: Array, name: str) -> Array:
    values = np.asarray(basis(x.copy()), float)
    if values.ndim != 2 or len(values) != len(x):
        raise InputError(
            f"{name} must give one row per x and one column per function, but for {len(x)} "
            f"values it gave the shape {values.shape}."
        )
    for row, column in np.argwhere(~np.isfinite(values)):
        raise InputError(f"Column {column} of {name} is not finite at x = {x[row]:g}.")
    return values


def _require_rising(values: Array, grid: Array, name: str) -> None:
    for row, _ in np.argwhere(np.diff(values, axis=0) < -1e-9):
        raise InputError(
            f"A function of {name} falls after x = {grid[row]:.3g}. None may fall from 0 to 1."
        )
