"""Warms several chains up together, and then draws from them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve

from monoreg.model.problem import Problem
from monoreg.model.samples import RunStatistics, Samples
from monoreg.protocols import Draws, Rng

from . import tuning
from .ensemble import Ensemble, Report
from .outliers import LENGTHENING, SWEEPS, OutlierApproximator
from .pilot import Pilot
from .plan import Plan
from .schedule import schedule_moves
from .state import COEFFICIENTS, EFFECTS, FUNCTION, NESTED, SPREAD
from .target import Target
from .working import Approximator, Snapshots, Working


class Sampler:
    """Call `warm_up`, then `sample` as often as needed."""

    def __init__(
        self,
        problem: Problem,
        target: Target,
        *,
        moves: Any = None,
        chains: int = 4,
        seed: int,
        n_jobs: int | None = None,
        report: Report = lambda phase, done: None,
    ) -> None:
        self.problem, self._target = problem, target
        self.schedule = schedule_moves(problem, target, moves)
        rngs = np.random.default_rng(seed).spawn(chains)
        self._ensemble = Ensemble(problem, target, self.schedule, rngs, n_jobs, report)
        self.chains, self._rows = self._ensemble.chains, len(target.rows)
        self._approximator, self._pilot = (
            Approximator(problem, target),
            Pilot(problem, target.guide),
        )
        self._plan = Plan(self.schedule, target, self._approximator)
        self._working: Working
        self.thinning, self._warmup = 1, 0
        self.sweep_cost = 0.0
        """In rough nanoseconds, from the size of the problem alone."""

    @property
    def sweeps(self) -> int:
        """Per chain, so far."""
        return max(self._ensemble.sweeps)

    @property
    def is_costly(self) -> bool:
        return self.thinning * self.sweep_cost > tuning.COSTLY_DRAW

    @property
    def work(self) -> int:
        """Since warm-up: the rows that passes have read, and the points that moves have."""
        points = [len(function.weight) for function in self._working.functions]
        return sum(
            int(row.tried)
            * (self._rows + int(row.length) * sum(points[row.number :][: row.functions]))
            for chain in self.chains
            for row in chain.plan
        )

    # Warm-up

    def warm_up(self, most_sweeps: Callable[[], int]) -> None:
        self._start()
        self._try_outliers(self._climb())
        self.tune(most_sweeps)

    def _start(self) -> None:
        """Chains start in turn flat and not. The first approximation is at a flat function."""
        problem, model = self.problem, self.problem.model
        coefficients = np.zeros((1, 1, 1 + len(model.coefficient_names)))
        coefficients[..., 0] = problem.link_scale.location
        terms, unit = model.gaussian_terms, problem.link_scale.unit
        effects = tuple(np.zeros((1, 1, term.size), np.float32) for term in terms)
        states = []
        for chain in self.chains:
            parameters = model.likelihood.starting_parameters(chain.rng)[None, None]
            spreads = tuple(np.zeros((1, 1, term.n_spreads)) for term in terms)
            for term, own in zip(terms, spreads, strict=True):
                own[..., : term.width] = unit * chain.rng.uniform(0.2, 1, term.width) * term.scales
            # The likelihood's parameters settle while every function is still zero.
            state = Samples(coefficients, parameters, (), effects, spreads)
            chain.place(state)
            for _ in range(3):
                chain.update_likelihood()
            states.append(evolve(state, parameters=chain.parameters[None, None].copy()))
        self._working = self._approximator.fit(self._snapshots(Samples.side_by_side(states)), 1.0)
        for number, chain in enumerate(self.chains):
            functions = self._starting_functions(chain.rng, flat=number % 2 == 0)
            for part, draws in zip(problem.parts, functions, strict=False):
                chain.set_draw(part, draws[0])

    def _starting_functions(self, rng: Rng, *, flat: bool) -> tuple[Draws, ...]:
        functions = []
        for prior, term in zip(self.problem.priors, self.problem.model.terms, strict=True):
            whole = dict.fromkeys(range(term.domain.n_axes), (0.0, 1.0))
            for _ in range(tuning.START_TRIES):
                draws = Draws.of([prior.sample(term.domain, rng)])
                if prior.is_flat(term.domain, draws, whole)[0] == flat:
                    break
            functions.append(draws)
        return tuple(functions)

    def _climb(self) -> Snapshots:
        """Damped Newton steps towards the posterior: the chains follow the working likelihood
        alone, and it is refitted where they arrive, until that stops moving."""
        unit, terms = self.problem.unit, self.problem.model.gaussian_terms
        coefficients = 1 + len(self.problem.model.coefficient_names)
        effects = sum(term.size for term in terms)
        for round_ in range(tuning.MOST_CLIMBS):
            self._adopt(corrected=False)
            snapshots, before = self._snapshots(self._trial(tuning.CLIMB_DRAWS, 1)), self._working
            stride = self._approximator.reference(snapshots) - before.reference
            travelled = float(before.curvature @ np.square(stride))
            noise = float(before.curvature @ np.square(before.uncertainty))
            # Very wide snapshots mean that the chains disagree, not that the posterior is wide.
            arrived = travelled < 4 + 3 * min(noise, 20 + coefficients) + min(noise, effects) / 2
            stride_length = math.sqrt(travelled / (before.curvature.sum() + 1e-9 / unit**2))
            damping = 0.0 if arrived else min(1.0, 2 * stride_length / self.problem.link_scale.unit)
            regroup = arrived or round_ % 3 == 2
            self._working = self._approximator.fit(snapshots, damping, regroup=regroup)
            is_steady = self._working.curvature.sum() < unit**-2 + 1.5 * before.curvature.sum()
            if arrived and is_steady and round_ >= bool(terms) * tuning.LEAST_GAUSSIAN_CLIMBS:
                break
        return snapshots

    def _try_outliers(self, snapshots: Snapshots) -> None:
        """Where the climb has left rows in a heavy tail, each chain gets the chance to fit them.
        Only exact steps follow, so chains that choose differently stay apart, and R-hat tells."""
        reference = self._approximator.reference(snapshots)
        pulling = OutlierApproximator.at(self.problem, self._target, snapshots, reference)
        if pulling is None:
            return
        # No sites are merged, since the chains have not yet shown where a function would jump.
        self._working = pulling.fit(snapshots, regroup=False)
        self._adopt(corrected=False)
        for chain in self.chains:
            chain.plan["length"] *= LENGTHENING
        snapshots = self._snapshots(self._trial(SWEEPS, 1))
        self._working = self._approximator.fit(snapshots)

    def tune(self, most_sweeps: Callable[[], int]) -> None:
        """Pilot runs that refit the working likelihood, the plan and the thinning."""
        draws = max(tuning.PILOT_DRAWS // len(self.chains) // (1 + self.is_costly), 24)
        for round_ in range(tuning.MOST_PILOTS):
            self._adopt(probing=True)
            pilot = self._trial(draws, self.thinning)
            time = self._pilot.slowness(pilot)
            memory = self._pilot.memory(pilot if self.thinning == 1 else self._trial(draws, 1))
            ran = [chain.plan for chain in self.chains]
            settled = self._plan.tune(ran, memory, pilot, self._working)
            self._working = self._approximator.fit(self._snapshots(pilot))
            mixed = time < max(draws / 8, 4)
            if settled and not mixed:
                self.thinning *= 2
            # The first pilot ran on the climb's rough fit, so it counts only if that did well.
            is_tuned = settled and mixed and (round_ > 0 or self._plan.refuses_little)
            if is_tuned or self.sweeps + draws * self.thinning > most_sweeps():
                break
        self.thinning = max(1, round(self.thinning * min(time, draws / 4) / tuning.KEPT_TIME))
        self._adopt()
        self._warmup = self.sweeps

    def _adopt(self, *, corrected: bool = True, probing: bool = False) -> None:
        updates = self._plan.updates(self._working, corrected=corrected, probing=probing)
        self.sweep_cost = self._plan.sweep_cost(self._working)
        for chain in self.chains:
            chain.adopt(self._working, updates, corrected=corrected)

    def _snapshots(self, samples: Samples) -> Snapshots:
        return self._pilot.snapshots(samples, [chain.statistics for chain in self.chains])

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
        parts, terms = self.problem.parts, self.problem.model.gaussian_terms
        names = {
            FUNCTION: [(part.name, "exact") for part in parts],
            NESTED: [(part.name, "exact") for part in parts],
            COEFFICIENTS: [("coefficients", "exact")] * len(self._approximator.eliminations),
            EFFECTS: [*((term.name, "exact") for term in terms), ("coefficients", "sparse")],
            SPREAD: [(term.name, "spread") for term in terms for _ in range(term.n_spreads)],
        }
        for chain in self.chains:
            stretches = [
                (*names[row.kind][row.number], row.tried, row.accepted)
                for row in chain.plan
                if row.temper == 1.0 and row.kind in names
            ]
            for part, name, proposals, successes in [*chain.tallies(), *stretches]:
                tried[part, name] += int(proposals)
                accepted[part, name] += int(successes)
        acceptance: dict[str, dict[str, float]] = {part.name: {} for part in parts}
        for (part, name), proposals in (+tried).items():
            acceptance.setdefault(part, {})[name] = accepted[part, name] / proposals
        return RunStatistics(self._warmup, self.thinning, acceptance)

    def _trial(self, draws: int, thinning: int) -> Samples:
        return Samples.side_by_side(
            self._ensemble.run("Warming up", draws, thinning, self.sweep_cost)
        )
