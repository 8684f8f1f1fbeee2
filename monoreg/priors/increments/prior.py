"""The `increments` prior."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from attrs import cmp_using, evolve, field, frozen

from monoreg import settings
from monoreg.errors import InputError
from monoreg.priors import equations
from monoreg.protocols import (
    Array,
    Domain,
    Draws,
    FunctionPrior,
    Mask,
    Program,
    Ranges,
    Rng,
    stored,
)

from . import layout, storage, working
from .jumps import draw_jump

MOST_EVENTS = 20_000
# Room for this many events more than the prior is likely ever to want.
_SPARE_EVENTS = 2048


@frozen
class Increments(FunctionPrior):
    """One-inflated gamma increments on one monotone axis: equations (3) to (5) of Dunson,
    "Bayesian Isotonic Regression for Discrete Outcomes". The axis is scaled to [0, 1].

    Args:
        prob_null: The prior probability of a flat function.
        alpha_shape: a_alpha. Smaller values tie the ranges' hypotheses more closely together.
        slope: The (shape, rate) of the gamma prior on r, the slope of the guessed line.
        precision: The (shape, rate) of the gamma prior on c.
        rate: "gamma" learns alpha; "bonferroni" fixes it as in (7).
        guess: f_0 in place of the line: a function of the axis's raw values, on the link scale.
            A resolved prior holds its values at the knots, in the functions' unit.
    """

    local_nulls = True
    stored_version = 2

    prob_null: float = field(default=0.5, validator=settings.probability)
    alpha_shape: float = field(default=0.5, validator=settings.positive)
    slope: tuple[float, float] = field(
        default=(0.5, 0.5), converter=settings.as_tuple, validator=settings.shape_and_rate
    )
    precision: tuple[float, float] = field(
        default=(1.0, 1.0), converter=settings.as_tuple, validator=settings.shape_and_rate
    )
    rate: Literal["gamma", "bonferroni"] = field(
        default="gamma", validator=settings.one_of("gamma", "bonferroni")
    )
    guess: Callable[[Array], Any] | Array | None = field(
        default=None, eq=cmp_using(np.array_equal), hash=False
    )

    def in_unit(self, unit: float) -> Self:
        guess = self.guess
        return evolve(self, guess=lambda x: guess(x) / unit) if callable(guess) else self

    def resolve(self, domain: Domain) -> Self:
        if domain.monotone != (True,):
            raise InputError(
                f"The prior 'increments' takes one monotone axis, not {', '.join(domain.names)}. "
                "Give each axis a mono() of its own, or leave the prior at its default."
            )
        if not self._likely_most_events <= MOST_EVENTS:
            raise InputError(
                f"Increments(prob_null={self.prob_null}, alpha_shape={self.alpha_shape}) allows "
                f"more than {MOST_EVENTS:,} rises. Raise one of the two."
            )
        return self if self.guess is None else evolve(self, guess=self._guess_at_knots(domain))

    def _guess_at_knots(self, domain: Domain) -> Array:
        raw = domain.raw[0]
        try:
            guess: Any = (
                np.vectorize(self.guess, [float])(raw) if callable(self.guess) else self.guess
            )
            values = np.array(guess, float).reshape(raw.shape)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Increments(guess=) must be a function that gives a number for each value of "
                f"{domain.names[0]}: {error}"
            ) from error
        if not (np.isfinite(values).all() and np.abs(np.diff(values)).max() < 100):
            raise InputError(
                f"Increments(guess=) must be finite over the whole range of {domain.names[0]}, and "
                "in the functions' unit: no step between neighbouring values may reach 100."
            )
        return values

    @property
    def _alpha_rate(self) -> float:
        return float(equations.elicit_alpha_rate(self.prob_null, self.alpha_shape))

    @property
    def _fixed_alpha(self) -> float:
        return float(equations.bonferroni_alpha(self.prob_null)) * (self.rate == "bonferroni")

    @property
    def _likely_most_events(self) -> float:
        """The prior's tail beyond this is under about 1e-5."""
        if self._fixed_alpha:
            return 2 * self._fixed_alpha
        return (2 * self.alpha_shape + 9) / self._alpha_rate if self._alpha_rate else math.inf

    def _settings(self, domain: Domain) -> Array:
        knots = domain.knots[0]
        gaps = np.zeros(len(knots), layout.GAP)
        gaps["end"] = knots
        if self.guess is None:
            gaps["per_slope"][1:] = np.diff(knots)
        else:
            gaps["guess"][1:] = np.diff(np.asarray(self.guess))
        rates = self.alpha_shape, self._alpha_rate, self._fixed_alpha
        return np.concatenate([rates, self.slope, self.precision, gaps.view(float)])

    def sample(self, domain: Domain, rng: Rng) -> Array:
        alpha = self._fixed_alpha or rng.standard_gamma(self.alpha_shape) / self._alpha_rate
        slope, precision = (rng.gamma(a, 1 / b) for a, b in (self.slope, self.precision))
        hyper = np.maximum([alpha, slope, precision], 1e-300)
        if not (count := min(rng.poisson(alpha), self._capacity)):
            return hyper
        knots = domain.knots[0]
        counts = np.bincount(knots.searchsorted(1 - rng.random(count)), minlength=len(knots))
        guess = slope * knots if self.guess is None else np.asarray(self.guess)
        jumps = np.zeros(len(knots))
        for gap in np.flatnonzero(counts):
            shape = hyper[2] * math.exp(min(guess[gap] - guess[gap - 1], 600))
            jumps[gap] = draw_jump(rng, shape, hyper[2])
        return layout.pack(hyper, knots, jumps, counts, rng)

    @property
    def _capacity(self) -> int:
        return int(self._likely_most_events) + _SPARE_EVENTS

    def program(self, domain: Domain) -> Program:
        capacity = layout.HYPER_LENGTH + layout.EVENT_LENGTH * self._capacity
        return Program(
            evaluate=layout.evaluate,
            capacity=capacity,
            settings=self._settings(domain),
            begin=working.begin,
            scratch=partial(working.scratch_length, capacity),
        )

    def store(self, domain: Domain, draws: Draws) -> dict[str, Any]:
        return storage.store(domain, draws)

    def restore(self, domain: Domain, arrays: stored.Arrays, version: int) -> Draws:
        stored.require_version(self, version)
        return storage.restore(domain, arrays, version, self._capacity)

    def default_moves(self, domain: Domain) -> Sequence[tuple[str, float]]:
        return [
            ("increments_birth_death", 0.45),
            ("increments_shift", 0.35),
            ("increments_level", 0.2),
            ("increments_hyper", 1.0),
        ]

    def is_flat(self, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
        low, high = ranges.get(0, (0.0, 0.0))
        owner, events = draws.items(layout.HYPER_LENGTH, layout.EVENT)
        inside = (events["position"] > low) & (events["position"] <= high)
        return np.bincount(owner[inside], minlength=len(draws)) == 0

    def prob_flat(self, domain: Domain, ranges: Ranges) -> float:
        low, high = ranges.get(0, (0.0, 0.0))
        if self._fixed_alpha:
            return float(equations.bonferroni_prob_local_null(high - low, self.prob_null))
        return float(equations.prob_local_null(high - low, self.prob_null, self.alpha_shape))

    def breakpoints(self, domain: Domain, draw: Array, axis: int) -> Array:
        return draw[layout.HYPER_LENGTH :].view(layout.EVENT)["position"].copy()

    def hyperparameters(self, domain: Domain, draws: Draws) -> dict[str, Any]:
        hyper = draws.headers(layout.HYPER)
        names = (
            ["precision"] + ["slope"] * (self.guess is None) + ["alpha"] * (self.rate == "gamma")
        )
        rises = (draws.lengths - layout.HYPER_LENGTH) // layout.EVENT_LENGTH
        return {"rises": rises} | {name: hyper[name].copy() for name in names}
