from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import SKIPPED, Block, jit, random_index
from monoreg.priors.increments import Increments
from monoreg.priors.increments.layout import unpack
from monoreg.priors.increments.working import event_count
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Rng

from .hyper import draw_alpha
from .surgery import back_up, insert, remove, settle


@jit
def _step(block: Block, rng: Rng) -> float:
    steps, count = unpack(block.draw, block.settings), event_count(block)
    is_birth = rng.random() < 0.5
    if count == (len(steps.events) if is_birth else 0):
        return SKIPPED
    settings, fewer = steps.settings[0], count if is_birth else count - 1
    rate = settings.fixed_alpha or (settings.alpha_shape + fewer) / (settings.alpha_rate + 1.0)
    log_odds, backed_up = math.log(rate / (fewer + 1)), back_up(block)
    if is_birth:
        log_ratio = insert(block, 1.0 - rng.random(), rng) + log_odds
    else:
        log_ratio = remove(block, random_index(rng, count), rng) - log_odds
    outcome = settle(block, backed_up, log_ratio, rng)
    if outcome > 0.0:
        draw_alpha(steps, event_count(block), rng)
    return outcome


@frozen
class IncrementsBirthDeath(PriorMove):
    """Adds an event at a uniform position, or removes one (Green, "Reversible jump Markov chain
    Monte Carlo computation and Bayesian model determination").

    From K events, a birth's ratio is that of the working likelihood and of the rises' prior, over
    the proposal density of the new rise, times E[alpha | K] / (K + 1). alpha is integrated out,
    and redrawn on acceptance.
    """

    prior = Increments
    step = _step
