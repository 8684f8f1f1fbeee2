"""Warms several chains up together, and then draws from them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from monoreg.model.problem import Problem
from monoreg.model.samples import RunStatistics, Samples
from monoreg.protocols import Draws, Rng

from .ensemble import Ensemble, Report
from .pilot import Pilot
from .plan import Plan
from .rows import Rows, pooled_rows
from .schedule import schedule_moves
from .working import Approximator, Working

_CLIMB_DRAWS, _MOST_CLIMBS = 6, 60
_PILOT_DRAWS, _MOST_PILOTS = 192, 30
_START_TRIES = 50
_KEPT_TIME = 3.3  # the autocorrelation time at which thinning aims
# Costs in rough nanoseconds: a Python callback, and a draw that is worth economising on.
_PYTHON_COST, _PYTHON_ROW_COST, _COSTLY = 30_000, 20, 1e6


def _rows_of(problem: Problem) -> Rows:
    if problem.model.response.clocked and not problem.prior_only:
        from .clocks import clock_rows

        return clock_rows(problem)
    return pooled_rows(problem)


class Sampler:
    """Call `warm_up`, then `sample` as often as needed."""

    def __init__(
        self,
        problem: Problem,
        *,
        moves: Any = None,
        chains: int = 4,
        seed: int,
        n_jobs: int | None = None,
        report: Report = lambda phase, done: None,
    ) -> None:
        self.problem = problem
        rows = _rows_of(problem)
        self.schedule = schedule_moves(problem, rows, moves)
        rngs = np.random.default_rng(seed).spawn(chains)
        self._ensemble = Ensemble(problem, rows, self.schedule, rngs, n_jobs, report)
        self.chains = self._ensemble.chains
        python_cost = self.chains[0].calls_python * (_PYTHON_COST + _PYTHON_ROW_COST * len(rows))
        update_cost = rows.fast.update_cost * len(rows) if rows.fast else 0.0
        self._plan = Plan(self.schedule, rows.exact_cost or python_cost, update_cost)
        self._approximator, self._pilot = Approximator(problem, rows), Pilot(problem, rows)
        self._working: Working
        self.thinning, self._warmup = 1, 0

    @property
    def sweeps(self) -> int:
        """Per chain, so far."""
        return max(self._ensemble.sweeps)

    @property
    def sweep_cost(self) -> float:
        """In rough nanoseconds, from the size of the problem alone."""
        return self._plan.sweep_cost(self._working)

    @property
    def is_costly(self) -> bool:
        return self.thinning * self.sweep_cost > _COSTLY

    @property
    def work(self) -> int:
        """Since warm-up: the rows that passes have read, and the points that moves have."""
        points = [len(term.weight) for term in self._working.terms] + [0]
        return sum(
            int(row.tried) * (len(self._working.reference) + int(row.length) * points[row.term])
            for chain in self.chains
            for row in chain.plan
        )

    # Warm-up

    def warm_up(self, most_sweeps: Callable[[], int]) -> None:
        self._start()
        self._climb()
        self.tune(most_sweeps)

    def _start(self) -> None:
        """Chains start in turn flat and not. The first approximation is at a flat function."""
        problem, model = self.problem, self.problem.model
        coefficients = np.zeros((1, 1, 1 + len(model.coefficient_names)))
        coefficients[..., 0] = problem.link_scale.location
        states = []
        for number, chain in enumerate(self.chains):
            parameters = model.likelihood.sample_parameters(chain.rng)[None, None]
            functions = self._starting_functions(chain.rng, flat=number % 2 == 0)
            # The likelihood's parameters settle while every function is still zero.
            chain.place(Samples(coefficients, parameters, ()))
            for _ in range(3):
                chain.update_likelihood()
            states.append(Samples(coefficients, chain.parameters[None, None].copy(), functions))
        cloud = self._pilot.cloud(Samples.side_by_side(states), self._statistics(), flat=True)
        self._working = self._approximator.fit(cloud, damping=1.0)
        for chain, state in zip(self.chains, states, strict=True):
            for part, draws in zip(problem.parts, state.functions, strict=False):
                chain.set_draw(part, draws[0])

    def _starting_functions(self, rng: Rng, *, flat: bool) -> tuple[Draws, ...]:
        functions = []
        for prior, term in zip(self.problem.priors, self.problem.model.terms, strict=True):
            whole = dict.fromkeys(range(term.domain.n_axes), (0.0, 1.0))
            for _ in range(_START_TRIES):
                draws = Draws.of([prior.sample(term.domain, rng)])
                if prior.is_flat(term.domain, draws, whole)[0] == flat:
                    break
            functions.append(draws)
        return tuple(functions)

    def _climb(self) -> None:
        """Damped Newton steps towards the posterior: the chains follow the working likelihood
        alone, and it is refitted where they arrive, until that stops moving."""
        unit = self.problem.unit
        for round_ in range(_MOST_CLIMBS):
            self._adopt(self._plan.stretches(corrected=False), corrected=False)
            cloud = self._pilot.cloud(self._trial(_CLIMB_DRAWS, 1), self._statistics())
            before = self._working
            stride = cloud.reference - before.reference
            travelled = float(before.row_weight @ np.square(stride / unit))
            noise = float(before.row_weight @ np.square(before.spread / unit))
            # A very wide cloud means that the chains disagree, not that the posterior is wide.
            arrived = travelled < 4 + 3 * min(noise, 20 + len(before.centre))
            stride_length = unit * math.sqrt(travelled / (before.row_weight.sum() + 1e-9))
            damping = 0.0 if arrived else min(1.0, 2 * stride_length / self.problem.link_scale.unit)
            regroup = arrived or round_ % 3 == 2
            self._working = self._approximator.fit(cloud, damping, regroup=regroup)
            if arrived and self._working.row_weight.sum() < 1 + 1.5 * before.row_weight.sum():
                break

    def tune(self, most_sweeps: Callable[[], int]) -> None:
        """Pilot runs that refit the working likelihood, the plan and the thinning."""
        draws = max(_PILOT_DRAWS // len(self.chains) // (1 + self.is_costly), 24)
        for round_ in range(_MOST_PILOTS):
            self._adopt(self._plan.stretches(probing=True))
            pilot = self._trial(draws, self.thinning)
            time, memory = self._pilot.mixing(pilot)
            memory = [max(share, 0.0) ** (1 / self.thinning) for share in memory]
            ran = [chain.plan for chain in self.chains]
            settled = self._plan.tune(ran, memory, pilot, self._working)
            self._working = self._approximator.fit(self._pilot.cloud(pilot, self._statistics()))
            mixed = time < max(draws / 8, 4)
            if settled and not mixed:
                self.thinning *= 2
            # The first pilot ran on the climb's rough fit, so it counts only if that did well.
            is_tuned = settled and mixed and (round_ > 0 or self._plan.refuses_little)
            if is_tuned or self.sweeps + draws * self.thinning > most_sweeps():
                break
        self.thinning = max(1, round(self.thinning * min(time, draws / 4) / _KEPT_TIME))
        self._adopt(self._plan.stretches())
        self._warmup = self.sweeps

    def _adopt(self, stretches: Any, *, corrected: bool = True) -> None:
        for chain in self.chains:
            chain.adopt(self._working, stretches, corrected=corrected)

    def _statistics(self) -> list[Any]:
        return [chain.statistics for chain in self.chains]

    # Sampling

    def sample(self, draws: int) -> list[Samples]:
        """The next draws of each chain."""
        batches = self._ensemble.run("Sampling", draws, self.thinning, self.sweep_cost)
        if self.problem.prior_only:
            likelihood = self.problem.model.likelihood
            for chain, batch in zip(self.chains, batches, strict=True):
                for row in batch.parameters[0] if batch.parameters.size else ():
                    row[:] = likelihood.sample_parameters(chain.rng)
        return batches

    def statistics(self) -> RunStatistics:
        tried: Counter[tuple[str, str]] = Counter()
        accepted: Counter[tuple[str, str]] = Counter()
        parts = self.problem.parts
        for chain in self.chains:
            stretches = [
                (parts[row.term].name, "exact", row.tried, row.accepted)
                for row in chain.plan
                if row.temper == 1.0
            ]
            for part, name, proposals, successes in [*chain.tallies(), *stretches]:
                tried[part, name] += int(proposals)
                accepted[part, name] += int(successes)
        acceptance: dict[str, dict[str, float]] = {part.name: {} for part in parts}
        for (part, name), proposals in (+tried).items():
            acceptance[part][name] = accepted[part, name] / proposals
        return RunStatistics(self._warmup, self.thinning, acceptance)

    def _trial(self, draws: int, thinning: int) -> Samples:
        return Samples.side_by_side(
            self._ensemble.run("Warming up", draws, thinning, self.sweep_cost)
        )
