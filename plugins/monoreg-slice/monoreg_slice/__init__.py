"""A slice-sampling move for the intercept and the covariates' coefficients."""

from collections.abc import Callable

import numpy as np
from attrs import field, frozen

import monoreg
from monoreg.compiled import ACCEPTED
from monoreg.protocols import ChainView, Move, Part
from monoreg.settings import positive

MONOREG_PROTOCOL = 1
MOST_SHRINKS = 100


@frozen
class Slice(Move):
    """Updates each coefficient in turn by shrinking an interval (Neal 2003, "Slice sampling").

    The interval is `width` of the functions' units long, and is placed at random around the
    current value. Each point of the slice within it then reaches each other with equal chance.
    """

    width: float = field(default=4.0, validator=positive)

    stage = "exact"

    def applies_to(self, part: Part) -> bool:
        return part.prior is None

    def stepper(self, part: Part) -> Callable[[ChainView, Part], float]:
        return self._step

    def _step(self, chain: ChainView, part: Part) -> float:
        rng, current = chain.rng, chain.coefficients
        density = chain.log_density(current)
        for direction in self.width * chain.unit * np.eye(len(current)):
            level = density - rng.standard_exponential()
            high = rng.random()
            low = high - 1
            for _ in range(MOST_SHRINKS):
                distance = rng.uniform(low, high)
                candidate = current + distance * direction
                if (found := chain.log_density(candidate)) >= level:
                    current, density = candidate, found
                    break
                low, high = (distance, high) if distance < 0 else (low, distance)
        chain.coefficients = current
        return ACCEPTED


@monoreg.hookimpl
def monoreg_moves() -> dict[str, type]:
    return {"slice": Slice}
