"""The `ramps` prior."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from attrs import field, frozen

from monoreg import settings
from monoreg.errors import InputError
from monoreg.priors import equations
from monoreg.protocols import (
    Array,
    Domain,
    Draws,
    FunctionPrior,
    Mask,
    Move,
    Program,
    Ranges,
    Rng,
    stored,
)
from monoreg.protocols.prior import SHAPES

from . import hypotheses, layout, shapes, storage, turns, working
from .settings import pack, read

MOST_SHAPES = 1000
_SPARE_SHAPES = 64

_share = settings.must_be(
    "from 0 to 1", lambda value: settings.is_finite(value) and 0 <= value <= 1
)
_bend_sd = settings.must_be(
    "above 0 and at most 10", lambda value: settings.is_positive(value) and value <= 10
)


@frozen
class Ramps(FunctionPrior):
    """A sum of a random number of simple monotone shapes, with positive heights.

    Args:
        prob_null: The prior probability of a flat function.
        alpha_shape: a_alpha of the gamma prior on the shapes' rate. Smaller values allow more
            shapes where there are any.
        height: The (shape, rate) of the gamma prior on the heights' exponential rate. The median
            height is rate * (2 ** (1 / shape) - 1). Bayes factors depend on this.
        step_share: The share of ramps that are steps.
        line_share: The share of ramps that are sure to span their axis. A quarter of the rest do.
        bent_share: The share of ramps that are convex or concave.
        sigmoid_share: The share of ramps that are S-shaped.
        ledge_share: The share of ramps that rise, level off and rise again.
        bend_sd: How strongly those curve, and how strongly an edge across axes does.
        ranked_share: The share of ramps that act on an axis's ranks.
        joint_share: The share of shapes that use several axes. The default makes an
            interaction about as likely as not, given that both axes matter.
        log_share: The share of ramps that act on log(1 + x / c), on an axis with few or skewed
            values. Other axes have a third as many.
        turn_share: The chance that the turn of a valley or peak lies inside its axis. The default
            makes a turn about as likely as not, given an effect.
    """

    shapes = frozenset(SHAPES)
    stored_version = 2

    prob_null: float = field(default=0.5, validator=settings.probability)
    alpha_shape: float = field(default=1.0, validator=settings.positive)
    height: tuple[float, float] = field(
        default=(3.0, 2.0), converter=settings.as_tuple, validator=settings.shape_and_rate
    )
    step_share: float = field(default=0.3, validator=_share)
    line_share: float = field(default=0.3, validator=_share)
    bent_share: float = field(default=0.4, validator=_share)
    sigmoid_share: float = field(default=0.15, validator=_share)
    ledge_share: float = field(default=0.1, validator=_share)
    bend_sd: float = field(default=1.5, validator=_bend_sd)
    ranked_share: float = field(default=0.3, validator=_share)
    joint_share: float = field(default=0.1, validator=settings.probability)
    log_share: float = field(default=0.7, validator=_share, metadata={"absent": 0.0})
    turn_share: float = field(default=0.6, validator=settings.probability, metadata={"absent": 0.6})

    def __attrs_post_init__(self) -> None:
        curved = math.fsum([self.bent_share, self.sigmoid_share, self.ledge_share])
        if self.step_share + self.line_share > 0.99 or curved > 1:
            raise InputError(
                "In Ramps(), step_share + line_share must be at most 0.99, and "
                "bent_share + sigmoid_share + ledge_share at most 1."
            )
        if not self._likely_most_shapes <= MOST_SHAPES:
            raise InputError(
                f"Ramps(prob_null={self.prob_null}, alpha_shape={self.alpha_shape}) allows more "
                f"than {MOST_SHAPES:,} shapes. Raise one of the two."
            )

    def resolve(self, domain: Domain) -> Self:
        for name, monotone, shape in zip(domain.names, domain.monotone, domain.shapes, strict=True):
            if shape and domain.n_axes > 1:
                raise InputError(
                    f"The prior 'ramps' takes {shape}({name}) only as a term's one axis. Give it "
                    f"a term of its own: mono({shape}({name})) + mono(...)."
                )
            if not (monotone or shape):
                raise InputError(
                    f"The prior 'ramps' needs monotone axes, but {name} is free. "
                    "Use prior='changepoints' for this term."
                )
        return self

    @cached_property
    def _alpha_rate(self) -> float:
        return float(equations.elicit_alpha_rate(self.prob_null, self.alpha_shape))

    @property
    def _likely_most_shapes(self) -> float:
        """The prior's tail beyond this is under about 1e-4."""
        return (2 * self.alpha_shape + 7) / self._alpha_rate if self._alpha_rate else math.inf

    @property
    def _slots(self) -> int:
        return int(self._likely_most_shapes) + _SPARE_SHAPES

    def _settings(self, domain: Domain) -> Array:
        return pack(self, self._alpha_rate, domain)

    def _law(self, domain: Domain) -> Any:
        return read(self._settings(domain))[0]

    def sample(self, domain: Domain, rng: Rng) -> Array:
        """The sets' rates are integrated out, which leaves a Polya urn."""
        packed = self._settings(domain)
        count = rng.poisson(rng.standard_gamma(self.alpha_shape) / self._alpha_rate)
        rate = max(rng.gamma(self.height[0], 1 / self.height[1]), 1e-100)
        drawn = np.zeros((min(count, self._slots - 1), 1 + domain.n_axes), layout.RAMP)
        sets: list[int] = []
        for shape in drawn:
            copied = int(rng.random() * (len(sets) + self.alpha_shape))
            is_fresh = copied >= len(sets)
            sets.append(
                shapes.draw_axes(domain.n_axes, self.joint_share, rng) if is_fresh else sets[copied]
            )
            shapes.draw_on_axes(shape, sets[-1], packed, rng)
            shape[0].weight = rng.standard_exponential() / rate
        turn = turns.draw(packed, rng)
        return np.concatenate([[rate, *turn], drawn.view(float).ravel()])

    def program(self, domain: Domain) -> Program:
        shape_length = layout.RAMP_LENGTH * (1 + domain.n_axes)
        return Program(
            evaluate=layout.evaluate,
            capacity=layout.HEADER_LENGTH + self._slots * shape_length,
            settings=self._settings(domain),
            begin=working.begin,
            scratch=partial(working.scratch_length, self._slots, domain.n_axes),
            coarsen=True,
        )

    def store(self, domain: Domain, draws: Draws) -> dict[str, Any]:
        return storage.store(domain, draws)

    def restore(self, domain: Domain, arrays: stored.Arrays, version: int) -> Draws:
        stored.require_version(self, version)
        return storage.restore(domain, arrays, version, self._slots)

    def default_moves(self, domain: Domain) -> Sequence[tuple[str | Move, float]]:
        return [
            ("ramps_birth_death", 0.6),
            ("ramps_reshape", 0.35),
            ("ramps_nudge", 0.75),
            ("ramps_heights", 0.18),
            ("ramps_scale", 1.0),
            *[("ramps_split_merge", 0.1)] * (domain.n_axes > 1),
            *[("ramps_turn", 0.12)] * (not all(domain.monotone)),
        ]

    def is_flat(self, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
        return hypotheses.is_flat(self._law(domain), domain, draws, ranges)

    def prob_flat(self, domain: Domain, ranges: Ranges) -> float | None:
        return hypotheses.prob_flat(self._settings(domain), domain, ranges)

    def interacts(self, domain: Domain, draws: Draws, pair: tuple[int, int]) -> Mask:
        return hypotheses.interacts(self._law(domain), domain, draws, pair)

    def prob_interaction(self, domain: Domain, pair: tuple[int, int]) -> float:
        return hypotheses.prob_interaction(self._law(domain), domain.n_axes)

    def turning_points(self, domain: Domain, draws: Draws, axis: int) -> Array:
        return hypotheses.turning_points(self._law(domain), domain, draws)

    def prob_turn(self, domain: Domain, axis: int) -> float:
        return hypotheses.prob_turn(self._settings(domain), domain)

    def hyperparameters(self, domain: Domain, draws: Draws) -> dict[str, Any]:
        shape_length = layout.RAMP_LENGTH * (1 + domain.n_axes)
        return {
            "shapes": (draws.lengths - layout.HEADER_LENGTH) // shape_length,
            "height_scale": 1 / draws.values[draws.offsets[:-1]],
        }
