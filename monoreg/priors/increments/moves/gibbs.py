"""The sweep of Dunson, "Bayesian Isotonic Regression for Discrete Outcomes", section 2.5."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from attrs import frozen

from monoreg.compiled import ACCEPTED, jit
from monoreg.intercepts import LogGamma
from monoreg.priors.increments import Increments
from monoreg.priors.increments.jumps import draw_jump, jump_log_normaliser
from monoreg.priors.increments.layout import HYPER_LENGTH, Steps, jump_shape, pack, unpack
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Array, ChainView, Part, Rng

from .hyper import draw_alpha, update_slope_and_precision


@jit
def _sweep_gaps(
    steps: Steps, events: Array, expected: Array, jumps: Array, prob_flat: Array, rng: Rng
) -> None:
    """Step 2. `events` and `expected` are sums over the knots from j up."""
    hyper, grown = steps.hyper[0], 0.0
    for gap in range(1, len(jumps)):
        shape, rate = jump_shape(steps, gap), hyper.precision
        exposure = expected[gap] * math.exp(grown - jumps[gap])
        width = steps.gaps[gap].end - steps.gaps[gap - 1].end
        log_odds = math.log(math.expm1(hyper.alpha * width)) - jump_log_normaliser(shape, rate)
        log_odds += jump_log_normaliser(shape + events[gap], rate + exposure)
        prob_flat[gap] = 1.0 / (1.0 + math.exp(min(log_odds, 700.0)))
        grown -= jumps[gap]
        rises = rng.random() >= prob_flat[gap]
        jumps[gap] = draw_jump(rng, shape + events[gap], rate + exposure) if rises else 0.0
        grown += jumps[gap]


@frozen
class Gibbs(PriorMove):
    """The paper's sweep with its corrections: exact, but slow, as it visits every gap in turn.

    Step 1 is conjugate under a `LogGamma` intercept. Otherwise the intercept is left, like the
    covariates of step 4, to the coefficients' move.
    """

    stage = "exact"
    needs = frozenset({"poisson_form"})
    prior = Increments

    def stepper(self, part: Part) -> Callable[..., float]:
        assert part.prior is not None
        assert part.domain is not None
        return partial(self._step, part.prior.program(part.domain).settings)

    def _step(self, settings: Array, chain: ChainView, part: Part) -> float:
        rng, draw = chain.rng, chain.draw(part)
        _, *per_knot = chain.poisson_form(part)
        events, expected = (values[::-1].cumsum()[::-1].copy() for values in per_knot)

        if isinstance(prior := chain.intercept_prior, LogGamma):
            coefficients = chain.coefficients
            exposure = expected[0] * math.exp(-coefficients[0])
            intercept = LogGamma(prior.shape + events[0], prior.rate + exposure).sample(rng)
            expected *= math.exp(intercept - coefficients[0])
            chain.coefficients = np.r_[intercept, coefficients[1:]]

        steps = unpack.py_func(draw, settings)
        knots, gaps = steps.gaps["end"], steps.events["gap"].astype(int)
        jumps = np.bincount(gaps, steps.events["rise"], len(knots)).astype(float)
        prob_flat = np.ones(len(knots))
        _sweep_gaps(steps, events, expected, jumps, prob_flat, rng)

        counts = self.update_alpha(steps, jumps > 0, prob_flat, rng)
        draw = pack(draw[:HYPER_LENGTH], knots, jumps, counts, rng)
        update_slope_and_precision(unpack.py_func(draw, settings), int(counts.sum()), rng)
        chain.set_draw(part, draw)
        return ACCEPTED

    def update_alpha(self, steps: Steps, rising: Any, prob_flat: Array, rng: Rng) -> Any:
        """Step 3: draws the counts M_j, which it returns, and then alpha.

        M_j is Poisson(alpha delta_j), positive where the gap rises. The paper instead uses the
        conditional `prob_flat` of step 2 and leaves out the widths, which is wrong.
        """
        means = steps.hyper[0].alpha * np.diff(steps.gaps["end"], prepend=0.0)
        counts = np.zeros(len(rising), int)
        counts[rising] = positive_poisson(means[rising], rng)
        draw_alpha(steps, int(counts.sum()), rng)
        return counts


def positive_poisson(means: Array, rng: Rng) -> Any:
    """A first arrival given that there is one, and then the arrivals in the time that is left."""
    first = -np.log1p(rng.random(len(means)) * np.expm1(-means))
    return 1 + rng.poisson(np.maximum(means - first, 0.0))
