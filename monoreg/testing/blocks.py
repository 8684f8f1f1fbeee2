"""Runs "working" and "prior" moves outside the kernel, on Gaussian data.

A state drawn from the prior, with data drawn given the state, is an exact draw from those data's
posterior. So each replicate starts in equilibrium, and no burn-in or autocorrelation is involved.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from monoreg.compiled import Block, is_compiled, jit
from monoreg.compiled.block import CONTROL
from monoreg.compiled.pointers import STEP, call_step
from monoreg.kernel.schedule import Scheduled
from monoreg.kernel.target import pooled_target
from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Draws, Indices, Part, Points, Rng

from .contracts import require_seeded
from .evidence import (
    Features,
    require,
    require_movement,
    require_reversible,
    require_same_law,
)
from .functions import Functions, tolerance

# The temper, and the total weight of the data: none, weak, and informative.
_TARGETS = ((0.0, 10.0), (0.35, 30.0), (1.0, 300.0))
# One step shows irreversibility best. A run of them adds up a bias, and reads its own caches.
_RUNS = (1, 24)


@jit
def _call_each(addresses: Indices, block: Block, rng: Rng, outcomes: Array) -> None:
    for index in range(len(addresses)):
        outcomes[index] = call_step(addresses[index], (block, rng))


class _Steps:
    """Functions of `(block, rng)`, compiled or plain."""

    def __init__(self, steps: Sequence[Callable[..., Any]]) -> None:
        self._steps = steps
        compiled = all(map(is_compiled, steps))
        self._addresses = np.array([STEP.address(step) for step in steps]) if compiled else None

    def run(self, order: Indices, block: Block, rng: Rng) -> Array:
        if self._addresses is None:
            return np.array([self._steps[index](block, rng) for index in order], float)
        outcomes = np.empty(len(order))
        _call_each(self._addresses[order], block, rng, outcomes)
        return outcomes


class _Bench:
    """One block, kept from one replicate to the next as the kernel keeps it between stretches."""

    def __init__(self, block: Block, part: Part, moves: Sequence[Scheduled], who: str) -> None:
        self.block, self._who = block, who
        self._steps = _Steps([entry.move.stepper(part) for entry in moves])
        self._shares = np.array([entry.weight for entry in moves])

    def run(
        self, starts: Draws, prepare: Callable[[int], None], runs: Sequence[int], rng: Rng
    ) -> list[Draws]:
        """From each start, the draws after each of several consecutive runs of random moves."""
        block, control = self.block, self.block.control[0]
        ends: list[list[Array]] = [[] for _ in runs]
        shares, outcomes = self._shares / self._shares.sum(), []
        orders = [rng.choice(len(shares), (len(starts), run), p=shares) for run in runs]
        for index, start in enumerate(starts):
            block.draw[: len(start)], control.length = start, len(start)
            prepare(index)
            for order, kept in zip(orders, ends, strict=True):
                outcomes.append(self._steps.run(order[index], block, rng))
                kept.append(block.draw[: control.length].copy())
        require(
            np.isin(np.concatenate(outcomes), (-1, 0, 1)).all(),
            f"A step of {self._who} returned something other than ACCEPTED, REJECTED or SKIPPED.",
        )
        return [Draws.of(kept) for kept in ends]


def _function_block(problem: Problem, weight: float, rng: Rng) -> Block:
    """With uneven weights, one of them zero, and an intercept and a covariate integrated out."""
    program, points = problem.programs[0], pooled_target(problem).rows.sites[0]
    count = points.values.shape[1]
    weights = rng.gamma(2.0, 1.0, count) * (np.arange(count) != count // 2)
    weights *= weight / weights.sum()
    design = np.array([np.ones(count), points.ranks[0] + rng.normal(0, 0.5, count)])
    root = np.linalg.cholesky(design * weights @ design.T + np.diag([0.0, 1.0]))
    loadings = np.ascontiguousarray(np.linalg.solve(root, design * weights))
    return Block(
        np.zeros(program.capacity),
        np.zeros(1, CONTROL),
        program.settings,
        points,
        weights,
        np.zeros(count),
        loadings,
        np.zeros(program.scratch(count, len(loadings))),
    )


def _precision(block: Block) -> Array:
    return np.diag(block.weight) - block.loadings.T @ block.loadings


def _simulate_scores(block: Block, values: Array, rng: Rng) -> Array:
    """With precision Q, the score given f is N(Q f, Q / temper)."""
    precision = _precision(block)
    variances, directions = np.linalg.eigh(precision)
    variances[variances < 1e-10 * variances.max()] = 0.0
    noise = rng.normal(0, np.sqrt(variances / (block.control[0].temper or 1.0)), values.shape)
    return values @ precision + noise @ directions.T


def _fit_features(block: Block, values: Array, scores: Array) -> Features:
    if block.control[0].temper == 0.0:
        return {}
    residuals = scores - values @ _precision(block)
    height = block.points.ranks.mean(axis=0)
    return {
        "the working log-likelihood": ((scores + residuals) * values).sum(axis=1) / 2,
        "the data's pull on the slope": residuals @ height,
        "the data's pull on the bend": residuals @ (height - 0.5) ** 2,
    }


def check_working_moves(
    problem: Problem, moves: Sequence[Scheduled], who: str, replicates: int, rng: Rng
) -> None:
    """A random scan of a function's "working" moves must be reversible at every temper."""
    functions = Functions(problem)
    starts = functions.sample(replicates, rng)
    for temper, weight in _TARGETS:
        block = _function_block(problem, weight, rng)
        block.control[0].temper = temper
        _check_target(functions, _Bench(block, problem.parts[0], moves, who), starts, who, rng)


