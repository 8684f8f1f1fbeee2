"""A joint move of the coefficients and a free baseline, for covariates that follow time.

With age as the time scale, age at entry all but fixes a row's pieces. Its coefficient can then
change only as far as the multipliers make up for it, so the posterior is a narrow ridge. The cases
are a sample of those at risk, weighted by risk, so their covariates say where the ridge runs.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from attrs import frozen

from monoreg.compiled import ACCEPTED, jit
from monoreg.protocols import Array, ChainView, Move, Part

from ..poisson import EVENTS
from ..slicing import slice_sampler
from .exposure import LAST, exposure_by_piece, rewrite_exposure
from .windows import WINDOW, rewrite_windows, windows_log_likelihood

# A ridge counts if the cases' variance between pieces is this many times that within them.
_LEAST_RATIO, _MOST_RIDGES = 1.0, 3


class _Line(NamedTuple):
    """The law of the distance t along a ridge."""

    statistics: Array
    widths: Array
    eta: Array
    eta_change: Array
    multipliers: Array
    log_change: Array
    slope: float
    precision: float
    intercept: float
    intercept_change: float
    intercept_prior: tuple[float, float, float]
    shares: Array


@jit
def _level(line: _Line, t: float) -> float:
    """With windows, the log of the multipliers' weighted mean, which the intercept takes over."""
    if len(line.statistics) <= WINDOW:
        return 0.0
    total = 0.0
    for piece in range(len(line.shares)):
        total += line.shares[piece] * line.multipliers[piece] * math.exp(t * line.log_change[piece])
    return math.log(total)


@jit(allocates=True)
def _log_conditional(t: float, line: _Line) -> float:
    eta, multipliers = np.empty(len(line.eta)), np.empty(len(line.multipliers))
    for row in range(len(eta)):
        eta[row] = line.eta[row] + t * line.eta_change[row]
    exposure = exposure_by_piece(line.statistics, line.widths, eta)
    value = t * (line.slope - 0.5 * line.precision * t)
    for piece in range(len(exposure)):
        multipliers[piece] = line.multipliers[piece] * math.exp(t * line.log_change[piece])
        value -= exposure[piece] * multipliers[piece]
    if len(line.statistics) > WINDOW:
        value += windows_log_likelihood(line.statistics, line.widths, multipliers, eta)
    linear, exponential, quadratic = line.intercept_prior
    intercept = line.intercept + t * line.intercept_change + _level(line, t)
    value += intercept * (linear - 0.5 * quadratic * intercept)
    return value - exponential * math.exp(intercept) if exponential else value


_slice_line = slice_sampler(_log_conditional)


@frozen(eq=False)
class BaselineRidge(Move):
    """Slice sampling along a fixed line, in units of about one posterior standard deviation."""

    change: Array
    """Of the intercept and the coefficients."""
    eta_change: Array
    log_change: Array
    """Of the log multipliers. Its weighted mean is 0, as theirs must stay."""
    event_change: float
    """Of the sum of the log hazards of the events that have no window."""
    widths: Array
    shares: Array
    spread: float

    stage: ClassVar[Literal["exact"]] = "exact"

    def applies_to(self, part: Part) -> bool:
        return part.prior is None

    def stepper(self, part: Part) -> Callable[..., float]:
        return self._step

    def _step(self, chain: ChainView, part: Part) -> float:
        coefficients, multipliers, change = chain.coefficients, chain.parameters, self.change
        linear, exponential, quadratic = map(float, chain.intercept_prior.natural_parameters())
        # The gradient of the normal priors' log density falls by these per unit of t.
        pull = np.append(0.0, change[1:] / chain.coefficient_sd**2)
        log_pull = (self.log_change - self.log_change.mean()) / self.spread**2
        slope = -pull @ coefficients - log_pull @ np.log(multipliers)
        line = _Line(
            chain.statistics,
            self.widths,
            chain.predictor(),
            self.eta_change,
            multipliers,
            self.log_change,
            slope=self.event_change + slope,
            precision=pull @ change + log_pull @ self.log_change,
            intercept=coefficients[0],
            intercept_change=change[0],
            intercept_prior=(linear, exponential, quadratic),
            shares=self.shares,
        )
        t = _slice_line(0.0, 4.0, line, chain.rng)
        level = _level(line, t)
        multipliers *= np.exp(t * self.log_change - level)
        rewrite_exposure(chain.statistics, self.widths, multipliers)
        if len(chain.statistics) > WINDOW:
            rewrite_windows(chain.statistics, self.widths, multipliers)
        chain.coefficients = coefficients + t * change + level * np.eye(1, len(change))[0]
        return ACCEPTED


def find_ridges(
    widths: Array, shares: Array, spread: float, statistics: Array, covariates: Array
) -> list[Move]:
    """A move for each combination of covariates that the time of an event mostly gives away."""
    cases = np.flatnonzero(statistics[EVENTS])
    if not len(cases) or not len(covariates):
        return []
    events, piece = statistics[EVENTS, cases], statistics[LAST, cases].astype(int)
    centre = np.average(covariates[:, cases], axis=1, weights=events)
    centred, counts = (
        covariates[:, cases] - centre[:, None],
        np.bincount(piece, events, len(widths)),
    )
    sums = np.array([np.bincount(piece, events * column, len(widths)) for column in centred])
    means = sums / np.maximum(counts, 1)
    residuals = centred - means[:, piece]
    within = (residuals * events) @ residuals.T + np.eye(len(centre))
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    directions, roots, _ = np.linalg.svd(whitening @ means * np.sqrt(counts), full_matrices=False)
    exact = events * (statistics[WINDOW, cases] == 0) if len(statistics) > WINDOW else events
    ridges: list[Move] = []
    for direction in (directions.T @ whitening)[roots**2 > _LEAST_RATIO][:_MOST_RIDGES]:
        by_piece = direction @ means
        level = np.average(by_piece, weights=shares)
        change, log_change = np.append(-level - direction @ centre, direction), level - by_piece
        eta_change = change[0] + direction @ covariates
        event_change = exact @ (eta_change[cases] + log_change[piece])
        ridges.append(
            BaselineRidge(change, eta_change, log_change, event_change, widths, shares, spread)
        )
    return ridges
