"""Shift of a change point."""

from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import ACCEPTED, REJECTED, SKIPPED, Block, accept, jit, reflect
from monoreg.priors.changepoints import ChangePoints
from monoreg.priors.changepoints.grid import log_likelihood, project
from monoreg.priors.changepoints.layout import first_cut
from monoreg.priors.changepoints.workspace import CURRENT, open_grid, place_of, renumber
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Rng

from .cuts import hand_over, pick_cut, take_back


@jit
def _step(block: Block, rng: Rng) -> float:
    grid = open_grid(block, CURRENT)
    if grid.state[0].n_cuts == 0:
        return SKIPPED
    cut = pick_cut(rng, grid)
    reach = 0.6 * (cut.high - cut.low) * math.exp(-rng.standard_exponential())
    position = reflect(cut.position + reach * rng.standard_normal(), cut.low, cut.high)
    if not cut.low < position < cut.high:
        return REJECTED
    old_place = place_of(block, cut.axis, cut.position)
    new_place = place_of(block, cut.axis, position)
    before = log_likelihood(grid)
    hand_over(block, grid, cut, old_place, new_place)
    project(grid)
    log_ratio = change = log_likelihood(grid) - before
    if grid.options[0].even_spacing:
        log_ratio += math.log((position - cut.low) * (cut.high - position))
        log_ratio -= math.log((cut.position - cut.low) * (cut.high - cut.position))
    if not accept(rng, log_ratio):
        take_back(block, grid, cut, old_place, new_place)
        project(grid)
        return REJECTED
    renumber(block, cut.axis, old_place, new_place)
    at = first_cut(grid.cuts, grid.options[0].n_axes, cut.axis) + cut.slab
    grid.cuts[at] = block.draw[at] = position
    grid.state[0].log_density += change
    return ACCEPTED


@frozen
class GridShift(PriorMove):
    """Move a change point s between its neighbours a and b: move 2 of Arjas and Saarela.

    The step is a symmetric random walk whose scale is random too. The talk also redraws both
    slabs' levels; here they stay, so only the points between s and s' count and no order is broken.
    The ratio is the working likelihood's, times (s' - a) (b - s') / ((s - a) (b - s)) under even
    spacing.
    """

    prior = ChangePoints
    step = _step
