"""The checks of "working" and "prior" moves."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from monoreg.compiled import Block
from monoreg.compiled.block import CONTROL
from monoreg.kernel.schedule import Scheduled
from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.protocols import Draws, Points, Rng

from .bench import Bench, GaussianData, aim_of, function_block
from .contracts import require_seeded
from .drift import Drift
from .evidence import Features, has_moved, require, require_reversible, require_same_law
from .functions import Functions, tolerance
from .report import Passed

# The temper, and the total weight of the data.
_TARGETS = ((0.0, 10.0), (0.35, 30.0), (1.0, 300.0))
_LONG_TARGETS = ((0.0, 10.0), (1.0, 100.0), (1.0, 30_000.0))
# One step shows irreversibility best. A run of them adds up a bias, and reads its own caches.
_RUNS = (1, 24)
_PILOT = 1000
_COMPILED_GAIN, _PLAIN_SHARE_WITH_DATA = 4, 4
"""Factors on the long test's replicates, for steps that cost far less or far more."""


def check_working_moves(
    problems: tuple[Problem, Problem],
    moves: Sequence[Scheduled],
    who: str,
    replicates: tuple[int, int],
    rng: Rng,
) -> list[Passed]:
    """A random scan of a function's "working" moves must be reversible at every temper. The second
    problem and number of replicates are those of the long test."""

    def benches(problem: Problem, targets: Sequence[tuple[float, float]]) -> list[Bench]:
        blocks = (function_block(problem, *target, rng) for target in targets)
        return [Bench(each, problem.parts[0], moves, who, problem.programs[0]) for each in blocks]

    short, long = benches(problems[0], _TARGETS), benches(problems[1], _LONG_TARGETS)
    (functions, finer), is_plain = map(Functions, problems), long[0].calls_python
    starts = functions.sample(replicates[0], rng)
    many = finer.sample(replicates[1] * (1 if is_plain else _COMPILED_GAIN), rng)
    pilot, passed, moved = finer.sample(min(len(many), _PILOT), rng), [], False
    for bench, long_bench in zip(short, long, strict=True):
        moved |= _check_target(functions, bench, starts, who, rng)
        if is_plain and long_bench is long[1]:
            many = many.take(slice(0, None, _PLAIN_SHARE_WITH_DATA))
        drift = Drift(finer, long_bench, pilot, rng)
        passed += drift.check(many, who)
        moved |= drift.has_moved
        if not is_plain and long_bench is long[0]:
            passed += Drift(finer, long_bench, pilot, rng, simplest=True).check(many, who)
    subject = f"In {functions.label}, {who}"
    require(moved, f"{subject} never changed the state in {len(starts):,} tries.")
    what = f"{subject} keeps draws monotone, and pairs of events at tempers 0, 0.35 and 1"
    return [Passed(what, len(starts)), *passed]


def _check_target(functions: Functions, bench: Bench, starts: Draws, who: str, rng: Rng) -> bool:
    """Also says whether the state ever changed."""
    data = GaussianData(bench.block, functions.program, starts, rng)
    few = starts.take(slice(50))
    require_seeded(lambda rng: bench.run(few, _RUNS, rng, data.scores[:50])[-1].values, who)

    def features(draws: Draws) -> Features:
        return {**functions.features(draws), **data.features(draws)}

    subject, aim = f"In {functions.label}, {who}", aim_of(bench.block)
    before, moved = features(starts), False
    for ends in reversed(bench.run(starts, _RUNS, rng, data.scores)):
        functions.require_monotone(ends, who, rng)
        after = features(ends)
        require_same_law(before, after, f"{subject} does not keep {aim}")
        require_reversible(before, after, f"{subject} is not reversible for {aim}")
        moved |= has_moved(before, after)
    return moved


def check_prior_moves(
    problem: Problem, moves: Sequence[Scheduled], who: str, replicates: int, rng: Rng
) -> Passed:
    """Moves of the stage "prior" must keep the prior, and leave the function as it is."""
    functions, block = Functions(problem), function_block(problem, 0.0, 1.0, rng)
    bench = Bench(block, problem.parts[0], moves, who)
    starts = functions.sample(replicates * (1 if bench.calls_python else _COMPILED_GAIN), rng)

    def run(draws: Draws, rng: Rng) -> Draws:
        return bench.run(draws, _RUNS[-1:], rng)[0]

    require_seeded(lambda rng: run(starts.take(slice(50)), rng).values, who)
    ends, subject = run(starts, rng), f"In {functions.label}, {who}"
    old, new = (anchored_values(functions.program, d, block.points) for d in (starts, ends))
    require(
        (np.abs(new - old) <= tolerance(old)).all(),
        f'The stage of {who} is "prior", but it changed the function\'s values, which the '
        'likelihood would not notice. Use the stage "working".',
    )
    require(
        not np.array_equal(starts.values, ends.values),
        f"{subject} never changed the state in {len(starts):,} tries.",
    )
    before, after = functions.features(starts), functions.features(ends)
    power = require_same_law(before, after, f"{subject} does not keep the prior")
    return Passed(f"{subject} keeps the prior and the function's values", *power)


def check_residual_moves(
    problem: Problem, moves: Sequence[Scheduled], who: str, replicates: int, rng: Rng
) -> Passed:
    """The coefficients' "working" moves must be reversible for N(0, 1 / temper)."""
    none, no_table, size = np.empty(0), np.empty((0, 0)), 3
    points, control = Points(no_table, no_table), np.zeros(1, CONTROL)
    block = Block(np.zeros(size), control, none, points, none, none, no_table, np.zeros(size))
    bench = Bench(block, problem.parts[-1], moves, who)
    replicates *= 1 if bench.calls_python else _COMPILED_GAIN**2

    def features(draws: Draws) -> Features:
        residuals = draws.values.reshape(-1, size).T
        named = {f"residual {index}": values for index, values in enumerate(residuals)}
        return {**named, "the residuals' sum of squares": (residuals**2).sum(axis=0)}

    for temper, step in ((1.0, 1.0), (1.0, 0.5), (0.35, 0.5)):
        control[0].temper, control[0].step = temper, step
        starts = Draws(
            rng.normal(0, temper**-0.5, replicates * size), size * np.r_[: replicates + 1]
        )
        for ends in bench.run(starts, _RUNS, rng):
            fault = f"At temper {temper:g}, {who} is not reversible for the working law"
            require_reversible(features(starts), features(ends), fault)
    return Passed(f"On the coefficients, {who} is reversible for the working law", replicates)
