"""What a question may ask of the sampler, beyond the fit's own draws. `Fit` supplies it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from monoreg.model.samples import Samples
from monoreg.results.result import Result


class Reruns(Protocol):
    """Further runs. The fit's seed fixes each, and none is made twice."""

    def more_draws(self) -> Iterator[Samples]:
        """Ever larger batches from the same posterior, for as long as they are affordable."""


def reruns_of(result: Result) -> Reruns | None:
    return getattr(result, "reruns", None)
