"""The talk's unconstrained proposals: each affected cell gets a level of its own estimate.

Its N(log(d / w), 1 / d) is here the cell's working Gaussian, given the intercept and covariates
that suit the old grid. A pseudo-count at the old grid's mean level serves cells with no events.
"""

from __future__ import annotations

import math

from monoreg.compiled import jit
from monoreg.priors.changepoints.grid import WEIGHT, Grid, residual, sum_of
from monoreg.protocols import Rng

from .cuts import Cut, lower_cell

PSEUDO_COUNT = 1.0


@jit
def redraw(rng: Rng, old: Grid, new: Grid, cut: Cut, n_slabs: int, draw: bool) -> float:
    """Draw the new grid's levels in one slab or two, or read them. Gives their log density."""
    levels, temper = new.levels, old.state[0].temper
    centre, log_density = 0.0, 0.0
    for level in old.levels[: old.state[0].n_cells]:
        centre += level / old.state[0].n_cells
    for column in range(cut.n_columns):
        for slab in range(n_slabs):
            cell = lower_cell(new, cut, column) + slab * cut.stride
            precision = temper * max(sum_of(new, cell, WEIGHT), 0.0) + PSEUDO_COUNT
            mean = centre + temper * residual(new, cell, centre, old.pull) / precision
            if draw:
                levels[cell] = mean + rng.standard_normal() / math.sqrt(precision)
            log_density += 0.5 * math.log(precision / (2 * math.pi))
            log_density -= 0.5 * precision * (levels[cell] - mean) ** 2
    return log_density
