"""A cumulative-logit likelihood for ordered outcomes."""

from itertools import pairwise
from typing import Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

import monoreg
from monoreg.compiled import fast_exp, fast_log, jit
from monoreg.errors import InputError
from monoreg.protocols import (
    Array,
    Effect,
    FastPath,
    Indices,
    Likelihood,
    LinkScale,
    Parameter,
    Response,
    Rng,
)
from monoreg.settings import as_tuple, positive

MONOREG_PROTOCOL = 1


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _log_probability(cuts: Array, level: Indices, eta: Array) -> Array:
    """Of a logistic variable around eta lying between a level's cuts, accurate in both tails."""
    edge = np.full((*cuts.shape[:-1], 1), np.inf)
    below, above = np.append(-edge, cuts, axis=-1), np.append(cuts, edge, axis=-1)
    width = np.log(-np.expm1(below - above))
    width, below, above = (per_level.take(level, axis=-1) for per_level in (width, below, above))
    return width - _softplus(below - eta) - _softplus(eta - above)


@jit(allocates=True, vectorise=True)
def _log_likelihood(statistics: Array, cuts: Array, eta: Array, out: Array) -> None:
    """The same of pooled rows, whose statistics are their number and their level."""
    below, above, width = np.zeros(len(cuts) + 1), np.zeros(len(cuts) + 1), np.ones(len(cuts) + 1)
    for at in range(len(cuts)):
        below[at + 1], above[at] = np.exp(cuts[at]), np.exp(-cuts[at])
        width[at] = -np.expm1(cuts[at - 1] - cuts[at]) if at else 1.0
    rows, levels = statistics[0], statistics[1]
    for row in range(len(out)):  # apart from the look-ups, so that it vectorises
        out[row] = fast_exp(eta[row])
    for row in range(len(out)):
        odds, level = out[row], np.uint32(levels[row])
        out[row] = width[level] * odds / ((odds + below[level]) * (1 + above[level] * odds))
    for row in range(len(out)):
        out[row] = rows[row] * fast_log(max(out[row], 1e-300))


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

    effect = Effect("odds ratio", "probability", is_probability=True)
    outcomes = ("value",)
    reads_repeats = True

    @property
    def categories(self) -> tuple[str, ...]:
        return self.levels

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(f"cut[{low} | {high}]" for low, high in pairwise(self.levels))

    @property
    def parameter_priors(self) -> list[Parameter]:
        return [Parameter(name, lambda gap: -gap / self.gap, low=0) for name in self.levels[1:-1]]

    @property
    def parameter_basis(self) -> Array:
        """From the gaps to the centred cuts."""
        sums = np.tri(len(self.levels) - 1, len(self.levels) - 2, -1)
        return sums - self.centring @ sums

    def resolve(self, response: Response, offset: Array) -> Self:
        if len(response.levels) < 3:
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

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        return FastPath(np.ones((1, len(offset))), _log_likelihood, offset, response.y[None])


def _level_shares(response: Response) -> Array:
    counts = np.bincount(response.y.astype(int), response.repeats, len(response.levels)) + 0.5
    return counts / counts.sum()


@monoreg.hookimpl
def monoreg_likelihoods() -> dict[str, type]:
    return {"ordinal": Ordinal}
