"""A population in which a setting adds the same amount to every row's linear predictor.

That is the usual case. The rows are then encoded once, and a setting is evaluated in just one row.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from monoreg.formula.tree import MonoSpec, ProductSpec, SmoothSpec, columns_of
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from .arrays import TILE_VALUES, n_draws, slices
from .contribution import Contribution
from .crossings import Brackets, root
from .population import BLOCK_ROWS, Population, Tile
from .quantities import EncodedRows, Prediction
from .times import HORIZON

_TINY = 1e-300


@frozen(eq=False)
class ShiftedPopulation(Population):
    quantity: Prediction
    effect: Population
    """One row, and what the settings change in its linear predictor."""

    def on(self, result: Result) -> Self:
        if result is self.quantity.result:
            return self
        return evolve(super().on(result), effect=self.effect.on(result))

    def passes(self, settings: int) -> int:
        return 1 if self.quantity.linear_scale else settings

    def means(self, settings: pd.DataFrame, *batches: Indices) -> Array:
        return self.means_at(self.effect.means(settings, *batches), np.concatenate(batches))

    def tiles(self, settings: pd.DataFrame, batches: Sequence[Indices]) -> Iterator[Tile]:
        return self._tiles_at(self.effect.means(settings, *batches), np.concatenate(batches))

    def means_at(self, effects: Array, which: Indices) -> Array:
        """Where `effect` has these values, of shape (draws, any number)."""
        if not self.quantity.linear_scale:
            return self._averaged(self._tiles_at(effects, which), effects.shape)
        means, shifts = self._own_means[which], effects - self._own_effects[which]
        with np.errstate(over="ignore", divide="ignore"):
            is_log = self.quantity.linear_scale == "log"
            return np.exp(np.log(means) + shifts) if is_log else means + shifts

    def effects_reaching(self, goal: Array, way: Array, effects: Array, means: Array) -> Array:
        """Each draw's value of `effect` at which its mean reaches its goal, going up or down as the
        sign of `way` says. The `means` at some `effects` in turn show whether and where it does."""
        steps = Brackets.of(np.arange(means.shape[1]), way[:, None] * (means - goal[:, None]))
        found = np.where(steps.high > 0, -np.inf, np.inf) * way
        which = np.flatnonzero((steps.high > 0) & (steps.below < 0))
        way, level = way[which], self._straightened(goal[which])

        def past(means: Array, some: Indices | slice = slice(None)) -> Array:
            return way[some] * (self._straightened(means) - level[some])

        def excess(effects: Array, some: Indices) -> Array:
            return past(self.means_at(effects[:, None], which[some])[:, 0], some)

        low, high = (which, steps.low[which]), (which, steps.high[which])
        found[which] = root(
            excess, effects[low], effects[high], past(means[low]), past(means[high])
        )
        return found

    def _straightened(self, means: Array) -> Array:
        """On a scale along which they are nearly linear in the effect."""
        if self.quantity.is_probability:
            return np.log(means.clip(min=_TINY)) - np.log((1 - means).clip(min=_TINY))
        is_log = self.quantity.linear_scale == "log"
        return np.log(means.clip(_TINY, 1 / _TINY)) if is_log else means

    def _tiles_at(self, effects: Array, which: Indices) -> Iterator[Tile]:
        shifts = effects - self._own_effects[which]
        for block, rows in self._blocks():
            for draws in slices(len(which), TILE_VALUES // len(rows)):
                shifted = self.quantity.shifted(rows, which[draws])
                for one in slices(shifts.shape[1], 1):
                    yield Tile(draws, one, block, shifted(shifts[draws, one])[:, None])

    def _blocks(self) -> Iterator[tuple[slice, EncodedRows]]:
        first, *others = slices(len(self.table), BLOCK_ROWS)
        yield first, self._first_block
        yield from ((block, self.quantity.rows(self.table.iloc[block])) for block in others)

    @cached_property
    def _first_block(self) -> EncodedRows:
        """Kept, as it is usually the only one."""
        return self.quantity.rows(self.table.iloc[:BLOCK_ROWS])

    @cached_property
    def _own_effects(self) -> Array:
        """Those of the rows as they stand: (draws, 1)."""
        effect, which = self.effect.quantity, np.arange(n_draws(self.quantity.result))
        return effect.values(effect.rows(self.effect.table), which)

    @cached_property
    def _own_means(self) -> Array:
        effects = self._own_effects
        return self._averaged(self._tiles_at(effects, np.arange(len(effects))), effects.shape)


def shifted_if_additive(rows: Population, settings: pd.DataFrame) -> Population:
    """The rows must already have the values of one of the settings."""
    quantity = rows.quantity
    if not (isinstance(quantity, Prediction) and quantity.can_shift and len(rows.table) > 1):
        return rows
    varied = tuple(str(name) for name, values in settings.items() if values.nunique() > 1)
    effect = Contribution(quantity.result, varied, quantity.extrapolate, held=tuple(settings))
    only_adds = all(
        isinstance(term, MonoSpec | ProductSpec | SmoothSpec)
        for term in quantity.result.model.encoder.formula.terms
        if set(varied) & set(columns_of(term.expressions))
    )
    if HORIZON in settings or not only_adds or not set(effect.columns) <= set(settings):
        return rows
    one_row = Population(effect, rows.table.iloc[:1], np.ones(1))
    return ShiftedPopulation(
        quantity=quantity, table=rows.table, weights=rows.weights, effect=one_row
    )
