"""`check_move`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from monoreg.api.fitting import sample
from monoreg.errors import InputError
from monoreg.kernel.schedule import Scheduled, schedule_moves
from monoreg.kernel.target import pooled_target
from monoreg.model.problem import Problem
from monoreg.protocols import FunctionPrior, InterceptPrior, Likelihood, Move, Part, Rng
from monoreg.registry import registry

from .blocks import check_prior_moves, check_residual_moves, check_working_moves
from .contracts import REPLICATES, component, require_round_trip, shared_out, short_runs
from .evidence import require
from .examples import MILD_PRIOR, TERMS, accepted, example_problem
from .joint import check_joint_law
from .report import Passed, Report

_STAGES = ("working", "prior", "exact")


def check_move(
    move: str | Move,
    *,
    prior: str | FunctionPrior | None = None,
    terms: Sequence[str] | None = None,
    likelihood: str | Likelihood = "binomial",
    intercept: InterceptPrior | None = None,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> Report:
    """Raise `CheckFailure` unless a move, run alone, keeps what its stage says that it keeps.

    Args:
        move: A name or an instance.
        prior: The prior that it serves. By default, the first registered one that it applies to.
        terms: Terms of `example_table`, such as "mono(x1, x2)". By default, those of up to three
            axes or of one shape that the prior accepts and the move applies to.
        likelihood: For a move that is run in the kernel: an "exact" one, or the coefficients'.
        intercept: Likewise. The default is a narrow normal.
        replicates: Shared among the terms. Four times as many find a fault of half the size.
        seed: Fixes the verdict.

    It must change the state and keep the draws' shape. A "working" move must be reversible at
    tempers 0, 0.35 and 1, and for working weights that add up to as much as 30,000. It also gets a
    long test, which goes on to eight times its replicates while a score looks suspicious, and
    shrinks with the square of `replicates` below the default. For a compiled move that test counts
    each step between classes of functions, which shows a fault that other proposals all but make up
    for.
    """
    checked: Move = component("move", move, replicates)
    who, rng = type(checked).__name__, np.random.default_rng(seed)
    require(
        getattr(checked, "stage", None) in _STAGES,
        f"{who}.stage must be one of {', '.join(map(repr, _STAGES))}.",
    )
    problems = _problems(checked, prior, terms, likelihood, intercept)
    passed, alone = [], [Scheduled(who, checked, 1.0)]
    for pair, share in zip(problems, shared_out(replicates, len(problems)), strict=True):
        passed += check_moves(pair, alone, who, share, rng)
    with short_runs():
        fit = sample(problems[0][0], moves=checked, chains=2, draws=20, seed=seed, max_sweeps=200)
    return Report(who, (*passed, require_round_trip(fit)))


def check_moves(
    problems: tuple[Problem, Problem],
    moves: Sequence[Scheduled],
    who: str,
    shares: tuple[int, int],
    rng: Rng,
) -> list[Passed]:
    """Check moves of one stage, each on the parts that it applies to, with all else held still.
    The problem comes coarse and fine, with replicates for the short tests and for the long one."""
    problem, replicates, stage, passed = problems[0], shares[0], moves[0].move.stage, []
    on_function, on_coefficients = schedule = tuple(
        tuple(entry for entry in moves if entry.move.applies_to(part)) for part in problem.parts
    )
    require(
        stage != "prior" or not on_coefficients,
        f'The stage of {who} is "prior", which the kernel runs only for functions.',
    )
    if on_function and stage == "working":
        passed += check_working_moves(problems, on_function, who, shares, rng)
    if on_function and stage == "prior":
        passed.append(check_prior_moves(problem, on_function, who, max(shares), rng))
    if on_coefficients and stage == "working":
        passed.append(check_residual_moves(problem, on_coefficients, who, replicates // 4, rng))
    if on_coefficients or stage == "exact":
        passed.append(check_joint_law(problem, schedule, who, replicates // 4, rng))
    return passed


def _problems(
    move: Move,
    prior: str | FunctionPrior | None,
    terms: Sequence[str] | None,
    likelihood: str | Likelihood,
    intercept: InterceptPrior | None,
) -> list[tuple[Problem, Problem]]:
    priors: Sequence[str | FunctionPrior] = [prior] if prior else registry().names("prior")
    if move.applies_to(Part("coefficients")):
        priors, terms = [prior or MILD_PRIOR], terms or TERMS[:1]

    def build(term: str) -> tuple[Problem, Problem]:
        refusal = InputError(f"{type(move).__name__} applies to no prior. Name one with prior=.")
        for candidate in priors:
            try:
                example = partial(example_problem, likelihood, None, candidate, term, intercept)
                problem = example()
                schedule_moves(problem, pooled_target(problem), move)
                return problem, example(fine=True)
            except InputError as error:
                refusal = error if len(priors) == 1 else refusal
        raise refusal

    return list(map(build, terms) if terms else accepted(TERMS, build, "term"))
