"""Where along an axis something happens: benchmark doses and thresholds."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from monoreg.errors import InputError
from monoreg.model import Axis, Model
from monoreg.protocols import Array, Indices, Mask
from monoreg.results.result import Result
from monoreg.settings import is_finite

from .arrays import labelled, n_draws, pick_draws, spread
from .columns import Place, applies, as_written, check_range, ends, require_axis
from .effects import (
    fixed_values,
    population_for,
    settings_table,
    single,
    standardized,
    unfixed_levels,
)
from .quantities import Contribution, Extrapolate, PerRow, Prediction, Quantity, is_survival

if TYPE_CHECKING:
    import xarray as xr

_GRID, _FINE_GRID, _SCAN = 1024, 8192, 33
_ROUNDING = 1e-12

Excess = Callable[[Indices, list[Indices]], Array]
"""From some points of a grid, each with its own draws, to how far each draw is past its target."""


def benchmark_dose(
    result: Result,
    column: str | None = None,
    *,
    extra_risk: float | None = None,
    added_risk: float | None = None,
    relative_rise: float | None = None,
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
    infinite, with the sign of the direction searched. The rest is as in `standardize`.
    """
    found = _monotone_axis(result.model, column)
    if any(place.axis.clock for place in found):
        raise InputError(
            f"{found[0].axis.column!r} is a clock, which runs on and so is no dose. "
            "Use threshold(ratio=) for where the hazard ratio reaches a value."
        )
    quantity = standardized(result, horizon, competing, extrapolate)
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
        return base + size * {"extra_risk": 1 - base, "added_risk": 1, "relative_rise": base}[kind]

    times = {"at_time": at_time, "start": start, "horizon": horizon}
    search = _Search(result, found, given, reference, rising=size > 0)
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
    search = _Search(result, found, given, reference, rising=rise is None or rise > 0)
    narrowed = population is not None or at_time is not None or weights is not None
    narrowed |= any(name not in {model.terms[p.term].by for p in found} for name in search.fixed)
    if rise is None and not narrowed and search.axis.column not in model.covariate_columns:
        return search.answer(search.first_rises(), "threshold")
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


def _benchmark(quantity: Prediction, benchmarks: Mapping[str, Any]) -> tuple[str, float]:
    given = {name: size for name, size in benchmarks.items() if size is not None}
    if len(given) > 1:
        raise InputError(f"Give one benchmark, not both {'= and '.join(given)}=.")
    [(kind, size)] = (given or {"extra_risk": 0.1}).items()
    if quantity.categories:
        raise InputError(
            "A benchmark dose needs one risk or mean, and this likelihood predicts one for each "
            "category. Use threshold(ratio=)."
        )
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


