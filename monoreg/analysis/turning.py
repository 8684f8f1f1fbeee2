"""Where a valley or a peak turns, whether it turns at all, and which way a curve goes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from attrs import frozen

from monoreg.errors import InputError, listing
from monoreg.model import Model
from monoreg.model.predictor import term_values
from monoreg.protocols import Array, Draws
from monoreg.protocols.prior import TURNS
from monoreg.results.result import Result

from .arrays import labelled, pick_draws
from .captions import described
from .columns import WHOLE, Place, all_places, columns_in, require_axis
from .evidence import Evidence, Finding, prior_draws, prior_error
from .levels import acting_places, by_levels, cells

if TYPE_CHECKING:
    import xarray as xr

    from .evidence import Number


@frozen(eq=False, repr=False)
class Turn(Evidence):
    """The evidence that a curve both falls and rises.

    The Bayes factor is against a curve that goes one way. Otherwise, evidence for any trend would
    pass for evidence of a turn.
    """

    null: ClassVar[str] = "monotone"
    alternative: ClassVar[str] = "a turn"

    def __repr__(self) -> str:
        return f"{super().__repr__()}\nThe Bayes factor is against a curve that goes one way."

    @property
    def prob_turn(self) -> Number:
        return self._figure("prob_turn", lambda finding: 1 - finding.probability)

    @property
    def prior_prob_turn(self) -> Number:
        return self._figure("prior_prob_turn", lambda finding: 1 - finding.prior)


def turning_point(result: Result, column: str | None = None) -> xr.DataArray:
    """Where a `valley` is lowest or a `peak` highest: (chain, draw).

    A draw that goes one way only has it at an end of the axis. A flat draw has none, and is NaN.
    The attribute `prob_turn` is the probability that the curve turns at all, as from `turn`.
    """
    model, found = result.model, _turning_places(result.model, column)
    axis, levels = found[0].axis, by_levels(model, (place.term for place in found))
    places = [acting_places(model, found, cell)[0] for cell in cells(levels)]
    positions = np.column_stack(
        [_positions(result, place, result.samples.functions[place.term]) for place in places]
    ).reshape(-1, *map(len, levels.values()))
    attributes = described(
        f"{axis.column} at which the curve is {'lowest' if axis.shape == 'valley' else 'highest'}",
        "given that it is not flat",
        given_effect=True,
        prob_turn=_turns(positions).mean(axis=0).tolist(),
    )
    raw = axis.raw(positions)
    if axis.levels:
        raw, attributes["levels"] = raw.round(), list(axis.levels)
    return labelled(raw, pick_draws(result), levels, "turning point", **attributes)


def turn(result: Result, column: str | None = None) -> Turn:
    """The probability that a `valley` or `peak` both falls and rises, its prior, and the Bayes
    factor against a curve that goes one way only. Each level of `by` has its own answer."""
    model, found = result.model, _turning_places(result.model, column)
    levels = by_levels(model, (place.term for place in found))
    places = [acting_places(model, found, cell)[0] for cell in cells(levels)]
    return Turn(found[0].axis.column, levels, tuple(_finding(result, place) for place in places))


def prob_rising(result: Result, place: Place, span: tuple[float, float] = WHOLE) -> float:
    """That a term is higher at a stretch's larger raw value, with any other axes midway."""
    ends = np.full((len(result.model.terms[place.term].axes), 2), 0.5)
    ends[place.number] = span[::-1] if place.axis.direction == "decreasing" else span
    values = term_values(result.problem, place.term, result.samples.functions[place.term], ends)
    return float(np.mean(values[:, 1] > values[:, 0]))


def turning_columns(model: Model) -> list[str]:
    """Those whose curve is one valley or peak, or one for each level of `by`."""
    columns = columns_in(place for place in all_places(model) if place.axis.shape in TURNS)
    return [column for column in columns if len(_term_labels(model, column)) == 1]


def _term_labels(model: Model, column: str) -> list[str]:
    return list(dict.fromkeys(model.terms[p.term].label for p in require_axis(model, column)))


def _turning_places(model: Model, column: str | None) -> list[Place]:
    if column is None and len(columns := turning_columns(model)) == 1:
        column = columns[0]
    found = require_axis(model, column)
    column = found[0].axis.column
    if not any(place.axis.shape in TURNS for place in found):
        raise InputError(
            f"{column!r} was not fitted with a turning point. Write mono(valley({column})) for a "
            f"fall and then a rise, or mono(peak({column})) for the reverse."
        )
    if len(labels := _term_labels(model, column)) > 1:
        raise InputError(
            f"The curve of {column!r} is the sum of {listing(labels)}, which may turn more than "
            "once. Use contrast() or standardize()."
        )
    return found


def _positions(result: Result, place: Place, draws: Draws) -> Array:
    domain = result.model.terms[place.term].domain
    return result.problem.priors[place.term].turning_points(domain, draws, place.number)


def _turns(positions: Array) -> Any:
    return (positions > 0) & (positions < 1)


def _finding(result: Result, place: Place) -> Finding:
    prior, domain = result.problem.priors[place.term], result.model.terms[place.term].domain
    before = prior.prob_turn(domain, place.number)
    flat_before = prior.prob_flat(domain, {place.number: WHOLE})
    error = 0.0
    if before is None or flat_before is None:
        drawn = _positions(result, place, prior_draws(result.problem, place.term))
        before, flat_before = float(_turns(drawn).mean()), float(np.isnan(drawn).mean())
        error = prior_error(before)
    positions = _positions(result, place, result.samples.functions[place.term])
    one_way, acts = ~_turns(positions), ~np.isnan(positions)
    found = Finding.of(one_way.reshape(result.samples.shape), 1 - before)
    found = found._replace(prior_mcse=error)
    return found.with_factor_among(one_way[acts], 1 - before / (1 - flat_before))
