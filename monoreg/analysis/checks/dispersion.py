"""Whether the outcomes scatter more than outcomes simulated from the fit do."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from monoreg.model import Model
from monoreg.model.predictor import linear_predictor
from monoreg.results.result import Result

from ..arrays import n_draws, parameters
from ..exposures import has_exposure
from ..times import is_survival

_ROWS, _DRAWS = 3000, 120
_LEAST_RATIO, _MOST_CHANCE = 1.25, 0.01


def overdispersion(result: Result) -> Iterator[str]:
    """A posterior predictive check of Pearson's statistic, on a sample of the rows.

    The protocol gives no variances, so they come from a second, independent set of replicates.
    """
    model, response, likelihood = result.model, result.model.response, result.model.likelihood
    trials = np.ones_like(response.y) if response.trials is None else response.trials
    is_binary = likelihood.effect.is_probability and trials.max() <= 1
    if is_survival(model) or likelihood.categories or is_binary or _has_own_spread(model):
        return
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(trials))[:_ROWS])
    response = response.take(rows)
    which = np.linspace(0, n_draws(result) - 1, _DRAWS).astype(np.int64)
    eta = linear_predictor(result.problem, result.samples, model.design.take(rows), which)
    own = parameters(result, which)
    means = trials[rows] * likelihood.mean(eta, own)
    pairs = list(zip(eta, own, strict=True))
    first, second = (
        (np.array([likelihood.simulate(response, *pair, rng).y for pair in pairs]) - means) ** 2
        for _ in range(2)
    )
    variances = first.mean(axis=0)
    if not 0 < variances.sum() < np.inf:
        return
    # One event where next to none is expected would otherwise decide the matter.
    variances += min(variances.mean(), 0.1) * (response.se is None)
    observed = ((response.y - means) ** 2 / variances).sum(axis=1)
    replicated = (second / variances).sum(axis=1)
    chance = np.mean(replicated >= observed[:, None])
    if chance <= _MOST_CHANCE and observed.mean() >= _LEAST_RATIO * replicated.mean():
        yield (
            f"Overdispersion: {response.label!r} varies about the fit "
            f"{observed.mean() / replicated.mean():.1f} times as much as the likelihood allows, so "
            "intervals are too narrow and the evidence for a trend is overstated. " + _remedy(model)
        )


def _has_own_spread(model: Model) -> bool:
    """A law of measurements fits its spread, and need not even have a variance."""
    response, likelihood = model.response, model.likelihood
    is_measured = (response.y % 1).any() or likelihood.measurements(response) is not None
    return bool(likelihood.parameter_names and is_measured)


def _remedy(model: Model) -> str:
    response, wider = model.response, ""
    if response.se is not None:
        return "Add (1 | study), with a column that names each row's study."
    if not model.likelihood.parameter_names and not (response.y % 1).any():
        wider = "negbinomial" if has_exposure(model) else "betabinomial" * (response.kind == "prop")
    start = f"Try likelihood={wider!r}, or look" if wider else "Look"
    return f"{start} for a missing covariate, or for clustered rows, which need (1 | group)."
