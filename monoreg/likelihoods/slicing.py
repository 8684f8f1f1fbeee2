"""A compiled slice sampler, for likelihoods' own parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from monoreg.compiled import jit, random_index
from monoreg.protocols import Rng

_MOST_STEPS, _MOST_SHRINKS = 100, 200


def slice_sampler(log_density: Callable[[float, Any], float]) -> Callable[..., float]:
    """`step(start, width, context, rng)` for the compiled `log_density(x, context)`.

    It steps out, then shrinks (Neal 2003, Slice sampling). `width` must not depend on `start`.
    """

    @jit
    def step(start: float, width: float, context: Any, rng: Rng) -> float:
        level = log_density(start, context) - rng.standard_exponential()
        low = start - width * rng.random()
        high = low + width
        steps_down = random_index(rng, _MOST_STEPS)
        for _ in range(steps_down):
            if not log_density(low, context) > level:
                break
            low -= width
        for _ in range(_MOST_STEPS - 1 - steps_down):
            if not log_density(high, context) > level:
                break
            high += width
        for _ in range(_MOST_SHRINKS):
            candidate = low + (high - low) * rng.random()
            if log_density(candidate, context) >= level:
                return candidate
            low, high = (candidate, high) if candidate < start else (low, candidate)
        return start  # the density is NaN

    return step
