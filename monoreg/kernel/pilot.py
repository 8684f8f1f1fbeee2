"""What warm-up learns from a short run. These estimates only steer; they are never reported."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Points

from .rows import Rows
from .working import Cloud

_CLOUD_STATES, _FEWEST_STATES, _CLOUD_VALUES = 32, 8, 4_000_000
_WATCHED_SITES = 9


class Pilot:
    def __init__(self, problem: Problem, rows: Rows) -> None:
        self._problem, self._rows = problem, rows
        self._watched = [self._watched_points(term) for term in range(len(rows.sites))]
        most_sites = max((sites.values.shape[1] for sites in rows.sites), default=1)
        self._states = int(np.clip(_CLOUD_VALUES // most_sites, _FEWEST_STATES, _CLOUD_STATES))

    def _watched_points(self, term: int) -> Points:
        """The origin, and sites spread from the low-risk corner to the high-risk one."""
        sites = self._rows.sites[term]
        order = np.argsort(sites.ranks.sum(axis=0))
        spread = (np.arange(_WATCHED_SITES) + 0.5) / _WATCHED_SITES * len(order)
        chosen = np.r_[0, order[spread.astype(int)]]
        return Points(*(np.ascontiguousarray(scale[:, chosen]) for scale in sites))

    def cloud(self, samples: Samples, statistics: Sequence[Array], *, flat: bool = False) -> Cloud:
        """From the later half of each chain. `flat` puts zero in the functions' place."""
        chains, draws = samples.shape
        late = (np.arange(chains)[:, None] * draws + np.arange(draws // 2, draws)).ravel()
        picked = late[np.linspace(0, len(late) - 1, min(self._states, len(late))).astype(int)]
        terms = zip(self._problem.programs, samples.functions, self._rows.sites, strict=True)
        values = tuple(
            (not flat) * anchored_values(program, f.take(picked), sites)
            for program, f, sites in terms
        )
        coefficients = samples.coefficients.reshape(chains * draws, -1)[picked]
        means = [self._problem.unit * each.mean(axis=0) for each in values]
        shared = all(table is statistics[0] for table in statistics)
        return Cloud(
            values,
            coefficients,
            samples.parameters[:, draws // 2 :].mean(axis=(0, 1)),
            statistics[0] if shared else sum(statistics[1:], statistics[0]) / len(statistics),
            self._rows.offset + self._rows.predictor(means, coefficients.mean(axis=0), slice(None)),
        )

    def mixing(self, samples: Samples) -> tuple[float, list[float]]:
        """The longest autocorrelation time, in draws, and per function the lag-1 correlation
        between draws that differ."""
        chains, draws = samples.shape
        series = [samples.coefficients[..., 1:]]
        if not self._problem.prior_only:  # where the parameters are drawn afterwards
            series.append(samples.parameters)
        level, memory = samples.coefficients[..., :1], []
        terms = zip(self._problem.programs, samples.functions, self._watched, strict=True)
        for program, functions, points in terms:
            values = anchored_values(program, functions, points)[:, 1:].reshape(chains, draws, -1)
            level = level + self._problem.unit * values
            memory.append(_memory(values - values.mean(axis=-1, keepdims=True)))
        return _autocorrelation_time(np.concatenate([level, *series], axis=-1)), memory


def _memory(values: Array) -> float:
    jumps = np.square(np.diff(values, axis=1))
    moved = np.count_nonzero(jumps.any(axis=-1))
    variance = values.var(axis=(0, 1))
    if not moved or not variance.any():
        return 0.0
    renewed = jumps.sum(axis=(0, 1))[variance > 0] / moved / (2 * variance[variance > 0])
    return float(1 - np.quantile(renewed, 0.25))


def _autocorrelation_time(series: Array) -> float:
    """Of (chain, draw, quantity), about the mean of all chains, so that disagreement counts."""
    draws = series.shape[1]
    centred = series - series.mean(axis=(0, 1))
    spectrum = np.fft.rfft(centred, 2 * draws, axis=1)
    covariance = np.fft.irfft((spectrum * spectrum.conj()).real.sum(axis=0), axis=0)[:draws]
    covariance = covariance[:, covariance[0] > 0]
    correlation = covariance[1:] / covariance[0]
    clear = np.logical_and.accumulate(correlation > 0.08, axis=0)
    return float(1 + 2 * (correlation * clear).sum(axis=0).max(initial=0.0))
