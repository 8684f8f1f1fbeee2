"""What one sweep does, and how warm-up tunes it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np
from attrs import define

from monoreg.model.samples import Samples

from . import tuning
from .nesting import runs, separate_slots
from .schedule import Schedule
from .state import COEFFICIENTS, EFFECTS, FUNCTION, LEVELS, NESTED, SPREAD, UPDATE, Records
from .target import Target
from .working import Approximator, Working


class _Update(NamedTuple):
    """A record of `state.UPDATE`."""

    temper: float
    step: float
    rate: float
    kind: int
    number: int
    elimination: int = 0
    first: int = 0
    last: int = 0
    functions: int = 0
    length: int = 0
    tried: int = 0
    accepted: int = 0


@define
class _Tuned:
    """A stretch that warm-up tunes: a function's length, or the step of some residuals."""

    kind: int
    number: int
    elimination: int = 0
    span: tuple[int, int] = (0, 0)
    functions: int = 0
    length: int = 0
    step: float = 1.0
    refused: float = 0.2
    draw_length: float = 0.0

    def update(self, temper: float, step: float, rate: float) -> _Update:
        where = self.kind, self.number, self.elimination, *self.span
        return _Update(temper, step, rate, *where, self.functions, self.length)


class Plan:
    """Per function, a long stretch on the working likelihood and, as often as that is refused,
    short ones on a flatter and on a flat one. Likewise for the coefficients. Then each Gaussian
    term's effects, jointly and level by level, and its spreads."""

    def __init__(self, schedule: Schedule, target: Target, approximator: Approximator) -> None:
        joint, nests = approximator.eliminations, approximator.nests
        *functions, coefficients = (
            any(entry.move.stage == "working" for entry in moves) for moves in schedule
        )
        self._target, self._joint = target, joint
        coordinates = target.rows.coordinates
        fixed = range(coordinates.intercept, coordinates.size)
        self._functions = [
            _Tuned(
                NESTED if run[0] in nests else FUNCTION,
                run[0],
                functions=len(run),
                length=tuning.FIRST_LENGTH,
            )
            for run in runs(np.flatnonzero(functions).tolist(), nests)
        ]
        self._coefficients = [
            _Tuned(COEFFICIENTS, number, number, elimination.places(fixed))
            for number, elimination in enumerate(joint if coefficients else ())
        ]
        spans = [span for span in (*coordinates.of_terms, coordinates.of_sparse) if span]
        homes = [next(n for n, each in enumerate(joint) if span in each.spans) for span in spans]
        self._effects = [
            _Tuned(EFFECTS, number, home, joint[home].places(span))
            for number, (span, home) in enumerate(zip(spans, homes, strict=True))
        ]
        counts = [term.n_spreads for term in coordinates.terms]
        self._spreads = np.repeat(homes[: len(counts)], counts).tolist()
        self._slots = separate_slots(target)
        # Where nothing is carried along, going level by level does all that a joint redraw could.
        starts, members, _ = target.rows.members
        reached = np.zeros(coordinates.size, bool)
        for number in self._slots:
            reached[members[starts[number] : starts[number + 1]]] = True
        self._by_level = [bool(reached[span.start : span.stop].all()) for span in spans]
        self._is_first = [
            span == next(each for each in joint[home].spans if each != coordinates.of_sets)
            for span, home in zip(spans, homes, strict=True)
        ]

    @property
    def _tuned(self) -> list[_Tuned]:
        redrawn = (each for each in self._effects if not self._is_spared(each))
        return [*self._functions, *self._coefficients, *redrawn]

    def _is_spared(self, effects: _Tuned) -> bool:
        return self._by_level[effects.number] and self._is_first[effects.number]

    @property
    def refuses_little(self) -> bool:
        return all(each.refused < 0.25 for each in [*self._functions, *self._coefficients])

    def updates(
        self, working: Working, *, corrected: bool = True, probing: bool = False
    ) -> Records:
        """Uncorrected, only what follows the working likelihood makes sense. `probing` runs the
        coefficients' own stretch often enough to measure it."""
        rows = [
            row
            for row in self._stretches(working, corrected, probing)
            if corrected or row.temper == 1
        ]
        rate = 1.0 if corrected else tuning.CLIMB_SPREAD_RATE
        rows += [_Update(1, 0, rate, SPREAD, *pair) for pair in enumerate(self._spreads)]
        rows += [_Update(1, 0, corrected, LEVELS, number) for number in self._slots]
        return np.array(list(map(tuple, rows)), UPDATE)

    def _stretches(self, working: Working, corrected: bool, probing: bool) -> Iterator[_Update]:
        # Coefficients that the working likelihood describes well share the functions' pass.
        shared = len(self._coefficients) == 1 and any(f.kind == FUNCTION for f in self._functions)
        shared = shared and self._coefficients[0].step == 1 and self._coefficients[0].refused < 0.15
        for each in self._functions:
            each.elimination = working.functions[each.number].elimination
            each.span = self._coefficients[0].span if shared else (0, 0)
            yield each.update(1.0, shared and each.kind == FUNCTION, 1.0)
            flat = each.update(0.0, 0.0, self._short_rate(each, working))._replace(length=1)
            yield flat._replace(temper=tuning.TEMPERED, length=tuning.TEMPERED_LENGTH)
            yield flat
        for each in self._coefficients:
            rate = 0.5 * probing if shared else min(1 / each.step, tuning.MOST_REDRAWS)
            yield each.update(1.0, each.step, rate)
            yield each.update(0.0, 1.0, tuning.RARELY + 4 * each.refused**2 * max(rate, 1.0))
        for each in self._effects:
            if not (corrected and self._is_spared(each)):
                most = 1.0 if self._by_level[each.number] else tuning.MOST_REDRAWS
                yield each.update(1.0, each.step, min(1 / each.step, most))

    def _short_rate(self, function: _Tuned, working: Working) -> float:
        """Short stretches of each kind per sweep: more where a pass is cheap beside the moves, and
        where long ones are often refused."""
        moves = function.functions * function.length * self._move_cost(function, working)
        usual = min(tuning.RARELY * (1 + moves / self._pass_cost), tuning.MOST_SHORT)
        return usual + 6 * function.refused**2.5

    def tune(
        self, ran: Sequence[Records], memory: Sequence[float], pilot: Samples, working: Working
    ) -> bool:
        """Learn from each chain's counts, and from how much of each function survives an accepted
        stretch. Says whether the plan has stopped changing much."""
        records, settled = np.concatenate(ran), True
        records = records[records["temper"] == 1.0]
        for each in self._tuned:
            own = records[(records["kind"] == each.kind) & (records["number"] == each.number)]
            if not (tried := own["tried"].sum()):
                continue
            share = own["accepted"].sum() / tried
            each.refused = 1 - share
            if each.functions:
                each.draw_length = float(pilot.functions[each.number].lengths.mean())
                length = self._best_length(
                    each, fmean(memory[each.number :][: each.functions]), working
                )
                settled &= 0.45 < length / each.length < 2.2
                each.length = length
            else:
                factor = 0.2 if share < 0.05 else 0.5 if share < 0.3 else 1 + (share > 0.65)
                step = min(max(each.step * factor, 1 / (each.span[1] - each.span[0])), 1.0)
                settled &= step >= each.step or (
                    each.kind == EFFECTS and self._by_level[each.number]
                )
                each.step = step
        return settled

    def _best_length(self, function: _Tuned, memory: float, working: Working) -> int:
        """The length with the most effective draws per cost, if both the memory of the start and
        the chance of acceptance decay as moves add up."""
        length, share = function.length, 1 - function.refused
        decay = -math.log(min(max(memory, 0.03), 0.98)) / length
        lengths = np.clip(np.rint(length * 2 ** np.arange(-2, 2.1, 0.5)), 2, tuning.LONGEST)
        renewed = -np.expm1(-decay * lengths)
        kept = max(share, 0.02) ** np.sqrt(renewed / -math.expm1(-decay * length))
        gain = kept * renewed / (2 - kept * renewed)
        costs, updates = self._costs(working)
        is_other = (updates["kind"] > COEFFICIENTS) & (updates["kind"] != NESTED)
        others = costs[is_other].sum() / len(self._functions)
        cost = (1 + 2 * self._short_rate(function, working)) * self._fixed_cost(
            function.update(1, 0, 1), working
        )
        cost += others + self._update_cost
        cost += function.functions * lengths * self._move_cost(function, working)
        return int(lengths[np.argmax(gain / cost)])

    # Costs

    @cached_property
    def _pass_cost(self) -> float:
        rows = self._target.rows
        per_row = 1.8 + 0.3 * len(rows.dense) + 0.6 * len(rows.slots)
        return 1500 + self._target.cost + len(rows) * per_row

    @property
    def _update_cost(self) -> float:
        fast = self._target.compiled
        return fast.update_cost * len(self._target.rows) if fast else 0.0

    def _fixed_cost(self, update: _Update, working: Working) -> float:
        """Of an update, its moves aside."""
        size = len(working.centre)
        gradient = (10 + 0.2 * len(working.functions)) * size + 0.5 * len(working.gram.values)
        if update.kind == NESTED:
            return float(2 * self._pass_cost + gradient + update.functions * (2000 + 8 * size))
        joint = self._joint[update.elimination]
        factor = joint.factor_cost if update.kind == SPREAD else 0.0
        return self._pass_cost + gradient + 3 * joint.solve_cost + factor

    def _move_cost(self, function: _Tuned, working: Working) -> float:
        own = working.functions[function.number]
        n_axes, n_points = own.points.values.shape
        if not own.coarsened:  # such a prior's moves touch few of the points
            n_points = min(n_points, 128) if n_axes == 1 else n_points // 12
        return 400 + 3 * function.draw_length + n_points * (0.9 + 0.05 * len(own.loadings))

    def _costs(self, working: Working) -> tuple[np.ndarray, Records]:
        """Of each update, per sweep."""
        updates = self.updates(working)
        moves = {each.number: self._move_cost(each, working) for each in self._functions}
        costs = [
            self._fixed_cost(row, working) + row.functions * row.length * moves.get(row.number, 0)
            for row in map(_Update._make, updates.tolist())
        ]
        return updates["rate"] * costs, updates

    def sweep_cost(self, working: Working) -> float:
        return float(self._pass_cost + self._update_cost + self._costs(working)[0].sum())
