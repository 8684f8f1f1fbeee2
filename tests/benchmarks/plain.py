"""What a likelihood costs when it is written in plain NumPy, beside the compiled built-in."""

import numpy as np
from attrs import frozen
from scipy.special import gammaln

from monoreg.likelihoods import Bernoulli, Poisson

from .reporting import heading, verdict
from .speed import measure
from .workloads import CURVES, curves


@frozen
class PlainPoisson(Poisson):
    def log_density(self, response, eta, parameters):
        return response.y * eta - np.exp(eta) - gammaln(response.y + 1)

    def fast_path(self, response, offset):
        return None


@frozen
class PlainBernoulli(Bernoulli):
    def log_density(self, response, eta, parameters):
        return response.y * eta - np.logaddexp(0, eta)

    def fast_path(self, response, offset):
        return None


def main(options):
    heading("The built-in's ESS/s over a plain likelihood's, at 50,000 rows")
    for family, plain in (("poisson", PlainPoisson()), ("bernoulli", PlainBernoulli())):
        workload, ratios = curves(family, 50_000), {}
        for name, truth in CURVES.items():
            data = workload.simulate(truth)
            ours, theirs = (
                measure(workload, data, options.repeats, likelihood=each)["ESS/s"]
                for each in (family, plain)
            )
            ratios[name] = ours / theirs
        worst = max(ratios, key=ratios.get)
        verdict(f"{family}, median truth", np.median(list(ratios.values())), at_most=3)
        verdict(f"{family}, worst truth ({worst})", ratios[worst], at_most=3)
