"""How a likelihood's mean follows from its linear predictor."""

from __future__ import annotations

from collections.abc import Callable
from statistics import NormalDist
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from .arrays import Array

if TYPE_CHECKING:
    from .likelihood import Likelihood

Link = Literal["identity", "log", "logit", "probit", "cloglog", "other"]
"""The function of the mean that equals eta, up to a constant that the parameters may set."""

_INVERSES: dict[Link, Callable[[Array], Array]] = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": lambda eta: 1 / (1 + np.exp(-eta)),
    "probit": np.vectorize(NormalDist().cdf),
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
_PROBES = np.array([-3.0, -1.1, -0.3, 0.4, 1.3])


def link_of(likelihood: Likelihood) -> Link:
    """The link that a resolved likelihood declares, or else the one that its `mean` follows."""
    if isinstance(likelihood.link, str) and likelihood.link in get_args(Link):
        return likelihood.link
    if likelihood.categories:
        return "other"
    with np.errstate(all="ignore"):
        means = likelihood.mean(
            _PROBES.copy(), likelihood.sample_parameters(np.random.default_rng(0))
        )
        for link, inverse in _INVERSES.items():
            shift = {"identity": means, "log": np.log(means)}.get(link, _PROBES)[0] - _PROBES[0]
            if np.allclose(means, inverse(_PROBES + shift), rtol=1e-7, atol=0):
                return link
    return "other"
