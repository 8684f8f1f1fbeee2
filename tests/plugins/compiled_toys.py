"""The staircase, compiled. Each of its last three settings spoils the move by a factor."""

import math

import numpy as np
from attrs import frozen

from monoreg.compiled import (
    ACCEPTED,
    REJECTED,
    SKIPPED,
    accept,
    jit,
    random_index,
    working_log_likelihood,
)
from monoreg.protocols import Move, Program
from tests.plugins.toys import MOST_STEPS, Staircase


@jit
def evaluate(draw, settings, points, out):
    for point in range(len(out)):
        out[point] = 0.0
        for at in range(0, len(draw), 2):
            out[point] += draw[at + 1] * (draw[at] <= points.values[0, point])


@jit
def log_likelihood(block, length):
    evaluate(block.draw[:length], block.settings, block.points, block.scratch)
    return block.settings[3] * working_log_likelihood(block, block.scratch)


@jit
def jump(block, rng):
    draw, old = block.draw, block.control[0].length
    rate = block.settings[0] * block.settings[1]
    if rng.random() < 0.5:
        if old == len(draw):
            return SKIPPED
        draw[old], draw[old + 1] = rng.random(), block.settings[2] * rng.standard_exponential()
        new, log_ratio = old + 2, math.log(rate / (old / 2 + 1))
    else:
        if old == 0:
            return SKIPPED
        new, log_ratio, at = old - 2, math.log(old / 2 / rate), 2 * random_index(rng, old // 2)
        for part in range(2):
            draw[at + part], draw[new + part] = draw[new + part], draw[at + part]
    if not accept(rng, log_ratio + log_likelihood(block, new) - log_likelihood(block, old)):
        return REJECTED
    block.control[0].length = new
    return ACCEPTED


@frozen
class Stairs(Staircase):
    birth: float = 1.0
    heights: float = 1.0
    likelihood: float = 1.0

    def program(self, domain):
        settings = np.array([self.rate, self.birth, self.heights, self.likelihood])
        return Program(evaluate, 2 * MOST_STEPS, settings, scratch=lambda points, _: points)

    def default_moves(self, domain):
        return [(Jump(), 1.0)]


@frozen
class Jump(Move):
    stage = "working"

    def applies_to(self, part):
        return isinstance(part.prior, Stairs)

    def stepper(self, part):
        return jump
