"""`check_prior`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
from attrs import evolve

from monoreg.api.fit import Fit
from monoreg.api.fitting import sample
from monoreg.api.targets import target_of
from monoreg.errors import InputError
from monoreg.kernel.schedule import schedule_moves
from monoreg.kernel.target import pooled_target
from monoreg.model.problem import Problem
from monoreg.protocols import Draws, FunctionPrior, Mask, Points, Ranges, Rng
from monoreg.results.mixing import mcse

from .contracts import (
    REPLICATES,
    component,
    require_round_trip,
    require_seeded,
    shared_out,
    short_runs,
)
from .evidence import CheckFailure, critical, is_plausible, require, require_share
from .examples import CLOCKED, TERMS, accepted, example_problem
from .functions import Functions, tolerance
from .joint import check_joint_law
from .move import check_moves
from .report import Passed, Report
from .shapes import check_turns

_INSPECTED = 500
# A rise can hide between the lines that are looked at, but not in most draws.
_MOST_UNSEEN = 0.25
_CHAINS, _DRAWS, _MOST_SWEEPS = 4, 500, 2000


def check_prior(
    prior: str | FunctionPrior,
    *,
    terms: Sequence[str] | None = None,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> Report:
    """Raise `CheckFailure` unless a prior's draws, closed forms and default moves all agree.

    Args:
        prior: A name or an instance.
        terms: Terms of `example_table`, such as "mono(x1, x2)". By default, those of up to three
            axes or of one shape that the prior accepts, and then a clock if it takes one.
        replicates: Shared among the terms. Four times as many find a fault of half the size.
        seed: Fixes the verdict.

    Draws must be finite and have the term's shape. `is_flat`, `interacts`, `breakpoints` and
    `turning_points` must match `evaluate`, and the closed forms `sample`. The default moves must
    pass as a mix and in the kernel. With no data, whole chains must recover the prior.
    """
    checked: FunctionPrior = component("prior", prior, replicates)
    name, rng = type(checked).__name__, np.random.default_rng(seed)

    def build(term: str) -> tuple[Problem, Problem]:
        example = partial(example_problem, "binomial", None, checked, term)
        return example(), example(fine=True)

    problems = list(map(build, terms) if terms else accepted(TERMS, build, "term"))
    passed = []
    for pair, shares in zip(problems, shared_out(replicates, len(problems)), strict=True):
        functions = Functions(pair[0])
        _check_sample(functions, name, rng)
        draws = functions.sample(max(shares), rng)
        _check_evaluate(functions, draws.take(slice(50)), name, rng)
        functions.require_monotone(draws, f"{name}.sample", rng)
        _check_flatness(functions, draws, name, rng)
        _check_interactions(functions, draws, name, rng)
        _check_breakpoints(functions, draws.take(slice(_INSPECTED // 5)), name, rng)
        check_turns(functions, draws, name)
        what = f"In {functions.label}, draws have their shape, and match what {name} says of them"
        passed += [Passed(what, len(draws)), *_check_default_moves(pair, name, shares, rng)]
        fit = _recovered(pair[0], functions, draws, name, seed)
        passed.append(Passed(f"In {functions.label}, chains with no data recover the prior"))
    if not terms:
        passed += _check_clock(checked, name, max(replicates // 60, 20), rng)
    return Report(name, (*passed, require_round_trip(fit)))


def _check_clock(prior: FunctionPrior, name: str, replicates: int, rng: Rng) -> list[Passed]:
    try:
        problem = example_problem("hazard", CLOCKED[0], prior, CLOCKED[1])
        schedule = schedule_moves(problem, target_of(problem))
    except InputError:
        return []
    return [check_joint_law(problem, schedule, f"the sampler with {name}", replicates, rng)]


def _check_sample(functions: Functions, name: str, rng: Rng) -> None:
    prior, domain, capacity = functions.prior, functions.domain, functions.program.capacity
    draws = [prior.sample(domain, rng) for _ in range(_INSPECTED)]
    for draw in draws:
        require(
            isinstance(draw, np.ndarray) and draw.ndim == 1 and draw.dtype == float,
            f"{name}.sample must return a one-dimensional array of float64.",
        )
        require(
            len(draw) <= capacity,
            f"{name}.sample gave {len(draw)} numbers, but its program's capacity is {capacity}.",
        )
    require_seeded(lambda rng: functions.sample(50, rng).values, f"{name}.sample")
    for label, values in prior.hyperparameters(domain, Draws.of(draws)).items():
        require(
            np.shape(values) == (len(draws),),
            f"{name}.hyperparameters must give one value of {label!r} per draw.",
        )


def _check_evaluate(functions: Functions, draws: Draws, name: str, rng: Rng) -> None:
    program, count = functions.program, 20
    points = functions.domain.points(rng.random((functions.domain.n_axes, count)))
    some = rng.permutation(count)[: count // 2]
    fewer = Points(*(scale.take(some, axis=1) for scale in points))
    for draw in draws:
        given, whole, part = draw.copy(), np.full(count, np.nan), np.full(len(some), np.nan)
        program.evaluate(given, program.settings, points, whole)
        program.evaluate(given, program.settings, fewer, part)
        about = f"The function `evaluate` of {name}"
        require(np.isfinite(whole).all(), f"{about} must overwrite `out` with finite values.")
        require(given.tobytes() == draw.tobytes(), f"{about} must not change the draw.")
        require(
            np.ptp(whole[some] - part) <= tolerance(whole[None]),
            f"{about} gives values that depend on the points' order, or on the other points.",
        )


def _some_ranges(n_axes: int, rng: Rng) -> Iterator[Ranges]:
    yield dict.fromkeys(range(n_axes), (0.0, 1.0))
    for axis in range(n_axes):
        low = round(rng.uniform(0.1, 0.5), 2)
        yield from ({axis: span} for span in [(0.0, 1.0), (0.0, low), (low, low + 0.4)])
    if n_axes > 1:
        yield {0: (0.0, 0.4), 1: (0.5, 1.0)}


def _check_flatness(functions: Functions, draws: Draws, name: str, rng: Rng) -> None:
    prior, domain, few = functions.prior, functions.domain, draws.take(slice(_INSPECTED))
    for ranges in _some_ranges(domain.n_axes, rng):
        flat = np.asarray(prior.is_flat(domain, draws, ranges))
        require(
            flat.shape == (len(draws),) and flat.dtype == bool,
            f"{name}.is_flat must return one boolean per draw.",
        )
        varies = np.zeros(len(few), bool)
        for axis, span in ranges.items():
            values = functions.values(few, functions.lines(axis, np.linspace(*span, 5), 40, rng))
            varies |= (np.abs(np.diff(values)) > tolerance(values)).any(axis=(1, 2))
        spans = [
            f"{domain.names[axis]} from {low:g} to {high:g}" for axis, (low, high) in ranges.items()
        ]
        where = f"along {' and '.join(spans)} in {functions.label}"
        _require_agreement(~flat[: len(few)], varies, f"{name}.is_flat", f"vary {where}")
        require_share(prior.prob_flat(domain, ranges), flat, f"{name}.prob_flat {where}")


def _check_interactions(functions: Functions, draws: Draws, name: str, rng: Rng) -> None:
    prior, domain, few = functions.prior, functions.domain, draws.take(slice(_INSPECTED))
    for pair in combinations(range(domain.n_axes), 2):
        if (interacts := prior.interacts(domain, draws, pair)) is None:
            return
        stops = np.linspace(0, 1, 7)
        planes = np.repeat(functions.lines(pair[0], stops, 8, rng)[..., None], len(stops), axis=-1)
        planes[pair[1]] = stops
        values = functions.values(few, planes)
        twists = np.abs(np.diff(np.diff(values), axis=-2)) > tolerance(values)
        where = f"in {' and '.join(domain.names[axis] for axis in pair)} of {functions.label}"
        seen = np.asarray(twists.any(axis=(1, 2, 3)))
        _require_agreement(interacts[: len(few)], seen, f"{name}.interacts", f"interact {where}")
        stated = prior.prob_interaction(domain, pair)
        require_share(stated, interacts, f"{name}.prob_interaction {where}")


def _require_agreement(claimed: Mask, seen: Mask, method: str, what: str) -> None:
    missed, unseen = (seen & ~claimed).sum(), (claimed & ~seen).sum()
    require(not missed, f"{missed} of {len(seen)} draws {what}, but {method} says otherwise.")
    require(
        unseen <= _MOST_UNSEEN * claimed.sum() or is_plausible(unseen, claimed.sum(), _MOST_UNSEEN),
        f"{method} says that {claimed.sum()} draws {what}, but {unseen} show no sign of it.",
    )


def _check_breakpoints(functions: Functions, draws: Draws, name: str, rng: Rng) -> None:
    for axis, label in enumerate(functions.domain.names):
        for draw in draws:
            if (breaks := functions.prior.breakpoints(functions.domain, draw, axis)) is None:
                return
            require((np.diff(breaks) >= 0).all(), f"{name}.breakpoints must be sorted.")
            edges = np.union1d(breaks, [0.0, 1.0])
            stops = edges[:-1, None] + np.diff(edges)[:, None] * [1e-3, 0.5, 1 - 1e-3]
            values = functions.values(
                Draws.of([draw]), functions.lines(axis, stops.ravel(), 8, rng)
            )
            require(
                np.ptp(values.reshape(-1, 3), axis=1).max() <= tolerance(values),
                f"A draw varies along {label} between two of {name}.breakpoints.",
            )


def _check_default_moves(
    problems: tuple[Problem, Problem], name: str, shares: tuple[int, int], rng: Rng
) -> list[Passed]:
    """Each stage's moves together, since one may spoil another's caches. Then the kernel."""
    problem, passed = problems[0], []
    schedule = schedule_moves(problem, pooled_target(problem))
    for entry in schedule[0]:
        require(
            entry.move.applies_to(problem.parts[0]),
            f"{name} has the default move {entry.name!r}, which does not apply to it.",
        )
    for stage in ("working", "prior"):
        if moves := [entry for entry in schedule[0] if entry.move.stage == stage]:
            names = ", ".join(entry.name for entry in moves)
            who = f"the mix of {names}" if len(moves) > 1 else f"the move {names}"
            passed += check_moves(problems, moves, who, shares, rng)
    has_exact = any(entry.move.stage == "exact" for entry in schedule[0])
    share = max(shares[0] // (4 if has_exact else 12), 20)
    return [*passed, check_joint_law(problem, schedule, f"the sampler with {name}", share, rng)]


def _recovered(problem: Problem, functions: Functions, draws: Draws, name: str, seed: int) -> Fit:
    """Short chains understate the error of a slow sampler, so only longer ones can fail it."""

    def checked(times: int) -> Fit:
        with short_runs():
            fit = sample(
                evolve(problem, prior_only=True),
                chains=_CHAINS,
                draws=times * _DRAWS,
                seed=seed,
                max_sweeps=times * _MOST_SWEEPS,
            )
        _check_recovery(functions, draws, fit, name)
        return fit

    try:
        return checked(1)
    except CheckFailure:
        return checked(8)


def _check_recovery(functions: Functions, draws: Draws, fit: Fit, name: str) -> None:
    """Moves can keep a prior without exploring it. Whole chains show whether they do."""
    expected, found = functions.features(draws), functions.features(fit.samples.functions[0])
    for feature, values in expected.items():
        median = np.median(values)
        share = float((values > median).mean())
        if share < 0.2:
            continue
        above = (found[feature] > median).reshape(fit.samples.shape)
        event = f"in {functions.label}, {feature} is above {median:.3g}"
        require(
            (above.any(axis=1) != above.all(axis=1)).any(),
            f"The default moves of {name} do not explore it: with no data, whether {event} never "
            f"changed in {above.shape[1]} draws.",
        )
        error = np.hypot(mcse(above.astype(float)), 0.5 / np.sqrt(len(values)))
        require(
            abs(above.mean() - share) <= critical(len(expected)) * error + 0.02,
            f"With no data, the chains do not recover {name}: {event} in {above.mean():.3f} of "
            f"their draws, but in {share:.3f} of those of `sample`.",
        )
