"""Whether the outcomes scatter more than outcomes simulated from the fit do."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from monoreg.designs.sets import Sets
from monoreg.model import Model
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Indices, Response, Rng
from monoreg.results.result import Result

from ..arrays import n_draws, parameters
from ..exposures import has_exposure
from ..pointwise import replicates
from ..times import is_survival

_ROWS, _LARGEST_SET, _DRAWS = 3000, 20_000, 120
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
    # Under sampling weights the intervals follow the scatter.
    if response.sampling_weights is not None or not len(rows := _sampled_rows(response, rng)):
        return
    sample = result.on(model.take(rows, frequency=None))
    response, which = sample.model.response, np.linspace(0, n_draws(result) - 1, _DRAWS).astype(int)
    eta = linear_predictor(result.problem, result.samples, sample.model.design, which)
    means = trials[rows] * likelihood.mean(eta, parameters(result, which))
    if response.in_sets:
        sets = Sets.of(likelihood, response)
        means[:, sets.order] = [sets.expected(each)[0] for each in eta[:, sets.order]]
    first, second = ((replicates(sample, which, rng)[0] - means) ** 2 for _ in range(2))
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


def _sampled_rows(response: Response, rng: Rng) -> Indices:
    """Rows as often as their frequency says, and matched sets whole."""
    copies = response.copies.astype(np.int64)
    if response.strata is None:
        picked = rng.choice(copies.sum(), min(copies.sum(), _ROWS), replace=False)
        return np.searchsorted(np.cumsum(copies), np.sort(picked), side="right")
    sizes = np.bincount(response.strata, copies)
    order = rng.permutation(np.flatnonzero(sizes <= _LARGEST_SET))
    taken = order[np.cumsum(sizes[order]) - sizes[order] < _ROWS]
    return np.repeat(np.arange(len(copies)), copies * np.isin(response.strata, taken))


def _has_own_spread(model: Model) -> bool:
    """A law of measurements fits its spread, and need not even have a variance."""
    response, likelihood = model.response, model.likelihood
    is_measured = (response.y % 1).any() or likelihood.measurements(response) is not None
    return bool(likelihood.parameter_names and is_measured)


def _remedy(model: Model) -> str:
    response, wider = model.response, ""
    if strata := model.encoder.formula.strata:
        return (
            f"Look for a missing covariate, or give cluster= the sets of {strata.label} as one "
            "column, for intervals that follow the scatter."
        )
    if response.se is not None:
        return "Add (1 | study), with a column that names each row's study."
    if not model.likelihood.parameter_names and not (response.y % 1).any():
        wider = "negbinomial" if has_exposure(model) else "betabinomial" * (response.kind == "prop")
    start = f"Try likelihood={wider!r}, or look" if wider else "Look"
    return f"{start} for a missing covariate, or for clustered rows, which need (1 | group)."
