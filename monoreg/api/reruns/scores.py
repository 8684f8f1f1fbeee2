"""A function's score and information where it has no effect, with all else integrated out."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from attrs import field, frozen

from monoreg.analysis.reruns import NullScore
from monoreg.compiled import SKIPPED, Block
from monoreg.kernel.sampler import Sampler
from monoreg.model.problem import Problem
from monoreg.protocols import (
    Array,
    Domain,
    Draws,
    FunctionPrior,
    Mask,
    Move,
    Part,
    Program,
    Ranges,
    Rng,
)

from ..targets import target_of
from .variants import Function, with_functions

_CHAINS, _MOST_WARM_UP = 2, 3000
_DRAWS, _DRAWS_ALONE = 500, 2
"""Per chain. Only other functions and spreads make a score vary."""
_TRUSTED = 0.9
"""Of the information that they seem to take. Noise could otherwise leave none."""


@frozen
class _Stay(Move):
    stage = "working"

    def applies_to(self, part: Part) -> bool:
        return isinstance(part.prior, _Zero)

    def stepper(self, part: Part) -> Callable[..., float]:
        return lambda block, rng: SKIPPED


@frozen(eq=False)
class _Zero(FunctionPrior):
    """A function that stays 0, and notes the working likelihood that it is shown."""

    seen: deque[Block] = field(factory=deque)

    def sample(self, domain: Domain, rng: Rng) -> Array:
        return np.zeros(1)

    def program(self, domain: Domain) -> Program:
        return Program(
            evaluate=lambda draw, settings, points, out: out.fill(0.0),
            capacity=1,
            begin=self._note,
            coarsen=True,
        )

    def _note(self, block: Block, rng: Rng) -> float:
        self.seen.append(block._replace(score=block.score.copy()))
        return SKIPPED

    def is_flat(self, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
        return np.ones(len(draws), bool)

    def default_moves(self, domain: Domain) -> Sequence[tuple[str | Move, float]]:
        return [(_Stay(), 1.0)]

    def breakpoints(self, domain: Domain, draw: Array, axis: int) -> Array:
        return np.empty(0)


def null_scores(
    problem: Problem, axes: Mapping[int, Sequence[int]], seed: int
) -> dict[int, NullScore]:
    """From one run in which the terms are flat along those axes."""
    zeros, functions = {number: _Zero() for number in axes}, {}
    for number, tested in axes.items():
        along = across = Function.of(problem, number)
        for axis in range(len(along.term.axes)):
            if axis in tested:
                across = across.moved(axis, np.zeros_like)
            else:
                along = along.moved(axis, np.zeros_like)
        has_others = len(tested) < len(along.term.axes)
        functions[number] = [along._replace(prior=zeros[number]), *[across] * has_others]
    null = with_functions(problem, functions)
    sampler = Sampler(null, target_of(null), chains=_CHAINS, seed=seed)
    sampler.warm_up(lambda: _MOST_WARM_UP)
    for zero in zeros.values():
        zero.seen.clear()
    is_alone = len(null.priors) == len(axes) and not null.model.gaussian_terms
    sampler.sample(_DRAWS_ALONE if is_alone else _DRAWS)
    return {number: _integrated(zero.seen) for number, zero in zeros.items()}


def _integrated(blocks: Sequence[Block]) -> NullScore:
    """By Louis, "Finding the observed information matrix when using the EM algorithm"."""
    block, scores = blocks[0], np.array([each.score for each in blocks])
    information = np.diag(block.weight) - block.loadings.T @ block.loadings
    information -= _TRUSTED * np.cov(scores, rowvar=False)
    return NullScore(block.points, scores.mean(axis=0), information, block.weight)
