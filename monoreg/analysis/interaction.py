"""Do the effects of two axes add up?"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from monoreg.errors import InputError
from monoreg.protocols import Draws, Mask
from monoreg.results.result import Result

from .columns import all_places, applies, by_levels, require_axis
from .evidence import OPPOSITE, Finding, Interaction, prior_draws, share

_WHOLE = (0.0, 1.0)


def interaction(result: Result, first: str | None = None, second: str | None = None) -> Interaction:
    """The probability that two axes of a term interact on the link scale, beside its prior.

    With no axis named it covers every pair, and with one, every pair that includes it. The
    Bayes factor is against both axes having effects that add up.
    """
    model = result.model
    named = {require_axis(model, c)[0].axis.column for c in (first, second) if c is not None}
    pairs: dict[str, list[tuple[int, tuple[int, int]]]] = {}
    for one, other in combinations(all_places(model), 2):
        if one.term == other.term and named <= {one.axis.column, other.axis.column}:
            name = f"{one.axis.column} x {other.axis.column}"
            if times := model.terms[one.term].times:
                name += f" times {times.text}"
            pairs.setdefault(name, []).append((one.term, (one.number, other.number)))
    if not pairs or (first == second and named):
        raise InputError(
            "Only two axes of one term can interact, since separate terms add up. "
            "Fit them together, as in mono(x1, x2)."
        )
    labels: dict[str, Sequence[Any]] = {
        **by_levels(model, (term for places in pairs.values() for term, _ in places))
    }
    dimension = "pair_" if "pair" in labels else "pair"
    if len(named) < 2:
        labels = {dimension: list(pairs), **labels}

    def find(cell: dict[str, Any]) -> Finding:
        places = pairs[cell.pop(dimension, next(iter(pairs)))]
        return next(_finding(result, *place) for place in places if applies(model, place[0], cell))

    return Interaction.over("interactions" if len(named) < 2 else next(iter(pairs)), labels, find)


def _finding(result: Result, term: int, pair: tuple[int, int]) -> Finding:
    interacts, both_act = _hypotheses(result, term, result.samples.functions[term], pair)
    before, before_if_both = _prior_probabilities(result, term, pair)
    found = Finding.of(~interacts.reshape(result.samples.shape), 1 - before)
    if not both_act.any() or before_if_both > 1 - 1e-9:
        return found._replace(factor=math.nan)
    if_both = Finding.of(~interacts[None, both_act], 1 - before_if_both)
    return found._replace(factor=if_both.factor, factor_bound=OPPOSITE[if_both.bound])


def _hypotheses(
    result: Result, term: int, draws: Draws, pair: tuple[int, int]
) -> tuple[Mask, Mask]:
    """Per draw, whether the axes interact, and whether both have an effect."""
    prior, domain = result.problem.priors[term], result.model.terms[term].domain
    interacts = prior.interacts(domain, draws, pair)
    if interacts is None:
        raise InputError(
            f"The prior {type(prior).__name__} does not say whether axes interact. Fit with one "
            "that does, or compare contrast() at several values of given=."
        )
    first, second = (prior.is_flat(domain, draws, {axis: _WHOLE}) for axis in pair)
    return interacts, ~(first | second)


def _prior_probabilities(result: Result, term: int, pair: tuple[int, int]) -> tuple[float, float]:
    """Of an interaction: outright, and given that both axes have an effect."""
    prior, domain = result.problem.priors[term], result.model.terms[term].domain
    known = prior.prob_interaction(domain, pair)
    first, second, both = (
        prior.prob_flat(domain, dict.fromkeys(axes, _WHOLE)) for axes in (pair[:1], pair[1:], pair)
    )
    if known is None or first is None or second is None or both is None:
        interacts, both_act = _hypotheses(result, term, prior_draws(result.problem, term), pair)
        if_both = interacts[both_act].mean() if both_act.any() else 0.0
        return share(interacts) if known is None else float(known), float(if_both)
    return float(known), known and known / (1 - first - second + both)
