from __future__ import annotations

from attrs import frozen

from monoreg.compiled import ACCEPTED, Block, jit
from monoreg.priors.moves import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.layout import HEADER_LENGTH, header_of
from monoreg.priors.ramps.settings import law_of
from monoreg.priors.ramps.working import shape_count, shape_length
from monoreg.protocols import Rng


@jit
def _step(block: Block, rng: Rng) -> float:
    law, total = law_of(block.settings), 0.0
    for height in block.draw[HEADER_LENGTH : block.control[0].length : shape_length(block)]:
        total += height
    rate = rng.standard_gamma(law.height_shape + shape_count(block)) / (law.height_rate + total)
    header_of(block.draw).height_rate = max(rate, 1e-100)
    return ACCEPTED


@frozen
class RampsScale(PriorMove):
    """Draws the heights' exponential rate from its gamma conditional."""

    stage = "prior"
    prior = Ramps
    step = _step
