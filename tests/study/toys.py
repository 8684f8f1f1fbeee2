"""Scenarios and methods whose performance is known in closed form."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from monoreg.study import Estimate

ROWS = 25
X = np.linspace(-1, 1, ROWS)


def line(seed, slope=0.0):
    noise = np.random.default_rng(seed).normal(size=ROWS)
    return pd.DataFrame({"x": X, "y": slope * X + noise, "f": slope * X})


def constant(data, task, shift=0.0):
    """The mean of y with its exact interval, and the exact one-sided test of the slope."""
    value = np.full(ROWS, data["y"].mean() + shift)
    half = ndtri((1 + task.level) / 2) / np.sqrt(ROWS)
    p_value = ndtr(-(X @ data["y"]) / np.sqrt(X @ X))
    return Estimate(value, value - half, value + half, p_value, ess=10, converged=True, seconds=2)


def fragile(data, task):
    if data["y"].iloc[0] > 0:
        raise ZeroDivisionError("a positive first row")
    return constant(data, task)
