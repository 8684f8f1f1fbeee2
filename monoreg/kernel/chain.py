"""One Markov chain: it owns the buffers that the compiled sweep works on."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from monoreg.compiled import Block
from monoreg.compiled.pointers import EVALUATE, LOG_LIKELIHOOD, STEP, UPDATE
from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, ChainView, Draws, Indices, Part, Points, Rng

from . import buffers, sweep
from .callbacks import Callbacks
from .pinned import Pinned
from .posterior import log_prior_change
from .schedule import Schedule
from .state import MOVE, STATUS, Data, Function, Records, State
from .target import Current, Target
from .working import Working


class Chain(ChainView):
    def __init__(
        self,
        problem: Problem,
        target: Target,
        schedule: Schedule,
        rng: Rng,
        stop: Indices,
        shared: Data | None = None,
    ) -> None:
        self.rng, self.intercept_prior = rng, problem.intercept
        self.unit, self.coefficient_sd = problem.unit, problem.coefficient_sd
        self._problem, self._schedule, self._stop = problem, schedule, stop
        self._target, self._coordinates = target.for_chain(), target.rows.coordinates
        self._callbacks = Callbacks()
        self._tallies: list[tuple[str, str, Any]] = []
        self.status = np.zeros(1, STATUS)
        self.parameters = np.zeros(len(target.likelihood.parameter_names))
        self.statistics = self._target.statistics
        self._data = self._with_pointers(
            buffers.own_data(shared or buffers.shared_data(target), self._target)
        )
        parts = list(zip(problem.parts, schedule, strict=True))
        *of_functions, (coefficients, _) = parts
        self._functions = [self._function(number) for number in range(len(of_functions))]
        moves = self._move_table(coefficients, "working")
        self._linear = buffers.linear(problem, self._coordinates, self._data.values, moves)
        self._gaussian = buffers.gaussian(problem, target)
        self._exact_steps = [
            (entry.move.stepper(part), part, self._tally(part, entry.name, np.zeros(1, MOVE)[0]))
            for part, entries in parts
            for entry in entries
            if entry.move.stage == "exact"
        ]
        self._exact = self._callbacks.python(self._run_exact_moves) if self._exact_steps else 0
        self._kept = buffers.kept(self._coordinates.size + len(self.spreads) + len(self.parameters))

    # Construction

    def _step_pointer(self, part: Part, step: Any) -> int:
        number = self._problem.parts.index(part)

        def arguments() -> tuple[Block, Rng]:
            return (self._functions[number] if part.prior else self._linear).block, self.rng

        return self._callbacks.pointer(STEP, step, arguments)

    def _tally(self, part: Part, name: str, record: Any) -> Any:
        self._tallies.append((part.name, name, record))
        return record

    def _move_table(self, part: Part, stage: str) -> Records:
        scheduled = self._schedule[self._problem.parts.index(part)]
        entries = [entry for entry in scheduled if entry.move.stage == stage]
        table = np.zeros(len(entries), MOVE)
        weights = np.cumsum([entry.weight for entry in entries])
        for record, entry, weight in zip(table, entries, weights, strict=True):
            record.pointer = self._step_pointer(part, entry.move.stepper(part))
            record.cumulative_share = weight / weights[-1]
            self._tally(part, entry.name, record)
        return table

    def _function(self, number: int) -> Function:
        program, part = self._problem.programs[number], self._problem.parts[number]
        rows, block = self._target.rows, buffers.block(program.capacity, program.settings)
        sites, values = rows.sites[number], self._data.values[slice(*rows.edges[number:][:2])]
        return buffers.blank_function(block, sites, values, self._coordinates.size)._replace(
            evaluate=self._callbacks.pointer(
                EVALUATE,
                program.evaluate,
                lambda: (self._draw(number), program.settings, sites, values),
            ),
            begin=self._step_pointer(part, program.begin),
            admits=self._step_pointer(part, program.admits),
            moves=self._move_table(part, "working"),
            prior_moves=self._move_table(part, "prior"),
        )

    def _with_pointers(self, data: Data) -> Data:
        target = self._target
        if fast := target.compiled:
            update = 0 if fast.update is None else UPDATE.address(fast.update)
            return data._replace(
                log_likelihood=LOG_LIKELIHOOD.address(fast.log_likelihood), update=update
            )

        def log_likelihood() -> float:
            data.pointwise[:] = target.pointwise(data.eta, self.parameters, self._current())
            return float(data.pointwise.sum())

        def update_parameters() -> None:
            target.update(data.eta, self.parameters, self._current(), self.rng)

        return data._replace(
            log_likelihood=self._callbacks.python(log_likelihood) if len(target.rows) else 0,
            update=self._callbacks.python(update_parameters) if target.updates else 0,
        )

    def adopt(self, working: Working, plan: Records, *, corrected: bool) -> None:
        """Use this working likelihood and plan from now on, and count acceptances afresh."""
        self._functions, deviations = buffers.refit(
            self._functions, self._problem.programs, working
        )
        choleskys = [each.cholesky(data) for each, data in working.eliminated]
        self.plan = plan.copy()
        laws = self._gaussian.laws
        laws["centre"], laws["deviation"] = working.spread_centres, working.spread_deviations
        state = State(
            n_functions=len(self._functions),
            n_eliminations=len(choleskys),
            status=self.status,
            plan=self.plan,
            data=self._data,
            linear=self._linear._replace(
                centre=working.centre, pull=working.pull, gram=working.gram
            ),
            gaussian=self._gaussian._replace(weights=working.weights),
            deviations=deviations,
            parameters=self.parameters,
            exact_moves=self._exact,
            trampoline=self._callbacks.trampoline,
            kept=self._kept,
            stop=self._stop,
        )
        self._pinned = (
            Pinned(self._functions, buffers.EXAMPLE),
            Pinned(choleskys, choleskys[0]),
            Pinned([state], state),
        )
        status = self.status[0]
        status.stale, status.conditioned, status.corrected = 1, -1, corrected
        for _, _, record in self._tallies:
            record.tried = record.accepted = 0

    # Running

    @property
    def calls_python(self) -> bool:
        return bool(self._callbacks)

    @property
    def spreads(self) -> Array:
        return self._gaussian.spreads

    def place(self, state: Samples) -> None:
        """Put the chain at one draw, and redraw any latent variables there."""
        for part, draws in zip(self._problem.parts, state.functions, strict=False):
            self.set_draw(part, draws[0])
        self._linear.values[:] = self._coordinates.vectors(state.coefficients, state.effects)
        self.spreads[:] = np.concatenate([[], *(each[0, 0] for each in state.spreads)])
        self.parameters[:] = state.parameters[0, 0]
        self.update_likelihood()

    def run(self, draws: int, thinning: int, most_sweeps: int) -> Samples:
        """The next draws: fewer than asked for only if stopped or out of sweeps."""
        status = self.status[0]
        batches: list[Samples] = []
        has_levels = bool(self._target.rows.linear) or None
        limit = int(status.sweeps) + most_sweeps
        while not batches or (draws > 0 and status.sweeps < limit and not self._stop[0]):
            with np.errstate(all="ignore"):  # a proposal may overflow; it is then rejected
                sweep.advance(*self._pinned, self.rng, draws, thinning, limit, has_levels)
            batches.append(self._collect(status.kept))
            draws -= int(status.kept)
        return batches[0] if len(batches) == 1 else Samples.end_to_end(batches)

    def _collect(self, count: int) -> Samples:
        functions = []
        for function in self._functions:
            offsets = function.kept_offsets[: count + 1].copy()
            functions.append(Draws(function.kept_values[: offsets[-1]].copy(), offsets))
        edges = np.cumsum([self._coordinates.size, len(self.spreads)])
        vectors, spreads, parameters = np.split(self._kept[None, :count], edges, axis=-1)
        return self._coordinates.samples(vectors, parameters, tuple(functions), spreads)

    def tallies(self) -> list[tuple[str, str, int, int]]:
        """Part, move, proposals made and proposals accepted, since `adopt`."""
        return [(part, name, row.tried, row.accepted) for part, name, row in self._tallies]

    def _run_exact_moves(self) -> None:
        for step, part, record in self._exact_steps:
            outcome = step(self, part)
            record.tried += outcome >= 0
            record.accepted += outcome > 0

    def update_likelihood(self) -> None:
        if self._target.updates:
            self._target.update(self.predictor(), self.parameters, self._current(), self.rng)
            self.status[0].stale = 1

    # The state as Python components see it

    def _draw(self, number: int) -> Array:
        block = self._functions[number].block
        return block.draw[: block.control[0].length]

    def _current(self) -> list[Current]:
        numbered = enumerate(self._functions)
        return [Current(self._draw(number), each.revision[0]) for number, each in numbered]

    @cached_property
    def _colouring(self) -> Array:
        return np.linalg.inv(self._problem.coefficient_root).astype(float)

    def _values_at(self, coefficients: Array) -> Array:
        """The chain's values with other coefficients, as `ChainView` has them."""
        standardised = np.r_[coefficients[0], self._colouring @ coefficients[1:]]
        values, fixed = self._data.values.copy(), self._coordinates.of_sparse.start
        values[fixed : self._coordinates.size] = self._coordinates.vectors(standardised)[fixed:]
        return values

    def _predictor(self, values: Array) -> Array:
        return self._target.rows.offset + self._target.rows.predictor(values)

    def _log_likelihood(self, values: Array) -> float:
        eta = self._predictor(values)
        return float(self._target.pointwise(eta, self.parameters, self._current()).sum())

    @property
    def coefficients(self) -> Array:
        coefficients = self._coordinates.coefficients(self._linear.values)
        coefficients[1:] = self._problem.coefficient_root @ coefficients[1:]
        return coefficients

    @coefficients.setter
    def coefficients(self, values: Array) -> None:
        self._data.values[:] = self._values_at(np.asarray(values, float))
        self.status[0].stale = 1

    def predictor(self) -> Array:
        return self._predictor(self._data.values)

    def log_likelihood(self) -> float:
        return self._log_likelihood(self._data.values)

    def log_density(self, coefficients: Array) -> float:
        values, chain = self._values_at(np.asarray(coefficients, float)), self._pinned[-1]
        centre = chain[0].linear.centre
        return log_prior_change(chain, centre, values[: len(centre)]) + self._log_likelihood(values)

    def draw(self, part: Part) -> Array:
        return self._draw(self._problem.parts.index(part)).copy()

    def set_draw(self, part: Part, draw: Array) -> None:
        number, status = self._problem.parts.index(part), self.status[0]
        function, program = self._functions[number], self._problem.programs[number]
        function.block.draw[: len(draw)] = draw
        function.block.control[0].length = len(draw)
        function.values[:] = anchored_values(program, Draws.of([draw]), function.sites)[0]
        status.stale, status.revisions = 1, status.revisions + 1
        function.revision[0] = status.revisions

    def poisson_form(self, part: Part) -> tuple[Points, Array, Array]:
        number, rows, fast = self._problem.parts.index(part), self._target.rows, self._target.fast
        eta = events = exposure = self.predictor()
        if fast is not None and fast.poisson_form is not None:
            events, exposure = fast.poisson_form(self.statistics, self.parameters, eta, self.rng)
        site_of, count = rows.function(number).place, len(self._functions[number].values)
        events, expected = (
            np.bincount(site_of, per_row, count).astype(float)
            for per_row in (events, exposure * np.exp(eta))
        )
        return rows.sites[number], events, expected
