"""The further runs that some questions need. `monoreg.analysis.reruns` says what each gives."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from monoreg.model.samples import Samples
from monoreg.results.result import Result

from .runs import Runner

_FIRST_BATCH, _MOST_DRAWS = 4000, 256_000
_DRAWS_BUDGET = 5e9
"""In rough nanoseconds, for the batches after the first."""


class Reruns:
    def __init__(self, result: Result) -> None:
        self._problem, self._runner = result.problem, Runner.of(result)
        self._batches: dict[int, Samples] = {}

    def more_draws(self) -> Iterator[Samples]:
        runner = self._runner
        for number in count():
            size = min(_FIRST_BATCH, runner.fitted_draws * 4) * 2**number
            if number and 2 * size > min(_MOST_DRAWS, _DRAWS_BUDGET / runner.draw_cost):
                return
            if number not in self._batches:
                self._batches[number] = runner.fit(self._problem, ("more", number), size).samples
            yield self._batches[number]
