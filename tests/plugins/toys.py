"""Sound components in plain Python, written so that a subclass can spoil one piece."""

import math

import numpy as np
from attrs import evolve, frozen
from scipy.special import gammaln

from monoreg.compiled import ACCEPTED, REJECTED, SKIPPED, working_log_likelihood
from monoreg.protocols import Effect, FunctionPrior, Likelihood, LinkScale, Move, Program

MOST_STEPS = 40


def evaluate(draw, settings, points, out):
    out[:] = draw[1::2] @ (draw[::2, None] <= points.values[0])


@frozen
class Staircase(FunctionPrior):
    """A Poisson number of (position, height) pairs: uniform, and standard exponential."""

    rate: float = 1.5

    def sample(self, domain, rng):
        count = rng.poisson(self.rate)
        return np.column_stack([rng.random(count), rng.standard_exponential(count)]).ravel()

    def program(self, domain):
        return Program(evaluate, capacity=2 * MOST_STEPS, settings=np.array([self.rate]))

    def is_flat(self, domain, draws, ranges):
        low, high = ranges[0]
        return np.array([not ((low < draw[::2]) & (draw[::2] <= high)).any() for draw in draws])

    def prob_flat(self, domain, ranges):
        low, high = ranges[0]
        return math.exp(-self.rate * (high - low))

    def breakpoints(self, domain, draw, axis):
        return np.sort(draw[::2])

    def default_moves(self, domain):
        return [(BirthDeath(), 1.0), (Stretch(), 0.5)]


class Metropolis(Move):
    stage = "working"

    def applies_to(self, part):
        return isinstance(part.prior, Staircase)

    def stepper(self, part):
        return self.step

    def step(self, block, rng):
        old = block.draw[: block.control[0].length]
        if (proposal := self.propose(old.copy(), block.settings[0], rng)) is None:
            return SKIPPED
        new, log_ratio = proposal
        values = np.empty(len(block.weight))
        for sign, draw in ((-1, old), (1, new)):
            evaluate(draw, block.settings, block.points, values)
            log_ratio += sign * self.log_likelihood(block, values)
        if log_ratio < -rng.standard_exponential():
            return REJECTED
        block.draw[: len(new)], block.control[0].length = new, len(new)
        return ACCEPTED

    def log_likelihood(self, block, values):
        return working_log_likelihood(block, values)


@frozen
class BirthDeath(Metropolis):
    def propose(self, draw, rate, rng):
        count = len(draw) // 2
        if rng.random() < 0.5:
            born = np.append(draw, [rng.random(), rng.standard_exponential()])
            return (born, self.log_odds(count, rate)) if count < MOST_STEPS else None
        if count == 0:
            return None
        first = 2 * int(rng.random() * count)
        return np.append(draw[:first], draw[first + 2 :]), -self.log_odds(count - 1, rate)

    def log_odds(self, count, rate):
        return math.log(rate / (count + 1))


@frozen
class Stretch(Metropolis):
    """A random walk on one height's logarithm."""

    def propose(self, draw, rate, rng):
        if not len(draw):
            return None
        index = 1 + 2 * int(rng.random() * len(draw) / 2)
        old = draw[index]
        draw[index] = new = self.new_height(old, rng)
        return draw, old - new + self.log_correction(old, new)

    def new_height(self, old, rng):
        return old * math.exp(0.5 * rng.standard_normal())

    def log_correction(self, old, new):
        return math.log(new / old)


@frozen
class Redraw(Stretch):
    """A fresh height, from an exponential with mean 0.8."""

    def new_height(self, old, rng):
        return rng.exponential(0.8)

    def log_correction(self, old, new):
        return (new - old) / 0.8


@frozen
class Gamma(Likelihood):
    """Positive amounts with mean exp(eta), whose shape has a Gamma(3, 1) prior."""

    effect = Effect("ratio", "mean")
    parameter_names = ("shape",)

    def resolve(self, response, offset):
        response.refuse(response.y <= 0, "is not positive", "Check the column.")
        return self

    def link_scale(self, response, offset):
        return LinkScale(math.log(np.mean(response.y / np.exp(offset))))

    def log_density(self, response, eta, parameters):
        log_scaled = np.log(parameters * response.y) - eta
        return (
            parameters * log_scaled - np.exp(log_scaled) - gammaln(parameters) - np.log(response.y)
        )

    def simulate(self, response, eta, parameters, rng):
        return evolve(response, y=rng.gamma(parameters[0], np.exp(eta) / parameters[0]))

    def mean(self, eta, parameters):
        return np.exp(eta)

    def sample_parameters(self, rng):
        return rng.standard_gamma(3.0, 1)

    def update_parameters(self, response, eta, parameters, rng):
        pair = np.array([parameters, parameters * math.exp(0.8 * rng.standard_normal())])
        old, new = self.log_density(response, eta, pair).sum(axis=1) + self.log_prior(pair[:, 0])
        return pair[int(new - old > -rng.standard_exponential())]

    def log_prior(self, shape):
        """Of the shape's logarithm."""
        return 3 * np.log(shape) - shape
