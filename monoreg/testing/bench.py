"""Runs a function's moves outside the kernel, on Gaussian data.

A state drawn from the prior, with data drawn given the state, is an exact draw from those data's
posterior. So each replicate starts in equilibrium, and no burn-in or autocorrelation is involved.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monoreg.compiled import ACCEPTED, REJECTED, SKIPPED, Block, copy_into, jit
from monoreg.compiled.block import CONTROL
from monoreg.compiled.pointers import STEP, call_back, call_step
from monoreg.kernel.callbacks import Callbacks
from monoreg.kernel.schedule import Scheduled
from monoreg.kernel.target import pooled_target
from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Draws, Indices, Part, Program, Rng

from .evidence import Features, require
from .traffic import NO_TRAFFIC, Traffic, arrive, close_run, follow

ANY_LENGTH = -1
_ROOM = 2**20


class _Pointers(NamedTuple):
    """As `Callbacks` makes them."""

    steps: Indices
    cumulative_shares: Array
    begin: int
    admits: int
    trampoline: int


@jit(inline=True)
def _call(pointer: int, block: Block, trampoline: int, rng: Rng) -> float:
    if pointer > 0:
        return call_step(pointer, (block, rng))
    return call_back(trampoline, (-pointer,)) if pointer < 0 else ACCEPTED


@jit
def _run_from_each(
    pointers: _Pointers,
    block: Block,
    starts: tuple[Array, Indices],
    scores: Array,
    runs: Indices,
    length: int,
    ends: tuple[Array, Indices],
    traffic: Traffic,
    rng: Rng,
) -> int:
    """Returns the number of starts for whose ends there was room, or -1 for a wrong outcome."""
    control, trampoline, (values, offsets), kept = block.control[0], pointers.trampoline, ends, 0
    for index in range(len(scores)):
        if offsets[kept] + len(runs) * len(block.draw) > len(values):
            return index
        start = starts[0][starts[1][index] : starts[1][index + 1]]
        copy_into(block.draw, start)
        copy_into(block.score, scores[index])
        control.length, control.revised, admitted = len(start), 1, True
        _call(pointers.begin, block, trampoline, rng)
        control.revised = 0
        arrive(traffic, block)
        for run in runs:
            for _ in range(run):
                move, pick = 0, rng.random()
                while pointers.cumulative_shares[move] < pick:
                    move += 1
                outcome = _call(pointers.steps[move], block, trampoline, rng)
                if outcome != ACCEPTED and outcome != REJECTED and outcome != SKIPPED:
                    return -1
                follow(traffic, block)
            # Undoing the runs that end outside the prior's support keeps a move reversible.
            admitted = _call(pointers.admits, block, trampoline, rng) > 0.0
            admitted &= length == ANY_LENGTH or length == control.length
            end = block.draw[: control.length] if admitted else start
            copy_into(values[offsets[kept] :], end)
            offsets[kept + 1] = offsets[kept] + len(end)
            kept += 1
        close_run(traffic, admitted)
    return len(scores)


class Bench:
    """One block, kept from one replicate to the next as the kernel keeps it between stretches."""

    def __init__(
        self,
        block: Block,
        part: Part,
        moves: Sequence[Scheduled],
        who: str,
        program: Program | None = None,
    ) -> None:
        """With a `program`, its `begin` and `admits` run too."""
        self.block, self._who, self._callbacks = block, who, Callbacks()
        others = (program.begin, program.admits) if program else (None, None)
        *steps, begin, admits = (
            self._callbacks.pointer(STEP, function, lambda: (block, self._rng))
            for function in (*(entry.move.stepper(part) for entry in moves), *others)
        )
        weights = np.cumsum([entry.weight for entry in moves])
        self._pointers = _Pointers(
            np.array(steps), weights / weights[-1], begin, admits, self._callbacks.trampoline
        )

    @property
    def calls_python(self) -> bool:
        return bool(self._callbacks)

    def run(
        self,
        starts: Draws,
        runs: Sequence[int],
        rng: Rng,
        scores: Array | None = None,
        traffic: Traffic = NO_TRAFFIC,
        length: int = ANY_LENGTH,
    ) -> list[Draws]:
        """From each start, the draws after each of several consecutive runs of random moves.
        With a `length`, a run that ends at another is undone."""
        self._rng, block, done, parts = rng, self.block, 0, []
        scores = np.empty((len(starts), 0)) if scores is None else scores
        block.scratch[:] = block.draw[:] = 0.0
        while done < len(starts):
            values = np.empty(_ROOM + len(runs) * len(block.draw))
            offsets = np.zeros(len(runs) * len(starts) + 1, np.int64)
            waiting, ends = (starts.values, starts.offsets[done:]), (values, offsets)
            count = _run_from_each(
                self._pointers,
                block,
                waiting,
                scores[done:],
                np.array(runs),
                length,
                ends,
                traffic,
                rng,
            )
            require(
                count >= 0,
                f"A step of {self._who} returned something other than ACCEPTED, REJECTED or "
                "SKIPPED.",
            )
            parts.append(Draws(values, offsets[: len(runs) * count + 1]))
            done += count
        joined = Draws.join(parts)
        return [joined.take(slice(run, None, len(runs))) for run in range(len(runs))]


def function_block(problem: Problem, temper: float, weight: float, rng: Rng) -> Block:
    """With uneven weights, one of them zero, and an intercept and a covariate integrated out."""
    program, points = problem.programs[0], pooled_target(problem).rows.sites[0]
    count = points.values.shape[1]
    weights = rng.gamma(2.0, 1.0, count) * (np.arange(count) != count // 2)
    weights *= weight / weights.sum()
    design = np.array([np.ones(count), points.ranks[0] + rng.normal(0, 0.5, count)])
    root = np.linalg.cholesky(design * weights @ design.T + np.diag([0.0, 1.0]))
    loadings = np.ascontiguousarray(np.linalg.solve(root, design * weights))
    control = np.zeros(1, CONTROL)
    control[0].temper = temper
    return Block(
        np.zeros(program.capacity),
        control,
        program.settings,
        points,
        weights,
        np.zeros(count),
        loadings,
        np.zeros(program.scratch(count, len(loadings))),
    )


def aim_of(block: Block) -> str:
    """The law that moves on this block must keep."""
    if not (temper := block.control[0].temper):
        return "the prior"
    return f"the posterior at temper {temper:g} and weight {block.weight.sum():,.0f}"


class GaussianData:
    """For each start, a score that is drawn given it."""

    def __init__(self, block: Block, program: Program, starts: Draws, rng: Rng) -> None:
        """With precision Q, the score given f is N(Q f, Q / temper)."""
        self._block, self._program = block, program
        self._precision = np.diag(block.weight) - block.loadings.T @ block.loadings
        variances, directions = np.linalg.eigh(self._precision)
        variances[variances < 1e-10 * variances.max()] = 0.0
        values = anchored_values(program, starts, block.points)
        noise = rng.normal(0, np.sqrt(variances / (block.control[0].temper or 1.0)), values.shape)
        self.scores = values @ self._precision + noise @ directions.T

    def features(self, draws: Draws) -> Features:
        if self._block.control[0].temper == 0.0:
            return {}
        values = anchored_values(self._program, draws, self._block.points)
        residuals = self.scores - values @ self._precision
        height = self._block.points.ranks.mean(axis=0)
        return {
            "the working log-likelihood": ((self.scores + residuals) * values).sum(axis=1) / 2,
            "the data's pull on the slope": residuals @ height,
            "the data's pull on the bend": residuals @ (height - 0.5) ** 2,
        }
