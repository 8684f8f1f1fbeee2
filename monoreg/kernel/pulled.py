"""Chains whose functions are pulled towards having no effect along some axes.

The posterior is multiplied by exp(push * g' H target - stiffness * g' H g / 2). Here g is what a
function gains along those axes at its working points, `target` is its posterior mean, and H is its
working precision. A draw without that effect has g = 0, so the pull leaves its weight alone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from attrs import define, evolve, field

from monoreg.compiled import is_compiled, jit
from monoreg.compiled.pointers import EVALUATE, call_evaluate
from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Draws, Move, Points, Program, Rng

from .alignment import aligned
from .regressors import Regressors
from .sampler import Sampler
from .target import Current, Target
from .working import Approximator, Snapshots, Working
from .working_function import WorkingFunction

_REFITS, _REFIT_DRAWS = 2, 40
_HATS = 9
"""Along each other axis, for the effects that the working pull leaves free."""


@jit
def _evaluate(
    address: int, draw: Array, settings: Array, values: Array, ranks: Array, out: Array
) -> None:
    """Plain arrays pass from Python several times faster than `Points`."""
    call_evaluate(address, (draw, settings, Points(values, ranks), out))


class _Gain:
    """The g of one function, with its H and target."""

    def __init__(
        self, program: Program, own: WorkingFunction, axes: Sequence[int], draws: Draws
    ) -> None:
        self._program, self._count = program, len(own.weight)
        others = np.delete(own.points.ranks, list(axes), axis=0)
        # Each point is followed by its foot, where the axes are 0. Without others all feet are one.
        feet = [scale[:, : self._count if len(others) else 1].copy() for scale in own.points]
        for scale in feet:
            scale[list(axes)] = 0.0
        self._points = Points(*map(np.hstack, zip(own.points, feet, strict=True)))
        self._address = is_compiled(program.evaluate) and EVALUATE.address(program.evaluate)
        self._values = np.empty(self._points.values.shape[1])
        self.weight, self.loadings = own.weight, own.loadings
        if len(others):
            knots = np.linspace(0, 1, _HATS)[:, None, None]
            hats = np.vstack([*(1 - (_HATS - 1) * np.abs(others - knots)).clip(min=0)])
            images = self._times(hats)
            sizes, directions = np.linalg.eigh(images @ hats.T)
            kept = sizes > 1e-9 * sizes.max()
            freed = (directions[:, kept] / np.sqrt(sizes[kept])).T @ images
            self.loadings = np.vstack([self.loadings, freed])
        self.target = self._of(draws).mean(axis=0)
        self.score = self._times(self.target)

    def _times(self, gains: Array) -> Array:
        return gains * self.weight - (gains @ self.loadings.T) @ self.loadings

    def _of(self, draws: Draws) -> Array:
        values = anchored_values(self._program, draws, self._points)
        return values[:, : self._count] - values[:, self._count :]

    def statistics(self, draws: Draws) -> Array:
        """What push and stiffness multiply: (draws, 2)."""
        gains = self._of(draws)
        return np.column_stack([gains @ self.score, -(gains * self._times(gains)).sum(axis=1) / 2])

    def log_weight(self, draw: Array, push: float, stiffness: float) -> float:
        values, settings = self._values, self._program.settings
        if self._address:
            _evaluate(self._address, draw, settings, *self._points, values)
        else:
            self._program.evaluate(draw, settings, self._points, values)
        gain = values[: self._count] - values[self._count :]
        absorbed = self.loadings.dot(gain)
        square = gain.dot(gain * self.weight) - absorbed.dot(absorbed)
        return float(push * gain.dot(self.score) - stiffness * square / 2)


@define
class _Pull:
    axes: Mapping[int, Sequence[int]]
    gains: dict[int, _Gain] = field(factory=dict)
    push: float = 0.0
    stiffness: float = 0.0


class _PulledTarget(Target):
    """Another target, whose first row also carries the pull."""

    def __init__(self, plain: Target, pull: _Pull) -> None:
        super().__init__(plain.rows, plain.likelihood, plain.response, plain.fast)
        self.sets, self.statistics, self.entangled = plain.sets, plain.statistics, pull.axes
        self._plain, self._pull = plain, pull
        self._known: dict[int, tuple[Any, float]] = {}

    @property
    def guide(self) -> Regressors:
        return self._plain.guide

    @property
    def compiled(self) -> None:
        return None

    @property
    def updates(self) -> bool:
        return self._plain.updates

    @property
    def cost(self) -> float:
        return super().cost + self._plain.cost

    def for_chain(self) -> Self:
        return type(self)(self._plain.for_chain(), self._pull)

    def pointwise(self, eta: Array, parameters: Array, functions: Sequence[Current]) -> Array:
        values, pull = self._plain.pointwise(eta, parameters, functions), self._pull
        for number, gain in pull.gains.items():
            draw, revision = functions[number]
            key = revision, pull.push, pull.stiffness
            if self._known.get(number, (None,))[0] != key:
                self._known[number] = key, gain.log_weight(draw, pull.push, pull.stiffness)
            values[0] += self._known[number][1]
        return values

    def update(self, eta: Array, parameters: Array, functions: Sequence[Current], rng: Rng) -> None:
        self._plain.update(eta, parameters, functions, rng)

    def parabolas(
        self, centre: Array, step: Array, parameters: Array, statistics: Array
    ) -> tuple[Array, Array]:
        return self._plain.parabolas(centre, step, parameters, statistics)

    def moves(self, problem: Problem) -> Sequence[Move]:
        return self._plain.moves(problem)


class _PulledApproximator(Approximator):
    def __init__(self, problem: Problem, target: Target, pull: _Pull) -> None:
        super().__init__(problem, target)
        self._pull = pull

    def fit(self, snapshots: Snapshots, damping: float = 0.0, *, regroup: bool = True) -> Working:
        """The pull is defined at the working points, so with it they stay."""
        self.plain = super().fit(snapshots, damping, regroup=regroup and not self._pull.gains)
        return self.pulled()

    def pulled(self) -> Working:
        """The last fit, with the pull as it is now."""
        functions, pull = list(self.plain.functions), self._pull
        for number, gain in pull.gains.items():
            own = functions[number]
            functions[number] = evolve(
                own,
                weight=aligned(own.weight + pull.stiffness * gain.weight),
                loadings=aligned(np.vstack([own.loadings, pull.stiffness**0.5 * gain.loadings])),
                base_score=own.base_score + pull.push * gain.score,
            )
        return evolve(self.plain, functions=tuple(functions))


class PulledSampler(Sampler):
    """Call `warm_up` and `aim`, then `pull` and `sample` in turn."""

    _approximator: _PulledApproximator

    def __init__(
        self,
        problem: Problem,
        target: Target,
        axes: Mapping[int, Sequence[int]],
        *,
        chains: int,
        seed: int,
    ) -> None:
        """`axes` has those of each term that are to be pulled."""
        self._pull = _Pull(axes)
        target = _PulledTarget(target, self._pull)
        super().__init__(problem, target, chains=chains, seed=seed)
        self._approximator = _PulledApproximator(problem, target, self._pull)

    def aim(self, samples: Samples) -> Callable[[Samples], Array]:
        """From posterior draws. The result gives what push and stiffness multiply in each draw:
        (chain, draw, 2)."""
        programs, working = self.problem.programs, self._working.functions
        gains = self._pull.gains = {
            term: _Gain(programs[term], working[term], own, samples.functions[term])
            for term, own in self._pull.axes.items()
        }

        def statistics(samples: Samples) -> Array:
            each = [gain.statistics(samples.functions[term]) for term, gain in gains.items()]
            return np.sum(each, axis=0).reshape(*samples.shape, 2)

        return statistics

    @property
    def information(self) -> float:
        """The working precision along the targets, as the chains stand, without the pull."""
        total = 0.0
        for term, gain in self._pull.gains.items():
            own = self._approximator.plain.functions[term]
            total += own.weight @ gain.target**2 - np.square(own.loadings @ gain.target).sum()
        return float(total)

    def pull(self, push: float, stiffness: float) -> None:
        self._pull.push, self._pull.stiffness = push, stiffness
        self._working = self._approximator.pulled()
        self._climb()
        # A large pull is balanced only at the right variances, which a climb is too short to find.
        for _ in range(_REFITS):
            self._adopt()
            pilot = self._trial(_REFIT_DRAWS, self.thinning)
            self._working = self._approximator.fit(self._snapshots(pilot))
        self._adopt()
