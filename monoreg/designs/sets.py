"""The likelihood of matched sets, given the number of events in each."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
from attrs import frozen

from monoreg.compiled import fast_exp, jit
from monoreg.protocols import Array, Indices, Likelihood, Response, Rng

from .totals import conditional_moments, log_arrangements, log_few_arrangements, tilt

EVENTS, TRIALS, ROWS, WEIGHT = range(4)
"""The statistics of rows in the order of their sets. The last two are those of the row's set."""
_FEW_CASES = 12


@jit(vectorise=True)
def _exponentiate(values: Array) -> None:
    for row in range(len(values)):
        values[row] = fast_exp(values[row])


@jit
def _relative_odds(statistics: Array, eta: Array, out: Array) -> None:
    """exp(eta), over the largest in the set."""
    start = 0
    while start < len(eta):
        stop, top = start + int(statistics[ROWS, start]), eta[start]
        for row in range(np.uint64(start), np.uint64(stop)):
            top = max(top, eta[row])
        for row in range(np.uint64(start), np.uint64(stop)):
            out[row] = eta[row] - top
        start = stop
    _exponentiate(out)


@jit
def _log_likelihood(statistics: Array, eta: Array, out: Array, are_counts: bool) -> None:
    """Each set's value stands in its first row."""
    events, trials, start = statistics[EVENTS], statistics[TRIALS], 0
    _relative_odds(statistics, eta, out)
    while start < len(eta):
        stop, top = start + int(statistics[ROWS, start]), eta[start]
        value = cases = size = mass = 0.0
        for row in range(np.uint64(start), np.uint64(stop)):
            top = max(top, eta[row])
            value += events[row] * eta[row]
            cases += events[row]
            size += trials[row]
            mass += trials[row] * out[row]
        if are_counts or cases == 1.0:
            value -= cases * math.log(mass)
        elif cases <= _FEW_CASES and size == stop - start:
            value -= log_few_arrangements(out[start:stop], int(cases))
        else:
            value -= log_arrangements(out[start:stop], trials[start:stop], cases, size)
        for row in range(np.uint64(start), np.uint64(stop)):
            out[row] = 0.0
        out[start] = statistics[WEIGHT, start] * (value - cases * top)
        start = stop


