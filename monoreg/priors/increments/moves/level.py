from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import REJECTED, SKIPPED, Block, draw_truncated, jit, random_index
from monoreg.priors.increments import Increments
from monoreg.priors.increments.layout import log_prior_of_rises, unpack
from monoreg.priors.increments.working import event_count, parabola_along
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Rng

from .surgery import back_up, settle

_WALK_SHARE = 0.3


@jit
def _step(block: Block, rng: Rng) -> float:
    steps, count = unpack(block.draw, block.settings), event_count(block)
    if count == 0:
        return SKIPPED
    events, index = steps.events, random_index(rng, count)
    rise, gap = events[index].rise, int(events[index].gap)
    takes_from_next = index + 1 < count and rng.random() < 0.7
    above = int(events[index + 1].gap) if takes_from_next else len(steps.gaps)
    slope, precision = parabola_along(block, events, (gap, gap, above), (0.0, 1.0, -1.0))
    most = events[index + 1].rise if takes_from_next else math.inf
    # A lone rise needs a proper proposal even with no likelihood: a half-normal, as in a birth.
    guessed = 0.0 if takes_from_next else 0.5 * steps.hyper[0].precision + 0.05
    if rng.random() < _WALK_SHARE:
        spread = math.exp(1.5 * rng.standard_normal()) / math.sqrt(precision + 1.0)
        change = spread * rng.standard_normal()
        if not -rise < change < most:
            return REJECTED
        log_ratio = change * (slope - 0.5 * precision * change)
    else:
        change = draw_truncated(rng, slope - guessed * rise, precision + guessed, -rise, most)
        log_ratio = guessed * change * (rise + 0.5 * change)

    backed_up = back_up(block)
    log_ratio -= log_prior_of_rises(steps, count, index, index + 1, normalised=False)
    events[index].rise += change
    if takes_from_next:
        events[index + 1].rise -= change
    log_ratio += log_prior_of_rises(steps, count, index, index + 1, normalised=False)
    return settle(block, backed_up, log_ratio, rng)


@frozen
class IncrementsLevel(PriorMove):
    """Redraws the level after an event, alone or with all later ones, from the working likelihood.

    The ratio is that of the rises' prior, over any half-normal stand-in for it in the proposal.
    Where prior and data pull far apart such draws overshoot, so some steps are a random walk.
    """

    prior = Increments
    step = _step
