"""What a question may ask of the sampler, beyond the fit's own draws. `Fit` supplies it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from monoreg.model.samples import Samples
from monoreg.protocols import Array, Mask, Points, Ranges
from monoreg.results.result import Result

_BATCHES = 20


class Estimate(NamedTuple):
    value: float
    error: float
    """The Monte Carlo standard error."""

    @classmethod
    def of_mean(cls, series: Array | Mask) -> Estimate:
        """By batch means."""
        means = [batch.mean() for batch in np.array_split(series, min(_BATCHES, len(series)))]
        return cls(float(series.mean()), float(np.std(means) / math.sqrt(max(len(means) - 1, 1))))

    @classmethod
    def of_odds(cls, flat: Mask) -> Estimate:
        """The natural log odds against a flat draw, in a series that has both kinds."""
        share, error = cls.of_mean(flat)
        return cls(math.log((1 - share) / share), error / (share * (1 - share)))


class NullScore(NamedTuple):
    """Of a function's values at some points, where it is 0."""

    points: Points
    score: Array
    information: Array
    weight: Array
    """Each point's information before anything else is estimated."""


class Reruns(Protocol):
    """Further runs. The fit's seed fixes each, and none is made twice. `ranges` are by term."""

    @property
    def draw_cost(self) -> float:
        """In rough nanoseconds, from sizes alone."""

    def more_draws(self, missing: Callable[[], float]) -> Iterator[Samples]:
        """Batches from the same posterior, while they are affordable and some draws are `missing`.
        That is asked before each batch, and sets its size."""

    def informs(self, ranges: Mapping[int, Ranges]) -> bool:
        """Whether the data lie at more than one position of some stretch."""

    def apart(self, ranges: Mapping[int, Ranges]) -> Result | None:
        """The fit in which each term spans only its stretch, beside an independent one for the rest
        of the axis. None if a prior cannot serve a part of its axis."""

    def log_odds(self, ranges: Mapping[int, Ranges], quick: bool) -> Estimate | None:
        """The natural log of the posterior odds against whole axes being flat. A `quick` one may
        have a larger error."""

    def null_scores(self, ranges: Mapping[int, Ranges]) -> Mapping[int, NullScore]:
        """Of each term, where all are flat along those whole axes."""


def reruns_of(result: Result) -> Reruns | None:
    return getattr(result, "reruns", None)
