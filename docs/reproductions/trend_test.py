"""A generalised linear model's test for trend, as a method of a study."""

import numpy as np
from scipy.special import ndtr

from monoreg.likelihoods import Bernoulli
from monoreg.study import Estimate


def score_test(data, task):
    """The one-sided score test of a zero slope; for 0/1 outcomes, Cochran and Armitage's."""
    x, y = data["x"].to_numpy(), data["y"].to_numpy()
    x = x - x.mean()
    variance = y.var() if isinstance(task.likelihood, Bernoulli) else y.mean()
    return Estimate(p_flat=ndtr(-(x @ y) / np.sqrt(variance * (x @ x))) if variance else 1.0)
