"""One Markov chain: it owns the buffers that the compiled sweep works on."""

from __future__ import annotations

from typing import Any

import numpy as np

from monoreg.compiled import Block, is_compiled
from monoreg.compiled.pointers import EVALUATE, LOG_LIKELIHOOD, STEP, UPDATE
from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, ChainView, Draws, Indices, Part, Points, Rng

from . import buffers, sweep
from .callbacks import Callbacks
from .pinned import Pinned
from .posterior import log_prior_change
from .rows import Rows
from .schedule import Schedule
from .state import BATCH, MOVE, STATUS, Data, Function, Records, State
from .working import Working, aligned_zeros


class Chain(ChainView):
    def __init__(
        self, problem: Problem, rows: Rows, schedule: Schedule, rng: Rng, stop: Indices
    ) -> None:
        self.rng, self.intercept_prior = rng, problem.intercept
        self.unit, self.coefficient_sd = problem.link_scale.unit, problem.coefficient_sd
        self._problem, self._rows, self._schedule, self._stop = problem, rows, schedule, stop
        self._callbacks = Callbacks()
        self.status = np.zeros(1, STATUS)
        self.parameters = np.zeros(len(rows.likelihood.parameter_names))
        self.statistics = np.empty((0, 0)) if rows.fast is None else rows.fast.statistics
        if rows.fast is not None and rows.fast.update is not None:
            self.statistics = self.statistics.copy()
        self._coefficients = np.zeros(1 + len(rows.covariates))
        self._residuals = buffers.block(len(self._coefficients))._replace(
            scratch=np.empty_like(self._coefficients)
        )
        self._tallies: list[tuple[str, str, Any]] = []
        self._functions = [self._function(term) for term in range(len(problem.priors))]
        self._coefficient_moves = self._move_table(len(problem.priors), "working")
        self._exact_steps = [
            (entry.move.stepper(part), part, self._tally(part, entry.name, np.zeros(1, MOVE)[0]))
            for part, moves in zip(problem.parts, schedule, strict=True)
            for entry in moves
            if entry.move.stage == "exact"
        ]
        self._exact = self._callbacks.python(self._run_exact_moves) if self._exact_steps else 0
        self._data = self._build_data()
        self._kept_coefficients = np.empty((buffers.DRAWS_PER_CALL, len(self._coefficients)))
        self._kept_parameters = np.empty((buffers.DRAWS_PER_CALL, len(self.parameters)))

    # Construction

    def _step_pointer(self, part: int, step: Any) -> int:
        def arguments() -> tuple[Block, Rng]:
            is_function = part < len(self._functions)
            return self._functions[part].block if is_function else self._residuals, self.rng

        return self._callbacks.pointer(STEP, step, arguments)

    def _tally(self, part: Part, name: str, record: Any) -> Any:
        self._tallies.append((part.name, name, record))
        return record

    def _move_table(self, index: int, stage: str) -> Records:
        part = self._problem.parts[index]
        entries = [entry for entry in self._schedule[index] if entry.move.stage == stage]
        table = np.zeros(len(entries), MOVE)
        weights = np.cumsum([entry.weight for entry in entries])
        for record, entry, weight in zip(table, entries, weights, strict=True):
            record.pointer = self._step_pointer(index, entry.move.stepper(part))
            record.cumulative_share = weight / weights[-1]
            self._tally(part, entry.name, record)
        return table

    def _function(self, term: int) -> Function:
        program, sites = self._problem.programs[term], self._rows.sites[term]
        block = buffers.block(program.capacity, program.settings)
        blank = buffers.blank_function(block, sites, self._rows.site_of[term])
        return blank._replace(
            evaluate=self._callbacks.pointer(
                EVALUATE,
                program.evaluate,
                lambda: (self._draw(term), program.settings, sites, blank.values),
            ),
            begin=self._step_pointer(term, program.begin),
            admits=self._step_pointer(term, program.admits),
            moves=self._move_table(term, "working"),
            prior_moves=self._move_table(term, "prior"),
        )

    def _build_data(self) -> Data:
        rows, fast, problem = self._rows, self._rows.fast, self._problem
        eta = aligned_zeros(0 if rows.exact else len(rows))
        log_likelihood = update = 0
        if fast is not None and rows.exact is None and is_compiled(fast.log_likelihood):
            log_likelihood = LOG_LIKELIHOOD.address(fast.log_likelihood)
            update = 0 if fast.update is None else UPDATE.address(fast.update)
        elif not problem.prior_only:
            log_likelihood = self._callbacks.python(lambda: self._log_likelihood_at(eta))
            if len(self.parameters) or (fast is not None and fast.update is not None):
                update = self._callbacks.python(lambda: self._update_likelihood_at(eta))
        linear, exponential, quadratic = map(float, problem.intercept.natural_parameters())
        return Data(
            covariates=rows.covariates,
            offset=rows.offset if rows.offset.any() else np.empty(0),
            unit=float(problem.unit),
            statistics=self.statistics,
            constants=np.empty(0) if fast is None else fast.constants,
            log_likelihood=log_likelihood,
            update=update,
            intercept_prior=(linear, exponential, quadratic),
            coefficient_precision=problem.coefficient_sd**-2.0,
            eta=eta if update or log_likelihood < 0 else eta[:BATCH],
            scratch=aligned_zeros(BATCH * (1 + len(self.statistics))),
        )

    def adopt(self, working: Working, plan: Records, *, corrected: bool) -> None:
        """Use this working likelihood and plan from now on, and count acceptances afresh."""
        self._functions, point_values = buffers.refit(
            self._functions, self._problem.programs, working
        )
        coefficients = buffers.coefficients(
            self._coefficients, self._residuals, self._coefficient_moves, working, point_values
        )
        self.plan = plan.copy()
        state = State(
            n_terms=len(self._functions),
            status=self.status,
            plan=self.plan,
            data=self._data,
            coefficients=coefficients,
            parameters=self.parameters,
            exact_moves=self._exact,
            trampoline=self._callbacks.trampoline,
            kept_coefficients=self._kept_coefficients,
            kept_parameters=self._kept_parameters,
            stop=self._stop,
        )
        self._pinned = Pinned(self._functions, buffers.EXAMPLE), Pinned([state], state)
        self.status[0].stale, self.status[0].corrected = 1, corrected
        for _, _, record in self._tallies:
            record.tried = record.accepted = 0

    # Running

    @property
    def calls_python(self) -> bool:
        return bool(self._callbacks)

    def place(self, state: Samples) -> None:
        """Put the chain at one draw, and redraw any latent variables there."""
        for part, draws in zip(self._problem.parts, state.functions, strict=False):
            self.set_draw(part, draws[0])
        self.coefficients = state.coefficients[0, 0]
        self.parameters[:] = state.parameters[0, 0]
        self.update_likelihood()

    def run(self, draws: int, thinning: int, most_sweeps: int) -> Samples:
        """The next draws: fewer than asked for only if stopped or out of sweeps."""
        status = self.status[0]
        batches: list[Samples] = []
        limit = int(status.sweeps) + most_sweeps
        while not batches or (draws > 0 and status.sweeps < limit and not self._stop[0]):
            wanted = min(draws, buffers.DRAWS_PER_CALL)
            with np.errstate(all="ignore"):  # a proposal may overflow; it is then rejected
                sweep.advance(*self._pinned, self.rng, wanted, thinning, limit)
            batches.append(self._collect(status.kept))
            draws -= int(status.kept)
        return batches[0] if len(batches) == 1 else Samples.end_to_end(batches)

    def _collect(self, count: int) -> Samples:
        functions = []
        for function in self._functions:
            offsets = function.kept_offsets[: count + 1].copy()
            functions.append(Draws(function.kept_values[: offsets[-1]].copy(), offsets))
        return Samples(
            self._kept_coefficients[None, :count].copy(),
            self._kept_parameters[None, :count].copy(),
            tuple(functions),
        )

    def tallies(self) -> list[tuple[str, str, int, int]]:
        """Part, move, proposals made and proposals accepted, since `adopt`."""
        return [(part, name, row.tried, row.accepted) for part, name, row in self._tallies]

    def _run_exact_moves(self) -> None:
        for step, part, record in self._exact_steps:
            outcome = step(self, part)
            record.tried += outcome >= 0
            record.accepted += outcome > 0

    # The state as Python components see it

    def _draw(self, term: int) -> Array:
        block = self._functions[term].block
        return block.draw[: block.control[0].length]

    def _draws(self) -> list[Array]:
        return [self._draw(term) for term in range(len(self._functions))]

    def _predictor(self, coefficients: Array) -> Array:
        values = [self._problem.unit * function.values for function in self._functions]
        return self._rows.offset + self._rows.predictor(values, coefficients, slice(None))

    def _log_likelihood_at(self, eta: Array, coefficients: Array | None = None) -> float:
        if self._rows.exact is None:
            return float(self._rows.log_terms(self.statistics, self.parameters, eta).sum())
        coefficients = self._coefficients if coefficients is None else coefficients
        return self._rows.exact(self._draws(), coefficients, self.parameters)

    def _update_likelihood_at(self, eta: Array) -> None:
        rows, fast = self._rows, self._rows.fast
        if rows.exact_update is not None:
            self.parameters[:] = rows.exact_update(
                self._draws(), self._coefficients, self.parameters.copy(), self.rng
            )
        elif fast is None:
            self.parameters[:] = rows.likelihood.update_parameters(
                rows.response, eta, self.parameters.copy(), self.rng
            )
        elif fast.update is not None:
            fast.update(self.statistics, fast.constants, self.parameters, eta, self.rng)

    def update_likelihood(self) -> None:
        if self._data.update:
            self._update_likelihood_at(self._predictor(self._coefficients))
            self.status[0].stale = 1

    @property
    def coefficients(self) -> Array:
        return self._coefficients.copy()

    @coefficients.setter
    def coefficients(self, values: Array) -> None:
        self._coefficients[:] = values
        self.status[0].stale = 1

    def predictor(self) -> Array:
        return self._predictor(self._coefficients)

    def log_density(self, coefficients: Array) -> float:
        coefficients, chain = np.array(coefficients, float), self._pinned[1]
        log_prior = log_prior_change(chain, chain[0].coefficients.centre, coefficients)
        return log_prior + self._log_likelihood_at(self._predictor(coefficients), coefficients)

    def log_likelihood(self) -> float:
        return self._log_likelihood_at(self._predictor(self._coefficients))

    def draw(self, part: Part) -> Array:
        return self._draw(self._problem.parts.index(part)).copy()

    def set_draw(self, part: Part, draw: Array) -> None:
        term = self._problem.parts.index(part)
        function, program = self._functions[term], self._problem.programs[term]
        function.block.draw[: len(draw)] = draw
        function.block.control[0].length = len(draw)
        function.values[:] = anchored_values(program, Draws.of([draw]), function.sites)[0]
        self.status[0].stale = 1

    def poisson_form(self, part: Part) -> tuple[Points, Array, Array]:
        function, fast = self._functions[self._problem.parts.index(part)], self._rows.fast
        eta = events = exposure = self._predictor(self._coefficients)
        if fast is not None and fast.poisson_form is not None:
            events, exposure = fast.poisson_form(self.statistics, self.parameters, eta, self.rng)
        events, expected = (
            np.bincount(function.site_of, per_row, len(function.values)).astype(float)
            for per_row in (events, exposure * np.exp(eta))
        )
        return function.sites, events, expected
