"""Finding, for each draw, the first point along an axis at which something holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from monoreg.errors import InputError
from monoreg.formula.tree import columns_of
from monoreg.model import Axis
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array, Indices, Mask
from monoreg.protocols.prior import TURNS
from monoreg.results.layout import labels
from monoreg.results.result import Result
from monoreg.settings import is_positive

from .arrays import labelled, n_draws, spread
from .captions import described, equations
from .columns import Place, check_values, is_numeric, smooths_of
from .conditional import as_drawn, given_an_effect
from .contribution import Contribution
from .effects import fixed_values, population_for, settings_table, single
from .levels import acting_places, cells, rows_in, unfixed_levels
from .quantities import Prediction
from .spans import modified_columns
from .times import PerRow

if TYPE_CHECKING:
    import xarray as xr

_GRID, _FINE_GRID, _SCAN = 1024, 8192, 33

Excess = Callable[[Indices, list[Indices]], Array]
"""From some points of a grid, each with its own draws, to how far each draw is past its target."""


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

    @property
    def fixed(self) -> dict[str, Any]:
        return fixed_values(self.result.model, self.given, [self.axis.column])

    @property
    def levels(self) -> dict[str, list[Any]]:
        return unfixed_levels(self.result.model, [self.axis.column], self.fixed)

    @property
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

    @property
    def origin(self) -> Any:
        """The reference, as the user would write it."""
        return labels(self.axis, self.grid(2)[:1]).item()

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
    ) -> list[Array]:
        """Where the population's mean first reaches the `target` that its ends set."""
        grid, column = self.grid(_GRID), self.axis.column
        quantity = evolve(quantity, result=self.result)
        which, sign = np.arange(n_draws(self.result)), 1 if self.rising else -1
        # Through any other part of the model, or a competing cause, a dose can act the other way.
        uses = [
            term
            for term in self.result.model.encoder.formula.terms
            if column in columns_of(term.expressions)
        ]
        may_turn = (
            self.axis.shape in TURNS
            or len(uses) > 1
            or bool(modified_columns(self.result.model, column))
            or (isinstance(quantity, Prediction) and quantity.competing is not None)
        )
        scan, groups = spread(len(grid), _SCAN if may_turn else 2), self.groups

        def in_group(group: Mapping[str, Any]) -> Array:
            values = {column: labels(self.axis, grid), **group}
            settings = settings_table(quantity, values, len(grid))
            rows = population_for(quantity, population, weights, times, settings)
            rows = rows.reduced(settings, len(groups) * (len(scan) + len(grid).bit_length()))
            coarse = rows.means(settings.iloc[scan], which)
            falls = self.is_two_sided & (sign * (coarse[:, -1] - coarse[:, 0]) < 0)
            turned = np.where(falls, -1.0, 1.0)
            goal = target(Ends(coarse[:, 0], coarse[:, -1], group, self.result, turned))

            def excess(points: Indices, draws: list[Indices]) -> Array:
                means = rows.mean_at(settings.iloc[points], draws)
                own = np.concatenate(draws)
                return sign * turned[own] * (means - goal[own])

            reached, low, share = _bisect(
                excess, scan, sign * turned[:, None] * (coarse - goal[:, None])
            )
            return self._doses(grid, reached, low, share)

        return [in_group(group) for group in groups]

    def first_rises(self, extrapolate: Extrapolate) -> list[Array]:
        """The end of the stretch on which each draw is flat, as its prior tells."""
        result, grid = self.result, self.grid(_FINE_GRID)
        for column, value in {
            self.axis.column: labels(self.axis, grid)[0],
            **self.fixed,
        }.items():
            check_values(result.model, column, [value], extrapolate)

        def in_group(group: Mapping[str, Any]) -> Array:
            def excess(points: Indices, draws: list[Indices]) -> Array:
                pairs = zip(points, draws, strict=True)
                flat = [self._is_flat(group, grid[[0, point]], which) for point, which in pairs]
                return np.where(np.concatenate(flat), -1.0, 0.0)

            scan, which = spread(len(grid), 2), np.arange(n_draws(result))
            coarse = np.column_stack([-np.ones(len(which)), excess(scan[-1:], [which])])
            reached, low, _ = _bisect(excess, scan, coarse[:, : len(scan)])
            return self._doses(grid, reached, low, np.zeros(len(low)))

        return [in_group(group) for group in self.groups]

    def _doses(self, grid: Array, reached: Mask, low: Indices, share: Array) -> Array:
        """A category is reached or not: there is nothing between two of them."""
        place = low + (1.0 if self.axis.levels else share)
        return np.where(reached, np.interp(place, np.arange(len(grid)), grid), self.never)

    def _is_flat(self, group: Mapping[str, Any], ends: Array, which: Indices) -> Mask:
        result, flat = self.result, np.ones(len(which), bool)
        for term, number, axis in acting_places(result.model, self.found, group):
            low, high = sorted(axis.positions(ends))
            domain, draws = result.model.terms[term].domain, result.samples.functions[term]
            flat &= result.problem.priors[term].is_flat(
                domain, draws.take(which), {number: (low, high)}
            )
        return flat

    def answer(
        self,
        find: Callable[[Search], list[Array]],
        name: str,
        mark: str,
        scale: str,
        details: list[str],
        **sizes: Any,
    ) -> xr.DataArray:
        """`find` gives the doses of any run. `mark` says what it looks for, and `scale` in what."""
        from .printed import Doses

        model, column, ends = self.result.model, self.axis.column, self.grid(2)[[0, -1]]
        acts_otherwise = column in model.covariate_columns or bool(smooths_of(model, column))

        def in_run(result: Result) -> tuple[Array, Mask]:
            search, which = evolve(self, result=result), np.arange(n_draws(result))
            shape = (*result.samples.shape, -1)
            doses = np.column_stack(find(search)).reshape(shape)
            flat = np.column_stack([search._is_flat(group, ends, which) for group in self.groups])
            return doses, flat.reshape(shape) & (not acts_otherwise)

        if self.given_effect:
            settled = given_an_effect(self.result, in_run, self.precision, (ends[0], ends[1]))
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
        above = raw[raw > self.grid(2)[0]]
        has_first = len(above) and self.upward and not axis.levels
        return raw.min(), above.min() if has_first else math.nan, raw.max()


def _bisect(excess: Excess, scan: Indices, coarse: Array) -> tuple[Mask, Indices, Array]:
    """Per draw: whether its excess reaches 0, after which point, and how far on to the next.

    `coarse` is the excess at the points `scan`: (draws, points). Draws with the same bracket are
    evaluated together, so the work is that of a bisection and the calls are few.
    """
    past = coarse >= 0
    past[:, 0] = False
    reached, after = past.sum(axis=1) > 0, past.argmax(axis=1)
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
