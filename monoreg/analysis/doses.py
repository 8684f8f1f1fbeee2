"""Where along an axis something happens: benchmark doses and thresholds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

from monoreg.errors import InputError, listing
from monoreg.formula.labels import label_of
from monoreg.model import Axis, Model
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array
from monoreg.protocols.prior import TURNS
from monoreg.results.result import Result
from monoreg.settings import is_finite

from .captions import conditions, effect_scale, shown
from .columns import Place, require_axis
from .contribution import Contribution
from .control import shifted_by_sds
from .effects import fixed_values, single, standardized
from .outcome import is_measured, measurement
from .quantities import Prediction
from .search import Ends, Search
from .times import PerRow, is_survival

if TYPE_CHECKING:
    import xarray as xr

_ROUNDING = 1e-12
_PRECISION = 0.03
"""The Monte Carlo error at which a limit has settled, as a share of its size."""
_ONSET = 0.1
"""The share of the whole rise that a plain threshold marks. Data cannot place far less."""
_RANGES = {
    "extra_risk": (0, 1),
    "added_risk": (-1, 1),
    "relative_rise": (-1, math.inf),
    "sd": (-math.inf, math.inf),
    "risk": (0, 1),
}


def benchmark_dose(
    result: Result,
    column: str | None = None,
    *,
    extra_risk: float | None = None,
    added_risk: float | None = None,
    relative_rise: float | None = None,
    sd: float | None = None,
    risk: float | None = None,
    at_least: Any = None,
    reference: Any = None,
    given: Mapping[str, Any] | None = None,
    population: object = None,
    weights: PerRow = None,
    horizon: PerRow = None,
    start: PerRow = None,
    at_time: PerRow = None,
    competing: Result | None = None,
    extrapolate: Extrapolate = "error",
    given_effect: bool = True,
    precision: float = _PRECISION,
) -> xr.DataArray:
    """The dose at which the standardised mean R first reaches a benchmark: (chain, draw).

    R0 is the mean at `reference`. Give one benchmark; the default is `extra_risk=0.1`. A draw that
    never reaches it is infinite. The arguments not listed are those of `standardize`.

    Along a `dec` axis the benchmark is a fall from the lowest dose, whatever its sign, and extra
    risk is (R0 - R) / R0, so counting the living or the dead gives the same dose. Along `either` it
    is a change in each draw's own direction. Along a `valley` or `peak` it is a rise, or a fall if
    it is negative.

    The search runs downwards, and unreached draws are `-inf`, only where the question leaves no
    other way. On an increasing axis that is a negative benchmark, and the default reference is then
    the top. On a `dec` axis it is a `reference` at the top, or one above the lowest dose with a
    positive `relative_rise`.

    Doses are found to 1/512 of the axis or better, and then interpolated. On ordered categories a
    draw is the number (0, 1, ...) of the first level that reaches the mark.

    Args:
        column: The axis. A model with only one needs none.
        extra_risk: (R - R0) / (1 - R0), for risks, and for `Surv` with a `horizon`.
        added_risk: R - R0, likewise.
        relative_rise: (R - R0) / R0, for risks, rates, hazards and positive means. For a
            transformed outcome, such as log(w), R is the mean transformed back to w. Plain
            arithmetic, such as `I(100 - purity)`, is not undone.
        sd: R - R0 in SDs of the measurements at the reference, on the log scale under `lognormal`.
            The SD includes the spread of random effects, and not what covariates explain.
        risk: R itself, such as 0.5 for the LD50. It is refused if most draws have passed it at the
            reference.
        at_least: For an ordered outcome, R is the risk of this category or a higher one.
        reference: By default the lowest dose.
        given: Values at which to fix other columns, by name.
        given_effect: Whether to leave out the draws that are flat from the reference on, and draw
            more. False gives the fit's own draws, which suit arithmetic with other answers.
        precision: The chains run on until there are 400 draws, and the Monte Carlo errors of the
            median and the one-sided 95% lower limit are at most this share of their distance from
            the reference. The upper limit may have twice that, and a lower limit counts as at least
            a fifth of the median. They stop at 250,000 further draws, or fewer in a large model.
    """
    found = _dose_axis(result.model, column)
    fixed = fixed_values(result.model, given, [found[0].axis.column])
    quantity = _one_mean(standardized(result, horizon, competing, extrapolate, fixed), at_least)
    benchmarks = {
        "extra_risk": extra_risk,
        "added_risk": added_risk,
        "relative_rise": relative_rise,
        "sd": sd,
        "risk": risk,
    }
    kind, size = _benchmark(quantity, benchmarks)
    axis, outcome = found[0].axis, measurement(result.model)
    grows = (axis.direction != "decreasing") == (outcome.sign > 0)
    grows = size > 0 if axis.shape in TURNS else grows
    upward = _is_upward(axis, grows, size, reference, is_signed=kind == "relative_rise")
    size = abs(size) if grows == upward else -abs(size)
    if size <= -1 and kind != "sd":
        raise InputError(
            f"{outcome.label!r} falls with {axis.column!r}, so the benchmark is a fall, and "
            f"{kind}= must be smaller than 1."
        )

    falls = size * outcome.sign < 0
    search = Search(result, found, given, reference, upward, given_effect, precision, falls)

    def target(ends: Ends) -> Array:
        base, change = ends.first, size * ends.turned
        if kind == "sd":
            return shifted_by_sds(
                ends.result, axis, search.origin, ends.group, base, change * outcome.sign
            )
        if kind == "risk":
            return np.where(ends.turned > 0, _risk_ahead(base, size, search), -np.inf)
        if kind == "added_risk":
            return base + change
        if kind == "extra_risk":
            return base + change * np.where(change > 0, 1 - base, base)
        with np.errstate(all="ignore"):
            if (measured := outcome.measured(base)).min() >= 0:
                return outcome.modelled((1 + change) * measured)
        raise InputError(
            "relative_rise= needs a positive mean at the reference, and it can be negative "
            "here. Use sd=, or threshold(difference=)."
        )

    times = {"at_time": at_time, "start": start, "horizon": horizon}
    find = search.crossings(quantity, target, population, weights, times)
    scale = _scale(quantity, at_least)
    mark = _benchmark_in_words(kind, size, quantity, scale, search.is_two_sided)
    details = conditions(quantity, fixed, times)
    sizes = {kind: abs(size) if kind == "risk" else size, "of": quantity.name}
    return search.answer(find, "benchmark dose", mark, scale, details, **sizes)


def effective_dose(
    result: Result,
    column: str | None = None,
    *,
    fraction: float = 0.5,
    at_least: Any = None,
    reference: Any = None,
    given: Mapping[str, Any] | None = None,
    population: object = None,
    weights: PerRow = None,
    horizon: PerRow = None,
    start: PerRow = None,
    at_time: PerRow = None,
    competing: Result | None = None,
    extrapolate: Extrapolate = "error",
    given_effect: bool = True,
    precision: float = _PRECISION,
) -> xr.DataArray:
    """The dose by which the standardised mean has made a `fraction` of its change from `reference`
    to the highest dose, whether it rises or falls: (chain, draw).

    No plateau is extrapolated. The other arguments are those of `benchmark_dose`.
    """
    if not (is_finite(fraction) and 0 < fraction < 1):
        raise InputError(f"fraction= must lie between 0 and 1, as 0.5 does, not {fraction!r}.")
    found, outcome = _dose_axis(result.model, column), measurement(result.model)
    _require_one_way(found[0].axis, "Use benchmark_dose() or turning_point().")
    fixed = fixed_values(result.model, given, [found[0].axis.column])
    quantity = _one_mean(standardized(result, horizon, competing, extrapolate, fixed), at_least)
    search = Search(result, found, given, reference, True, given_effect, precision)
    sign = 1 if search.rising else -1

    def target(ends: Ends) -> Array:
        with np.errstate(all="ignore"):
            first, last = outcome.measured(ends.first), outcome.measured(ends.last)
            goal = outcome.modelled(first + fraction * (last - first))
        return _unless_level(goal, ends, sign)

    times = {"at_time": at_time, "start": start, "horizon": horizon}
    find = search.crossings(quantity, target, population, weights, times)
    scale = _scale(quantity, at_least)
    change = "change" if search.is_two_sided else "rise" if sign * outcome.sign > 0 else "fall"
    mark = f"{100 * fraction:g}% of the {change} in {scale} by the highest dose"
    details = conditions(quantity, fixed, times)
    return search.answer(find, "effective dose", mark, scale, details, fraction=float(fraction))


def threshold(
    result: Result,
    column: str | None = None,
    *,
    ratio: float | None = None,
    difference: float | None = None,
    reference: Any = None,
    given: Mapping[str, Any] | None = None,
    population: object = None,
    weights: PerRow = None,
    at_time: PerRow = None,
    extrapolate: Extrapolate = "error",
    given_effect: bool = True,
    precision: float = _PRECISION,
) -> xr.DataArray:
    """Where the rise begins, or along a `dec` axis the fall: (chain, draw).

    By default that is where a tenth of the whole rise is reached, in the risk if the model gives
    one, and otherwise on the link scale. Directions and the other arguments are as in
    `benchmark_dose`, where a ratio below 1 counts as a negative benchmark.

    Args:
        ratio: Marks where `contrast` against the reference first reaches this. 1 asks for a rise of
            any size, which mostly repeats the prior, as data cannot rule out a very small one. On a
            surface that counts at any value of the other axes, unless `given` or `population`
            narrows them.
        difference: The same where the effect is no ratio, with 0 for a rise of any size.
    """
    model = result.model
    found = _monotone_axis(model, column)
    rise = _rise(model, ratio, difference)
    axis, scale, times = found[0].axis, effect_scale(model), {"at_time": at_time}
    falls = rise is not None and rise < 0
    if rise:
        upward = _is_upward(axis, axis.direction == "increasing", rise, reference, is_signed=True)
    else:  # the only way on from the top is down
        _require_one_way(axis, "Give ratio= or difference= for a change of some size.")
        upward = _is_upward(axis, False, 1.0, reference, is_signed=False)
    search = Search(result, found, given, reference, upward, given_effect, precision, falls)
    sign, change = (1, "rise") if search.rising else (-1, "fall")
    change = "change" if search.is_two_sided else change
    step = sign * abs(rise or _ROUNDING * result.problem.unit)
    quantity: Contribution | Prediction
    quantity = Contribution(result, (axis.column,), extrapolate, held=tuple(search.fixed))
    mark, sizes = f"any {change}", {}
    if rise:
        sizes = {"difference": step} if ratio is None else {"ratio": math.exp(step)}
        mark = f"{scale} {shown(*sizes.values())}" + " in either direction" * search.is_two_sided
    elif rise is None:
        if _gives_one_risk(model):  # a risk near 0 or 1 leaves the rise in its log odds open
            quantity = standardized(result, None, None, extrapolate, search.fixed)
            scale = quantity.long_name
        elif model.likelihood.effect.is_ratio:
            scale = f"log {scale}"
        mark, sizes = f"{100 * _ONSET:g}% of the whole {change} in {scale}", {"fraction": _ONSET}

    def target(ends: Ends) -> Array:
        if rise is not None:
            return ends.first + step * ends.turned
        return _unless_level(ends.first + _ONSET * (ends.last - ends.first), ends, sign)

    narrowed = population is not None or at_time is not None or weights is not None
    narrowed |= any(name not in {model.terms[p.term].by for p in found} for name in search.fixed)
    if rise == 0 and not narrowed:
        find = search.first_rises(extrapolate)
    else:
        find = search.crossings(quantity, target, population, weights, times)
    return search.answer(
        find, "threshold", mark, scale, conditions(quantity, search.fixed, times), **sizes
    )


def _benchmark_in_words(
    kind: str, size: float, quantity: Prediction, scale: str, is_two_sided: bool
) -> str:
    """A benchmark, whose size is negative for a fall."""
    change = "rise or fall" if is_two_sided else "fall" if size < 0 else "rise"
    if kind == "sd":
        logged = "" if is_measured(quantity.result.model) else " on the log scale"
        return f"a {change} of {abs(size):g} SD{logged} in {quantity.long_name}"
    if kind == "risk":
        return f"a {scale} of {abs(size):g}"
    if is_two_sided and kind == "extra_risk":
        return f"an extra risk of {size:g}, or a relative fall of as much"
    if change != "rise" or kind == "relative_rise":
        relative = "" if kind == "added_risk" else "relative "
        return f"a {relative}{change} of {abs(size):g} in {scale}"
    return f"an {kind.replace('_', ' ')} of {size:g}" + ("" if scale == "risk" else f" in {scale}")


def _gives_one_risk(model: Model) -> bool:
    likelihood = model.likelihood
    return likelihood.effect.is_probability and not (
        likelihood.categories or model.response.in_sets
    )


def _unless_level(goal: Array, ends: Ends, sign: int) -> Array:
    """No share of no change is ever reached."""
    changes = sign * ends.turned * (ends.last - ends.first) > _ROUNDING * abs(ends.first)
    return np.where(changes, goal, sign * ends.turned * np.inf)


def _is_upward(axis: Axis, grows: bool, size: float, reference: Any, is_signed: bool) -> bool:
    """Whether a dose lies above its reference, for an outcome that `grows` with it or falls.

    Doses count up from the control. They count down only where the question asks for that: by a
    fall in what grows, or by a rise in what falls from a reference that has doses below it.
    """
    if axis.shape in ("either", *TURNS):
        return True
    if grows or size < 0:
        return grows == (size > 0)
    if reference is None:
        return True
    [start] = axis.numbers([single("reference", reference)])
    return bool(start <= axis.low if is_signed else start < axis.high)


def _scale(quantity: Prediction, at_least: Any) -> str:
    if (outcome := measurement(quantity.result.model)).steps:
        return f"{outcome.label} (back-transformed from the {quantity.long_name})"
    return quantity.long_name + ("" if at_least is None else f" of at least {at_least}")


def _risk_ahead(base: Array, signed_risk: float, search: Search) -> Array:
    """A risk to reach, which is negative if it is reached by a fall."""
    risk, typical = abs(signed_risk), np.median(base)
    if (typical - risk) * signed_risk >= 0:
        raise InputError(
            f"The risk at {search.axis.column} = {shown(search.origin)} is {typical:.3g}, which is "
            f"past risk={risk:g} already. Give another, or count from there with extra_risk=."
        )
    return np.full_like(base, risk)


def _dose_axis(model: Model, column: str | None) -> list[Place]:
    found = _monotone_axis(model, column)
    if any(place.axis.clock for place in found):
        raise InputError(
            f"{found[0].axis.column!r} is a clock, which runs on and so is no dose. "
            "Use threshold(ratio=) for where the hazard ratio reaches a value."
        )
    return found


def _monotone_axis(model: Model, column: str | None) -> list[Place]:
    found = require_axis(model, column)
    if found[0].axis.direction == "free" and not found[0].axis.shape:
        raise InputError(
            f"{found[0].axis.column!r} is a free axis, so it has no direction in which to count. "
            "Use contrast() or standardize()."
        )
    return found


def _require_one_way(axis: Axis, remedy: str) -> None:
    if axis.shape in TURNS:
        raise InputError(f"{axis.label} may both rise and fall, so it has no one change. {remedy}")


def _one_mean(quantity: Prediction, at_least: Any) -> Prediction:
    categories = quantity.categories
    if not categories:
        if at_least is not None:
            raise InputError("at_least= needs an outcome with ordered categories. Leave it out.")
        return quantity
    if label_of(at_least) not in categories[1:]:
        raise InputError(
            "A benchmark dose needs one risk, and this likelihood predicts one for each category. "
            f"Give at_least= one of {listing(map(repr, categories[1:]), most=20)}."
        )
    return evolve(quantity, from_category=categories.index(label_of(at_least)))


def _benchmark(quantity: Prediction, benchmarks: Mapping[str, Any]) -> tuple[str, float]:
    given = {name: size for name, size in benchmarks.items() if size is not None}
    if len(given) > 1:
        raise InputError(f"Give one benchmark, not both {'= and '.join(given)}=.")
    [(kind, size)] = (given or {"extra_risk": 0.1}).items()
    if kind.endswith("risk") and not quantity.is_probability:
        model = quantity.result.model
        remedy = "horizon= for a risk, or " if is_survival(model) else ""
        remedy += "" if model.likelihood.measurements(model.response) is None else "sd= or "
        raise InputError(
            f"{kind}= needs a risk, and this model gives a {quantity.name}. "
            f"Give {remedy}relative_rise=."
        )
    low, high = _RANGES[kind]
    if not (is_finite(size) and low < size < high and size):
        raise InputError(f"{kind}= must lie between {low} and {high} and not be 0, not {size!r}.")
    return kind, float(size)


def _rise(model: Model, ratio: float | None, difference: float | None) -> float | None:
    """On the link scale."""
    effect = model.likelihood.effect
    size, other = (ratio, difference) if effect.is_ratio else (difference, ratio)
    name = "ratio" if effect.is_ratio else "difference"
    if other is not None:
        raise InputError(f"The effect in this model is a {effect.name}, so give {name}=.")
    if size is None:
        return None
    if effect.is_ratio and not (is_finite(size) and size > 0):
        raise InputError(f"ratio= must be a positive number, not {size!r}.")
    if not is_finite(size):
        raise InputError(f"difference= must be a number, not {size!r}.")
    return math.log(size) if effect.is_ratio else float(size)
