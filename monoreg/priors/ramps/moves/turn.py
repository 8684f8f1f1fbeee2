from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import ACCEPTED, SKIPPED, Block, accept, copy_into, jit, reflect
from monoreg.priors.moves import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.layout import header_of
from monoreg.priors.ramps.settings import law_of
from monoreg.priors.ramps.turns import at_quantile, quantile_of
from monoreg.priors.ramps.working import basis_of, shape_count
from monoreg.protocols import Part, Rng

from .edits import back_up, can_back_up, replace, undo


@jit
def _step(block: Block, rng: Rng) -> float:
    basis, count, header = basis_of(block), shape_count(block), header_of(block.draw)
    law = law_of(block.settings)
    if not can_back_up(basis, count):
        return SKIPPED
    quantile = rng.random()
    if law.turn_share and rng.random() < 0.85:
        size = 0.3 * math.exp(-basis.tuning[0].log_sharpness * rng.random())
        quantile = reflect(quantile_of(law, header, rng) + size * rng.standard_normal(), 0.0, 1.0)
    turn, turn_rank = at_quantile(block.settings, quantile)
    if turn == header.turn:
        return SKIPPED
    length = back_up(block)
    header.turn, header.turn_rank = turn, turn_rank
    log_ratio, backwards = 0.0, rng.random() < 0.5
    for index in range(count):
        slot = count - 1 - index if backwards else index
        copy_into(basis.shapes[count], basis.shapes[slot])
        log_ratio += replace(block, basis, count, slot, -math.inf, rng)
        if log_ratio == -math.inf:
            break
    return ACCEPTED if accept(rng, log_ratio) else undo(block, length, rng)


@frozen
class RampsTurn(PriorMove):
    """Moves the turn of a valley or a peak, or reverses a function that may go either way.

    The proposal keeps the turn's prior. Each shape is then replaced by its image about the new
    turn, as in `RampsReshape`, and the ratio is the product of those replacements' ratios. Taking
    the shapes forwards or backwards at random makes the reverse path as likely.
    """

    prior = Ramps
    step = _step

    def applies_to(self, part: Part) -> bool:
        return (
            super().applies_to(part) and part.domain is not None and not all(part.domain.monotone)
        )
