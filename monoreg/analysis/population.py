"""Means over the rows of a population, with some columns set to chosen values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from .arrays import TILE_ROWS, allocate, design_rows, slices, spread
from .columns import axis_columns, is_numeric, with_columns
from .quantities import EncodedRows, Quantity, category_axis, in_tiles

_SAMPLED_ROWS = 2000
BLOCK_ROWS = 4 * TILE_ROWS


class Tile(NamedTuple):
    """The values of some rows, under some settings, at some draws."""

    draws: slice
    settings: slice
    rows: slice
    values: Array
    """Shape (draws, settings, rows), then the quantity's categories if any."""


@frozen(eq=False)
class Population:
    """Weighted rows. A *setting* is a row of another table, whose values replace theirs.

    Draws can be given in several batches, each with settings of its own. The settings are then cut
    into as many equal runs. In the answer the batches lie end to end, and a setting counts from the
    start of its run.
    """

    quantity: Quantity
    table: pd.DataFrame
    weights: Array
    """They add up to 1."""

    @classmethod
    def pooled(
        cls, quantity: Quantity, table: pd.DataFrame, weights: Array, set_columns: list[str]
    ) -> Population:
        """Rows that the quantity cannot tell apart become one."""
        varying = [name for name in table if name in quantity.columns and name not in set_columns]
        sample = table[varying].iloc[spread(len(table), _SAMPLED_ROWS)]
        if not varying:
            group = np.zeros(len(table), dtype=np.int64)
        elif not sample.duplicated().any():  # then pooling would gain little
            kept = np.flatnonzero(weights > 0)
            axes = axis_columns(quantity.result.model)
            if along := [name for name in axes if name in varying and is_numeric(table[name])]:
                # Positions in order are ranked many times as fast.
                kept = kept[np.argsort(table[along[0]].to_numpy()[kept], kind="stable")]
            return cls(quantity, table.iloc[kept], weights[kept] / weights.sum())
        else:
            group = table.groupby(varying, dropna=False, observed=True).ngroup().to_numpy()
        totals = np.bincount(group, weights)
        first = np.unique(group, return_index=True)[1]
        return cls(quantity, table.iloc[first[totals > 0]], totals[totals > 0] / totals.sum())

    def on(self, result: Result) -> Self:
        """The same rows, for other draws of the same model."""
        if result is self.quantity.result:
            return self
        return evolve(self, quantity=evolve(self.quantity, result=result))  # type: ignore[misc]

    def passes(self, settings: int) -> int:
        """How often all rows are evaluated for the means under so many settings."""
        return settings

    def means(self, settings: pd.DataFrame, *batches: Indices) -> Array:
        """Shape (draws, settings), then the quantity's categories if any."""
        shape = sum(map(len, batches)), len(settings) // len(batches)
        return self._averaged(self.tiles(settings, batches), shape)

    def _averaged(self, tiles: Iterable[Tile], shape: tuple[int, ...]) -> Array:
        out = allocate((*shape, *category_axis(self.quantity)), "Ask for fewer values.")
        for draws, settings, rows, values in tiles:
            out[draws, settings] += np.einsum("dsr...,r->ds...", values, self.weights[rows])
        return out

    def tiles(self, settings: pd.DataFrame, batches: Sequence[Indices]) -> Iterator[Tile]:
        starts = np.cumsum([0, *map(len, batches)]).tolist()
        for block in slices(len(self.table), BLOCK_ROWS):
            for batch, part, rows in self._encoded(block, settings, len(batches)):
                for draws, values in in_tiles(self.quantity, rows, batches[batch]):
                    placed = slice(starts[batch] + draws.start, starts[batch] + draws.stop)
                    shape = len(values), part.stop - part.start, -1, *values.shape[2:]
                    yield Tile(placed, part, block, values.reshape(shape))

    def _encoded(
        self, block: slice, settings: pd.DataFrame, runs: int
    ) -> Iterator[tuple[int, slice, EncodedRows]]:
        """A run, a tile's worth of its settings, and the block's rows under each of those in turn.
        Encoding has a high fixed cost, so it is done for many tiles at once."""
        size, length = block.stop - block.start, len(settings) // runs
        step = int(np.clip(TILE_ROWS // size, 1, length))
        parts = [(run, part) for run in range(runs) for part in slices(length, step)]
        bounds = [run * length + part.start for run, part in parts] + [len(settings)]
        for chosen in slices(len(parts), design_rows(self.quantity.result.model) // (step * size)):
            first = bounds[chosen.start]
            rows = self._rows(block, settings.iloc[first : bounds[chosen.stop]])
            for number in range(chosen.start, chosen.stop):
                low, high = bounds[number] - first, bounds[number + 1] - first
                yield *parts[number], rows[low * size : high * size]

    def _rows(self, block: slice, settings: pd.DataFrame) -> EncodedRows:
        size = block.stop - block.start
        table = self.table.iloc[np.tile(np.arange(block.start, block.stop), len(settings))]
        repeated = {name: np.repeat(values.to_numpy(), size) for name, values in settings.items()}
        return self.quantity.rows(with_columns(table, repeated))
