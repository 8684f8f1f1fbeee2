"""Whether an offset is an exposure that lacks its logarithm."""

from __future__ import annotations

import ast
from collections.abc import Iterator

import numpy as np

from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Response
from monoreg.protocols.link import link_of
from monoreg.results.result import Result

from ..arrays import n_draws, spread
from ..columns import evaluated
from ..exposures import is_logged
from ..times import is_survival
from .scores import DRAWS

_ROWS = 20_000
_LEAST_GAIN = 5.0
"""In log-likelihood. Under a right offset, such a gain has a chance of about exp(-5) at most."""


def unlogged_exposures(result: Result) -> Iterator[str]:
    """Compares how well each offset, and its logarithm, share the counts out among the rows."""
    model = result.model
    offsets = [each for each in model.encoder.formula.offsets if not is_logged(each)]
    if not offsets or link_of(model.likelihood) not in ("log", "cloglog") or is_survival(model):
        return
    rows, which = spread(len(model.data), _ROWS), spread(n_draws(result), DRAWS)
    response, design = model.response.take(rows), model.design.take(rows)
    counts = response.y
    if counts.min() < 0 or not counts.any():
        return
    fitted = linear_predictor(result.problem, result.samples, design, which).mean(axis=0)
    for offset in offsets:
        exposure = evaluated(model, offset, model.data)[rows]
        if exposure.min() <= 0:
            continue
        change = np.log(exposure) - exposure
        # The wrong offset may have bent the other terms, so they are also left out.
        better = min(_misfit(response, eta + change) for eta in (fitted, design.offset))
        dispersion = max(1, 2 * better / response.repeats.sum())
        if _misfit(response, fitted) - better > _LEAST_GAIN * dispersion:
            text = ast.unparse(offset.tree)
            yield (
                f"The counts grow in proportion to {offset.text!r}, but offset({text}) makes them "
                f"grow as its exponential, so the rates and the trend are wrong. An offset is on "
                f"the log scale: write offset(log({text}))."
            )


def _misfit(response: Response, eta: Array) -> float:
    """Half the Poisson deviance, at the best intercept of each stratum."""
    counts, eta = response.y * response.repeats, eta + np.log(response.repeats)
    strata = np.zeros(len(eta), np.int64) if response.strata is None else response.strata
    seen, levels = counts > 0, np.full(strata.max() + 1, -np.inf)
    np.logaddexp.at(levels, strata, eta)
    logs = (eta - levels[strata])[seen] + np.log(np.bincount(strata, counts)[strata[seen]])
    return float(counts[seen] @ (np.log(counts[seen]) - logs))
