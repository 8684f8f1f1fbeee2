"""Domains, small tables, and comparisons within Monte Carlo error."""

import numpy as np
import pandas as pd

import monoreg
from monoreg.protocols import Domain
from monoreg.results.mixing import mcse

# Of the several hundred comparisons, one would pass 4.5 standard errors in about 1 run in 300.
LIMIT = 4.5


def domain_of(*monotone):
    count, knots = len(monotone), np.linspace(0, 1, 5)
    names = tuple(f"x{axis}" for axis in range(count))
    return Domain(names, monotone, (False,) * count, (knots,) * count, (knots,) * count)


def term_of(*monotone):
    axes = [f"x{axis}" if rises else f"free(x{axis})" for axis, rises in enumerate(monotone)]
    return f"mono({', '.join(axes)})"


def table(rows, seed=0):
    """Axes that span [0, 1], so that raw values are positions, and a rising count."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({f"x{axis}": rng.permutation(np.linspace(0, 1, rows)) for axis in range(4)})
    return data.assign(y=rng.poisson(np.exp(0.8 * data.x0 + 0.6 * (data.x1 > 0.5))))


def fit(monotone, data, prior, **options):
    options = {"likelihood": "poisson", "seed": 1, "n_jobs": 1, "progress": False} | options
    return monoreg.fit(f"y ~ {term_of(*monotone)}", data, prior=prior, **options)


def unpack_draw(draw, n_axes):
    """The cuts on each axis, and the levels with one dimension per axis."""
    counts = draw[:n_axes].astype(int)
    *cuts, levels = np.split(draw[n_axes:], np.cumsum(counts))
    return cuts, levels.reshape(counts + 1)


def grids(result):
    n_axes = result.model.terms[0].domain.n_axes
    return [unpack_draw(draw, n_axes) for draw in result.samples.functions[0]]


def z_score(result, values, expected, expected_error=0.0):
    """How many standard errors a mean over the draws lies from where it should."""
    values = np.reshape(values, result.samples.shape).astype(float)
    # An event that is rare has too few draws to show its own error.
    is_event = np.isin(values, [0, 1]).all()
    floor = np.sqrt(expected * (1 - expected) / values.size) if is_event else 0.0
    error = np.hypot(max(mcse(values), floor), expected_error)
    return abs(values.mean() - expected) / max(error, 1e-12)
