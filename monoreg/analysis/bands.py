"""The study's rows sorted into the lines of a table: bands of a column, and levels of `by`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monoreg.errors import InputError
from monoreg.model import Model
from monoreg.protocols import Array, Indices

from .captions import shown
from .columns import places
from .references import FEW_VALUES, control_group, distribution, quantiles, rounded
from .spans import as_raw, as_written, axis_of, is_dated, usual_values

_MOST_BREAKS, _MOST_GROUPS, _GROUP_SIZE = 1000, 40, 5


class Bands(NamedTuple):
    labels: list[Any]
    cuts: Array
    """Raw values, at which each band but the first begins."""
    at: list[Any]
    """Each band's median, as the user would write it."""
    is_exact: bool
    """Whether each band is one value."""

    def of(self, raw: Array) -> Indices:
        return np.searchsorted(self.cuts, raw, side="right")


def has_groups(model: Model, column: str) -> bool:
    """Whether a column has levels, or few values that many subjects or whole rows share."""
    if (axis := axis_of(model, column)).levels or axis.clock:
        return not axis.clock
    count, response = len(distribution(model, column)[0]), model.response
    is_tabulated = response.trials is not None or response.n is not None
    return count <= FEW_VALUES or (
        count <= _MOST_GROUPS and (is_tabulated or len(model.data) >= _GROUP_SIZE * count)
    )


def bands_of(model: Model, column: str, breaks: Sequence[Any] | None = None) -> Bands:
    """Those that begin at `breaks`. By default each dose group, or else any control group and
    the quarters of the rest."""
    axis, (values, shares) = axis_of(model, column), distribution(model, column)
    if breaks is None and has_groups(model, column):
        written = as_written(model, axis, values)
        if axis.levels and not places(model, column):
            written = [usual_values(model, column)[int(value)] for value in values]
        elif not (axis.levels or is_dated(model, column) or (values % 1).any()):
            written = list(map(int, written))
        return Bands(written, values[1:], written, True)

    def short(value: float) -> float:
        return value if axis.levels or is_dated(model, column) else rounded(value, values, shares)

    def text(value: float) -> str:
        [written] = as_written(model, axis, np.array([value]))
        return f"{written:.12g}" if isinstance(written, float) else shown(written)

    if breaks is None:
        first = int(control_group(model, column) == values[0])
        quartiles = quantiles(values[first:], shares[first:], [0.25, 0.5, 0.75])
        cuts = np.unique([*values[1 : first + 1], *map(short, quartiles)])
    else:
        cuts = _cuts(model, column, breaks)
    cuts = cuts[(cuts > values[0]) & (cuts <= values[-1])]
    if not len(cuts):
        raise InputError(
            f"No break lies within {column!r}, which runs from {text(values[0])} to "
            f"{text(values[-1])}. Give others in breaks=."
        )
    starts = np.searchsorted(values, cuts)
    labels, medians = list[str](), []
    parts = zip(np.split(values, starts), np.split(shares, starts), strict=True)
    for number, (own, weights) in enumerate(parts):
        if not len(own):
            medians.append(cuts[number - 1])
        else:
            median = quantiles(own, weights + 1e-300, 0.5)
            medians.append(short(median) if own[0] <= short(median) <= own[-1] else median)
        follows_control = breaks is None and number == 1 and labels[0] == text(values[0])
        if axis.levels and len(own):
            labels.append(" to ".join(dict.fromkeys([text(own[0]), text(own[-1])])))
        elif len(own) == 1 and (number == 0 or breaks is None):
            labels.append(text(own[0]))
        elif number == 0:
            labels.append(f"under {text(cuts[0])}")
        else:
            start = f"over {labels[0]}" if follows_control else text(cuts[number - 1])
            end = "" if follows_control else " and over"
            labels.append(
                start + (f" to under {text(cuts[number])}" if number < len(cuts) else end)
            )
    return Bands(labels, cuts, as_written(model, axis, np.array(medians)), False)


def _cuts(model: Model, column: str, breaks: Sequence[Any]) -> Array:
    if np.ndim(breaks) != 1 or not 1 <= len(breaks) <= _MOST_BREAKS:
        raise InputError(
            f"breaks= must be a list of 1 to {_MOST_BREAKS:,} values of {column!r}, not {breaks!r}."
        )
    cuts = as_raw(model, column, [each for each in breaks if each not in (-np.inf, np.inf)])
    if not (np.diff(cuts) > 0).all():
        raise InputError(f"breaks= must run from low to high without repeats, not {breaks!r}.")
    return cuts
