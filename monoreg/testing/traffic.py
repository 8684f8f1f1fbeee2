"""Counts, step by step, how a compiled move carries functions between classes.

A reversible move carries as many one way as the other. A fault that other proposals all but make
up for leaves the law nearly right, but drives a current round a loop, and that adds up without end.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from monoreg.compiled import Block, copy_into, jit
from monoreg.compiled.pointers import EVALUATE, call_evaluate
from monoreg.model.predictor import anchored_values
from monoreg.protocols import Array, Draws, Indices, Points

from .functions import ROUNDING, Functions

TRAITS = (
    "the share of the axis on which f changes",
    "the sharpness of f",
    "the total change in f",
    "the mean place of the change in f",
)
_CELLS, _CLASSES = 32, 10
_CHANGING_CELLS = (0, 1, 2, 4, 8, 12, 17, 24, 31)
"""The most in each class. Steps and narrow rises are too rare to get classes by quantiles."""


class Traffic(NamedTuple):
    evaluate: int
    """0 if nothing is to be counted."""
    points: Points
    cuts: Array
    """Shape (traits, classes - 1)."""
    values: Array
    traits: Array
    classes: Indices
    """Of the last draw, per trait. Then that draw's length."""
    last: Array
    in_run: Array
    """Shape (traits, classes, classes): the steps from one class to another."""
    totals: Array
    """Over all runs, the sums of the net steps, of their squares, and of the steps both ways."""


def _blank(evaluate: int, points: Points, cuts: Array, capacity: int) -> Traffic:
    shape = len(TRAITS), _CLASSES, _CLASSES
    return Traffic(
        evaluate,
        points,
        cuts,
        np.zeros(_CELLS + 1),
        np.zeros(len(TRAITS)),
        np.zeros(len(TRAITS) + 1, np.int64),
        np.zeros(capacity),
        np.zeros(shape),
        np.zeros((3, *shape)),
    )


NO_TRAFFIC = _blank(0, Points(np.empty((0, 0)), np.empty((0, 0))), np.empty((0, 0)), 0)


def traffic_of(functions: Functions, pilot: Draws) -> Traffic:
    """Flat functions have a class of their own. The others are equally likely in the pilot."""
    domain, program = functions.domain, functions.program
    points = domain.points(np.tile(np.linspace(0, 1, _CELLS + 1), (domain.n_axes, 1)))
    traits = np.zeros((len(pilot), len(TRAITS)))
    for values, row in zip(anchored_values(program, pilot, points), traits, strict=True):
        _describe(values, row)
    varied = np.vstack([traits[traits[:, 0] > 0], np.ones(len(TRAITS))])
    inner = np.quantile(varied, np.linspace(0, 1, _CLASSES)[1:-1], axis=0, method="lower")
    # Ties, as among single steps, must not be parted by rounding.
    cuts = np.vstack([np.zeros(len(TRAITS)), inner * (1 - 1e-6)]).T.copy()
    cuts[0] = (np.array(_CHANGING_CELLS) + 0.5) / _CELLS
    return _blank(EVALUATE.address(program.evaluate), points, cuts, program.capacity)


@jit
def _describe(values: Array, traits: Array) -> None:
    cells = changing = largest = whole = moment = 0.0
    for cell in range(len(values) - 1):
        change, cells = abs(values[cell + 1] - values[cell]), cells + 1
        changing += change > ROUNDING * (1 + abs(values[cell]))
        largest, whole, moment = max(largest, change), whole + change, moment + cells * change
    if changing:
        traits[0], traits[1] = changing / cells, largest / whole
        traits[2], traits[3] = whole, moment / (whole * cells)
    else:
        traits[0] = traits[1] = traits[2] = traits[3] = 0.0


@jit
def _classify(traffic: Traffic, block: Block, counted: float) -> None:
    draw = block.draw[: block.control[0].length]
    copy_into(traffic.last, draw)
    traffic.classes[-1] = len(draw)
    call_evaluate(traffic.evaluate, (draw, block.settings, traffic.points, traffic.values))
    _describe(traffic.values, traffic.traits)
    for trait in range(len(traffic.traits)):
        new = 0
        for cut in traffic.cuts[trait]:
            new += traffic.traits[trait] > cut
        traffic.in_run[trait, traffic.classes[trait], new] += counted
        traffic.classes[trait] = new


@jit(inline=True)
def arrive(traffic: Traffic, block: Block) -> None:
    """At the start of a run."""
    if traffic.evaluate:
        _classify(traffic, block, 0.0)


@jit(inline=True)
def follow(traffic: Traffic, block: Block) -> None:
    """After each step."""
    if traffic.evaluate:
        length = block.control[0].length
        has_changed = length != traffic.classes[-1]
        for at in range(length):
            has_changed |= block.draw[at] != traffic.last[at]
        if has_changed:
            _classify(traffic, block, 1.0)


@jit
def close_run(traffic: Traffic, is_kept: bool) -> None:
    """Only whole runs are independent."""
    in_run, totals = traffic.in_run, traffic.totals
    for trait in range(len(in_run) if traffic.evaluate else 0):
        for high in range(_CLASSES):
            for low in range(high):
                up, down = is_kept * in_run[trait, low, high], is_kept * in_run[trait, high, low]
                totals[0, trait, low, high] += up - down
                totals[1, trait, low, high] += (up - down) ** 2
                totals[2, trait, low, high] += up + down
                in_run[trait, low, high] = in_run[trait, high, low] = 0.0
