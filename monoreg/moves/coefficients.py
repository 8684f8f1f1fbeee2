"""The default move for the intercept and the covariates' coefficients."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import ClassVar, Literal

from attrs import frozen

from monoreg.compiled import ACCEPTED, Block, jit, random_index
from monoreg.protocols import Move, Part, Rng


@frozen
class Coefficients(Move):
    """Redraws whitened coefficients from their working law, each with probability `step`.

    That is a Gibbs step, so its ratio is 1; with the kernel's exact correction it amounts to a
    Fisher-scoring proposal (Gamerman, "Sampling from the posterior distribution in generalized
    linear mixed models"). At temper 0 the working law is flat, and one coefficient takes a
    symmetric, heavy-tailed step, which reaches tails that a Gaussian would miss.
    """

    stage: ClassVar[Literal["working"]] = "working"

    def applies_to(self, part: Part) -> bool:
        return part.prior is None

    def stepper(self, part: Part) -> Callable[..., float]:
        return _step


@jit
def _step(block: Block, rng: Rng) -> float:
    residuals, control = block.draw, block.control[0]
    chosen = random_index(rng, len(residuals))
    if control.temper == 0.0:
        residuals[chosen] += 2.0 * rng.standard_normal() * math.exp(0.7 * rng.standard_normal())
        return ACCEPTED
    spread = 1.0 / math.sqrt(control.temper)
    others = control.step - (1.0 - control.step) / max(len(residuals) - 1, 1)
    for index in range(len(residuals)):
        if index == chosen or rng.random() < others:
            residuals[index] = spread * rng.standard_normal()
    return ACCEPTED
