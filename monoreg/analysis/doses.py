"""Where along an axis something happens: benchmark doses and thresholds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

from monoreg.errors import InputError, listing
from monoreg.formula.labels import label_of
from monoreg.model import Model
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array
from monoreg.results.result import Result
from monoreg.settings import is_finite

from .columns import Place, require_axis
from .effects import standardized
from .quantities import Contribution, Prediction
from .search import Search
from .times import PerRow, is_survival

if TYPE_CHECKING:
    import xarray as xr

_ROUNDING = 1e-12


def benchmark_dose(
    result: Result,
    column: str | None = None,
    *,
    extra_risk: float | None = None,
    added_risk: float | None = None,
    relative_rise: float | None = None,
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
) -> xr.DataArray:
    """The dose at which the standardised mean R first reaches a benchmark: (chain, draw).

    With R0 at `reference`, by default the low-risk end, the benchmark is one of `extra_risk` =
    (R - R0) / (1 - R0), by default 0.1, `added_risk` = R - R0 and `relative_rise` = (R - R0) / R0.
    A negative benchmark is a fall from the high-risk end. A draw that never reaches it is
    infinite, with the sign of the direction searched. For an ordered outcome, R is the risk of
    `at_least` some category. The rest is as in `standardize`.
    """
    found = _monotone_axis(result.model, column)
    if any(place.axis.clock for place in found):
        raise InputError(
            f"{found[0].axis.column!r} is a clock, which runs on and so is no dose. "
            "Use threshold(ratio=) for where the hazard ratio reaches a value."
        )
    quantity = _one_mean(standardized(result, horizon, competing, extrapolate), at_least)
    benchmarks = {
        "extra_risk": extra_risk,
        "added_risk": added_risk,
        "relative_rise": relative_rise,
    }
    kind, size = _benchmark(quantity, benchmarks)

    def target(base: Array) -> Array:
        if kind == "relative_rise" and (base < 0).any():
            raise InputError(
                "relative_rise= needs a positive mean at the reference, and it can be negative "
                "here. Use threshold(difference=)."
            )
        units = {"extra_risk": 1 - base, "added_risk": np.ones_like(base), "relative_rise": base}
        return base + size * units[kind]

    times = {"at_time": at_time, "start": start, "horizon": horizon}
    search = Search(result, found, given, reference, rising=size > 0)
    doses = search.crossings(quantity, target, population, weights, times)
    return search.answer(doses, "benchmark dose", **{kind: size, "of": quantity.name})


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
) -> xr.DataArray:
    """Where the first rise begins, counted from the low-risk end: (chain, draw).

    With `ratio`, or `difference` for a model of means, it is where `contrast` first reaches that.
    On a surface a rise counts at any value of the other axes, unless `given` or `population`
    narrows them. A flat draw is infinite, with the sign of the direction searched.
    """
    model = result.model
    found = _monotone_axis(model, column)
    rise = _rise(model, ratio, difference)
    search = Search(result, found, given, reference, rising=rise is None or rise > 0)
    narrowed = population is not None or at_time is not None or weights is not None
    narrowed |= any(name not in {model.terms[p.term].by for p in found} for name in search.fixed)
    if rise is None and not narrowed:
        return search.answer(search.first_rises(extrapolate), "threshold")
    quantity = Contribution(result, search.axis.column, extrapolate)
    step = rise or _ROUNDING * result.problem.unit
    doses = search.crossings(
        quantity, lambda base: base + step, population, weights, {"at_time": at_time}
    )
    return search.answer(doses, "threshold")


def _monotone_axis(model: Model, column: str | None) -> list[Place]:
    found = require_axis(model, column)
    if any(place.axis.direction == "free" for place in found):
        raise InputError(
            f"{found[0].axis.column!r} is a free axis, so it has no low-risk end to count from. "
            "Use contrast() or standardize()."
        )
    return found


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
    if kind != "relative_rise" and not quantity.is_probability:
        remedy = "horizon= for a risk, or " if is_survival(quantity.result.model) else ""
        raise InputError(
            f"{kind}= needs a risk, and this model gives a {quantity.name}. "
            f"Give {remedy}relative_rise=."
        )
    low, high = (0 if kind == "extra_risk" else -1), (math.inf if kind == "relative_rise" else 1)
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
    if effect.is_ratio and not (is_finite(size) and size > 0 and size != 1):
        raise InputError(f"ratio= must be a positive number other than 1, not {size!r}.")
    if not (is_finite(size) and size):
        raise InputError(f"difference= must be a number other than 0, not {size!r}.")
    return math.log(size) if effect.is_ratio else float(size)
