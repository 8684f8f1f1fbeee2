"""Equations (6) to (11) of Dunson, "Bayesian Isotonic Regression for Discrete Outcomes".

Rises occur at a rate alpha ~ Gamma(alpha_shape, alpha_rate) along an axis of length `width`.
A `share` is the part of the axis that a range covers. All take arrays as well as numbers.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def prob_null(alpha_shape: Any, alpha_rate: Any, width: Any = 1.0) -> Any:
    """(6): the prior probability of no rise over a width."""
    return np.exp(-alpha_shape * np.log1p(np.divide(width, alpha_rate)))


def elicit_alpha_rate(prob_null: Any, alpha_shape: Any, width: Any = 1.0) -> Any:
    """(6) solved for b_alpha."""
    with np.errstate(over="ignore"):  # a rate too small to represent is 0
        return width / np.expm1(-np.log(prob_null) / alpha_shape)


def bonferroni_alpha(prob_null: Any, width: Any = 1.0) -> Any:
    """(7): the fixed rate under which ranges are independent."""
    return -np.log(prob_null) / width


def bonferroni_prob_local_null(share: Any, prob_null: Any) -> Any:
    """The prior probability of a flat range under (7): the upper bound of Theorem 1."""
    return np.power(prob_null, share)


def prob_local_null(share: Any, prob_null: Any, alpha_shape: Any) -> Any:
    """(8): the prior probability of a flat range."""
    return np.exp(-alpha_shape * np.log1p(share / elicit_alpha_rate(prob_null, alpha_shape)))


def prob_local_null_exponential(share: Any, prob_null: Any) -> Any:
    """(9): (8) when `alpha_shape` is 1."""
    return prob_local_null(share, prob_null, 1.0)


def local_null_dependence(share: Any, other_share: Any, prob_null: Any, alpha_shape: Any) -> Any:
    """(10): the factor by which one flat range makes another, disjoint one likelier to be flat."""
    one, other, both = (
        prob_local_null(part, prob_null, alpha_shape)
        for part in (share, other_share, share + other_share)
    )
    return both / (one * other)


def equal_null_dependence(share: Any, prob_null: Any, alpha_shape: Any) -> Any:
    """(11): (10) for ranges of equal width."""
    return local_null_dependence(share, share, prob_null, alpha_shape)
