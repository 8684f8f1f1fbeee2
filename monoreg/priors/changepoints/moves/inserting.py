"""Monotone proposals for the `rises` prior: a slab of rises is inserted, or removed.

Every other rise stays, so the later levels make room and no bound can be broken. The new rises
come from their prior given the others. That leaves little but the likelihood to decide, however
many cells a slab has, which is why these births do not die out as axes are added.

All levels are then scaled by a factor c that restores the function's size. As c does not change
when the old and new rises are scaled together, the Jacobian is c^(N - 1) for N cells in the fine
grid.
"""

from __future__ import annotations

import math

from monoreg.compiled import jit
from monoreg.priors.changepoints.grid import Grid, assess, rescale
from monoreg.priors.changepoints.layout import is_monotone
from monoreg.protocols import Rng

from .cuts import Cut, lower_cell


@jit(inline=True)
def can_insert(coarse: Grid, cut: Cut) -> bool:
    """Whether the cut has rises, and the coarse grid has some to give it a size."""
    options, monotone_cuts = coarse.options[0], 0.0
    for axis in range(options.n_axes):
        monotone_cuts += coarse.cuts[axis] * is_monotone(options, axis)
    return not options.normal_levels and is_monotone(options, cut.axis) and monotone_cuts > 0.0


@jit(inline=True)
def insert(rng: Rng, coarse: Grid, fine: Grid, cut: Cut) -> float:
    """Give the upper slab new rises. Returns the log of the Jacobian over their density."""
    rate = rng.standard_gamma(coarse.state[0].rate_shape) / coarse.state[0].rate_rate
    total = 0.0
    for column in range(cut.n_columns):
        rise = rng.standard_exponential() / rate
        fine.rises[lower_cell(fine, cut, column) + cut.stride] = rise
        total += rise
    return _log_ratio(coarse, fine, cut, total, _rebuild(fine, coarse))


@jit(inline=True)
def remove(fine: Grid, coarse: Grid, cut: Cut) -> float:
    """The reverse of `insert`, for a coarse grid that holds the lower slab's rises."""
    total = 0.0
    for column in range(cut.n_columns):
        total += fine.rises[lower_cell(fine, cut, column) + cut.stride]
    factor = _rebuild(coarse, fine)
    return -_log_ratio(coarse, fine, cut, factor * total, 1 / factor)


@jit(inline=True)
def _size(grid: Grid) -> float:
    """The function's norm under the working likelihood or, without data, the rises' scale."""
    state = grid.state[0]
    scale = state.shrinkage * state.total_rise / (state.n_cells - state.n_roots)
    return math.sqrt(state.temper * max(state.curvature, 0.0) + scale**2)


@jit
def _rebuild(new: Grid, old: Grid) -> float:
    assess(new, from_rises=True)
    factor = _size(old) / _size(new)
    rescale(new, factor)
    return factor


@jit(inline=True)
def _log_ratio(coarse: Grid, fine: Grid, cut: Cut, total: float, factor: float) -> float:
    shape, rate = coarse.state[0].rate_shape, coarse.state[0].rate_rate
    log_density = math.lgamma(shape + cut.n_columns) - math.lgamma(shape)
    log_density += shape * math.log(rate) - (shape + cut.n_columns) * math.log(rate + total)
    return (fine.state[0].n_cells - 1) * math.log(factor) - log_density
