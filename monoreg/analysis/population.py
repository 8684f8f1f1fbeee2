"""Means over the rows of a population, with some columns set to chosen values.

Equal rows are pooled. If the rest are too many, a subset stands in for them, with weights that
reproduce the exact means at some draws (Hainmueller, "Entropy balancing for causal effects").
The subset grows until, at other draws, its error is a small share of the posterior's spread.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from monoreg.errors import InputError
from monoreg.protocols import Array, Indices
from monoreg.settings import is_finite

from .arrays import TILE_ROWS, allocate, design_rows, n_draws, slices, spread
from .columns import all_places, is_numeric, with_columns
from .quantities import EncodedRows, Quantity, in_tiles

TOLERANCE = 0.02
"""The root mean square error allowed, in posterior standard deviations."""
# The effort at that tolerance. A looser one gets less.
FIRST_VALUES = 50_000_000
"""The first subset has this many draws x rows x settings. Up to twice that, all rows are used."""
_LEAST_SIZE, _PILOT_DRAWS, _PILOT_SETTINGS = 256, 144, 12
_SAMPLED_ROWS = 2000

Probe = tuple[int, Indices]
"""A setting, by number, and some draws."""


@frozen(eq=False)
class Population:
    """Weighted rows. A *setting* is a row of another table, whose values replace theirs."""

    quantity: Quantity
    table: pd.DataFrame
    weights: Array
    """They add up to 1."""

    @classmethod
    def pooled(
        cls, quantity: Quantity, table: pd.DataFrame, weights: Array, set_columns: list[str]
    ) -> Population:
        varying = [name for name in table if name in quantity.columns and name not in set_columns]
        sample = table[varying].iloc[spread(len(table), _SAMPLED_ROWS)]
        if not varying:
            group = np.zeros(len(table), dtype=np.int64)
        elif not sample.duplicated().any():  # then pooling would gain little
            kept = np.flatnonzero(weights > 0)
            axes = (place.axis.column for place in all_places(quantity.result.model))
            if along := [name for name in axes if name in varying and is_numeric(table[name])]:
                # Positions in order are ranked many times as fast.
                kept = kept[np.argsort(table[along[0]].to_numpy()[kept], kind="stable")]
            return cls(quantity, table.iloc[kept], weights[kept] / weights.sum())
        else:
            group = table.groupby(varying, dropna=False, observed=True).ngroup().to_numpy()
        totals = np.bincount(group, weights)
        first = np.unique(group, return_index=True)[1]
        return cls(quantity, table.iloc[first[totals > 0]], totals[totals > 0] / totals.sum())

    def means(self, settings: pd.DataFrame, which: Indices) -> Array:
        """Shape (draws, settings), then the quantity's categories if any."""
        shape = (len(which), len(settings), *self._last_axis)
        out = allocate(shape, "Ask for fewer values.")
        for batch, weights, rows in self._batches(settings):
            size = len(weights)
            for part in slices(batch.stop - batch.start, TILE_ROWS // size):
                tile = rows[part.start * size : part.stop * size]
                for draws, values in in_tiles(self.quantity, tile, which):
                    values = values.reshape(len(values), -1, size, *self._last_axis)
                    out[draws, batch][:, part] += np.einsum("dsr...,r->ds...", values, weights)
        return out

    def mean_at(self, settings: pd.DataFrame, groups: list[Indices]) -> Array:
        """The mean under each setting at that setting's own draws, laid end to end."""
        starts = np.cumsum([0, *map(len, groups)])
        out = np.zeros((starts[-1], *self._last_axis))
        for setting, weights, rows in self._tiles(settings):
            for draws, values in in_tiles(self.quantity, rows, groups[setting]):
                out[starts[setting] :][draws] += np.einsum("dr...,r->d...", values, weights)
        return out

    @property
    def _last_axis(self) -> tuple[int, ...]:
        return (len(self.quantity.categories),) if self.quantity.categories else ()

    @property
    def _batch_rows(self) -> int:
        return design_rows(self.quantity.result.model)

    def _batches(self, settings: pd.DataFrame) -> Iterator[tuple[slice, Array, EncodedRows]]:
        """Some settings, the weights of some rows, and those rows under each setting in turn."""
        for batch in slices(len(settings), self._batch_rows // len(self.table)):
            count = batch.stop - batch.start
            for block in slices(len(self.table), self._batch_rows):
                size = block.stop - block.start
                rows = self._rows(block, settings.iloc[batch])
                if size <= TILE_ROWS:
                    yield batch, self.weights[block], rows
                    continue
                for part in slices(size, TILE_ROWS):
                    picked = size * np.arange(count)[:, None] + np.arange(part.start, part.stop)
                    yield batch, self.weights[block][part], rows[picked.ravel()]

    def _tiles(self, settings: pd.DataFrame) -> Iterator[tuple[int, Array, EncodedRows]]:
        """As `_batches`, for one setting at a time."""
        for batch, weights, rows in self._batches(settings):
            for setting, part in enumerate(slices(len(rows), len(weights)), batch.start):
                yield setting, weights, rows[part]

    def _rows(self, block: slice, settings: pd.DataFrame) -> EncodedRows:
        size = block.stop - block.start
        table = self.table.iloc[np.tile(np.arange(block.start, block.stop), len(settings))]
        repeated = {name: np.repeat(values.to_numpy(), size) for name, values in settings.items()}
        return self.quantity.rows(with_columns(table, repeated))

    def reduced(
        self, settings: pd.DataFrame, passes: int, tolerance: float = TOLERANCE
    ) -> Population:
        """A stand-in for settings like these, if `passes` over all rows would take too long."""
        if not (is_finite(tolerance) and tolerance >= 0):
            raise InputError(f"tolerance= must be a number of at least 0, not {tolerance!r}.")
        count, draws = len(self.table), n_draws(self.quantity.result)
        effort = min(max(TOLERANCE / tolerance, 0.25), 1.0) if tolerance else 1.0
        budget = effort**2 * FIRST_VALUES / self.quantity.cost
        size = int(max(effort * _LEAST_SIZE, budget / (draws * passes)))
        if not tolerance or count <= 2 * size or draws * passes <= 4 * effort * _PILOT_DRAWS:
            return self
        rng = np.random.default_rng(0)
        pilot, test = _probes(len(settings), draws, effort, rng)
        exact, typical = self._survey(settings, pilot + test)
        if not all(np.isfinite(means).all() for means in exact):
            return self
        scales = [means.std(axis=0) + 1e-9 * np.abs(means).max() + 1e-300 for means in exact]

        def misfit(subset: Population, probes: range) -> Array:
            """Each row's distance from the exact mean, in standard deviations: (probes, rows)."""
            chosen, groups = zip(*((pilot + test)[probe] for probe in probes), strict=True)
            distances: list[list[Array]] = [[] for _ in probes]
            for number, _, rows in subset._tiles(settings.iloc[list(chosen)]):
                probe = probes[number]
                values = np.moveaxis(self.quantity.values(rows, groups[number]), 1, 0)
                distance = (values - exact[probe]) / scales[probe]
                distances[number].append(distance.reshape(len(rows), -1))
            return np.concatenate(list(map(np.concatenate, distances)), axis=1).T

        while 2 * size < count:
            subset = self._subset(typical, size, rng)
            weights = _balanced(subset.weights, misfit(subset, range(len(pilot))))
            errors = misfit(subset, range(len(pilot), len(exact))) @ weights
            if np.sqrt(np.mean(errors**2)) <= tolerance:
                return evolve(subset, weights=weights)
            size *= 2
        return self

    def _survey(self, settings: pd.DataFrame, probes: list[Probe]) -> tuple[list[Array], Array]:
        """The exact means at each probe, and the typical size of each row's values."""
        exact = [np.zeros((len(which), *self._last_axis)) for _, which in probes]
        typical = np.zeros(len(self.table))
        for block in slices(len(self.table), self._batch_rows):
            for setting in {setting for setting, _ in probes}:
                rows = self._rows(block, settings.iloc[[setting]])
                own = [number for number, probe in enumerate(probes) if probe[0] == setting]
                for number in own:
                    for part in slices(len(rows), 4 * TILE_ROWS):
                        weights = self.weights[block][part]
                        for draws, values in in_tiles(self.quantity, rows[part], probes[number][1]):
                            exact[number][draws] += np.einsum("dr...,r->d...", values, weights)
                            leading = values.reshape(*values.shape[:2], -1)[..., 0]
                            typical[block][part] += leading.sum(axis=0)
        return exact, typical

    def _subset(self, typical: Array, size: int, rng: np.random.Generator) -> Population:
        """A systematic sample along `typical`, which favours the rows that lie far out."""
        order = np.argsort(typical, kind="stable")
        weights, distance = self.weights[order], np.abs(typical[order] - self.weights @ typical)
        chances = weights * (distance + weights @ distance + 1e-300)
        chances /= chances.sum()
        hits = np.searchsorted(np.cumsum(chances)[:-1], (np.arange(size) + rng.random()) / size)
        hits, counts = np.unique(hits, return_counts=True)
        shares = counts * weights[hits] / chances[hits]
        return evolve(self, table=self.table.iloc[order[hits]], weights=shares / shares.sum())


def _probes(
    settings: int, draws: int, effort: float, rng: np.random.Generator
) -> tuple[list[Probe], list[Probe]]:
    """Where the stand-in is fitted, and where it is tested: between those settings, if it can."""
    fitted = spread(settings, math.ceil(math.sqrt(effort) * _PILOT_SETTINGS))
    tested = np.unique([(low + high) // 2 for low, high in pairwise(fitted)] + [settings - 1])

    def probes(chosen: Indices, total: float) -> list[Probe]:
        count = min(max(int(total / len(chosen)), 6), draws)
        return [(int(one), np.sort(rng.choice(draws, count, replace=False))) for one in chosen]

    return probes(fitted, effort * _PILOT_DRAWS), probes(tested, effort * _PILOT_DRAWS / 3)


def _balanced(weights: Array, misfit: Array) -> Array:
    """Positive weights near these under which each row of `misfit` averages about 0.

    They are proportional to weights * exp(tilt @ misfit), for the tilt that minimises the log of
    their sum plus a small ridge. The ridge keeps it finite where no exact balance exists.
    """
    ridge = TOLERANCE**2

    def tilted(tilt: Array) -> tuple[float, Array]:
        logs = np.log(weights) + tilt @ misfit
        total = np.logaddexp.reduce(logs)
        return total + ridge * (tilt @ tilt) / 2, np.exp(logs - total)

    tilt = np.zeros(len(misfit))
    loss, current = tilted(tilt)
    for _ in range(30):  # Newton's method, with step halving
        mean = misfit @ current
        centred = misfit - mean[:, None]
        curvature = (centred * current) @ centred.T + ridge * np.eye(len(tilt))
        step = np.linalg.lstsq(curvature, mean + ridge * tilt)[0]
        while (trial := tilted(tilt - step))[0] > loss:
            step /= 2
        tilt, gain, (loss, current) = tilt - step, loss - trial[0], trial
        if gain < 1e-12:
            break
    return current
