"""The tables of a paper: counts beside ratios, and observed beside fitted values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monoreg.errors import InputError, listing
from monoreg.model import Model
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result
from monoreg.survival.times import follow_up, middle_exit
from monoreg.threads import single_threaded_blas

from .bands import Bands, bands_of
from .captions import effect_scale
from .columns import places, require_predictor
from .effects import contrast
from .exports import PaperTable
from .intervals import describe, product_index, require_level
from .levels import group_numbers, unfixed_levels
from .observed import Observed, denominators, family_of
from .references import given_references, usual_reference
from .spans import as_raw, axis_of, curve_columns, raw_values
from .times import PerRow, is_survival


@single_threaded_blas()
def table(
    result: Result,
    column: str | None = None,
    breaks: Sequence[Any] | None = None,
    reference: Any = None,
    *,
    level: float = 0.95,
    given: Mapping[str, Any] | None = None,
    at_time: PerRow = None,
) -> PaperTable:
    """The subjects, events and time at risk in each band of a column, with `contrast` there.

    `n` counts trials, the subjects of `means`, persons under `id=`, or else rows. A measured
    outcome has its `mean` and `SD`, and an ordered one a count for each category. A band's effect
    is the posterior median at the band's median, `at`. Each level of `by` has its own lines.

    Counts are those of the sample: they include `frequency=`, ignore sampling weights, and are
    averaged over imputed tables. A clock's bands split follow-up, so a person can count in several.
    `level`, `given` and `at_time` apply to the effect, and do not narrow the counts.

    Args:
        column: Any axis or covariate.
        breaks: A band begins at each, and the data below the first make one more. By default the
            bands are the dose groups, or else any control group and the quarters of the rest.
        reference: By default the control group, or `at` of the band that holds the overall median.
    """
    model = result.model
    column = _column(model, column)
    lines = _Lines(model, column, breaks)
    bands, chosen = lines.bands, given_references(model, reference, [column])
    if column not in chosen:
        [place] = bands.of(as_raw(model, column, [usual_reference(model, column)]))
        chosen[column] = bands.at[place]
    for name in lines.levels.keys() & set(given if isinstance(given, Mapping) else ()):
        raise InputError(f"The table has lines for each level of {name!r}. Take it out of given=.")
    draws = contrast(result, column, bands.at, chosen[column], given=given, at_time=at_time)
    by_line = np.moveaxis(draws.to_numpy(), 2, -1).reshape(-1, lines.count)
    effects = describe(by_line, level)
    is_reference = as_raw(model, column, bands.at) == as_raw(model, column, [chosen[column]])
    effects.loc[np.resize(is_reference, lines.count), ["lower", "upper"]] = np.nan

    figures: dict[str, Any] = (
        {} if bands.is_exact else {"at": bands.at * (lines.count // len(bands.at))}
    )
    figures |= lines.counts() | lines.measurements()
    figures[effect_scale(model)] = effects["median"]
    figures |= {name: effects[name] for name in ("lower", "upper")}
    where = "" if bands.is_exact else ", at each band's median"
    caption = f"{draws.attrs['long_name']}{where} (posterior median, {100 * level:g}% interval)"
    return lines.table(result, figures, **draws.attrs | {"long_name": caption})


@single_threaded_blas()
def fitted_table(
    result: Result,
    column: str | None = None,
    breaks: Sequence[Any] | None = None,
    *,
    level: float = 0.95,
) -> PaperTable:
    """The observed risk, rate or mean in each dose group or band, beside the fitted one.

    `observed` is crude, with Wilson's, Garwood's or Student's confidence interval at `level`. Under
    `lognormal` it is the geometric mean. `fitted` is the posterior mean for the same rows, averaged
    over any random effects, and `expected` the events that go with it. `residual` is observed less
    fitted, in the model's standard errors. Both means use any sampling weights.

    With litters, overdispersed counts, random effects or a survey design, standard errors grow by
    the design effect, if that is above 1. Each group's own estimate of it is steadied by that of
    all groups, which counts for 4 degrees of freedom.

    `column` and `breaks` are as in `table`. Matched sets and clocks have no such table.
    """
    model = result.model
    column = _column(model, column)
    require_level(level)
    if axis_of(model, column).clock:
        raise InputError(f"{column!r} is a clock, which makes no groups of rows. Use table().")
    if model.response.is_conditional:
        raise InputError(
            "Matched sets have no fitted risks or rates, since each set's own level is unknown. "
            "Use table() for the cases and ratios in each group."
        )
    lines, observed = _Lines(model, column, breaks), Observed.of(result)
    categories, family = model.likelihood.categories, family_of(model)
    figures: dict[str, Any] = lines.counts()
    if categories:
        for number, name in enumerate(categories):
            figures[f"expected {name}"] = lines.total(observed.expected[:, number])
        return lines.table(result, figures, long_name=f"observed and expected rows, by {column}")
    if family != "mean":
        figures["expected"] = lines.total(observed.expected[:, 0])
    pooled = observed.pooled(lines.numbers, lines.count, level=level)._asdict()
    scale: str = family
    if family == "mean":
        scale = f"{'geometric ' if observed.is_geometric else ''}mean of {model.event}"
    caption = f"observed and fitted {scale}, by {column} ({100 * level:g}% confidence interval)"
    return lines.table(result, figures | pooled, scale=scale, long_name=caption)


def _column(model: Model, column: str | None) -> str:
    if column is not None:
        require_predictor(model, column)
        return column
    known = curve_columns(model) or model.predictors(offsets=False, groupings=False)
    if len(known) != 1:
        raise InputError(f"Name the table's column: one of {listing(map(repr, known), most=20)}.")
    return known[0]


class _Lines:
    """One for each band, within each level of `by`."""

    def __init__(self, model: Model, column: str, breaks: Sequence[Any] | None) -> None:
        self.model, self.column, self.bands = model, column, bands_of(model, column, breaks)
        self.levels = unfixed_levels(model, [column], [column])
        self.count = math.prod(map(len, self.levels.values())) * len(self.bands.labels)
        self.rows, band, self.events, self.sizes = _pieces(model, column, self.bands)
        self.numbers = group_numbers(model, [column])[self.rows] * len(self.bands.labels) + band

    def total(self, amounts: Array) -> Any:
        return np.bincount(
            self.numbers, amounts * self.model.response.copies[self.rows], self.count
        )

    def counts(self) -> dict[str, Any]:
        model, response, family = self.model, self.model.response, family_of(self.model)
        counts = {"n": self.total(np.ones(len(self.rows)) if family == "rate" else self.sizes)}
        if response.person is not None:
            visits = np.unique(
                response.person[self.rows] * self.count + self.numbers, return_index=True
            )
            is_first = np.zeros(len(self.rows))
            is_first[visits[1]] = 1
            counts["n"] = self.total(is_first)
        if categories := model.likelihood.categories:
            for number, name in enumerate(categories):
                counts[f"{model.event} = {name}"] = self.total(self.events == number)
        elif family != "mean":
            counts["events"] = self.total(self.events)
        counts = {name: _whole(values) for name, values in counts.items()}
        if is_survival(model) or (family == "rate" and model.offset_columns):
            counts["time at risk"] = self.total(self.sizes)
        return counts

    def measurements(self) -> dict[str, Array]:
        """The plain mean and SD of a measured outcome."""
        response = self.model.response
        if family_of(self.model) != "mean" or response.se is not None:
            return {}
        size = self.total(self.sizes)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = self.total(self.sizes * response.y) / size
            squares = self.sizes * (response.y - mean[self.numbers]) ** 2
            if response.sd is not None:
                squares += (self.sizes - 1) * response.sd**2
            return {"mean": mean, "SD": np.sqrt(self.total(squares) / (size - 1))}

    def table(self, result: Result, figures: Mapping[str, Any], **attributes: Any) -> PaperTable:
        index = product_index({**self.levels, self.column: self.bands.labels})
        table = PaperTable({name: np.asarray(each) for name, each in figures.items()}, index=index)
        if result.problem.prior_only:
            attributes["long_name"] += ", under the prior alone"
        if not result.diagnostics.converged:
            attributes["long_name"] += "; NOT CONVERGED"
        table.attrs.update(attributes)
        return table


def _pieces(model: Model, column: str, bands: Bands) -> tuple[Indices, Indices, Array, Array]:
    """The row, band, outcome and size of each piece of a row. A clock cuts rows into several."""
    rows, outcomes = np.arange(len(model.data)), model.response.y
    if (clock := axis_of(model, column).clock) is None:
        return rows, bands.of(raw_values(model, column)), outcomes, denominators(model)
    term, number, _ = places(model, column)[0]
    origins = model.design.placements[term].origins[number]
    times = follow_up(model.response)[0], middle_exit(model.response)
    start, stop = (origins + time / clock.per for time in times)
    first = bands.of(start)
    last = np.maximum(np.searchsorted(bands.cuts, stop), first)
    rows = np.repeat(rows, last - first + 1)
    band = first[rows] + np.arange(len(rows)) - np.searchsorted(rows, rows)
    edges = np.r_[-np.inf, bands.cuts, np.inf]
    spent = np.minimum(stop[rows], edges[band + 1]) - np.maximum(start[rows], edges[band])
    return rows, band, outcomes[rows] * (band == last[rows]), spent * clock.per


def _whole(values: Array) -> Any:
    """Counts are fractional only as adjusted trials, or as averages over imputations."""
    return (
        values.round().astype(np.int64) if np.allclose(values, values.round(), rtol=0) else values
    )
