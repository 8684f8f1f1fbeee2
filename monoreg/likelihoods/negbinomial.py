"""Overdispersed counts with a log link."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from monoreg.compiled import accept, jit, softplus
from monoreg.protocols import Array, FastPath, Response, Rng
from monoreg.settings import positive

from .poisson import Counts, draw_counts
from .slicing import slice_sampler
from .special import LARGEST_SIZE, log_rising

TOTAL, ROWS = 0, 1
# The grid pays from this many rows on, and is too coarse for counts above this.
_MANY_ROWS, _HUGE_COUNT = 1000, 1e7
_LOWEST_NODE, _NODE_STEP, _NODES = -24.0, 1 / 64, 4096


class _Conditional(NamedTuple):
    statistics: Array
    eta: Array
    variation: float
    counts: Array
    """The distinct positive counts, and how often each was seen."""
    frequencies: Array


@jit(vectorise=True)
def _log_likelihood(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    total, rows = statistics[TOTAL], statistics[ROWS]
    size, log_dispersion = 1.0 / parameters[0], math.log(parameters[0])
    for row in range(len(out)):
        weight = total[row] + rows[row] * size
        out[row] = total[row] * eta[row] - weight * softplus(eta[row] + log_dispersion)


@jit(vectorise=True)
def _log_conditional(log_dispersion: float, given: _Conditional) -> float:
    size = math.exp(-log_dispersion)
    value = 0.5 * log_dispersion - math.exp(0.5 * log_dispersion) / given.variation
    total, rows, eta = given.statistics[TOTAL], given.statistics[ROWS], given.eta
    for row in range(len(eta)):
        value -= (total[row] + rows[row] * size) * softplus(eta[row] + log_dispersion)
    size = min(size, LARGEST_SIZE)
    for index in range(len(given.counts)):
        count = given.counts[index]
        value += given.frequencies[index] * (log_rising(size, count) - count * math.log(size))
    return value


_slice_log_dispersion = slice_sampler(_log_conditional)


@jit(allocates=True)
def _on_grid(statistics: Array, eta: Array) -> tuple[Array, Array]:
    """Statistics at a grid of predictors that stand in for the rows. Each row is shared among its
    three nearest nodes, with the weights of quadratic interpolation."""
    sums, first, last = np.zeros((2, _NODES)), _NODES, 0
    for row in range(len(eta)):
        place = min(max(1.0, (eta[row] - _LOWEST_NODE) / _NODE_STEP), _NODES - 2.0)
        node = np.uint32(place + 0.5)
        first, last, gap = min(first, int(node) - 1), max(last, int(node) + 2), place - node
        below, above = 0.5 * gap * (gap - 1.0), 0.5 * gap * (gap + 1.0)
        for kind in (TOTAL, ROWS):
            sums[kind, np.uint32(node - 1)] += statistics[kind, row] * below
            sums[kind, node] += statistics[kind, row] * (1.0 - below - above)
            sums[kind, np.uint32(node + 1)] += statistics[kind, row] * above
    return sums[:, first:last].copy(), _LOWEST_NODE + _NODE_STEP * np.arange(first, last)


@jit(allocates=True)
def _redraw_dispersion(
    statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng
) -> None:
    """A slice step. With many rows it runs on a grid of predictors, and the rows then accept it
    or not, as the kernel's do a stretch of moves."""
    middle, start = 1 + len(constants) // 2, math.log(parameters[0])
    prior_and_counts = constants[0], constants[1:middle], constants[middle:]
    given = _Conditional(statistics, eta, *prior_and_counts)
    if len(eta) < _MANY_ROWS or (given.counts > _HUGE_COUNT).any():
        parameters[0] = math.exp(_slice_log_dispersion(start, 2.0, given, rng))
        return
    on_grid, nodes = _on_grid(statistics, eta)
    sketch = _Conditional(on_grid, nodes, *prior_and_counts)
    end = _slice_log_dispersion(start, 2.0, sketch, rng)
    change = _log_conditional(end, given) - _log_conditional(start, given)
    if accept(rng, change - _log_conditional(end, sketch) + _log_conditional(start, sketch)):
        parameters[0] = math.exp(end)


@frozen
class NegativeBinomial(Counts):
    """Counts with mean m = exp(eta) and variance m + dispersion m^2.

    sqrt(dispersion) is the coefficient of variation of the true rates of like rows. Its prior is
    exponential with mean `variation`, which leans to the Poisson model.
    """

    variation: float = field(default=1.0, validator=positive)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ("dispersion",)

    def sample_parameters(self, rng: Rng) -> Array:
        return rng.exponential(self.variation, 1) ** 2

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        from scipy.special import betaln

        size, log_odds = 1 / parameters, eta + np.log(parameters)
        counts, of_row = np.unique(response.y, return_inverse=True)
        log_orders = (-betaln(size, counts + 1) - np.log(size + counts))[..., of_row]
        return log_orders + response.y * log_odds - (response.y + size) * np.logaddexp(0, log_odds)

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        frailty = rng.gamma(1 / parameters[0], parameters[0], len(eta))
        with np.errstate(divide="ignore"):
            return evolve(response, y=draw_counts(eta + np.log(frailty), rng))

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        counts, of_row = np.unique(response.y[response.y > 0], return_inverse=True)
        frequencies = np.bincount(of_row, response.repeats[response.y > 0])
        return FastPath(
            np.array([response.y, np.ones_like(response.y)]),
            _log_likelihood,
            offset if offset.any() else None,
            update=_redraw_dispersion,
            update_cost=8.0,
            constants=np.concatenate([[self.variation], counts, frequencies]),
        )
