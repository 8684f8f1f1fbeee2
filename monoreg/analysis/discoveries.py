"""False discovery rates from many Bayes factors."""

from __future__ import annotations

import numpy as np

from monoreg.protocols import Array


def false_discovery_rates(log10_factors: Array) -> tuple[Array, float]:
    """For each test, the expected share of true nulls among those with at least its evidence. Also
    the share of true nulls among all. A NaN is left out, and stays.

    A Bayes factor has mean 1 under its null hypothesis. So the most tests whose factors average
    below 1 bound the number of true nulls from above (Wen, "Robust Bayesian FDR control using Bayes
    factors, with applications to multi-tissue eQTL discovery"). One more is counted, so that the
    share is never 0. It takes the place of the prior's own probability of the null.
    """
    known = ~np.isnan(log10_factors)
    factors = 10 ** log10_factors[known].clip(-300, 300)
    ordered, counts = np.sort(factors), np.arange(1, len(factors) + 1)
    share = (np.count_nonzero(np.cumsum(ordered) < counts) + 1) / (len(factors) + 1)
    nulls = share / (share + (1 - share) * ordered)
    rates = np.cumsum(nulls[::-1]) / counts
    found = np.full(len(known), np.nan)
    found[known] = rates[len(factors) - 1 - np.searchsorted(ordered, factors)]
    return found, float(share)
