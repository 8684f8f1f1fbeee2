"""A fast path for a likelihood in plain Python that has no parameters and few distinct outcomes.

Each outcome's log density is then a function of eta alone, and is tabulated as quintic pieces. The
table is used only if, between its nodes and far beyond them, it gives the density to nine digits
of its peak.
"""

from __future__ import annotations

import numpy as np

from monoreg.compiled import jit
from monoreg.protocols import Array, FastPath, Indices, Likelihood, LinkScale, Mask, Response

from .regressors import equal_rows

_TERMS, _CELLS_PER_UNIT, _CELLS = 6, 16, 2048
"""The cells lie about the likely predictors. The outer two are straight, and run on."""
_NODES = (1 - np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)) / 2
_CHECKED = np.r_[np.arange(_CELLS) + 0.5, np.arange(_CELLS) + 1e-3, -3 * _CELLS, 4 * _CELLS]
_TOLERANCE = 1e-9
_ROWS_PER_OUTCOME, _MOST_OUTCOMES = 200, 500
"""Tabulating an outcome costs as much as 80 passes over so many rows."""


@jit(vectorise=True)
def _look_up(statistics: Array, table: Array, eta: Array, out: Array) -> None:
    """`table` has the first cell's eta, the cells per unit of eta, and the coefficients."""
    counts, outcomes, start, density = statistics[0], statistics[1], table[0], table[1]
    for row in range(len(eta)):
        position = (eta[row] - start) * density
        cell = np.floor(min(position, _CELLS - 1.0)) if position > 0.0 else 0.0
        first, value = np.uint64(2 + (outcomes[row] * _CELLS + cell) * _TERMS), 0.0
        for term in range(_TERMS):
            value = value * (position - cell) + table[first + np.uint64(term)]
        out[row] = counts[row] * value


def tabulated(
    likelihood: Likelihood, response: Response, offset: Array, scale: LinkScale
) -> FastPath | None:
    """None if the likelihood is not of that kind, is not smooth enough, or has too few rows."""
    if likelihood.parameter_names or len(response.y) < 5 * _ROWS_PER_OUTCOME:
        return None
    outcome_of, first = equal_rows(response.parts, give_up_at=1 / _ROWS_PER_OUTCOME)
    if len(first) > min(len(outcome_of) / _ROWS_PER_OUTCOME, _MOST_OUTCOMES):
        return None
    outcomes, density = response.unweighted().take(first), _CELLS_PER_UNIT / scale.unit
    is_within = np.ptp(offset) * density < _CELLS / 2
    if not (is_within and is_row_wise(likelihood, response, outcomes, outcome_of)):
        return None
    start = scale.location + (offset.min() + offset.max() - _CELLS / density) / 2

    def exact(positions: Array) -> Array:
        eta = np.repeat(start + positions.reshape(-1, 1) / density, len(first), axis=1)
        return likelihood.log_density(outcomes, eta, np.empty((len(eta), 0))).T

    with np.errstate(all="ignore"):
        at_nodes = exact(np.arange(_CELLS)[:, None] + _NODES).reshape(len(first), _CELLS, _TERMS)
        table = np.r_[start, density, _coefficients(at_nodes).ravel()]
        true = exact(_CHECKED)
        which = np.repeat(np.arange(len(true)), len(_CHECKED))
        found, eta = np.empty(true.size), np.tile(start + _CHECKED / density, len(true))
        _look_up(np.array([np.ones(true.size), which]), table, eta, found)
        is_undefined = np.isnan(at_nodes.sum(axis=-1))[:, _CHECKED.clip(0, _CELLS - 1).astype(int)]
        if not _agree(found.reshape(true.shape), true, is_undefined):
            return None
    return FastPath(
        np.ones((1, len(outcome_of))),
        _look_up,
        offset=offset,
        labels=outcome_of[None].astype(float),
        constants=table,
    )


def _coefficients(at_nodes: Array) -> Array:
    """Of each cell, from the highest power down. One with any impossible node is impossible."""
    middle = at_nodes[..., _TERMS // 2, None]
    found = (at_nodes - middle) @ np.linalg.inv(np.vander(_NODES)).T
    found[..., -1:] += middle
    outer = at_nodes[:, [0, -1]]
    slopes = (outer[..., -1] - outer[..., 0]) / (_NODES[-1] - _NODES[0])
    found[:, [0, -1]] = 0.0
    found[:, [0, -1], -2], found[:, [0, -1], -1] = slopes, outer[..., 0] - slopes * _NODES[0]
    found[~np.isfinite(found).all(axis=-1)] = np.r_[np.zeros(_TERMS - 1), -np.inf]
    return np.asarray(found)


def _agree(found: Array, true: Array, is_undefined: Mask) -> bool:
    true = np.where(np.isnan(true), -np.inf, true)
    peak = true.max(axis=1, keepdims=True)
    # Plain arithmetic often ends in 0 * log(0) where an outcome is certain.
    is_certain = (true > peak - _TOLERANCE) & is_undefined
    is_close = np.abs(np.exp(found - peak) - np.exp(true - peak)) <= _TOLERANCE
    return bool((is_close | is_certain).all())


def is_row_wise(likelihood: Likelihood, whole: Response, pooled: Response, group: Indices) -> bool:
    """It is not if it keeps a value for each row among its settings."""
    parameters = likelihood.starting_parameters(np.random.default_rng(0))
    eta = np.full(len(group), likelihood.link_scale(whole, np.zeros(len(group))).location)
    try:
        few = likelihood.log_density(pooled, eta[: len(pooled.y)], parameters)
    except (ValueError, IndexError):
        return False
    return np.allclose(
        few[group], likelihood.log_density(whole, eta, parameters), rtol=1e-12, atol=0
    )
