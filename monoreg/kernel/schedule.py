"""Which moves update which part of the model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from monoreg.errors import InputError, listing
from monoreg.model.problem import Problem
from monoreg.protocols import Move, Part
from monoreg.registry import registry
from monoreg.settings import is_positive

from .target import Target


class Scheduled(NamedTuple):
    name: str
    move: Move
    weight: float


Schedule = tuple[tuple[Scheduled, ...], ...]
"""Moves for each of `Problem.parts`."""


def _scheduled(choices: Any) -> list[Scheduled]:
    """From a name or a move, a mapping of them to weights, or a list of them or of pairs."""
    if isinstance(choices, Mapping):
        choices = list(choices.items())
    elif isinstance(choices, str) or not isinstance(choices, Iterable):
        choices = [choices]
    scheduled = []
    for choice in choices:
        is_pair = isinstance(choice, tuple | list) and len(choice) == 2
        named, weight = choice if is_pair else (choice, 1.0)
        move = registry().create("move", named)
        name = registry().name_of(move) or type(move).__name__
        if not is_positive(weight):
            raise InputError(f"The weight of the move {name!r} must be positive, not {weight!r}.")
        scheduled.append(Scheduled(name, move, float(weight)))
    return scheduled


def _defaults(problem: Problem, part: Part) -> list[Scheduled]:
    if part.prior is None or part.domain is None:
        return _scheduled(problem.intercept.default_moves())
    return _scheduled(part.prior.default_moves(part.domain))


def schedule_moves(problem: Problem, target: Target, choices: Any = None) -> Schedule:
    """The chosen moves for each part that they apply to, and the default ones for the rest."""
    chosen = [] if choices is None else _scheduled(choices)
    for entry in chosen:
        if not any(map(entry.move.applies_to, problem.parts)):
            priors = [registry().name_of(prior) or type(prior).__name__ for prior in problem.priors]
            raise InputError(
                f"The move {entry.name!r} applies to no part of this model, whose priors are: "
                f"{listing(dict.fromkeys(priors)) or 'none'}. Change the prior or drop the move."
            )
    schedule = tuple(
        tuple(
            [entry for entry in chosen if entry.move.applies_to(part)] or _defaults(problem, part)
        )
        for part in problem.parts
    )
    schedule = (*schedule[:-1], (*schedule[-1], *_scheduled(target.moves(problem))))
    has_form = problem.prior_only or (target.fast is not None and target.fast.poisson_form)
    is_plain = problem.unit == 1 and all(slot.multiplier is None for slot in target.rows.shaped)
    offered = {"poisson_form"} if has_form and is_plain else set()
    for entry in (entry for moves in schedule for entry in moves):
        if missing := entry.move.needs - offered:
            likelihood = registry().name_of(target.likelihood) or type(target.likelihood).__name__
            raise InputError(
                f"The move {entry.name!r} needs {listing(sorted(missing))}, which the likelihood "
                f"{likelihood!r} does not offer for this model. Leave `moves` at its default."
            )
    return schedule
