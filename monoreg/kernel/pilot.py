"""What warm-up learns from a short run. These estimates only steer; they are never reported."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Points

from . import tuning
from .regressors import Regressors
from .working import Snapshots

_WATCHED_SITES, _WATCHED_EFFECTS = 9, 5


class Pilot:
    def __init__(self, problem: Problem, rows: Regressors) -> None:
        self._problem, self._rows = problem, rows
        self._watched = [self._watched_points(term) for term in range(len(rows.sites))]
        affordable = tuning.STATE_VALUES // int(np.diff(rows.edges, prepend=0).max())
        self._states = int(np.clip(affordable, tuning.FEWEST_STATES, tuning.STATES))

    def _watched_points(self, term: int) -> Points:
        """The origin, and sites spread from the low-risk corner to the high-risk one."""
        sites = self._rows.sites[term]
        order = np.argsort(sites.ranks.sum(axis=0))
        spread = (np.arange(_WATCHED_SITES) + 0.5) / _WATCHED_SITES * len(order)
        chosen = np.r_[0, order[spread.astype(int)]]
        return Points(*(np.ascontiguousarray(scale[:, chosen]) for scale in sites))

    def snapshots(self, samples: Samples, statistics: Sequence[Array]) -> Snapshots:
        """From the later half of each chain. Functions that are left out count as zero."""
        (chains, draws), rows = samples.shape, self._rows
        late = (np.arange(chains)[:, None] * draws + np.arange(draws // 2, draws)).ravel()
        picked = late[np.linspace(0, len(late) - 1, min(self._states, len(late))).astype(int)]
        at = np.divmod(picked, draws)
        values = np.zeros((len(picked), rows.edges[-1]))
        values[:, : rows.edges[0]] = rows.coordinates.vectors(
            samples.coefficients[at], [effects[at] for effects in samples.effects]
        )
        for number, functions in enumerate(samples.functions):
            values[:, slice(*rows.edges[number : number + 2])] = anchored_values(
                self._problem.programs[number], functions.take(picked), rows.sites[number]
            )
        spreads = np.concatenate([np.empty((chains, draws, 0)), *samples.spreads], axis=-1)
        shared = all(table is statistics[0] for table in statistics)
        return Snapshots(
            values,
            np.concatenate(spreads[:, draws // 4 :]),
            samples.parameters[:, draws // 2 :].mean(axis=(0, 1)),
            statistics[0] if shared else sum(statistics[1:], statistics[0]) / len(statistics),
        )

    def _watched_values(self, samples: Samples) -> Iterator[Array]:
        terms = zip(self._problem.programs, samples.functions, self._watched, strict=True)
        for program, functions, points in terms:
            yield anchored_values(program, functions, points)[:, 1:].reshape(*samples.shape, -1)

    def slowness(self, samples: Samples) -> float:
        """The longest autocorrelation time, in draws."""
        level = samples.coefficients[..., :1]
        level = level + self._problem.unit * sum(self._watched_values(samples))
        series: list[Any] = [level, samples.coefficients[..., 1:], *samples.spreads]
        series += [each[..., :: -(-each.shape[-1] // _WATCHED_EFFECTS)] for each in samples.effects]
        if not self._problem.prior_only:  # where the parameters are drawn afterwards
            series.append(samples.parameters)
        times = _autocorrelation_times(np.concatenate(series, axis=-1))
        # Among many quantities of one kind, the longest few times are mostly noise.
        kinds = np.split(times, np.cumsum([each.shape[-1] for each in series]))
        return float(max(np.sort(own)[-1 - len(own) // 20] for own in kinds if len(own)))

    def memory(self, samples: Samples) -> list[float]:
        """Per function, the lag-1 correlation between draws that differ."""
        return [_memory(f - f.mean(axis=-1, keepdims=True)) for f in self._watched_values(samples)]


def _memory(values: Array) -> float:
    jumps = np.square(np.diff(values, axis=1))
    moved = np.count_nonzero(jumps.any(axis=-1))
    variance = values.var(axis=(0, 1))
    if not moved or not variance.any():
        return 0.0
    renewed = np.sort(jumps.sum(axis=(0, 1))[variance > 0] / moved / (2 * variance[variance > 0]))
    return float(1 - renewed[len(renewed) // 4])


def _autocorrelation_times(series: Array) -> Array:
    """Of (chain, draw, quantity), about the mean of all chains, so that disagreement counts."""
    draws = series.shape[1]
    centred = series - series.mean(axis=(0, 1))
    spectrum = np.fft.rfft(centred, 2 * draws, axis=1)
    covariance = np.fft.irfft((spectrum * spectrum.conj()).real.sum(axis=0), axis=0)[:draws]
    correlation = covariance[1:] / np.where(covariance[0] > 0, covariance[0], np.inf)
    clear = np.logical_and.accumulate(correlation > 0.08, axis=0)
    return np.asarray(1 + 2 * (correlation * clear).sum(axis=0))
