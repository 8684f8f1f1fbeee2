"""A likelihood's own parameters, and how the framework samples them from log densities alone.

Each prior is tabulated on a scale without bounds, so compiled code can use one that is written in
NumPy or SciPy, and draws from it are independent.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from monoreg.errors import PluginError

from .arrays import Array, Rng

_TOLERANCE = 1e-4
"""Of the tabulated log prior. It is relative where that has dropped far below its peak."""
_DEEPEST_DROP, _MOST_HALVINGS, _IMPOSSIBLE = 1e4, 60, -1e300
_MANY_ROWS, _WIDE_SHARE, _MOST_SHRINKS = 1000, 0.1, 100
# A table has a row per parameter: these, its column of the basis, its row of the basis's inverse,
# the nodes, and the log prior at the nodes.
_LOW, _HIGH, _WIDTH, _HEAD = range(4)


class Parameter(NamedTuple):
    """One of a likelihood's own parameters. Their priors are independent."""

    name: str
    log_prior: Callable[[Array], Array]
    """Of an array of values, up to a constant. It must be proper."""
    low: float = -math.inf
    high: float = math.inf


def _bounded(free: float, low: float, high: float) -> float:
    if math.isinf(high):
        return free if math.isinf(low) else low + math.exp(free)
    return high - math.exp(-free) if math.isinf(low) else low + (high - low) / (1 + math.exp(-free))


def _free(value: float, low: float, high: float) -> float:
    above, below = math.log(max(value - low, 1e-300)), math.log(max(high - value, 1e-300))
    if math.isinf(high):
        return value if math.isinf(low) else above
    return -below if math.isinf(low) else above - below


class _Tabulated:
    """A prior on the free scale, with a log density that is straight between nodes."""

    def __init__(self, parameter: Parameter) -> None:
        self.parameter, self._bounds = parameter, np.isfinite([parameter.low, parameter.high]).sum()
        reach = (230.0, math.asinh(300), math.asinh(36))[self._bounds]
        nodes = np.sinh(np.linspace(-reach, reach, 513))
        logs = self._log_prior(nodes)
        pending = np.ones(len(nodes) - 1, bool)
        for _ in range(_MOST_HALVINGS):
            if not len(cells := np.flatnonzero(pending)):
                break
            middles, ends = (nodes[cells] + nodes[cells + 1]) / 2, logs[[cells, cells + 1]]
            between = self._log_prior(middles)
            drop = max(logs.max(), between.max()) - np.maximum(between, ends.max(axis=0))
            bent = abs(between - ends.mean(axis=0)) > _TOLERANCE * (1 + drop)
            pending[cells] = bent & (drop < _DEEPEST_DROP)
            pending = np.insert(pending, cells + 1, pending[cells])
            nodes, logs = np.insert(nodes, cells + 1, middles), np.insert(logs, cells + 1, between)
        self.nodes, self.logs = nodes, logs - logs.max()
        if self.logs[[0, -1]].max() > -1:
            raise PluginError(
                f"The log prior of {parameter.name!r} does not fall away between its bounds, "
                f"{parameter.low:g} and {parameter.high:g}. Give it a proper prior."
            )
        self._falls = np.maximum(abs(np.diff(self.logs)), 1e-12)
        tops = np.exp(np.maximum(self.logs[:-1], self.logs[1:]))
        masses = np.cumsum(np.diff(nodes) * tops * -np.expm1(-self._falls) / self._falls)
        self._shares = np.append(0.0, masses / masses[-1])

    def _log_prior(self, free: Array) -> Array:
        _, log_prior, low, high = self.parameter
        values = np.array([_bounded(each, low, high) for each in free.tolist()])
        with np.errstate(all="ignore"):
            one_sided = -free if math.isinf(low) else free
            jacobian = (0.0, one_sided, free - 2 * np.logaddexp(0, free))[self._bounds]
            logs = log_prior(values) + jacobian
        is_possible = np.isfinite(logs) & (low < values) & (values < high)
        return np.where(is_possible, logs.clip(min=_IMPOSSIBLE), _IMPOSSIBLE)

    def quantile(self, share: float) -> float:
        cell = int(np.searchsorted(self._shares, share, "right")) - 1
        (first, last), fall = self._shares[cell : cell + 2], self._falls[cell]
        within, is_rising = (share - first) / (last - first), self.logs[cell + 1] > self.logs[cell]
        from_top = -math.log1p((1 - within if is_rising else within) * math.expm1(-fall)) / fall
        start, stop = self.nodes[cell : cell + 2]
        return float(start + (stop - start) * (1 - from_top if is_rising else from_top))


