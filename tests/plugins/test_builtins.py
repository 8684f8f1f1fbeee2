"""Every built-in component passes the kit: briefly on one seed, and on twenty under `slow`."""

import pytest

from monoreg.likelihoods import Bernoulli, BetaBinomial, Gaussian, Hazard
from monoreg.priors import ChangePoints, Increments, LogGamma, Ramps
from monoreg.registry import registry
from monoreg.testing import check_likelihood, check_move, check_prior

CHECKS = {"likelihood": check_likelihood, "prior": check_prior, "move": check_move}
TWO, MIXED = ["mono(x1, x2)"], ["mono(free(x1), x2)"]
JOINT = Ramps(prob_null=0.05, alpha_shape=3, height=(3, 1), joint_share=0.5)
MEANS = {"outcome": "means(amount, sd, trials)"}
FEW_CUTS = {"pool": (4, 3, 2, 1, 1)}

DEFAULTS = {
    name: (kind, name, {})
    for (kind, name), entry in registry().entries.items()
    if entry.distribution == "monoreg" and registry().name_of(entry.component()) == name
}
VARIANTS = {
    "bernoulli-latent": ("likelihood", Bernoulli(latent="poisson"), {}),
    "probit": ("likelihood", Bernoulli(link="probit"), {}),
    "cloglog": ("likelihood", Bernoulli(link="cloglog"), {}),
    "betabinomial-probit": ("likelihood", BetaBinomial(link="probit"), {}),
    "gaussian-power": ("likelihood", Gaussian(variance="power"), {}),
    "gaussian-groups": ("likelihood", Gaussian(variance="groups"), MEANS),
    "gaussian-estimates": ("likelihood", "gaussian", {"outcome": "estimate(amount, se)"}),
    "lognormal-means": ("likelihood", "lognormal", MEANS),
    "hazard-free": ("likelihood", Hazard(spread=2.5, cuts=(0.5, 1.0)), {}),
    "increments-bonferroni": ("prior", Increments(rate="bonferroni", prob_null=0.2), {}),
    "increments-guess": ("prior", Increments(guess=lambda x: 0.3 * x**0.5), {}),
    "ramps-busy": ("prior", Ramps(prob_null=0.1, alpha_shape=2, height=(3, 1)), {"terms": TWO}),
    **{
        f"{move}-joint": ("move", move, {"prior": JOINT, "terms": ["mono(x1, x2, x3)"]})
        for move in ("ramps_reshape", "ramps_nudge", "ramps_split_merge")
    },
    "changepoints-even": ("prior", ChangePoints(spacing="even"), {"terms": TWO}),
    "changepoints-reject": ("prior", ChangePoints(monotonicity="reject"), {"terms": MIXED}),
    **{
        f"changepoints-normal-{strategy}": (
            "prior",
            ChangePoints(levels="normal", monotonicity=strategy, **FEW_CUTS),
            {"terms": TWO},
        )
        for strategy in ("propose", "reject", "filter")
    },
    "gibbs-conjugate": ("move", "gibbs", {"likelihood": "poisson", "intercept": LogGamma(3, 2)}),
    "coefficients-loggamma": ("move", "coefficients", {"intercept": LogGamma(1, 1)}),
}
CASES = DEFAULTS | VARIANTS


@pytest.mark.parametrize("case", CASES)
def test_conforms(case):
    kind, component, options = CASES[case]
    CHECKS[kind](component, replicates=2000, **options)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 21))
@pytest.mark.parametrize("case", CASES)
def test_conforms_in_full_on_many_seeds(case, seed):
    kind, component, options = CASES[case]
    CHECKS[kind](component, seed=seed, **options)