@frozen(eq=False)
class _Search:
    """A walk along one axis, from the reference to one end, for each draw and level of `by`."""

    result: Result
    found: list[Place]
    given: Mapping[str, Any] | None
    reference: Any
    rising: bool

    @property
    def axis(self) -> Axis:
        return self.found[0].axis

    @property
    def fixed(self) -> dict[str, Any]:
        return fixed_values(self.result.model, self.given, [self.axis.column])

    @property
    def levels(self) -> dict[str, list[Any]]:
        return unfixed_levels(self.result.model, [self.axis.column], self.fixed)

    @property
    def groups(self) -> list[dict[str, Any]]:
        cells = itertools.product(*self.levels.values())
        return [dict(zip(self.levels, cell, strict=True)) | self.fixed for cell in cells]

    @property
    def never(self) -> float:
        first, last = ends(self.axis)
        return math.inf if (first < last) == self.rising else -math.inf

    def grid(self, size: int) -> Array:
        """Raw values in the order of the walk, dense both on the axis and where the data are."""
        axis, place = self.axis, self.found[0]
        if axis.levels:
            raw = np.arange(len(axis.levels), dtype=float)
        else:
            domain = self.result.model.terms[place.term].domain
            even = np.linspace(0, 1, size // 2 + 1)
            by_rank = np.interp(even[1:-1], domain.ranks[place.number], domain.knots[place.number])
            raw = np.clip(axis.raw(np.r_[even[1:-1], by_rank]), axis.low, axis.high)
            raw = np.unique(np.r_[axis.low, raw, axis.high])
        sign = np.sign(self.never)
        raw = raw[:: int(sign)]
        if self.reference is None:
            return raw
        [first] = axis.numbers([single("reference", self.reference)])
        return np.r_[first, raw[sign * raw > sign * first]]

    def crossings(
        self,
        quantity: Quantity,
        target: Callable[[Array], Array],
        population: object,
        weights: PerRow,
        times: Mapping[str, PerRow],
    ) -> list[Array]:
        """Where the population's mean first reaches `target` of its value at the reference."""
        grid, column = self.grid(_GRID), self.axis.column
        which, sign = np.arange(n_draws(self.result)), 1 if self.rising else -1
        # Through a covariate or a competing cause, a dose can lower the mean as well.
        may_turn = column in self.result.model.covariate_columns or (
            isinstance(quantity, Prediction) and quantity.competing is not None
        )
        scan = spread(len(grid), _SCAN if may_turn else 2)

        def in_group(group: Mapping[str, Any]) -> Array:
            values = {column: as_written(self.axis, grid), **group}
            settings = settings_table(quantity, values, len(grid))
            rows = population_for(quantity, population, weights, times, settings)
            rows = rows.reduced(settings, len(scan) + len(grid).bit_length())
            coarse = rows.means(settings.iloc[scan], which)
            goal = target(coarse[:, 0])

            def excess(points: Indices, groups: list[Indices]) -> Array:
                means = rows.mean_at(settings.iloc[points], groups)
                return sign * (means - goal[np.concatenate(groups)])

            reached, low, share = _bisect(excess, scan, sign * (coarse - goal[:, None]))
            return self._doses(grid, reached, low, share)

        return [in_group(group) for group in self.groups]

    def first_rises(self) -> list[Array]:
        """The end of the stretch on which each draw is flat, as its prior tells."""
        result, grid = self.result, self.grid(_FINE_GRID)
        check_range(self.axis, as_written(self.axis, grid[:1]))

        def in_group(group: Mapping[str, Any]) -> Array:
            acting = [
                (place, place.axis.positions(grid))
                for place in self.found
                if applies(result.model, place.term, group)
            ]
            if not acting:
                raise InputError(f"given={self.given!r} names a level that the data do not have.")

            def is_flat(point: int, which: Indices) -> Mask:
                flat = np.ones(len(which), dtype=bool)
                for (term, number, _), positions in acting:
                    low, high = sorted(positions[[0, point]])
                    flat &= result.problem.priors[term].is_flat(
                        result.model.terms[term].domain,
                        result.samples.functions[term].take(which),
                        {number: (low, high)},
                    )
                return flat

            def excess(points: Indices, groups: list[Indices]) -> Array:
                return -1.0 * np.concatenate(list(map(is_flat, points, groups)))

            scan, which = spread(len(grid), 2), np.arange(n_draws(result))
            coarse = np.column_stack([-np.ones(len(which)), excess(scan[-1:], [which])])
            reached, low, _ = _bisect(excess, scan, coarse[:, : len(scan)])
            return self._doses(grid, reached, low, np.zeros(len(low)))

        return [in_group(group) for group in self.groups]

    def _doses(self, grid: Array, reached: Mask, low: Indices, share: Array) -> Array:
        """A category is reached or not: there is nothing between two of them."""
        place = low + (1.0 if self.axis.levels else share)
        return np.where(reached, np.interp(place, np.arange(len(grid)), grid), self.never)

    def answer(self, doses: list[Array], name: str, **attributes: Any) -> xr.DataArray:
        axis, model = self.axis, self.result.model
        observed = (axis.low, axis.high)
        if not axis.clock:
            seen = axis.numbers(model.data[axis.column].drop_duplicates())
            observed = (float(seen.min()), float(seen.max()))
        if axis.levels:
            attributes["levels"] = list(axis.levels)
        values = np.column_stack(doses).reshape(-1, *map(len, self.levels.values()))
        picked = pick_draws(self.result)
        return labelled(values, picked, self.levels, name, observed=observed, **attributes)


def _bisect(excess: Excess, scan: Indices, coarse: Array) -> tuple[Mask, Indices, Array]:
    """Per draw: whether its excess reaches 0, after which point, and how far on to the next.

    `coarse` is the excess at the points `scan`: (draws, points). Draws with the same bracket are
    evaluated together, so the work is that of a bisection and the calls are few.
    """
    past = coarse >= 0
    past[:, 0] = False
    reached, after = past.any(axis=1), past.argmax(axis=1)
    before, draws = np.maximum(after - 1, 0), np.arange(len(coarse))
    low, high = scan[before], scan[after]
    below, above = coarse[draws, before], coarse[draws, after]
    while len(pending := np.flatnonzero(high - low > 1)):
        pending = pending[np.argsort(low[pending], kind="stable")]
        middle = (low[pending] + high[pending]) // 2
        points, starts = np.unique(middle, return_index=True)
        values = excess(points, np.split(pending, starts[1:]))
        up = values >= 0
        high[pending[up]], above[pending[up]] = middle[up], values[up]
        low[pending[~up]], below[pending[~up]] = middle[~up], values[~up]
    with np.errstate(divide="ignore", invalid="ignore"):
        return reached, low, np.nan_to_num(below / (below - above)).clip(0, 1)
