"""Finding, for each draw, the first point along an axis at which something holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.errors import InputError
from monoreg.formula.tree import columns_of
from monoreg.model import Axis
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array, Indices, Mask, Ranges
from monoreg.protocols.prior import TURNS
from monoreg.results.layout import labels
from monoreg.results.result import Result
from monoreg.settings import is_positive

from .arrays import labelled, n_draws, slices, spread
from .averaging import population_for, settings_table
from .captions import described, equations
from .columns import Place, check_values, is_numeric, smooths_of
from .conditional import as_drawn, given_an_effect
from .contribution import Contribution
from .crossings import Brackets
from .effects import fixed_values, single
from .levels import Group, acting_places, cells, rows_in, unfixed_levels
from .population import Population
from .quantities import Prediction
from .shifts import ShiftedPopulation
from .spans import modified_columns
from .stand_ins import stand_in
from .times import PerRow

if TYPE_CHECKING:
    import xarray as xr

_GRID, _FINE_GRID = 1024, 8192
_MANY_PARTS, _FEW_PARTS, _FEW_VALUES = 32, 4, 250_000
"""Into which a bracket is cut. Up to so many draws x rows, the calls cost more than the values."""
_PASSES, _FURTHER_DRAWS = 16, 16
"""What a search is likely to take: its settings in each level, and a multiple of the draws."""

Find = Callable[[Result], list[Array]]
"""For each level of `by`, the dose in each draw of the fit or of a further run."""


class Ends(NamedTuple):
    """Each draw's mean at the reference and at the end of a walk, with these values fixed."""

    first: Array
    last: Array
    group: Mapping[str, Any]
    result: Result
    turned: Array
    """-1 in the draws of an `either` axis that fall, where a change counts the other way."""


