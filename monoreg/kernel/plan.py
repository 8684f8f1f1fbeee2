"""What one sweep does, and how warm-up tunes it. No clock is read, so a seed fixes the result."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from monoreg.model.samples import Samples

from .schedule import Schedule
from .state import STRETCH, Records
from .working import Working

_FIRST_LENGTH, _LONGEST = 32, 4096
_TEMPERED, _TEMPERED_LENGTH = 0.35, 2
_RARELY = 0.025


def _short_rate(refused: float) -> float:
    """Short stretches of each kind per sweep, given the share of long ones that is refused."""
    return _RARELY + 6 * refused**2.5


class Plan:
    """Per function, a long stretch on the working likelihood and, as often as that is refused,
    short ones on a flatter and on a flat one. Likewise for the coefficients."""

    def __init__(self, schedule: Schedule, python_cost: float, update_cost: float = 0.0) -> None:
        is_working = [any(entry.move.stage == "working" for entry in moves) for moves in schedule]
        self.terms = [term for term, working in enumerate(is_working[:-1]) if working]
        self._moves_coefficients = is_working[-1]
        self._python_cost, self._update_cost = python_cost, update_cost
        self._length = dict.fromkeys(self.terms, _FIRST_LENGTH)
        self._refusals = dict.fromkeys([*self.terms, -1], 0.2)
        self._step = 1.0
        self._draw_lengths = [0.0] * len(schedule)

    @property
    def refuses_little(self) -> bool:
        return max(self._refusals.values()) < 0.25

    def stretches(self, *, corrected: bool = True, probing: bool = False) -> Records:
        """Uncorrected, only the untempered stretches make sense. `probing` runs the
        coefficients' own stretch often enough to measure it."""
        refused = self._refusals[-1]
        # Coefficients that the working likelihood describes well share the functions' pass.
        shared = bool(self.terms) and self._step == 1.0 and refused < 0.15
        rows = []
        for term in self.terms:
            step = float(self._moves_coefficients and shared)
            rate = _short_rate(self._refusals[term])
            rows.append((term, self._length[term], 1.0, step, 1.0))
            rows.append((term, _TEMPERED_LENGTH, _TEMPERED, 0.0, rate))
            rows.append((term, 1, 0.0, 0.0, rate))
        if self._moves_coefficients:
            rate = (0.5 if probing else 0.0) if shared else min(1 / self._step, 16.0)
            rows.append((-1, 0, 1.0, self._step, rate))
            rows.append((-1, 0, 0.0, 1.0, _RARELY + 4 * refused**2 * max(rate, 1.0)))
        kept = [
            (temper, step, rate, term, length, 0, 0)
            for term, length, temper, step, rate in rows
            if corrected or temper == 1.0
        ]
        return np.array(kept, STRETCH)

    def tune(
        self, ran: Sequence[Records], memory: Sequence[float], pilot: Samples, working: Working
    ) -> bool:
        """Learn from each chain's counts, and from how much of each function survives an accepted
        stretch. Says whether the plan has stopped changing much."""
        tried, accepted = (np.stack(ran)[name].sum(axis=0) for name in ("tried", "accepted"))
        self._draw_lengths = [float(draws.lengths.mean()) for draws in pilot.functions]
        settled = True
        for stretch, count, successes in zip(ran[0], tried, accepted, strict=True):
            if stretch.temper < 1.0 or count == 0:
                continue
            term, share = int(stretch.term), successes / count
            self._refusals[term] = 1 - share
            if term < 0:
                factor = 0.5 if share < 0.3 else 2.0 if share > 0.65 else 1.0
                step = min(max(self._step * factor, 1 / len(working.centre)), 1.0)
                settled &= step >= self._step
                self._step = step
            else:
                length = self._best_length(term, share, memory[term], working)
                settled &= 0.45 < length / self._length[term] < 2.2
                self._length[term] = length
        return settled

    def _best_length(self, term: int, share: float, memory: float, working: Working) -> int:
        """The length with the most effective draws per cost, if both the memory of the start and
        the chance of acceptance decay as moves add up."""
        length = self._length[term]
        decay = -math.log(min(max(memory, 0.03), 0.98)) / length
        lengths = np.clip(np.rint(length * 2 ** np.arange(-2, 2.1, 0.5)), 2, _LONGEST)
        renewed = -np.expm1(-decay * lengths)
        kept = max(share, 0.02) ** np.sqrt(renewed / -math.expm1(-decay * length))
        gain = kept * renewed / (2 - kept * renewed)
        short = 2 * _short_rate(1 - share)
        cost = (1 + short) * self._pass_cost(working) + lengths * self._move_cost(working, term)
        return int(lengths[np.argmax(gain / (cost + self._update_cost))])

    # Costs are rough nanoseconds.

    def _pass_cost(self, working: Working) -> float:
        per_row = 1.5 + 0.3 * len(working.centre) + 0.6 * len(working.terms)
        return 1500 + self._python_cost + len(working.row_weight) * per_row

    def _move_cost(self, working: Working, term: int) -> float:
        n_axes, n_points = working.terms[term].points.values.shape
        if not working.terms[term].coarsened:  # such a prior's moves touch few of the points
            n_points = min(n_points, 128) if n_axes == 1 else n_points // 3
        return 300 + 3 * self._draw_lengths[term] + n_points * (0.9 + 0.05 * len(working.centre))

    def sweep_cost(self, working: Working) -> float:
        cost = self._pass_cost(working) + self._update_cost
        for stretch in self.stretches():
            moves = stretch.length and stretch.length * self._move_cost(working, stretch.term)
            cost += stretch.rate * (self._pass_cost(working) + moves)
        return float(cost)
