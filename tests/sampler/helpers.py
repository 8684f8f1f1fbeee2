import numpy as np

from monoreg.results.mixing import mcse


def estimate(draws):
    """The mean of (chain, draw, ...) draws, and its Monte Carlo error."""
    draws = np.asarray(draws, float)
    columns = draws.reshape(*draws.shape[:2], -1)
    errors = [mcse(columns[..., index]) for index in range(columns.shape[-1])]
    return draws.mean(axis=(0, 1)), np.reshape(errors, draws.shape[2:])


def is_flat(fit, ranges, term=0):
    problem = fit.problem
    domain, draws = problem.model.terms[term].domain, fit.samples.functions[term]
    return problem.priors[term].is_flat(domain, draws, ranges).reshape(fit.samples.shape)