@frozen(eq=False)
class Search:
    """A walk along one axis, from the reference to one end, for each draw and level of `by`."""

    result: Result
    found: list[Place]
    given: Mapping[str, Any] | None
    reference: Any
    upward: bool
    given_effect: bool
    precision: float
    seeks_fall: bool = False
    """Along a valley or a peak, which have both a rise and a fall."""

    def __attrs_post_init__(self) -> None:
        if not is_positive(self.precision):
            raise InputError(f"precision= must be a share such as 0.01, not {self.precision!r}.")

    @property
    def axis(self) -> Axis:
        return self.found[0].axis

    @cached_property
    def fixed(self) -> dict[str, Any]:
        return fixed_values(self.result.model, self.given, [self.axis.column])

    @cached_property
    def levels(self) -> dict[str, list[Any]]:
        return unfixed_levels(self.result.model, [self.axis.column], self.fixed)

    @cached_property
    def groups(self) -> list[dict[str, Any]]:
        return [cell | self.fixed for cell in cells(self.levels)]

    @property
    def never(self) -> float:
        return math.inf if self.upward else -math.inf

    @property
    def rising(self) -> bool:
        """Whether the function rises on the way. That of an `either` axis counts as rising."""
        if self.axis.shape in TURNS:
            return not self.seeks_fall
        return (self.axis.direction != "decreasing") == self.upward

    @property
    def is_two_sided(self) -> bool:
        return self.axis.shape == "either"

    @cached_property
    def ends(self) -> Array:
        """The raw values at which the walk begins and ends."""
        return self.grid(2)[[0, -1]]

    @cached_property
    def origin(self) -> Any:
        """The reference, as the user would write it."""
        return labels(self.axis, self.ends[:1]).item()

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
        quantity: Prediction | Contribution,
        target: Callable[[Ends], Array],
        population: object,
        weights: PerRow,
        times: Mapping[str, PerRow],
    ) -> Find:
        """Where the population's mean first reaches the `target` that its ends set."""
        grid, groups = self.grid(_GRID), self.groups
        values = {self.axis.column: labels(self.axis, grid), **dict(reversed(self.levels.items()))}
        settings = settings_table(quantity, values, self.fixed)
        whole = population_for(quantity, population, weights, times, settings)
        passes = whole.passes(len(groups) * _PASSES) * (_FURTHER_DRAWS if self.given_effect else 1)
        chosen, may_turn = stand_in(whole, settings, passes), self._may_turn(quantity)

        def find(result: Result) -> list[Array]:
            rows, doses = chosen.on(result), []
            for group, own in zip(groups, slices(len(settings), len(grid)), strict=True):
                brackets = self._brackets(rows, settings.iloc[own], group, target, may_turn)
                doses.append(self._doses(grid, brackets, brackets.share))
            return doses

        return find

    def _brackets(
        self,
        rows: Population,
        settings: pd.DataFrame,
        group: Group,
        target: Callable[[Ends], Array],
        may_turn: bool,
    ) -> Brackets:
        """The neighbouring settings between which each draw first reaches its target.

        Where the mean follows from the effect in one row, the curve that is searched is that
        effect's, which is far cheaper.
        """
        result, sign = rows.quantity.result, 1 if self.rising else -1
        which = np.arange(n_draws(result))
        shifted = rows if isinstance(rows, ShiftedPopulation) else None
        curve = shifted.effect if shifted else rows
        parts = _parts(curve)
        scan = spread(len(settings), _MANY_PARTS + 1 if may_turn or parts == _MANY_PARTS else 2)
        heights = curve.means(settings.iloc[scan], which)

        # The ends show whether a curve that goes one way reaches its goal.
        marks = heights if may_turn else heights[:, [0, -1]]
        means = shifted.means_at(marks, which) if shifted else marks
        turned = np.where(self.is_two_sided & (sign * (means[:, -1] - means[:, 0]) < 0), -1.0, 1.0)
        goal, way = target(Ends(means[:, 0], means[:, -1], group, result, turned)), sign * turned
        if shifted:
            goal = shifted.effects_reaching(goal, way, marks, means)

        def past(heights: Array, draws: Indices) -> Array:
            return way[draws, None] * (heights - goal[draws, None])

        def excess(points: Indices, batches: list[Indices]) -> Array:
            return past(curve.means(settings.iloc[points.ravel()], *batches), np.hstack(batches))

        brackets = Brackets.of(scan, past(heights, which))
        brackets.narrow(excess, parts)
        return brackets

    def _may_turn(self, quantity: Prediction | Contribution) -> bool:
        """Through another part of the model, or a competing cause, a dose can act the other way."""
        model, column = self.result.model, self.axis.column
        uses = sum(column in columns_of(term.expressions) for term in model.encoder.formula.terms)
        return (
            self.axis.shape in TURNS
            or uses > 1
            or bool(modified_columns(model, column))
            or (isinstance(quantity, Prediction) and quantity.competing is not None)
        )

    def first_rises(self, extrapolate: Extrapolate) -> Find:
        """The end of the stretch on which each draw is flat, as its prior tells."""
        grid = self.grid(_FINE_GRID)
        for column, value in {self.axis.column: self.origin, **self.fixed}.items():
            check_values(self.result.model, column, [value], extrapolate)

        def in_group(result: Result, group: Group) -> Array:
            found, priors = acting_places(result.model, self.found, group), result.problem.priors
            terms, functions = result.model.terms, result.samples.functions

            def is_flat(end: int, which: Indices) -> Mask:
                each = [
                    priors[term].is_flat(terms[term].domain, functions[term].take(which), own)
                    for term, own in _ranges(found, grid[[0, end]]).items()
                ]
                return np.logical_and.reduce(each)

            def excess(points: Indices, batches: list[Indices]) -> Array:
                flat = [is_flat(end, which) for [end], which in zip(points, batches, strict=True)]
                return np.where(np.hstack(flat), -1.0, 0.0)[:, None]

            ends, which = np.array([0, len(grid) - 1]), np.arange(n_draws(result))
            at_ends = np.column_stack([-np.ones(len(which)), excess(ends[1:, None], [which])])
            brackets = Brackets.of(ends, at_ends)
            brackets.narrow(excess, 2)
            return self._doses(grid, brackets, 0.0)

        return lambda result: [in_group(result, group) for group in self.groups]

    def _doses(self, grid: Array, brackets: Brackets, share: Array | float) -> Array:
        """A category is reached or not: there is nothing between two of them."""
        place = brackets.low + (brackets.below < 0 if self.axis.levels else share)
        doses = np.interp(place, np.arange(len(grid)), grid)
        return np.where(brackets.high > 0, doses, self.never)

    def answer(
        self,
        find: Find,
        name: str,
        mark: str,
        scale: str,
        details: list[str],
        **sizes: Any,
    ) -> xr.DataArray:
        """`mark` says what `find` looks for, and `scale` in what."""
        from .printed import Doses

        model, column = self.result.model, self.axis.column
        acts_otherwise = column in model.covariate_columns or bool(smooths_of(model, column))
        walks = [_ranges(acting_places(model, self.found, each), self.ends) for each in self.groups]

        def in_run(result: Result) -> tuple[Array, Mask]:
            flat = np.dstack([result.problem.is_flat(result.samples, each) for each in walks])
            return np.column_stack(find(result)).reshape(flat.shape), flat & (not acts_otherwise)

        if self.given_effect:
            settled = given_an_effect(self.result, in_run, self.precision, self.ends)
            details = [*details, "given that there is an effect"]
        else:
            settled = as_drawn(self.result, in_run)
        start = f"{'up' if self.upward else 'down'} from {equations({column: self.origin})}"
        attributes = described(
            f"{name} for {mark}", start, *details, reference=self.origin, column=column, **sizes
        )
        attributes["scale"] = scale
        if self.axis.levels:
            attributes["levels"] = list(self.axis.levels)
        shape, (chains, draws, _) = tuple(map(len, self.levels.values())), settled.doses.shape
        picked = np.arange(chains * draws).reshape(chains, draws)
        values = settled.doses.reshape(-1, *shape)
        answer = labelled(values, picked, self.levels, name, **attributes)
        low, first, high = np.transpose([self._observed(group) for group in self.groups])
        beside = {"data_low": low, "data_high": high, "first_dose": first}
        beside |= {"prob_flat": settled.prob_flat, "ess": settled.ess}
        labelled_by = {key: (answer.dims[2:], each.reshape(shape)) for key, each in beside.items()}
        return Doses.of(answer.assign_coords(labelled_by))

    def _observed(self, group: Mapping[str, Any]) -> tuple[float, float, float]:
        """In one level of `by`, the lowest dose, the lowest above the reference, and the highest.
        The second is NaN where a limit cannot be said to lie far below it."""
        axis, model = self.axis, self.result.model
        if axis.clock:
            return axis.low, math.nan, axis.high
        column = model.data[axis.column][rows_in(model, group)]
        raw = column.to_numpy(float) if is_numeric(column) else axis.numbers(column.unique())
        above = raw[raw > self.ends[0]]
        has_first = len(above) and self.upward and not axis.levels
        return raw.min(), above.min() if has_first else math.nan, raw.max()


def _parts(curve: Population) -> int:
    values = n_draws(curve.quantity.result) * len(curve.table) * curve.quantity.cost
    return _MANY_PARTS if len(curve.table) == 1 or values <= _FEW_VALUES else _FEW_PARTS


def _ranges(found: list[Place], ends: Array) -> dict[int, Ranges]:
    """The stretch between two raw values, in each of some terms."""
    ranges: dict[int, Ranges] = {}
    for term, number, axis in found:
        low, high = sorted(axis.positions(ends))
        ranges[term] = {number: (low, high)}
    return ranges
