from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import ACCEPTED, REJECTED, Block, accept, jit
from monoreg.priors.increments import Increments
from monoreg.priors.increments.layout import Steps, log_prior_of_rises, unpack
from monoreg.priors.increments.working import event_count
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Rng

_SMALLEST = 1e-300


@jit
def draw_alpha(steps: Steps, count: int, rng: Rng) -> None:
    """Step 3, corrected: the events number sum M_j, and the gaps' widths add up to 1."""
    settings = steps.settings[0]
    steps.hyper[0].alpha = settings.fixed_alpha or (
        rng.standard_gamma(settings.alpha_shape + count) / (settings.alpha_rate + 1.0)
    )


@jit
def _propose(rng: Rng, value: float, shape: float, rate: float, count: int) -> tuple[float, float]:
    """A draw from a gamma prior or a step on its log scale, and the log ratio that goes with it."""
    if count == 0 or rng.random() < 0.5:
        return max(rng.standard_gamma(shape) / rate, _SMALLEST), 0.0
    step = 3.0 * rng.standard_normal() / math.sqrt(shape + count)
    proposed = max(value * math.exp(step), _SMALLEST)
    return proposed, shape * step - rate * (proposed - value)


@jit
def update_slope_and_precision(steps: Steps, count: int, rng: Rng) -> float:
    hyper, settings = steps.hyper[0], steps.settings[0]
    current, outcome = log_prior_of_rises(steps, count, 0, count, normalised=True), REJECTED
    for moves_slope in (True, False):
        slope, precision = hyper.slope, hyper.precision
        if moves_slope:
            shape, rate = settings.slope_shape, settings.slope_rate
            hyper.slope, log_ratio = _propose(rng, slope, shape, rate, count)
        else:
            shape, rate = settings.precision_shape, settings.precision_rate
            hyper.precision, log_ratio = _propose(rng, precision, shape, rate, count)
        proposed = log_prior_of_rises(steps, count, 0, count, normalised=True)
        if accept(rng, log_ratio + proposed - current):
            current, outcome = proposed, ACCEPTED
        else:
            hyper.slope, hyper.precision = slope, precision
    return outcome


@jit
def _step(block: Block, rng: Rng) -> float:
    steps, count = unpack(block.draw, block.settings), event_count(block)
    draw_alpha(steps, count, rng)
    return update_slope_and_precision(steps, count, rng)


@frozen
class IncrementsHyper(PriorMove):
    """Draws alpha from its conditional, then takes a Metropolis step in r and one in c.

    Their ratio is that of the jumps' truncated gamma densities, times that of the hyperprior on
    the log scale unless the proposal came from the hyperprior itself.
    """

    stage = "prior"
    prior = Increments
    step = _step
