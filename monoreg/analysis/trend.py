"""Is there a trend, and where?"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.errors import InputError
from monoreg.model import Axis
from monoreg.results.result import Result

from .arrays import as_typed
from .columns import WHOLE, Place, columns_in, constrained_places, require_axis, times_columns
from .evidence import Evidence, Finding
from .flatness import Hypothesis
from .levels import acting_terms, by_levels, cells
from .significance import LEAST_P_VALUE
from .turning import prob_rising

if TYPE_CHECKING:
    import xarray as xr

    from .evidence import Number

_MOST_BREAKS = 2000
_AFFORDABLE = 64_000
"""In rough nanoseconds a draw, over all findings: what a table may spend on its Bayes factors.
Each takes about two fits, so this keeps them to where a fit is instant."""
Stretch = tuple[float, float]


@frozen(eq=False, repr=False)
class Trend(Evidence):
    """The evidence that the function is not flat.

    Its figures are floats, or DataArrays with `breaks=` or `by=`. Some take a further run of the
    sampler, which is made once, when first needed. The fit's seed fixes it, also after loading.
    """

    null: ClassVar[str] = "flat"
    alternative: ClassVar[str] = "a trend"
    hypotheses: tuple[Hypothesis, ...] = ()

    @property
    def prob_flat(self) -> Number:
        """The posterior probability that the function is constant on the stretch, whatever the
        other axes. If none of N draws is flat, it is the upper bound 1 - 0.05^(1/N), about 3/N.
        """
        return self._figure("prob_flat", lambda finding: finding.probability)

    @property
    def prior_prob_flat(self) -> Number:
        """The same under the prior. Where it has no closed form, it is estimated from draws."""
        return self._figure("prior_prob_flat", lambda finding: finding.prior)

    @property
    def bayes_factor(self) -> Number:
        """For a trend, from the draws in hand. It is a bound where they all agree."""
        return self._labelled("bayes_factor", [each.local.factor for each in self.hypotheses])

    @property
    def is_bound(self) -> bool | xr.DataArray:
        """Whether all draws agree, so that the probability or the Bayes factor is only a bound."""
        return self._labelled("is_bound", [finding.is_bound for finding in self._with_factors])

    @property
    def log10_bayes_factor(self) -> Number:
        """An estimate, however strong the evidence. It may take a further run, and is NaN if that
        finds only flat draws. Where it is quick, tables show a rougher one as `10^(16.67 +- 0.13)`.
        """
        values = [each.log10_factor().value for each in self.hypotheses]
        return self._labelled("log10_bayes_factor", values)

    @property
    def log10_mcse(self) -> Number:
        """The Monte Carlo standard error of `log10_bayes_factor`."""
        return self._labelled("log10_mcse", [each.log10_factor().error for each in self.hypotheses])

    @property
    def p_value(self) -> Number:
        """How often a flat function would give as much evidence. It takes a further run.

        It is one-sided along a monotone axis, and two-sided otherwise. Its Monte Carlo error is at
        most 5% of a value above 0.004, and its least value is 0.00001. Several functions are
        combined by Bonferroni's rule, which multiplies that too.
        """
        return self._labelled("p_value", [each.p_value for each in self.hypotheses])

    @property
    def prob_rising(self) -> Number:
        """That the curve is higher at the top of the stretch than at its bottom. Where the finding
        covers several functions, the mean of theirs."""
        values = [
            np.mean([prob_rising(each.result, *pair) for pair in _spans(each)])
            for each in self.hypotheses
        ]
        return self._labelled("prob_rising", list(map(float, values)))

    @property
    def _with_factors(self) -> list[Finding]:
        """Where a prior defines the probabilities, the Bayes factor is still the local one."""
        return [
            finding.with_factor_of(each.local)
            for finding, each in zip(self.findings, self.hypotheses, strict=True)
        ]

    @cached_property
    def shown(self) -> Sequence[Finding]:
        """With an estimate beside each bound, if the fit has converged and those are quick."""
        bounded = [each for each in self.hypotheses if each.local.bound]
        is_quick = all(each.result.diagnostics.converged for each in bounded)
        is_quick = is_quick and sum(each.cost for each in bounded) <= _AFFORDABLE
        estimates = (
            each.log10_factor(quick=True) if is_quick and each.local.bound else each.counted
            for each in self.hypotheses
        )
        return [
            finding._replace(log10_factor=value, log10_mcse=error)
            for finding, (value, error) in zip(self._with_factors, estimates, strict=True)
        ]

    def _extras(self, p_value: bool) -> dict[str, Any]:
        places = (place for each in self.hypotheses for place, _ in _spans(each))
        asked = {"prob_rising": any(p.axis.shape == "either" for p in places), "p_value": p_value}
        return {name: np.ravel(getattr(self, name)) for name, is_on in asked.items() if is_on}

    def table(self, *, p_value: bool = False) -> pd.DataFrame:
        """The figures as numbers. `log10_bayes_factor` is NaN where it would take long."""
        logs = {
            "log10_bayes_factor": [finding.log10_factor for finding in self.shown],
            "log10_mcse": [finding.log10_mcse for finding in self.shown],
        }
        return super().table().assign(**logs, **self._extras(p_value))

    def text_table(self, *, p_value: bool = False) -> pd.DataFrame:
        """The figures as text, with each bound marked."""
        table, extras = super().text_table(), self._extras(p_value)
        if "prob_rising" in extras:
            table["Pr(rising)"] = [f"{value:.3f}" for value in extras["prob_rising"]]
        if p_value:
            table["p-value"] = [_p_in_words(value) for value in extras["p_value"]]
        return table


def _spans(hypothesis: Hypothesis) -> list[tuple[Place, Stretch]]:
    terms = hypothesis.result.model.terms
    return [
        (Place(term, number, terms[term].axes[number]), span)
        for term, own in hypothesis.ranges.items()
        for number, span in own.items()
    ]


def _p_in_words(value: float) -> str:
    if math.isnan(value):
        return "undefined"
    return f"< {10 * LEAST_P_VALUE:g}" if value < 10 * LEAST_P_VALUE else f"{value:.2g}"


def trend(
    result: Result,
    axis: str | None = None,
    between: Sequence[Any] | None = None,
    breaks: Sequence[Any] | None = None,
    *,
    pooled: bool = False,
    times: str | None = None,
    local: bool = True,
) -> Trend:
    """The probability that the function is flat, its prior, and the Bayes factor for a trend.

    Args:
        axis: A column. By default, all monotone axes together. A `free` axis is flat if it has no
            effect.
        between: The two ends of a stretch of the axis. One that reaches past the axis is cut to it.
        breaks: Values that give an answer for each stretch from one to the next.
        pooled: Whether to ask if all levels of `by` are flat. Otherwise each has its own answer.
        times: A multiplier z, to ask only whether the effect of z changes along the axis. Otherwise
            `mono(x) + mono(x, times=z)` is flat only if both terms are.
        local: Whether a stretch is judged in a further fit, where it has a function of its own, so
            that a rise elsewhere is no evidence for it. False counts the fit's own flat draws.
            Under `increments` the probabilities always count those, as in Dunson's paper, and the
            other figures come from the further fit. With `Increments(guess=)` there is none, and a
            stretch has no p-value.
    """
    model = result.model
    if between is not None and breaks is not None:
        raise InputError("Give between= for one stretch or breaks= for several, not both.")
    whole = between is None and breaks is None
    if axis is None and whole and model.terms:
        found = constrained_places(model)
        if not found:
            raise InputError("No axis is monotone. Name a free one to ask whether it matters.")
    else:
        found = require_axis(model, axis)
    subject = ", ".join(columns_in(found))
    if times is not None:
        found = [place for place in found if times in times_columns(model.terms[place.term])]
        if not found:
            raise InputError(
                f"times={times!r} needs a term such as mono({subject}, times={times})."
            )
        subject = f"{', '.join(columns_in(found))} times {times}"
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

    cuts: dict[Stretch | None, dict[int, dict[int, Stretch]]] = {}
    for raw in stretches.values() or [stretch]:
        for place in found:
            own = cuts.setdefault(raw, {}).setdefault(place.term, {})
            own[place.number] = _positions(place.axis, raw)

    def hypothesis(cell: dict[str, Any]) -> Hypothesis:
        every = cuts[stretches[cell.pop(dimension)] if stretches else stretch]
        ranges = {term: every[term] for term in sorted(every.keys() & acting_terms(model, cell))}
        return Hypothesis(result, ranges, every if local else {})

    hypotheses = tuple(map(hypothesis, cells(labels)))
    return Trend(subject, labels, tuple(each.reported for each in hypotheses), hypotheses)


def _stretches(found: list[Place], values: Sequence[Any], name: str) -> dict[str, Stretch]:
    """Each stretch between neighbouring values, in raw units, by its description."""
    axis = found[0].axis
    if np.ndim(values) != 1 or not 2 <= len(values) <= _MOST_BREAKS:
        raise InputError(f"{name}= must be a list of 2 to {_MOST_BREAKS:,} values.")
    ends = axis.levels or (axis.low, axis.high)
    open_ends = {-np.inf: ends[0], np.inf: ends[-1]}
    raw = axis.numbers([open_ends.get(value, value) for value in as_typed(values)])
    if not (raw[1:] > raw[:-1]).all():
        raise InputError(f"{name}= must run from low to high without repeats, not {values!r}.")

    def words(*pair: float) -> str:
        return " to ".join(axis.levels[int(end)] if axis.levels else f"{end:.10g}" for end in pair)

    stretches = {words(*pair): pair for pair in itertools.pairwise(raw)}
    for description, (low, high) in stretches.items():
        if all(high <= place.axis.low or low >= place.axis.high for place in found):
            raise InputError(
                f"The stretch from {description} lies outside the range of {axis.column!r}, "
                f"{words(axis.low, axis.high)}. Change {name}=, or widen mono(range=)."
            )
    return stretches


def _positions(axis: Axis, raw: Stretch | None) -> Stretch:
    if raw is None:
        return WHOLE
    low, high = sorted(axis.positions(np.clip(raw, axis.low, axis.high)))
    return float(low), float(high)
