"""The kit must pass sound components, and catch each planted fault with the right words."""

import math
from functools import partial

import numpy as np
import pytest
from attrs import define, evolve, field, frozen
from scipy.special import gammaln

import monoreg
from monoreg.api.targets import target_of
from monoreg.compiled import ACCEPTED, jit
from monoreg.kernel.schedule import schedule_moves
from monoreg.likelihoods import Bernoulli, Poisson
from monoreg.moves import Gibbs
from monoreg.priors import Ramps
from monoreg.priors.increments.moves.gibbs import positive_poisson
from monoreg.priors.increments.moves.hyper import draw_alpha
from monoreg.protocols import Move
from monoreg.survival.tables import Tables
from monoreg.testing import CheckFailure, check_likelihood, check_move, check_prior
from monoreg.testing.examples import CLOCKED, MILD_PRIOR, example_problem
from monoreg.testing.joint import check_joint_law
from tests.plugins.toys import BirthDeath, Gamma, Redraw, Staircase, Stretch

check_toy_move = partial(check_move, prior=Staircase(), terms=["mono(x1)"], replicates=1500)
check_toy_prior = partial(check_prior, terms=["mono(x1)"], replicates=1500)
check_toy_likelihood = partial(check_likelihood, replicates=4000)
FAULTS = []


def caught(check, words):
    def plant(component):
        component = frozen(component)
        FAULTS.append(pytest.param(check, component, words, id=component.__name__))
        return component

    return plant


@caught(check_toy_move, "MissingJacobian does not keep the prior")
class MissingJacobian(Stretch):
    def log_correction(self, old, new):
        return 0.0


@caught(check_toy_move, "MissingHastingsTerm does not keep the prior")
class MissingHastingsTerm(Redraw):
    def log_correction(self, old, new):
        return 0.0


@caught(check_toy_move, "WrongBirthRatio does not keep the prior: .* went from")
class WrongBirthRatio(BirthDeath):
    def log_odds(self, count, rate):
        return math.log(rate / (count + 2))


@caught(check_toy_move, "the posterior at temper 0.35")
class IgnoresTheTemper(Stretch):
    def log_likelihood(self, block, values):
        return super().log_likelihood(block, values) / (block.control[0].temper or 1)


@caught(check_toy_move, "is not reversible for the prior")
class OneWayDrift(Stretch):
    """It keeps the prior, but only ever turns the steps one way round."""

    def propose(self, draw, rate, rng):
        draw[::2] = (draw[::2] + 0.2 * rng.random()) % 1
        return draw, 0.0


@caught(check_toy_move, "Draws from StepsDown are not monotone")
class StepsDown(Stretch):
    def new_height(self, old, rng):
        return old + 0.1 * rng.standard_normal()

    def log_correction(self, old, new):
        return 0.0


@caught(check_toy_move, "Global random state is used by GlobalRandomState")
class GlobalRandomState(Stretch):
    def new_height(self, old, rng):
        return super().new_height(old, np.random)


@jit
def _numbas_own_normal():
    return np.random.standard_normal()


@caught(check_toy_move, "One seed gave two results from NumbaRandomState")
class NumbaRandomState(Stretch):
    def new_height(self, old, rng):
        return old * math.exp(_numbas_own_normal())


@caught(check_toy_move, "changed the function's values")
class WrongStage(Stretch):
    stage = "prior"


@caught(check_toy_move, "never changed the state")
class NeverMoves(Stretch):
    def propose(self, draw, rate, rng):
        return None


@caught(partial(check_move, replicates=6000), "ForgetsThePrior does not keep the posterior")
class ForgetsThePrior(Move):
    stage = "exact"

    def applies_to(self, part):
        return part.prior is None

    def stepper(self, part):
        return self.step

    def step(self, chain, part):
        for _ in range(5):
            old, before = chain.coefficients, chain.log_likelihood()
            chain.coefficients = old + chain.rng.normal(0, 0.5, len(old))
            if chain.log_likelihood() - before < -chain.rng.standard_exponential():
                chain.coefficients = old
        return ACCEPTED


@caught(partial(check_move, replicates=4000), "StepThreeAsPrinted does not keep the posterior")
class StepThreeAsPrinted(Gibbs):
    """Dunson's step 3 takes the counts' rates from step 2's conditional probabilities."""

    def update_alpha(self, steps, rising, prob_flat, rng):
        counts = np.zeros(len(rising), int)
        counts[rising] = positive_poisson(-np.log(prob_flat[rising].clip(1e-9, 1 - 1e-9)), rng)
        draw_alpha(steps, int(counts.sum()), rng)
        return counts


@caught(check_toy_prior, r"Draws from NotMonotone.sample are not monotone: .* along x1")
class NotMonotone(Staircase):
    def sample(self, domain, rng):
        draw = super().sample(domain, rng)
        draw[1::2] -= 0.02
        return draw


@caught(check_toy_prior, "WrongClosedForm.prob_flat along x1 from 0 to 0.* but the share")
class WrongClosedForm(Staircase):
    def prob_flat(self, domain, ranges):
        return math.exp(-self.rate)


@caught(check_toy_prior, "draws vary along x1 .* but MissesTheFirstStep.is_flat says otherwise")
class MissesTheFirstStep(Staircase):
    def is_flat(self, domain, draws, ranges):
        return super().is_flat(domain, [draw[2:] for draw in draws], ranges)


@caught(check_toy_prior, "varies along x1 between two of MissesABreakpoint.breakpoints")
class MissesABreakpoint(Staircase):
    def breakpoints(self, domain, draw, axis):
        return super().breakpoints(domain, draw, axis)[1:]


