"""Is there a trend, and where?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from monoreg.errors import InputError
from monoreg.model import Axis
from monoreg.protocols import Ranges
from monoreg.results.result import Result

from .arrays import as_typed
from .columns import Place, all_places, applies, by_levels, require_axis, times_columns
from .evidence import Finding, Trend, prior_draws, share

_MOST_BREAKS = 2000
Stretch = tuple[float, float]


def trend(
    result: Result,
    axis: str | None = None,
    between: Sequence[Any] | None = None,
    breaks: Sequence[Any] | None = None,
    *,
    pooled: bool = False,
    times: str | None = None,
) -> Trend:
    """The probability that the function is flat, its prior, and the Bayes factor for a trend.

    It concerns one axis, or with none named all monotone axes: the whole of it, the stretch
    `between` two values, or each stretch from one of `breaks` to the next. Each level of `by` has
    its own answer, unless `pooled` asks whether all are flat. If no draw is flat, or all are, the
    figures are bounds. `times="z"` asks only whether the effect of z changes along the axis.
    """
    model = result.model
    if between is not None and breaks is not None:
        raise InputError("Give between= for one stretch or breaks= for several, not both.")
    whole = between is None and breaks is None
    if axis is None and whole and model.terms:
        found = [place for place in all_places(model) if place.axis.direction != "free"]
        if not found:
            raise InputError("No axis is monotone. Name a free one to ask whether it matters.")
    else:
        found = require_axis(model, axis)
    subject = ", ".join(dict.fromkeys(place.axis.column for place in found))
    if times is not None:
        found = [place for place in found if times in times_columns(model.terms[place.term])]
        if not found:
            raise InputError(
                f"times={times!r} needs a term such as mono({subject}, times={times})."
            )
        subject = f"{', '.join(dict.fromkeys(place.axis.column for place in found))} times {times}"
    labels: dict[str, Sequence[Any]] = {}
    if not pooled:
        labels |= by_levels(model, (place.term for place in found))

    stretch, stretches = None, {}
    dimension = "range_" if "range" in labels else "range"
    if between is not None:
        if np.shape(between) != (2,):
            raise InputError(f"between= must be a pair (low, high), not {between!r}.")
        [(words, stretch)] = _stretches(found, between, "between").items()
        subject = f"{subject} from {words}"
    elif breaks is not None:
        stretches = _stretches(found, breaks, "breaks")
        labels = {dimension: list(stretches), **labels}

    def find(cell: dict[str, Any]) -> Finding:
        raw = stretches[cell.pop(dimension)] if stretches else stretch
        ranges: dict[int, dict[int, Stretch]] = {}
        for place in found:
            if applies(model, place.term, cell):
                ranges.setdefault(place.term, {})[place.number] = _positions(place.axis, raw)
        return flatness(result, ranges)

    return Trend.over(subject, labels, find)


def flatness(result: Result, ranges: Mapping[int, Ranges]) -> Finding:
    """Whether each of some terms, whose priors are independent, is flat on its ranges."""
    problem = result.problem
    flat, before = np.ones(result.samples.shape, dtype=bool), 1.0
    for term, stretches in ranges.items():
        prior, domain = problem.priors[term], result.model.terms[term].domain
        flat &= prior.is_flat(domain, result.samples.functions[term], stretches).reshape(flat.shape)
        known = prior.prob_flat(domain, stretches)
        if known is None:
            known = share(prior.is_flat(domain, prior_draws(problem, term), stretches))
        before *= float(known)
    return Finding.of(flat, before)


def _stretches(found: list[Place], values: Sequence[Any], name: str) -> dict[str, Stretch]:
    """Each stretch between neighbouring values, in raw units, by its description."""
    axis = found[0].axis
    if np.ndim(values) != 1 or not 2 <= len(values) <= _MOST_BREAKS:
        raise InputError(f"{name}= must be a list of 2 to {_MOST_BREAKS:,} values.")
    open_ends = {-np.inf: axis.low, np.inf: axis.high}
    raw = axis.numbers([open_ends.get(value, value) for value in as_typed(values)])
    if not (raw[1:] > raw[:-1]).all():
        raise InputError(f"{name}= must run from low to high without repeats, not {values!r}.")

    def words(*ends: float) -> str:
        return " to ".join(axis.levels[int(end)] if axis.levels else f"{end:.10g}" for end in ends)

    stretches = {words(*pair): pair for pair in pairwise(raw)}
    for description, (low, high) in stretches.items():
        if all(high <= place.axis.low or low >= place.axis.high for place in found):
            raise InputError(
                f"The stretch from {description} lies outside the range of {axis.column!r}, "
                f"{words(axis.low, axis.high)}. Change {name}=, or widen mono(range=)."
            )
    return stretches


def _positions(axis: Axis, raw: Stretch | None) -> Stretch:
    if raw is None:
        return 0.0, 1.0
    low, high = sorted(axis.positions(np.clip(raw, axis.low, axis.high)))
    return float(low), float(high)
