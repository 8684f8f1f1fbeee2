"""What a likelihood costs when it is written in plain NumPy, beside the compiled built-in."""

from collections.abc import Callable

import numpy as np
from attrs import frozen
from scipy import stats
from scipy.special import gammaln

from monoreg.protocols import Effect, Likelihood, LinkScale, Parameter

from .reporting import heading, verdict
from .speed import measure
from .workloads import CURVES, curves


@frozen
class Plain(Likelihood):
    density: Callable
    effect = Effect("difference", "mean", is_ratio=False)

    def link_scale(self, response, offset):
        return LinkScale(0.0, 1.0)

    def log_density(self, response, eta, parameters):
        return self.density(response.y, eta, parameters[..., :1])

    def simulate(self, response, eta, parameters, rng):
        raise NotImplementedError

    def mean(self, eta, parameters):
        return eta

    def measurements(self, response):
        return None


@frozen
class Scaled(Plain):
    parameter_priors = (Parameter("scale", stats.lognorm(1).logpdf, low=0),)


def negative_binomial(y, eta, r):
    constant = gammaln(y + r) - gammaln(r) - gammaln(y + 1) + r * np.log(r)
    return constant + y * eta - (y + r) * np.log(r + np.exp(eta))


PLAIN = {
    "poisson": Plain(lambda y, eta, _: y * eta - np.exp(eta) - gammaln(y + 1)),
    "bernoulli": Plain(lambda y, eta, _: y * eta - np.logaddexp(0, eta)),
    "gaussian": Scaled(lambda y, eta, sd: -0.5 * ((y - eta) / sd) ** 2 - np.log(2.5066283 * sd)),
    "negbinomial": Scaled(negative_binomial),
}


def main(options):
    heading("The built-in's ESS/s over a plain likelihood's, at 50,000 rows")
    for family, plain in PLAIN.items():
        workload, ratios = curves(family, 50_000), {}
        for name in ("linear", "step", "gompertz"):
            data = workload.simulate(CURVES[name])
            ours, theirs = (
                measure(workload, data, options.repeats, likelihood=each)["ESS/s"]
                for each in (family, plain)
            )
            ratios[name] = ours / theirs
        worst = max(ratios, key=ratios.get)
        verdict(f"{family}, median truth", np.median(list(ratios.values())), at_most=3)
        verdict(f"{family}, worst truth ({worst})", ratios[worst], at_most=3)
