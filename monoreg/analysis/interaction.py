"""Do the effects of two axes, or of an axis and its `by` column, add up?"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.errors import InputError
from monoreg.model import Model
from monoreg.protocols import Array, Draws, Mask
from monoreg.protocols.link import link_of
from monoreg.results.result import Result

from .arrays import labelled
from .captions import described, effect_scale
from .columns import WHOLE, all_places, require_axis
from .evidence import Evidence, Finding, prior_draws, prior_error, share
from .joint_effects import between_levels, contrast_draws, contrast_points
from .levels import acting_terms, by_levels, cells

if TYPE_CHECKING:
    import xarray as xr

    from .evidence import Number

_CLEAR = 0.9
"""The probability from which a direction is stated."""

Pairs = dict[str, list[tuple[int, tuple[int, ...]]]]
"""By name, the terms that hold a pair, and its axes there: two, or one beside `by`."""


@frozen(eq=False, repr=False)
class Interaction(Evidence):
    """The evidence that two effects do not add up on the link scale, and which way they depart.

    For two axes, the Bayes factor is against both having effects that add up. Otherwise, evidence
    that both matter would pass for evidence that they interact.
    """

    scale: str
    """On which the effects are added, such as "log odds ratio"."""
    excesses: Array
    """Shape (chain, draw, findings)."""
    shares_more: tuple[float, ...]
    shares_less: tuple[float, ...]

    null: ClassVar[str] = "additive"
    alternative: ClassVar[str] = "an interaction"

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{scale_in_words(self.scale)}"

    @property
    def prob_additive(self) -> Number:
        return self._figure("prob_additive", lambda finding: finding.probability)

    @property
    def prior_prob_additive(self) -> Number:
        return self._figure("prior_prob_additive", lambda finding: finding.prior)

    @property
    def prob_interaction(self) -> Number:
        return self._figure("prob_interaction", lambda finding: 1 - finding.probability)

    @property
    def prior_prob_interaction(self) -> Number:
        return self._figure("prior_prob_interaction", lambda finding: 1 - finding.prior)

    @property
    def prob_more(self) -> Number:
        """That the joint effect is more than additive."""
        return self._labelled("prob_more", list(self.shares_more))

    @property
    def prob_less(self) -> Number:
        return self._labelled("prob_less", list(self.shares_less))

    @property
    def excess(self) -> xr.DataArray:
        """Draws of the joint effect less the sum of the two, on `scale`. The effect of an axis is
        that of the upper half of its rows against the lower half.
        """
        chains, draws, _ = self.excesses.shape
        values = self.excesses.reshape(chains * draws, *map(len, self.labels.values()))
        about = described(self.scale, "joint effect less the sum of the two")
        picked = np.arange(chains * draws).reshape(chains, draws)
        return labelled(values, picked, dict(self.labels), "excess", **about)

    @property
    def directions(self) -> list[str]:
        """In words, for each finding."""
        return [
            f"{'more' if more > less else 'less'} than additive ({min(max(more, less), 0.99):.2f})"
            if max(more, less) >= _CLEAR
            else "no clear departure"
            for more, less in zip(self.shares_more, self.shares_less, strict=True)
        ]

    def table(self) -> pd.DataFrame:
        return super().table().assign(prob_more=self.shares_more, prob_less=self.shares_less)

    def text_table(self) -> pd.DataFrame:
        return super().text_table().assign(**{"joint effect": self.directions})


def scale_in_words(scale: str) -> str:
    meaning = ", so that the ratios multiply" * (scale.startswith("log ") and "ratio" in scale)
    return (
        f"The scale is the {scale}. The Bayes factor is against two effects that add up on "
        f"it{meaning}."
    )


def interaction(result: Result, first: str | None = None, second: str | None = None) -> Interaction:
    """The probability that two axes of a term, or an axis and its `by` column, interact on the link
    scale, and that their joint effect is more or less than additive.

    Each level of `by` is compared with the first. Additive then means that the axis has an effect
    of the same size in both, whatever its shape. That has the prior probability 0.5, and the Bayes
    factor is a Savage-Dickey density ratio. For two axes under `changepoints` the factor is
    undefined, since two effects always interact there.

    Args:
        first: A column. With none, the answer covers every pair of axes, or if there is no such
            pair, those with `by`.
        second: The other column. With none, it covers every pair that includes `first`.
    """
    model, groupings = result.model, {term.by for term in result.model.terms}
    named = {
        name if name in groupings else require_axis(model, name)[0].axis.column
        for name in (first, second)
        if name is not None
    }
    of_axes = _pairs_of_axes(model, named)
    pairs = of_axes or _pairs_with_by(model, named)
    if not pairs or (first == second and named):
        raise InputError(
            "Only two axes of one term can interact, or an axis and its by= column, since separate "
            "terms add up. Fit them together, as in mono(x1, x2) or mono(x, by=g)."
        )
    levels = by_levels(model, (term for places in pairs.values() for term, _ in places))
    labels: dict[str, Sequence[Any]] = {
        by: each if of_axes else each[1:] for by, each in levels.items()
    }
    dimension = "pair_" if "pair" in labels else "pair"
    if len(named) < 2:
        labels = {dimension: list(pairs), **labels}
    points = cache(lambda name: contrast_points(model, *pairs[name][0]))

    def find(cell: dict[str, Any]) -> tuple[Finding, Array]:
        name = cell.pop(dimension, next(iter(pairs)))
        acting = acting_terms(model, cell)
        term, axes = next((term, axes) for term, axes in pairs[name] if term in acting)
        if not of_axes:
            return between_levels(result, term, pairs[name][0][0], points(name))
        excess = contrast_draws(result, term, points(name))
        return _finding(result, term, (axes[0], axes[1])), excess

    subject = "interactions" if len(named) < 2 else next(iter(pairs))
    if not of_axes:
        subject += "".join(f", against {by} = {each[0]}" for by, each in levels.items())
    return _gathered(result, subject, labels, find)


def _gathered(
    result: Result,
    subject: str,
    labels: Mapping[str, Sequence[Any]],
    find: Callable[[dict[str, Any]], tuple[Finding, Array]],
) -> Interaction:
    findings, each = zip(*map(find, cells(labels)), strict=True)
    excesses = np.stack(each, axis=-1)
    departs = np.array([1 - finding.probability for finding in findings])
    departing = np.count_nonzero(excesses, axis=0).clip(min=1)
    more, less = (
        tuple((departs * side.sum(axis=0) / departing).tolist())
        for side in (excesses > 0, excesses < 0)
    )
    shaped = excesses.reshape(*result.samples.shape, -1)
    return Interaction(subject, labels, findings, _scale(result.model), shaped, more, less)


def _scale(model: Model) -> str:
    is_logged = model.likelihood.effect.is_ratio and link_of(model.likelihood) != "identity"
    return "log " * is_logged + effect_scale(model)


def _named(model: Model, term: int, first: str, second: str) -> str:
    times = model.terms[term].times
    return f"{first} x {second}" + (f" times {times.text}" if times else "")


def _pairs_of_axes(model: Model, named: set[str]) -> Pairs:
    pairs: Pairs = {}
    for number, term in enumerate(model.terms):
        for (first, one), (second, other) in combinations(enumerate(term.axes), 2):
            if named <= {one.column, other.column}:
                name = _named(model, number, one.column, other.column)
                pairs.setdefault(name, []).append((number, (first, second)))
    return pairs


def _pairs_with_by(model: Model, named: set[str]) -> Pairs:
    pairs: Pairs = {}
    for place in all_places(model):
        if (by := model.terms[place.term].by) and named <= {place.axis.column, by}:
            name = _named(model, place.term, place.axis.column, by)
            pairs.setdefault(name, []).append((place.term, (place.number,)))
    return pairs


def _finding(result: Result, term: int, pair: tuple[int, int]) -> Finding:
    interacts, both_act = _hypotheses(result, term, result.samples.functions[term], pair)
    before, before_if_both = _prior_probabilities(result, term, pair)
    found = Finding.of(~interacts.reshape(result.samples.shape), 1 - before)
    if result.problem.priors[term].prob_interaction(result.model.terms[term].domain, pair) is None:
        found = found._replace(prior_mcse=prior_error(before))
    if before_if_both > 1 - 1e-9:
        return found._replace(factor=math.nan)
    return found.with_factor_among(~interacts[both_act], 1 - before_if_both)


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
    first, second = (prior.is_flat(domain, draws, {axis: WHOLE}) for axis in pair)
    return interacts, ~(first | second)


def _prior_probabilities(result: Result, term: int, pair: tuple[int, int]) -> tuple[float, float]:
    """Of an interaction: outright, and given that both axes have an effect."""
    prior, domain = result.problem.priors[term], result.model.terms[term].domain
    known = prior.prob_interaction(domain, pair)
    first, second, both = (
        prior.prob_flat(domain, dict.fromkeys(axes, WHOLE)) for axes in (pair[:1], pair[1:], pair)
    )
    if known is None or first is None or second is None or both is None:
        interacts, both_act = _hypotheses(result, term, prior_draws(result.problem, term), pair)
        if_both = interacts[both_act].mean() if both_act.any() else 0.0
        return share(interacts) if known is None else float(known), float(if_both)
    return float(known), known and known / (1 - first - second + both)
