"""Birth and death of a change point."""

from __future__ import annotations

import math

import numpy as np
from attrs import frozen

from monoreg.compiled import ACCEPTED, REJECTED, SKIPPED, Block, accept, jit, random_index
from monoreg.priors.changepoints import ChangePoints
from monoreg.priors.changepoints.grid import Grid, assess, sum_of
from monoreg.priors.changepoints.layout import PROPOSE, first_cut, pool_entry
from monoreg.priors.changepoints.workspace import (
    CANDIDATE,
    CURRENT,
    adopt,
    open_grid,
    place_of,
    publish,
    renumber,
    restore,
)
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Array, Rng

from .cuts import (
    BIRTH,
    DEATH,
    Cut,
    describe,
    hand_over,
    lower_cell,
    pick_cut,
    regrid,
    upper_share,
)
from .inserting import can_insert, insert, remove
from .redrawing import redraw
from .splitting import merge, split

_BY_SLAB = 0.5
"""The chance that a birth picks a slab first, which finds crowded stretches of a skewed axis."""
_SPLIT_COLUMNS = 1.5
"""Where insertion applies too, a slab of n columns is split with the chance 1.5 / (1.5 + n).
Splits suit plentiful data, but are seldom accepted in a large slab."""
_MOST_STEPS = 200


@jit
def _step(block: Block, rng: Rng) -> float:
    current = open_grid(block, CURRENT)
    for _ in range(_MOST_STEPS):
        outcome = _jump(block, rng, current, open_grid(block, CANDIDATE))
        if pool_entry(block.settings, current.state[0].n_cuts).allowed:
            if outcome == ACCEPTED:
                publish(block, current)
            return outcome
    restore(block, stale=True)
    return REJECTED


@jit(inline=True)
def _jump(block: Block, rng: Rng, current: Grid, candidate: Grid) -> float:
    is_birth = rng.random() < 0.5
    if current.state[0].n_cuts == (current.options[0].max_cuts if is_birth else 0):
        return SKIPPED
    coarse, fine = (current, candidate) if is_birth else (candidate, current)
    cut = _new_cut(rng, current) if is_birth else pick_cut(rng, current)
    if not cut.low < cut.position < cut.high:
        return REJECTED
    change = BIRTH if is_birth else DEATH
    regrid(current, candidate, cut, change)
    if is_birth:
        _divide_sums(block, fine, cut)
    else:
        _join_sums(fine, coarse, cut)

    if current.options[0].strategy != PROPOSE:
        log_proposal = -redraw(rng, current, candidate, cut, 1 + is_birth, draw=True)
        if not assess(candidate, from_rises=False):
            return REJECTED
        log_proposal += redraw(rng, candidate, current, cut, 2 - is_birth, draw=False)
    elif can_insert(coarse, cut) and rng.random() < 1 / (1 + _SPLIT_COLUMNS / cut.n_columns):
        log_proposal = insert(rng, coarse, fine, cut) if is_birth else remove(fine, coarse, cut)
    else:
        share = upper_share(fine, cut)
        if not is_birth:
            merge(fine, coarse, cut, share)
            if not assess(coarse, from_rises=False):
                return REJECTED
        log_proposal = -change * split(rng, coarse, fine, cut, share, is_birth)
        if math.isnan(log_proposal) or (is_birth and not assess(fine, from_rises=False)):
            return REJECTED

    log_ratio = candidate.state[0].log_density - current.state[0].log_density + log_proposal
    if not accept(rng, log_ratio + change * _log_birth_odds(block.settings, coarse, cut)):
        return REJECTED
    place, top = place_of(block, cut.axis, cut.position), len(block.weight)
    renumber(block, cut.axis, top if is_birth else place, place if is_birth else top)
    adopt(current, candidate)
    return ACCEPTED


@jit(inline=True)
def _new_cut(rng: Rng, grid: Grid) -> Cut:
    axis, position = random_index(rng, grid.options[0].n_axes), rng.random()
    count, start = int(grid.cuts[axis]), first_cut(grid.cuts, grid.options[0].n_axes, axis)
    slab, by_slab = 0, rng.random() < _BY_SLAB
    if by_slab:
        slab = random_index(rng, count + 1)
    else:
        while slab < count and grid.cuts[start + slab] <= position:
            slab += 1
    cut = describe(grid, axis, slab, position, exists=False)
    if by_slab:
        position = cut.low + position * (cut.high - cut.low)
    return Cut(axis, slab, position, cut.low, cut.high, cut.stride, cut.n_columns)


@jit(inline=True)
def _log_birth_odds(settings: Array, coarse: Grid, cut: Cut) -> float:
    """The part of a birth's log ratio that is free of the levels."""
    n_cuts, count, width = coarse.state[0].n_cuts, coarse.cuts[cut.axis], cut.high - cut.low
    odds = 1.0 / (1.0 - _BY_SLAB + _BY_SLAB / ((count + 1.0) * width))
    if coarse.options[0].even_spacing:
        odds *= (4.0 * count + 6.0) * (cut.position - cut.low) * (cut.high - cut.position) / width
    pool = pool_entry(settings, n_cuts + 1).log_weight - pool_entry(settings, n_cuts).log_weight
    return pool + math.log(odds)


@jit(inline=True)
def _divide_sums(block: Block, fine: Grid, cut: Cut) -> None:
    """Empty the new slab with fewer points, then hand it those points from the other."""
    low, high = place_of(block, cut.axis, cut.low), len(block.weight)
    if cut.slab + 1 < fine.cuts[cut.axis]:
        high = place_of(block, cut.axis, cut.high)
    place = place_of(block, cut.axis, cut.position)
    from_low = place - low < high - place
    for column in range(cut.n_columns):
        emptied = lower_cell(fine, cut, column) + (0 if from_low else cut.stride)
        for statistic in range(len(fine.pull)):
            fine.sums[np.uint64(emptied * len(fine.pull) + statistic)] = 0.0
    hand_over(block, fine, cut, low if from_low else high, place)


@jit(inline=True)
def _join_sums(fine: Grid, coarse: Grid, cut: Cut) -> None:
    width = len(fine.pull)
    for column in range(cut.n_columns):
        merged, upper = lower_cell(coarse, cut, column), lower_cell(fine, cut, column) + cut.stride
        for statistic in range(width):
            coarse.sums[np.uint64(merged * width + statistic)] += sum_of(fine, upper, statistic)


@frozen
class GridBirthDeath(PriorMove):
    """Add or remove a change point: move 1 of Arjas and Saarela, a reversible jump (Green 1995).

    A birth picks an axis and a position s, with density g(s); a death picks any of the K + 1
    change points. A birth is accepted with the ratio

        p(K + 1) / p(K)  *  spacing / g(s)  *  pi(fine) / pi(coarse)  *  q(coarse) / q(fine),

    and a death with its inverse. pi is the levels' prior times the working likelihood, and q the
    density of the proposed levels over any Jacobian: see `inserting` and `splitting` for "propose",
    and `redrawing` for the other strategies. `spacing` is 1, or for even spacing
    2 (2 k + 3) (s - a) (b - s) / (b - a), with k other cuts on the axis and neighbours a and b.

    If p(K) rules the new K out, the move goes on until K is allowed. A reversible chain that is
    watched only on some states is reversible, and stays so if long excursions are undone.
    """

    prior = ChangePoints
    step = _step