@caught(partial(check_toy_prior, replicates=300), "NoBirths do not explore it")
class NoBirths(Staircase):
    def default_moves(self, domain):
        return [(Stretch(), 1.0)]


@caught(partial(check_prior, terms=["mono(x1, x2)"], replicates=1500), "prob_interaction in x1 and")
class WrongInteraction(Ramps):
    def prob_interaction(self, domain, pair):
        return 2 * super().prob_interaction(domain, pair)


@caught(check_toy_likelihood, "does not keep their conditional law")
class ParameterWithoutJacobian(Gamma):
    def log_prior(self, shape):
        return 2 * np.log(shape) - shape


@caught(check_toy_likelihood, "log_density and RateForScale.simulate disagree")
class RateForScale(Gamma):
    def simulate(self, response, eta, parameters, rng):
        return super().simulate(response, eta + np.log(parameters), parameters, rng)


@caught(check_toy_likelihood, "not the normalised density")
class MissingConstant(Poisson):
    def log_density(self, response, eta, parameters):
        return super().log_density(response, eta, parameters) + gammaln(response.y + 1)


@caught(check_toy_likelihood, "not the normalised density")
class DensityOfTheLogarithm(Gamma):
    def log_density(self, response, eta, parameters):
        return super().log_density(response, eta, parameters) + np.log(response.y)


@caught(check_toy_likelihood, "WrongMean.mean is not the mean")
class WrongMean(Gamma):
    def mean(self, eta, parameters):
        return 1.05 * np.exp(eta)


@caught(check_toy_likelihood, "must take several draws at once")
class OneDrawOnly(Gamma):
    def log_density(self, response, eta, parameters):
        return super().log_density(response, eta, parameters[0])


@caught(check_toy_likelihood, "The fast path of OffsetTwice and its log_density differ")
class OffsetTwice(Poisson):
    def fast_path(self, response, offset):
        return evolve(super().fast_path(response, offset), offset=offset)


@caught(check_toy_likelihood, "The fast path of NeedsAllRows gives a row another value")
class NeedsAllRows(Poisson):
    def fast_path(self, response, offset):
        fast = super().fast_path(response, offset)

        def in_the_first_row(statistics, parameters, eta, out):
            fast.log_likelihood(statistics, parameters, eta, out)
            out[0], out[1:] = out.sum(), 0.0

        return evolve(fast, log_likelihood=in_the_first_row)


@caught(partial(check_likelihood, replicates=8000), "Gibbs on the Poisson form of WrongForm")
class WrongForm(Bernoulli):
    def fast_path(self, response, offset):
        fast = super().fast_path(response, offset)
        return evolve(fast, poisson_form=lambda statistics, *state: tuple(statistics))


@caught(partial(check_likelihood, replicates=400), "conditional_law is 'binomial', but")
class WrongConditionalLaw(Bernoulli):
    link: str = "probit"

    @property
    def conditional_law(self):
        return "binomial"


@caught(partial(check_likelihood, replicates=6000), "With weights, the update of IgnoresWeights")
class IgnoresWeights(Gamma):
    reads_repeats = True


@caught(partial(check_prior, terms=["mono(convex(x1))"], replicates=200), "are not convex")
class NotConvex(Staircase):
    shapes = frozenset({"convex"})


@caught(partial(check_prior, terms=["mono(valley(x1))"], replicates=200), "more extreme elsewhere")
class WrongTurn(Ramps):
    def turning_points(self, domain, draws, axis):
        return super().turning_points(domain, draws, axis) ** 2


@caught(partial(check_likelihood, replicates=400), "does not survive a file.* holds a ufunc")
class HoldsAFunction(Gamma):
    link: object = field(default=np.exp)


@pytest.mark.parametrize(("check", "component", "words"), FAULTS)
def test_catches_a_planted_fault(check, component, words):
    with pytest.raises(CheckFailure, match=words):
        check(component())


@pytest.mark.parametrize(
    ("check", "component"),
    [(check_toy_move, Redraw), (check_toy_prior, Staircase), (check_toy_likelihood, Gamma)],
)
def test_passes_the_sound_original(check, component):
    check(component())


def test_catches_a_wrong_likelihood_along_a_clock(monkeypatch):
    """Here the kernel reads a table in which everyone was at risk five times as long."""
    response = Tables.response

    def stretched(tables, table):
        right = response(tables, table)
        return evolve(right, exit=right.entry + 5 * (right.exit - right.entry))

    monkeypatch.setattr(Tables, "response", stretched)
    problem = example_problem("hazard", CLOCKED[0], MILD_PRIOR, CLOCKED[1])
    schedule, rng = schedule_moves(problem, target_of(problem)), np.random.default_rng(0)
    with pytest.raises(CheckFailure, match=r"In mono\(clock\(\)\), it does not keep the posterior"):
        check_joint_law(problem, schedule, "it", 250, rng)


def test_refuses_what_is_no_component():
    @define
    class Mutable(Move):
        applies_to = stepper = None

    with pytest.raises(CheckFailure, match=r"Mutable must be decorated with @attrs\.frozen"):
        check_move(Mutable())
    with pytest.raises(CheckFailure, match=r"must inherit from monoreg\.protocols\.FunctionPrior"):
        check_prior(Gamma())
    with pytest.raises(monoreg.InputError, match=r"Pass an instance, Gamma\(\)"):
        check_likelihood(Gamma)
    with pytest.raises(monoreg.InputError, match="applies to no prior"):
        check_move(Stretch())
    with pytest.raises(monoreg.InputError, match="replicates= must be"):
        check_prior("ramps", replicates=5)