class ParameterTable:
    """Some parameters' priors. The likelihood gets `basis @ values` of them."""

    def __init__(self, parameters: Sequence[Parameter], basis: Array | None) -> None:
        self._priors = [_Tabulated(parameter) for parameter in parameters]
        self._basis = np.eye(len(parameters)) if basis is None else np.asarray(basis, float)
        size, inverse = max(len(each.nodes) for each in self._priors), np.linalg.pinv(self._basis)
        self.rows = np.array(
            [
                np.r_[
                    each.parameter.low,
                    each.parameter.high,
                    4 * (each.quantile(0.75) - each.quantile(0.25)),
                    self._basis[:, number],
                    inverse[number],
                    *(np.pad(a, (0, size - len(a)), "edge") for a in (each.nodes, each.logs)),
                ]
                for number, each in enumerate(self._priors)
            ]
        )

    def redraw(
        self, log_likelihood: Callable[[Array], float], parameters: Array, rows: int, rng: Rng
    ) -> None:
        """In place, in plain Python, given their log-likelihood over so many rows."""
        update = parameter_update(lambda _, at: log_likelihood(at))
        with np.errstate(all="ignore"):
            update(None, self.rows, parameters, rows, rng)

    def sample(self, rng: Rng, tails: float = 0.0) -> Array:
        """From the prior, less the share `tails` at either end."""
        shares = rng.uniform(tails, 1 - tails, len(self._priors))
        pairs = zip(self._priors, shares, strict=True)
        return self._basis @ [_bounded(p.quantile(share), *p.parameter[2:]) for p, share in pairs]


def parameter_update(
    log_likelihood: Callable[[Any, Array], float], prepare: Callable[[Any], Any] = lambda step: step
) -> Callable[[Any, Array, Array, int, Rng], None]:
    """`update(context, table.rows, parameters, rows, rng)` for `log_likelihood(context,
    parameters)`. `prepare` may compile it.

    Each parameter in turn is slice-sampled by shrinking an interval that is placed at random (Neal
    2003, "Slice sampling"). The interval is as wide as the prior or, to spare passes over many
    rows, often about as narrow as they could make the posterior.
    """
    bounded, free_of = prepare(_bounded), prepare(_free)

    @prepare
    def log_prior(table: Array, free: float) -> float:
        low, high = 0, len(table) // 2 - 1
        logs = table[high + 1 :]
        if not table[low] < free < table[high]:
            return -math.inf
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if table[middle] < free else (low, middle)
        share = (free - table[low]) / (table[high] - table[low])
        return (1 - share) * logs[low] + share * logs[high]

    @prepare
    def update(context: Any, table: Array, parameters: Array, rows: int, rng: Rng) -> None:
        size, values = len(parameters), np.zeros(len(table))
        for number in range(len(table)):
            for at in range(size):
                values[number] += table[number, _HEAD + size + at] * parameters[at]
        current, trial = log_likelihood(context, parameters), np.zeros(size)
        for number in range(len(table)):
            own, prior, kept = table[number], table[number, _HEAD + 2 * size :], values[number]
            start, width = free_of(kept, own[_LOW], own[_HIGH]), own[_WIDTH]
            if rows >= _MANY_ROWS and rng.random() > _WIDE_SHARE:
                width *= float(rows) ** (-0.55 + 0.15 * rng.random())
            level = current + log_prior(prior, start) - rng.standard_exponential()
            level = -math.inf if math.isnan(level) else level
            low = start - width * rng.random()
            high = low + width
            for _ in range(_MOST_SHRINKS):
                free = low + (high - low) * rng.random()
                density = log_prior(prior, free)
                if density > -math.inf:
                    values[number] = bounded(free, own[_LOW], own[_HIGH])
                    for at in range(size):
                        trial[at] = 0.0
                        for each in range(len(table)):
                            trial[at] += table[each, _HEAD + at] * values[each]
                    found = log_likelihood(context, trial)
                    if density + found > level:
                        current, kept = found, values[number]
                        for at in range(size):
                            parameters[at] = trial[at]
                        break
                if free < start:
                    low = free
                else:
                    high = free
            values[number] = kept

    return update
