from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import SKIPPED, Block, jit, random_index, reflect
from monoreg.priors.increments import Increments
from monoreg.priors.increments.layout import unpack
from monoreg.priors.increments.working import event_count
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Rng

from .surgery import back_up, insert, remove, settle


@jit
def _step(block: Block, rng: Rng) -> float:
    count = event_count(block)
    if count == 0:
        return SKIPPED
    index = random_index(rng, count)
    reach = math.exp(-5.0 * rng.random() ** 2) / (1 + count)
    position = unpack(block.draw, block.settings).events[index].position
    position = reflect(position + reach * rng.standard_normal(), 0.0, 1.0)
    backed_up = back_up(block)
    log_ratio = remove(block, index, rng)
    return settle(block, backed_up, log_ratio + insert(block, position, rng), rng)


@frozen
class IncrementsShift(PriorMove):
    """Moves an event by a reflected random walk, and refits the levels on both sides of it.

    It is a death followed by a birth, and its ratio is the product of theirs: the walk is
    symmetric and the number of events stays the same.
    """

    prior = Increments
    step = _step
