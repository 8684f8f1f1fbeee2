"""Monte Carlo comparisons, and follow-up data that is split by brute force."""

import numpy as np
import pandas as pd

from monoreg.model.predictor import term_values


def mean_and_error(values):
    """Of (chain, draw, ...), by ten batch means per chain."""
    values = np.asarray(values, dtype=float)
    batches = np.concatenate([part.mean(axis=1) for part in np.array_split(values, 10, axis=1)])
    return values.mean(axis=(0, 1)), batches.std(axis=0, ddof=1) / np.sqrt(len(batches))


def weighted_mean_and_error(values, log_weights):
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    assert 1 / (weights @ weights) > 500, "importance sampling is no reference here"
    mean = weights @ values
    return mean, np.sqrt(weights**2 @ (values - mean) ** 2)


def distance(first, second):
    """The largest difference between two (mean, error) pairs, in standard errors."""
    error = np.hypot(first[1], second[1]) + 1e-12
    return np.max(np.abs(first[0] - second[0]) / error)


def people(seed, n, *, digits=None):
    """Delayed entry, and a hazard that rises with attained age and with x."""
    rng = np.random.default_rng(seed)
    age, x, z = rng.integers(50, 60, n), rng.integers(0, 4, n), rng.integers(0, 2, n)
    entry = rng.integers(0, 3, n) * rng.integers(0, 2, n)
    level = 0.05 * np.exp(0.12 * (age + entry - 55) + 0.25 * x + 0.4 * z)
    onset = entry + np.log1p(0.12 * rng.standard_exponential(n) / level) / 0.12
    end = np.minimum(rng.uniform(3, 14, n), 8)
    exit = np.minimum(onset, end)
    if digits is not None:
        exit = np.ceil(exit * 10**digits) / 10**digits
    columns = {"entry": entry, "exit": exit, "event": 1 * (onset <= end)}
    return pd.DataFrame({**columns, "age": age, "x": x, "z": z, "g": rng.choice(["a", "b"], n)})


def split_by_hand(problem, row, start, stop):
    """The ends of the stretches of one row's follow-up that cross no edge of any lattice."""
    model = problem.model
    times = [[start, stop], model.likelihood.baseline(np.ones(1))[0]]
    for term, placement in zip(model.terms, model.design.placements, strict=True):
        for axis, origins in placement.origins.items():
            clock = term.axes[axis].clock
            times.append((clock.edges - origins[row]) * clock.per)
    times = np.unique(np.concatenate(times))
    return times[((times > start + 1e-9) & (times < stop - 1e-9)) | np.isin(times, [start, stop])]


def log_hazard_by_hand(problem, samples, row, times):
    """Shape (draws, times), at times that lie on no edge."""
    model, design = problem.model, problem.model.design
    coefficients = np.concatenate(samples.coefficients)
    cuts, logs = model.likelihood.baseline(np.concatenate(samples.parameters))
    firsts = np.append(0, np.flatnonzero(np.isinf(cuts)) + 1)
    stratum = 0 if design.strata is None else design.strata[row]
    pieces = firsts[stratum] + np.digitize(times, np.split(cuts, firsts[1:])[stratum])
    eta = logs[:, pieces] + design.offset[row]
    eta += (coefficients @ np.append(1, design.covariates[:, row]))[:, None]
    for index, (term, placement) in enumerate(zip(model.terms, design.placements, strict=True)):
        if placement.active[row]:
            positions = np.repeat(placement.positions[:, [row]], len(times), axis=1)
            for axis, origins in placement.origins.items():
                clock = term.axes[axis].clock
                cells = np.digitize(origins[row] + times / clock.per, clock.edges[1:-1])
                positions[axis] = clock.positions[cells]
            factor = 1 if placement.times is None else placement.times[row]
            eta += factor * term_values(problem, index, samples.functions[index], positions)
    return eta


def log_likelihood_by_hand(problem, samples):
    """Shape (draws, rows)."""
    response, columns = problem.model.response, []
    for row, (start, stop) in enumerate(zip(response.entry, response.exit, strict=True)):
        ends = split_by_hand(problem, row, start, stop)
        eta = log_hazard_by_hand(problem, samples, row, (ends[1:] + ends[:-1]) / 2)
        columns.append(response.y[row] * eta[:, -1] - np.exp(eta) @ np.diff(ends))
    return np.column_stack(columns)
