"""The further runs that some questions need. `monoreg.analysis.reruns` says what each gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from monoreg.analysis.reruns import Estimate, NullScore
from monoreg.model.samples import Samples
from monoreg.protocols import Ranges
from monoreg.results.result import Result

from ..fitting import blas_limit
from .costs import sweep_cost
from .runs import Runner
from .variants import Function, cut, with_functions

_USUAL_BATCH, _MOST_DRAWS = 4000, 250_000
_BATCH_SIZES = 2 ** np.arange(-1, 6, 0.5)
"""As multiples of the usual one. They are few, so that questions share their batches."""
_FEWEST_APART, _MOST_APART = 600, 4000
_BATCHES_BUDGET, _APART_BUDGET = 5e9, 1.5e8
"""In rough nanoseconds: for the batches of one question, and for the draws of one stretch."""

T = TypeVar("T")


class Reruns:
    def __init__(self, result: Result) -> None:
        self._problem, self._runner = result.problem, Runner.of(result)
        self._known: dict[Any, Any] = {}

    @cached_property
    def draw_cost(self) -> float:
        return sweep_cost(self._problem) * self._runner.thinning

    def _once(self, purpose: Any, make: Callable[[int], T]) -> T:
        """`make` takes a seed."""
        if purpose not in self._known:
            with blas_limit(self._problem):
                self._known[purpose] = make(self._runner.seed_for(purpose))
        return self._known[purpose]

    def more_draws(self, missing: Callable[[], float]) -> Iterator[Samples]:
        usual = min(_USUAL_BATCH, self._runner.fitted_draws)
        unused = [round(usual * multiple) for multiple in _BATCH_SIZES]
        room = max(min(_MOST_DRAWS, _BATCHES_BUDGET / self.draw_cost), usual)
        while (wanted := missing()) > 0 and (sizes := [size for size in unused if size <= room]):
            size = next((size for size in sizes if size >= wanted), sizes[-1])
            unused.remove(size)
            room -= size
            yield self._once(("more", size), partial(self._runner.fit, self._problem, size)).samples

    def informs(self, ranges: Mapping[int, Ranges]) -> bool:
        return any(
            Function.of(self._problem, term)
            .moved(axis, partial(np.clip, a_min=low, a_max=high))
            .varies(axis)
            for term, axis, low, high in _listed(ranges)
        )

    def apart(self, ranges: Mapping[int, Ranges]) -> Result | None:
        def run(seed: int) -> Result | None:
            if (functions := cut(self._problem, ranges)) is None:
                return None
            draws = int(np.clip(_APART_BUDGET / self.draw_cost, _FEWEST_APART, _MOST_APART))
            return self._runner.fit(with_functions(self._problem, functions), draws, seed)

        return self._once(("apart", _listed(ranges)), run)

    def log_odds(self, ranges: Mapping[int, Ranges], quick: bool) -> Estimate | None:
        from .odds import log_odds

        # Both take one seed, so that they agree unless the quick one is too rough.
        seed = self._runner.seed_for(_listed(ranges))
        run = partial(log_odds, self._problem, _axes(ranges), quick, seed)
        return self._once(("odds", quick, _listed(ranges)), lambda _: run())

    def null_scores(self, ranges: Mapping[int, Ranges]) -> Mapping[int, NullScore]:
        from .scores import null_scores

        run = partial(null_scores, self._problem, _axes(ranges))
        return self._once(("null", _listed(ranges)), run)


def _listed(ranges: Mapping[int, Ranges]) -> tuple[tuple[int, int, float, float], ...]:
    return tuple(
        (int(term), int(axis), float(low), float(high))
        for term, own in ranges.items()
        for axis, (low, high) in own.items()
    )


def _axes(ranges: Mapping[int, Ranges]) -> dict[int, list[int]]:
    return {term: list(own) for term, own in ranges.items()}
