"""Whether another reasonable prior would change the verdict on a trend.

Two things are varied: the prior probability of no trend, between the stated one and a half, and
the size of the rise that the prior expects. For the latter, draws are reweighted by a power of
their total rise, which shifts a roughly log-normal law of that rise by a known factor.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

import numpy as np

from monoreg.model.predictor import term_values
from monoreg.protocols import Array, Draws
from monoreg.results.result import Result

from ..columns import WHOLE, constrained_places
from ..evidence import prior_draws
from ..flatness import flatness

_FACTOR = 4.0
_PRIOR_DRAWS, _FEWEST_DRAWS = 300, 20


def prior_dependence(result: Result) -> Iterator[str]:
    for index, places in groupby(constrained_places(result.model), attrgetter("term")):
        term = result.model.terms[index]
        found = flatness(result, {index: {place.number: WHOLE for place in places}})
        if found.bound or math.isnan(found.factor):
            continue
        after = _log_rises(result, index, result.samples.functions[index])
        before = _log_rises(result, index, prior_draws(result.problem, index, _PRIOR_DRAWS))
        factors = [found.factor]
        if min(len(before), len(after)) >= _FEWEST_DRAWS and before.std() > 0:
            if 1 / 2 < found.factor < 2 and _is_unchanged(before, after):
                yield (
                    f"The data say little about {term.name}: Pr(flat) is {found.probability:.2f} "
                    f"against {found.prior:.2f} before, and the size of any rise is much as the "
                    "prior had it. The answers mostly repeat the prior."
                )
                continue
            power = min(math.log(_FACTOR) / before.var(), 1 / before.std())
            for tilt in (-power, power):
                factors.append(
                    found.factor * np.exp(tilt * after).mean() / np.exp(tilt * before).mean()
                )
        odds = np.outer(factors, [1.0, (1 - found.prior) / found.prior])
        low, high = 1 / (1 + odds.max()), 1 / (1 + odds.min())
        if (low < 0.05 and high > 0.15) or (found.probability > 0.8 and low < 0.4):
            yield (
                f"The evidence for a trend in {term.name} hangs on the prior: Pr(flat) is "
                f"{found.probability:.2g}, and ranges from {low:.2g} to {high:.2g} under priors "
                f"that expect a rise up to {_FACTOR:g} times larger or smaller, or that start from "
                "even odds. Report it with its prior, and refit with another."
            )


def _log_rises(result: Result, term: int, draws: Draws) -> Array:
    """The log of the range along the diagonal of all but the free axes, where there is one."""
    domain = result.model.terms[term].domain
    moves = np.array(domain.monotone) | np.array(domain.shapes, bool)
    diagonal = np.where(moves[:, None], np.linspace(0, 1, 17 if any(domain.shapes) else 2), 0.5)
    rises = np.ptp(term_values(result.problem, term, draws, diagonal), axis=1) / result.problem.unit
    return np.log(rises[rises > 1e-9])


def _is_unchanged(before: Array, after: Array) -> bool:
    """Whether two samples' distribution functions are close everywhere."""
    ranks = np.searchsorted(np.sort(before), np.sort(after)) / len(before)
    return bool(np.abs(ranks - np.linspace(0, 1, len(after))).max() < 0.2)
