"""Scaling of all levels at once."""

from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import ACCEPTED, REJECTED, SKIPPED, Block, accept, jit
from monoreg.priors.changepoints import ChangePoints
from monoreg.priors.changepoints.grid import SCORE, rescale
from monoreg.priors.changepoints.workspace import CURRENT, open_grid, publish
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Rng


@jit
def _step(block: Block, rng: Rng) -> float:
    grid = open_grid(block, CURRENT)
    state = grid.state[0]
    if state.n_cuts == 0:
        return SKIPPED
    information = grid.pull[SCORE] ** 2 / state.curvature if state.curvature > 1e-9 else 0.0
    log_factor = 2.0 * rng.standard_normal() / math.sqrt(3.0 + state.temper * information)
    before = state.log_density
    rescale(grid, math.exp(log_factor))
    if not accept(rng, state.log_density - before + (state.n_cells - 1) * log_factor):
        rescale(grid, math.exp(-log_factor))
        return REJECTED
    publish(block, grid)
    return ACCEPTED


@frozen
class GridScale(PriorMove):
    """Multiply the N levels by c, which in a fine grid they could do only slowly one by one.

    log c is normal, with a width that scaling does not change. The ratio is
    c^(N - 1) pi(new) / pi(old), where pi is the levels' prior times the working likelihood: a
    group move (Liu and Sabatti 2000).
    """

    prior = ChangePoints
    step = _step
