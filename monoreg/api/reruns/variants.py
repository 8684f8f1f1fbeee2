"""Problems in which some terms have been cut apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from attrs import evolve

from monoreg.errors import InputError
from monoreg.model import Placement, Term
from monoreg.model.problem import Problem
from monoreg.protocols import Array, FunctionPrior, Ranges

_SAME_KNOT = 1e-9


class Function(NamedTuple):
    term: Term
    placement: Placement
    prior: FunctionPrior

    @classmethod
    def of(cls, problem: Problem, number: int) -> Function:
        model = problem.model
        return cls(model.terms[number], model.design.placements[number], problem.priors[number])

    def moved(self, axis: int, move: Callable[[Array], Array]) -> Function:
        """With the rows, or the cells of a clock, at other positions along an axis."""
        positions, axes = self.placement.positions.copy(), list(self.term.axes)
        positions[axis] = move(positions[axis])
        if clock := axes[axis].clock:
            axes[axis] = evolve(axes[axis], clock=evolve(clock, positions=move(clock.positions)))
        return self._replace(
            term=evolve(self.term, axes=tuple(axes)),
            placement=evolve(self.placement, positions=positions),
        )

    def varies(self, axis: int) -> bool:
        """Whether the data lie at more than one position along an axis."""
        clock, placement = self.term.axes[axis].clock, self.placement
        positions = clock.positions if clock else placement.positions[axis, placement.active]
        return bool(len(positions) and np.ptp(positions))


def with_functions(problem: Problem, functions: Mapping[int, list[Function]]) -> Problem:
    """The first of each list takes the term's place, and the others follow all terms."""
    every = [Function.of(problem, number) for number in range(len(problem.priors))]
    for number, (first, *others) in functions.items():
        every[number] = first
        every += others
    terms, placements, priors = zip(*every, strict=True)
    design = evolve(problem.model.design, placements=placements)
    return evolve(problem, model=evolve(problem.model, terms=terms, design=design), priors=priors)


def cut(problem: Problem, ranges: Mapping[int, Ranges]) -> dict[int, list[Function]] | None:
    """Each term as a function of its stretch, and one of the rest of the axis with the gap closed.

    None if a prior is tied to the whole axis, and cannot serve a part.
    """
    with suppress(InputError):
        return {
            number: _cut(Function.of(problem, number), axis, *span)
            for number, own in ranges.items()
            for axis, span in own.items()
        }
    return None


def _cut(whole: Function, axis: int, low: float, high: float) -> list[Function]:
    domain = whole.term.domain
    knots = domain.knots[axis]
    nearest = knots[np.abs(knots - [[low], [high]]).argmin(axis=1)]
    ends = np.where(np.abs(nearest - [low, high]) < _SAME_KNOT, nearest, [low, high])
    points = np.union1d(knots, ends)
    ranks, raw = domain.rank(axis, points), np.interp(points, knots, domain.raw[axis])
    at, way = points.searchsorted(ends), np.sign(raw[-1] - raw[0])

    def part(distance: Callable[[Array, float, float], Array], start: float) -> Function:
        positions, ranked, far = (distance(each, *each[at]) for each in (points, ranks, way * raw))
        first = np.unique(positions, return_index=True)[1]

        def replaced(scales: tuple[Array, ...], values: Array) -> tuple[Array, ...]:
            return *scales[:axis], values[first], *scales[axis + 1 :]

        own = evolve(
            domain,
            knots=replaced(domain.knots, positions / positions[-1]),
            ranks=replaced(domain.ranks, ranked / ranked[-1]),
            raw=replaced(domain.raw, start + way * (far - far[0])),
        )
        moved = whole.moved(axis, lambda values: distance(values, *ends) / positions[-1])
        return Function(evolve(moved.term, domain=own), moved.placement, whole.prior.resolve(own))

    inside = part(_inside, raw[at[0]])
    if ends[1] - ends[0] == 1:
        return [inside]
    outside = part(_outside, raw[0])
    return [inside, outside] if outside.varies(axis) else [inside]


def _inside(values: Array, low: float, high: float) -> Array:
    return values.clip(low, high) - low


def _outside(values: Array, low: float, high: float) -> Array:
    return np.minimum(values, low) + np.maximum(values - high, 0.0)
