"""Shift of a change point."""

from __future__ import annotations

import math
from collections.abc import Callable

from attrs import frozen

from monoreg.compiled import ACCEPTED, REJECTED, SKIPPED, Block, accept, jit, reflect
from monoreg.priors.changepoints.grid import assess
from monoreg.priors.changepoints.layout import PROPOSE
from monoreg.priors.changepoints.workspace import CANDIDATE, CURRENT, adopt, open_grid, publish
from monoreg.protocols import Part, Rng

from .base import GridMove
from .cuts import SHIFT, hand_over, lower_cell, pick_cut, place_of, regrid, renumber, upper_share
from .redrawing import redraw
import os
_REACH = float(os.environ.get("REACH", 0.3))
_KEEP = float(os.environ.get("KEEP", 1.0))


@frozen
class GridShift(GridMove):
    """Move a change point between its neighbours a and b: move 2 of Arjas and Saarela.

    The step is a symmetric random walk whose scale is random too. Under "propose" the two slabs
    keep their gaps and their weighted mean, a translation with Jacobian 1; under the other
    strategies they are redrawn with density q. The ratio is

        spacing  *  pi(new) / pi(old)  *  q(old) / q(new),

    where pi is the levels' prior times the working likelihood. `spacing` is 1, or for even
    spacing (s' - a) (b - s') / ((s - a) (b - s)).
    """

    def stepper(self, part: Part) -> Callable[..., float]:
        return _step


@jit
def _step(block: Block, rng: Rng) -> float:
    current, candidate = open_grid(block, CURRENT), open_grid(block, CANDIDATE)
    if current.state[0].n_cuts == 0:
        return SKIPPED
    cut = pick_cut(rng, current)
    reach = _REACH * (cut.high - cut.low) * math.exp(-rng.standard_exponential())
    position = reflect(cut.position + reach * rng.standard_normal(), cut.low, cut.high)
    if not cut.low < position < cut.high:
        return REJECTED
    regrid(current, candidate, cut, position, SHIFT)
    old_place, new_place = place_of(block, cut.axis, cut.position), place_of(block, cut.axis, position)
    hand_over(block, candidate, cut, old_place, new_place)

    log_ratio, redraws = 0.0, current.options[0].strategy != PROPOSE
    if redraws:
        log_ratio -= redraw(rng, current, candidate, cut, 2, redraws)
    else:
        levels = candidate.levels
        lost = _KEEP * (upper_share(current, cut, cut.position) - upper_share(candidate, cut, position))
        for column in range(cut.n_columns):
            lower = lower_cell(candidate, cut, column)
            lift = lost * (levels[lower + cut.stride] - levels[lower])
            levels[lower] += lift
            levels[lower + cut.stride] += lift
    if not assess(candidate):
        return REJECTED
    if redraws:
        log_ratio += redraw(rng, candidate, current, cut, 2, not redraws)
    if current.options[0].even_spacing:
        log_ratio += math.log((position - cut.low) * (cut.high - position))
        log_ratio -= math.log((cut.position - cut.low) * (cut.high - cut.position))
    if not accept(rng, log_ratio + candidate.state[0].log_density - current.state[0].log_density):
        return REJECTED
    renumber(block, cut.axis, old_place, new_place)
    adopt(current, candidate)
    publish(block, current)
    return ACCEPTED
