"""A cumulative-logit likelihood for ordered outcomes, in plain NumPy."""

from itertools import pairwise
from typing import Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

import monoreg
from monoreg.errors import InputError
from monoreg.protocols import Array, Effect, Indices, Likelihood, LinkScale, Response, Rng
from monoreg.settings import as_tuple, positive

MONOREG_PROTOCOL = 1
_BOLD_SHARE = 0.2


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _log_probability(cuts: Array, level: Indices, eta: Array) -> Array:
    """Of a logistic variable around eta lying between a level's cuts, accurate in both tails."""
    edge = np.full((*cuts.shape[:-1], 1), np.inf)
    below, above = np.append(-edge, cuts, axis=-1), np.append(cuts, edge, axis=-1)
    width = np.log(-np.expm1(below - above))
    width, below, above = (per_level.take(level, axis=-1) for per_level in (width, below, above))
    return width - _softplus(below - eta) - _softplus(eta - above)


@frozen
class Ordinal(Likelihood):
    """logit Pr(y is above level k) = eta - cut[k]: proportional odds (McCullagh 1980,
    "Regression Models for Ordinal Data").

    The gaps between neighbouring cuts are independent exponentials. The model has an intercept,
    so the cuts are centred: their mean is 0, weighted by what the data say about each.

    Args:
        gap: The prior mean of a gap. By default 6 / (levels - 1), so that the cuts span the usual
            range of a logistic variable.
        levels: The outcome's labels, from low to high. They are read from the data.
        centring: The cuts' weights in their mean, likewise.
    """

    gap: float | None = field(default=None, validator=optional(positive))
    levels: tuple[str, ...] = field(default=(), converter=as_tuple)
    centring: tuple[float, ...] = field(default=(), converter=as_tuple)

    reads_repeats = True
    effect = Effect("odds ratio", "probability", is_probability=True)

    @property
    def categories(self) -> tuple[str, ...]:
        return self.levels

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(f"cut[{low} | {high}]" for low, high in pairwise(self.levels))

    def resolve(self, response: Response, offset: Array) -> Self:
        if response.kind != "value" or len(response.levels) < 3:
            raise InputError(
                f"The ordinal likelihood needs three or more ordered levels, which "
                f"{response.label!r} does not have. List them from low to high, as in "
                "ordered(grade, 'low', 'mid', 'high') or ordered(score, 1, 2, 3), or use an "
                "ordered categorical column. For two levels, use likelihood='bernoulli'."
            )
        gap = self.gap or 6 / (len(response.levels) - 1)
        if self.levels == response.levels and len(self.centring) == len(self.levels) - 1:
            return evolve(self, gap=gap)
        # These weights make the gaps nearly uncorrelated with the intercept.
        shares = _level_shares(response)
        below = np.cumsum(shares)[:-1]
        weights = below * (1 - below) * (shares[:-1] + shares[1:])
        centring = (weights / weights.sum()).tolist()
        return evolve(self, gap=gap, levels=response.levels, centring=centring)

    def link_scale(self, response: Response, offset: Array) -> LinkScale:
        below = np.cumsum(_level_shares(response))[:-1]
        return LinkScale(
            float(
                np.log((1 - below) / below) @ self.centring
                - np.average(offset, weights=response.repeats)
            )
        )

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        return _log_probability(parameters, response.y.astype(int), eta)

    def mean(self, eta: Array, parameters: Array) -> Array:
        levels = np.arange(parameters.shape[-1] + 1)
        return np.exp(_log_probability(parameters[..., None, :], levels, eta[..., None]))

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        return evolve(response, y=np.searchsorted(parameters, rng.logistic(eta)).astype(float))

    def sample_parameters(self, rng: Rng) -> Array:
        return self._cuts(self._mean_gap * rng.standard_exponential(len(self.levels) - 2))

    def update_parameters(
        self, response: Response, eta: Array, parameters: Array, rng: Rng
    ) -> Array:
        """A random-walk Metropolis step on each gap's logarithm, whose Jacobian is the gap."""

        def log_target(gaps: Array) -> float:
            log_prior = np.sum(np.log(gaps) - gaps / self._mean_gap)
            return log_prior + self.log_density(response, eta, self._cuts(gaps)) @ response.repeats

        gaps = np.diff(parameters)
        current = log_target(gaps)
        # A gap is known as well as its level's count. Some steps are bolder, for a poor start.
        counts = np.bincount(response.y.astype(int), response.repeats, len(self.levels))[1:-1]
        power = np.minimum(rng.random(len(gaps)) / _BOLD_SHARE, 1)
        for index, step in enumerate(rng.normal(0, 2 / np.sqrt(counts + 1.0) ** power)):
            candidate = gaps.copy()
            candidate[index] *= np.exp(step)
            if (proposed := log_target(candidate)) - current > -rng.standard_exponential():
                gaps, current = candidate, proposed
        return self._cuts(gaps)

    @property
    def _mean_gap(self) -> float:
        assert self.gap is not None, "resolve fixes the gap"
        return self.gap

    def _cuts(self, gaps: Array) -> Array:
        cuts = np.concatenate([[0.0], np.cumsum(gaps)])
        return cuts - cuts @ self.centring


def _level_shares(response: Response) -> Array:
    counts = np.bincount(response.y.astype(int), response.repeats, len(response.levels)) + 0.5
    return counts / counts.sum()


@monoreg.hookimpl
def monoreg_likelihoods() -> dict[str, type]:
    return {"ordinal": Ordinal}