@jit
def _binomial(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    _log_likelihood(statistics, eta, out, False)


@jit
def _poisson(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    _log_likelihood(statistics, eta, out, True)


@jit
def _derivatives(
    statistics: Array, odds: Array, are_counts: bool, means: Array, curvature: Array, work: Array
) -> None:
    """The curvatures w are such that diag(w) - w w' / sum(w) is about the set's covariance matrix.
    For counts and for one case it is exactly so, and otherwise the diagonals agree."""
    start = 0
    while start < len(odds):
        rows = slice(start, start + int(statistics[ROWS, start]))
        own, trials, cases = odds[rows], statistics[TRIALS][rows], statistics[EVENTS][rows].sum()
        mean, weight, variance = means[rows], curvature[rows], work[rows]
        start += len(own)
        if are_counts or cases == 1.0:
            for row in range(len(own)):
                own[row] *= trials[row]
            scale = cases / own.sum()
            for row in range(len(own)):
                mean[row] = weight[row] = scale * own[row]
            continue
        conditional_moments(own, trials, cases, mean, variance)
        for row in range(len(own)):
            weight[row] = 2 * variance[row]
        for _ in range(12):
            total = weight.sum() + 1e-300
            for row in range(len(own)):
                weight[row] = variance[row] + weight[row] ** 2 / total


@jit
def _tilt_each(statistics: Array, odds: Array) -> None:
    start = 0
    while start < len(odds):
        rows = slice(start, start + int(statistics[ROWS, start]))
        tilt(odds[rows], statistics[TRIALS][rows], statistics[EVENTS][rows].sum())
        start += len(odds[rows])


@frozen(eq=False)
class Sets:
    """Rows in the order of their sets. A row that is repeated has more trials, or more exposure."""

    law: Literal["binomial", "poisson"]
    order: Indices
    """The place of each row in the response."""
    number: Indices
    """Each row's set, counted from 0."""
    statistics: Array

    @classmethod
    def of(cls, likelihood: Likelihood, response: Response) -> Sets:
        assert response.strata is not None
        assert likelihood.conditional_law
        ones = np.ones_like(response.y)
        copies = ones if response.frequency is None else response.frequency
        trials = copies if response.trials is None else copies * response.trials
        order = np.argsort(response.strata, kind="stable")
        order = order[trials[order] > 0]
        number = np.unique(response.strata[order], return_inverse=True)[1]
        parts = np.array([copies * response.y, trials, ones, response.repeats / copies])
        statistics = parts.take(order, axis=1)
        statistics[ROWS] = np.bincount(number)[number]
        return cls(likelihood.conditional_law, order, number, statistics)

    def pooled(self, group: Indices, first: Indices) -> Sets:
        """With one row for each group of equal rows in a set."""
        statistics, number = self.statistics.take(first, axis=1), self.number[first]
        for kind in (EVENTS, TRIALS):
            statistics[kind] = np.bincount(group, self.statistics[kind])
        statistics[ROWS] = np.bincount(number)[number]
        return Sets(self.law, self.order[first], number, statistics)

    @cached_property
    def starts(self) -> Indices:
        return np.flatnonzero(np.diff(self.number, prepend=-1))

    @property
    def weights(self) -> Array:
        """The sampling weight of each row's set."""
        return self.statistics[WEIGHT]

    def sums(self, values: Array) -> Array:
        """Over each set, along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)

    @property
    def compiled(self) -> Callable[..., None]:
        """The log-likelihood, as a `FastPath` has it."""
        return _poisson if self.law == "poisson" else _binomial

    def log_density(self, eta: Array) -> Array:
        """Unweighted and normalised: (draws, sets) for predictors (draws, rows) in this order."""
        from scipy.special import gammaln

        events, trials = self.statistics[[EVENTS, TRIALS]]
        if self.law == "poisson":
            each = events * np.log(trials) - gammaln(events + 1)
            constant = gammaln(self.sums(events) + 1) + self.sums(each)
        else:
            each = gammaln(trials + 1) - gammaln(events + 1) - gammaln(trials - events + 1)
            constant = self.sums(each)
        out = np.empty(eta.shape)
        for predictors, values in zip(np.ascontiguousarray(eta), out, strict=True):
            _log_likelihood(self.statistics, predictors, values, self.law == "poisson")
        return out[:, self.starts] / self.weights[self.starts] + constant

    def _odds(self, eta: Array) -> Array:
        odds = np.empty(len(eta))
        _relative_odds(self.statistics, np.array(eta), odds)
        return odds

    def expected(self, eta: Array) -> tuple[Array, Array]:
        """Each row's events given its set's, and its curvature once the set's level is free."""
        means, curvature, work = np.empty((3, len(eta)))
        are_counts = self.law == "poisson"
        _derivatives(self.statistics, self._odds(eta), are_counts, means, curvature, work)
        return means, curvature

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        """Each row's slope and curvature, weighted."""
        (means, curvature), weight = self.expected(eta), self.weights
        return weight * (self.statistics[EVENTS] - means), weight * curvature

    def simulate(self, eta: Array, rng: Rng) -> Array:
        """Each set's events, shared out anew among its rows."""
        events, trials = self.statistics[[EVENTS, TRIALS]]
        odds, wanted = self._odds(eta), self.sums(events).round().astype(np.int64)
        if self.law == "poisson":
            return self._multinomial(odds * trials, wanted, rng)
        _tilt_each(self.statistics, odds)
        return self._binomials(odds, trials.round().astype(np.int64), wanted, rng)

    def _binomials(self, odds: Array, trials: Indices, totals: Indices, rng: Rng) -> Array:
        """By rejection. The most variable row of a set makes up its total, and the set is kept in
        proportion to the chance of that count."""
        from scipy.special import gammaln

        risks = 1 - 1 / (1 + odds)
        last = np.lexsort([-trials * risks * (1 - risks), self.number])[self.starts]
        size, log_odds = trials[last], np.log(odds[last])

        def log_chance(count: Array) -> Array:
            return count * log_odds - gammaln(count + 1) - gammaln(size - count + 1)

        highest = log_chance(np.minimum(np.floor((size + 1) * risks[last]), size))
        drawn, is_open = np.zeros(len(odds)), np.ones(len(last), bool)
        while len(rows := np.flatnonzero(is_open[self.number])):
            drawn[rows] = rng.binomial(trials[rows], risks[rows])
            drawn[last] += totals - self.sums(drawn)
            is_open &= highest - log_chance(drawn[last]) > rng.standard_exponential(len(last))
        return drawn

    def _multinomial(self, rates: Array, totals: Indices, rng: Rng) -> Array:
        drawn, sizes = np.empty(len(rates)), np.bincount(self.number)
        for size in np.unique(sizes):
            rows = self.starts[sizes == size, None] + np.arange(size)
            shares = rates[rows] / rates[rows].sum(axis=1, keepdims=True)
            drawn[rows] = rng.multinomial(totals[sizes == size], shares)
        return drawn
