"""Several chains, warmed up together and run side by side."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import numpy as np

from monoreg.errors import InputError
from monoreg.protocols import Draws, Rng

from .chain import Chain
from .pilot import Pilot
from .plan import Plan
from .problem import Problem
from .rows import Rows, pooled_rows
from .samples import RunStatistics, Samples
from .schedule import schedule_moves
from .working import Approximator, Working

Report = Callable[[str, float | None], None]
"""Takes the name of the current phase, and the share of it that is done, if known."""

_CLIMB_DRAWS, _MOST_CLIMBS = 6, 60
_PILOT_DRAWS, _MOST_PILOTS = 192, 30
_START_TRIES = 50
# Costs in rough nanoseconds: a Python callback, and the least work worth another thread.
_PYTHON_COST, _PYTHON_ROW_COST, _WORTH_A_THREAD = 30_000, 20, 3e6
_COSTLY_SWEEP = 1e6
# How many sweeps a prior that discards states may spend on each one that it admits.
_MOST_DISCARDS = 2000


def _rows_of(problem: Problem) -> Rows:
    if problem.model.response.clocked and not problem.prior_only:
        from .clocks import clock_rows

        return clock_rows(problem)
    return pooled_rows(problem)


def _cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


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
        self.problem, self._report = problem, report
        rows = _rows_of(problem)
        self.schedule = schedule_moves(problem, rows, moves)
        self._stop = np.zeros(1, np.int64)
        self.chains = [
            Chain(problem, rows, self.schedule, rng, self._stop)
            for rng in np.random.default_rng(seed).spawn(chains)
        ]
        calls_python = self.chains[0].calls_python
        # Chains that call Python would only fight over the interpreter's lock.
        self._threads = 1 if calls_python else min(chains, n_jobs or _cores())
        python_cost = calls_python * (_PYTHON_COST + _PYTHON_ROW_COST * len(rows))
        self._plan = Plan(self.schedule, rows.exact_cost or python_cost)
        self._approximator, self._pilot = Approximator(problem, rows), Pilot(problem, rows)
        self._working: Working
        self.thinning, self._warmup = 1, 0

    @property
    def sweeps(self) -> int:
        """Per chain, so far."""
        return max(int(chain.status[0].sweeps) for chain in self.chains)

    @property
    def sweep_cost(self) -> float:
        """In rough nanoseconds, from the size of the problem alone."""
        return self._plan.sweep_cost(self._working)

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
        cloud = self._pilot.cloud(Samples.side_by_side(states), self._statistics())
        for values in cloud.values:
            values[:] = 0.0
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
            cloud = self._pilot.cloud(self._run("Warming up", _CLIMB_DRAWS, 1), self._statistics())
            before = self._working
            stride = self._approximator.reference(cloud) - before.reference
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
        is_costly = self.sweep_cost > _COSTLY_SWEEP
        draws = max(_PILOT_DRAWS // len(self.chains) // (1 + is_costly), 24)
        for round_ in range(_MOST_PILOTS):
            self._adopt(self._plan.stretches(probing=True))
            pilot = self._run("Warming up", draws, self.thinning)
            time, memory = self._pilot.mixing(pilot)
            memory = [max(share, 0.0) ** (1 / self.thinning) for share in memory]
            settled = self._plan.tune([chain.plan for chain in self.chains], memory, self._working)
            self._working = self._approximator.fit(self._pilot.cloud(pilot, self._statistics()))
            mixed = time < max(draws / 8, 4)
            if settled and not mixed:
                self.thinning *= 2
            if (
                round_ and settled and mixed
            ) or self.sweeps + draws * self.thinning > most_sweeps():
                break
        self.thinning = max(1, round(self.thinning * min(time, draws / 4) / 2.6))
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
        batches = self._run_each("Sampling", draws, self.thinning)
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

    def _run(self, phase: str, draws: int, thinning: int) -> Samples:
        return Samples.side_by_side(self._run_each(phase, draws, thinning))

    def _run_each(self, phase: str, draws: int, thinning: int) -> list[Samples]:
        """Long runs go to worker threads, which leaves this one to report and to hear Ctrl-C."""
        sweeps = draws * thinning
        discards = any(program.admits for program in self.problem.programs)
        limit = sweeps * (_MOST_DISCARDS if discards else 1)
        if sweeps * len(self.chains) * self.sweep_cost < _WORTH_A_THREAD and not discards:
            batches = [chain.run(draws, thinning, limit) for chain in self.chains]
        else:
            done = self._total_sweeps()
            with self._workers() as pool:
                futures = [pool.submit(chain.run, draws, thinning, limit) for chain in self.chains]
                while (waited := wait(futures, 0.1, FIRST_EXCEPTION)).not_done:
                    for future in waited.done:
                        future.result()
                    share = (self._total_sweeps() - done) / (sweeps * len(self.chains))
                    self._report(phase, None if discards else share)
                batches = [future.result() for future in futures]
        if any(batch.shape[1] < draws for batch in batches):
            raise InputError(
                f"The prior admitted fewer than 1 in {_MOST_DISCARDS:,} of a chain's states as "
                "draws. Choose settings under which its moves keep the constraint themselves."
            )
        return batches

    def _total_sweeps(self) -> int:
        return sum(int(chain.status[0].sweeps) for chain in self.chains)

    @contextmanager
    def _workers(self) -> Iterator[ThreadPoolExecutor]:
        self.chains[0].run(0, 1, 0)  # compiles here, where Ctrl-C can interrupt it
        with ThreadPoolExecutor(self._threads) as pool:
            try:
                yield pool
            except BaseException:
                self._stop[0] = 1
                raise
