"""The long test of "working" moves, which looks for errors of a few percent.

It keeps sums alone, and adds replicates while the worst of them looks suspicious. A sound
move seldom pays for that, and a faulty one need only arouse suspicion at the first look.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from monoreg.compiled import is_compiled
from monoreg.protocols import Array, Draws, Rng

from .bench import ANY_LENGTH, Bench, GaussianData, aim_of
from .evidence import LUCK, CheckFailure, Features, critical, paired
from .functions import Functions
from .report import Passed
from .traffic import NO_TRAFFIC, TRAITS, traffic_of

_COMPILED_STEPS, _PLAIN_STEPS, _STEPS_OF_SIMPLEST = 96, 16, 400
_BATCH = 4000
_LOOKS, _GROWTH, _RISING_SUSPICION = 7, math.sqrt(2), 1.09
_QUANTILES = (0.2, 0.5, 0.8)


class Drift:
    """Sums of changes, each of which is as likely as its negative if the moves are reversible."""

    def __init__(
        self, functions: Functions, bench: Bench, pilot: Draws, rng: Rng, *, simplest: bool = False
    ) -> None:
        """`pilot` holds other draws from the prior, which set the cuts. `simplest` makes long runs
        from the shortest draws that are not flat, where no other component hides a change."""
        self._functions, self._bench, self._rng = functions, bench, rng
        self._count = 0
        self.has_moved = False
        self._steps = _PLAIN_STEPS if bench.calls_python else _COMPILED_STEPS
        self._length, self._drawn = ANY_LENGTH, 0
        if simplest:
            whole = dict.fromkeys(range(functions.domain.n_axes), (0.0, 1.0))
            lengths = pilot.lengths[~functions.prior.is_flat(functions.domain, pilot, whole)]
            self._length = int(lengths.min(initial=functions.program.capacity))
            share = max(float(np.mean(pilot.lengths == self._length)), 0.25)
            self._steps = round(_STEPS_OF_SIMPLEST / share)
        is_fast = not bench.calls_python and is_compiled(functions.program.evaluate)
        self._traffic = traffic_of(functions, pilot) if is_fast else NO_TRAFFIC
        features = self._features(pilot, GaussianData(bench.block, functions.program, pilot, rng))
        self._names, values = list(features), paired(features, features)[0]
        self._cuts = np.quantile(values, _QUANTILES, axis=0, method="lower") + 1e-7
        self._sums, self._squares = np.zeros((2, 1 + len(_QUANTILES), len(features)))
        # One wild change must not drown the rest.
        self._largest = 2 * np.ptp(np.quantile(values, [0.1, 0.9], axis=0), axis=0)
        if "the working log-likelihood" in features:
            self._largest[self._names.index("the working log-likelihood")] = 8.0
        counts = [n for n, each in enumerate(values.T) if np.ptp(each) and not (each % 1).any()]
        self._counter = counts[0] if counts else None
        """The feature that counts a draw's components."""
        self._unit = np.diff(np.unique(values[:, counts[0]])).min() if counts else 1.0

    def _features(self, draws: Draws, data: GaussianData) -> Features:
        return {**self._functions.features(draws), **data.features(draws)}

    def _add(self, starts: Draws) -> None:
        self._drawn += len(starts)
        if self._length != ANY_LENGTH:
            starts = starts.take(np.flatnonzero(starts.lengths == self._length))
        for first in range(0, len(starts), _BATCH):
            batch = starts.take(slice(first, first + _BATCH))
            data = GaussianData(self._bench.block, self._functions.program, batch, self._rng)
            (ends,) = self._bench.run(
                batch, [self._steps], self._rng, data.scores, self._traffic, self._length
            )
            old, new = paired(self._features(batch, data), self._features(ends, data))
            crossings = (new[:, None] > self._cuts).astype(float) - (old[:, None] > self._cuts)
            changes = np.clip(new - old, -self._largest, self._largest)
            both = np.concatenate([changes[:, None], crossings], axis=1)
            self._sums += both.sum(axis=0)
            self._squares += np.square(both).sum(axis=0)
            self._count += len(batch)
            self.has_moved |= bool((old != new).any())

    def check(self, starts: Draws, who: str) -> list[Passed]:
        """`starts` are independent draws from the prior."""
        subject, aim = f"In {self._functions.label}, {who}", aim_of(self._bench.block)
        self._add(starts)
        among = " among the simplest draws" * (self._length != ANY_LENGTH)
        passed = list(self._power(f"{subject} is reversible for {aim}{among}"))
        for look in range(_LOOKS):
            if look:
                self._add(self._functions.sample(round(self._drawn * (_GROWTH - 1)), self._rng))
            law, flow = _scores(self._sums, self._squares), _scores(*self._traffic.totals[:2])
            limit = critical(_LOOKS * (law.size + flow.size))
            if law.max() > limit:
                raise CheckFailure(f"{subject} does not keep {aim}: {self._worst_change(law)}.")
            if flow.max() > limit:
                raise CheckFailure(f"{subject} is not reversible for {aim}: {self._worst(flow)}.")
            if all(
                each.max() < _suspicious(each) * _RISING_SUSPICION**look for each in (law, flow)
            ):
                break
        return passed

    def _power(self, what: str) -> Iterator[Passed]:
        """If the moves keep the law times exp(e g), then g gains e / 2 of its squared changes."""
        needed = 2 * max(_suspicious(self._squares) + LUCK, _last_look(self._squares.size))
        if self._counter is not None and (squares := self._squares[0, self._counter]):
            odds_of = f"the odds of a birth, as {self._names[self._counter]} counts them"
            yield Passed(what, self._count, needed * self._unit / math.sqrt(squares), odds_of)
        elif (crossings := self._squares[1:]).any():
            event = self._event(*np.unravel_index(crossings.argmax(), crossings.shape))
            yield Passed(
                what, self._count, needed / math.sqrt(crossings.max()), f"the odds {event}"
            )
        _, squares, steps = self._traffic.totals
        if steps.any():
            needed = 2 * max(_suspicious(squares) + LUCK, _last_look(squares.size))
            used = steps >= steps.max() / 10
            error = needed * float(np.median(np.sqrt(np.maximum(squares, 1)[used]) / steps[used]))
            odds_of = "the ratio of a common kind of proposal"
            yield Passed(f"{what}, step by step", self._count, error, odds_of)

    def _event(self, cut: np.integer | int, feature: np.integer | int) -> str:
        return f"that {self._names[feature]} is above {round(self._cuts[cut, feature], 6):.3g}"

    def _worst_change(self, scores: Array) -> str:
        row, feature = np.unravel_index(scores.argmax(), scores.shape)
        what = f"the chance {self._event(row - 1, feature)}" if row else self._names[feature]
        change = self._sums[row, feature] / self._count
        return (
            f"{what} {'rose' if change > 0 else 'fell'} by {abs(change):.2g} on average, which is "
            f"{scores.max():.0f} standard errors"
        )

    def _worst(self, scores: Array) -> str:
        at = trait, *classes = np.unravel_index(scores.argmax(), scores.shape)
        net, _, steps = (each[at] for each in self._traffic.totals)
        edges = [0.0, 0.0, *self._traffic.cuts[trait, 1:], math.inf]
        spans = [f"[{edges[each]:.3g}, {edges[each + 1]:.3g})" if each else "0" for each in classes]
        source, goal = spans if net > 0 else spans[::-1]
        return (
            f"{TRAITS[trait]} went from {source} to {goal} in {(steps + abs(net)) / 2:,.0f} steps "
            f"but back in {(steps - abs(net)) / 2:,.0f}, which is {scores.max():.0f} standard "
            "errors"
        )


def _scores(sums: Array, squares: Array) -> Array:
    return np.abs(sums) / np.sqrt(np.maximum(squares, 1e-300))


def _suspicious(comparisons: Array) -> float:
    """A score that the largest of these reaches by chance about once in twenty times."""
    return math.sqrt(2 * math.log(4 * max(int(np.count_nonzero(comparisons)), 1)))


def _last_look(comparisons: int) -> float:
    """The score at the first look that grows into a verdict by the last."""
    return (critical(_LOOKS * comparisons) + LUCK) / _GROWTH ** ((_LOOKS - 1) / 2)