def _check_target(functions: Functions, bench: _Bench, starts: Draws, who: str, rng: Rng) -> None:
    block, program, control = bench.block, functions.program, bench.block.control[0]
    scores = _simulate_scores(block, anchored_values(program, starts, block.points), rng)
    begin, once = program.begin and _Steps([program.begin]), np.zeros(1, np.int64)

    def run(draws: Draws, rng: Rng) -> list[Draws]:
        def prepare(index: int) -> None:
            block.score[:], control.revised = scores[index], 1
            if begin:
                begin.run(once, block, rng)
            control.revised = 0

        block.scratch[:] = block.draw[:] = 0.0
        return bench.run(draws, prepare, _RUNS, rng)

    def features(draws: Draws) -> Features:
        values = anchored_values(program, draws, block.points)
        return {**functions.features(draws), **_fit_features(block, values, scores)}

    require_seeded(lambda rng: run(starts.take(slice(50)), rng)[-1].values, who)
    target = "the prior" if control.temper == 0 else f"the posterior at temper {control.temper:g}"
    before, reached = features(starts), run(starts, rng)
    for ends in reversed(reached):
        ends = _admitted(functions, block, starts, ends, rng)
        functions.require_monotone(ends, who, rng)
        after = features(ends)
        require_same_law(before, after, f"In {functions.label}, {who} does not keep {target}")
        require_reversible(
            before, after, f"In {functions.label}, {who} is not reversible for {target}"
        )
    require_movement(before, features(reached[-1]), f"In {functions.label}, {who}")


def _admitted(functions: Functions, block: Block, starts: Draws, ends: Draws, rng: Rng) -> Draws:
    """Undoing the runs that end outside the prior's support leaves a reversible move reversible."""
    if functions.program.admits is None:
        return ends
    admits, kept = _Steps([functions.program.admits]), []
    for start, end in zip(starts, ends, strict=True):
        block.draw[: len(end)], block.control[0].length = end, len(end)
        kept.append(end if admits.run(np.zeros(1, np.int64), block, rng)[0] else start)
    return Draws.of(kept)


def check_prior_moves(
    problem: Problem, moves: Sequence[Scheduled], who: str, replicates: int, rng: Rng
) -> None:
    """Moves of the stage "prior" must keep the prior, and leave the function as it is."""
    functions, block = Functions(problem), _function_block(problem, 1.0, rng)
    bench, starts = _Bench(block, problem.parts[0], moves, who), functions.sample(replicates, rng)

    def run(draws: Draws, rng: Rng) -> Draws:
        return bench.run(draws, lambda index: None, _RUNS[-1:], rng)[0]

    require_seeded(lambda rng: run(starts.take(slice(50)), rng).values, who)
    ends = run(starts, rng)
    old, new = (anchored_values(functions.program, d, block.points) for d in (starts, ends))
    require(
        (np.abs(new - old) <= tolerance(old)).all(),
        f'The stage of {who} is "prior", but it changed the function\'s values, which the '
        'likelihood would not notice. Use the stage "working".',
    )
    require(
        not np.array_equal(starts.values, ends.values),
        f"In {functions.label}, {who} never changed the state in {replicates:,} tries.",
    )
    fault = f"In {functions.label}, {who} does not keep the prior"
    require_same_law(functions.features(starts), functions.features(ends), fault)


def check_residual_moves(
    problem: Problem, moves: Sequence[Scheduled], who: str, replicates: int, rng: Rng
) -> None:
    """The coefficients' "working" moves must be reversible for N(0, 1 / temper)."""
    none, no_table, size = np.empty(0), np.empty((0, 0)), 3
    points, control = Points(no_table, no_table), np.zeros(1, CONTROL)
    block = Block(np.zeros(size), control, none, points, none, none, no_table, np.zeros(size))
    bench = _Bench(block, problem.parts[-1], moves, who)

    def features(draws: Draws) -> Features:
        residuals = draws.values.reshape(-1, size).T
        named = {f"residual {index}": values for index, values in enumerate(residuals)}
        return {**named, "the residuals' sum of squares": (residuals**2).sum(axis=0)}

    for temper, step in ((1.0, 1.0), (1.0, 0.5), (0.35, 0.5)):
        control[0].temper, control[0].step = temper, step
        starts = Draws.of(list(rng.normal(0, temper**-0.5, (replicates, size))))
        for ends in bench.run(starts, lambda index: None, _RUNS, rng):
            fault = f"At temper {temper:g}, {who} is not reversible for the working law"
            require_reversible(features(starts), features(ends), fault)
