"""The left side of a formula, as a likelihood sees it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from attrs import evolve, field, fields_dict, frozen
from numpy.typing import NDArray

from monoreg.errors import InputError, listing

from .arrays import Array, Indices, Mask

OutcomeKind = Literal["value", "prop", "surv", "means", "estimate"]

KINDS: dict[OutcomeKind, tuple[str, str]] = {
    "value": ("a plain value", ""),
    "prop": ("cases out of trials", "binomial"),
    "surv": ("a time to an event", "hazard"),
    "means": ("a group's mean, SD and size", "gaussian"),
    "estimate": ("a value with a known error", "gaussian"),
}
"""What each kind of outcome is, and the likelihood that it gets if none is named."""


@frozen(eq=False)
class Response:
    """The left side of a formula, evaluated: one finite value per row.

    Beside `y`, the kind "prop" has `trials`, which may be fractional; "means" has `sd` and `n`;
    "estimate" has `se`; and "surv", for `Surv` and `Interval`, has `entry`, `exit` and `earliest`.
    The fields of other kinds are None.
    """

    kind: OutcomeKind
    label: str
    """The outcome as the user wrote it, for messages."""
    y: Array
    """The value, mean or estimate, the cases of `prop`, or the 0/1 event of `Surv`."""
    rows: NDArray[Any]
    """The rows' labels in the user's table, for messages."""
    trials: Array | None = None
    entry: Array | None = None
    exit: Array | None = None
    levels: tuple[str, ...] = ()
    """For a yes/no or ordered outcome, the labels that y = 0, 1, ... stand for."""
    clocked: bool = False
    """Whether some axis of the model runs with `Surv`'s time."""
    clock_is_baseline: bool = False
    """Whether such an axis acts on everyone, and not only through `times=`."""
    earliest: Array | None = None
    """An event lies in (earliest, exit]. It equals `exit` in other rows, and at an exact time."""
    in_risk_sets: bool = False
    """Whether the likelihood is Cox's partial one, which leaves no baseline."""
    sd: Array | None = None
    """Of `means`, with the divisor n - 1. It is 0 where n is 1."""
    n: Array | None = None
    se: Array | None = None
    columns: Mapping[str, Array] = field(factory=dict)
    """The likelihood's further columns, by name."""
    frequency: Array | None = None
    """For how many equal rows each row stands."""
    sampling_weights: Array | None = None
    """Scaled so that the likelihood holds as much information as the design gives."""
    clusters: Indices | None = None
    """Under sampling weights, the units that were drawn independently, if not the rows."""
    imputation: Indices | None = None
    """Where imputed tables are stacked, each row's table."""
    strata: Indices | None = None
    stratum_labels: tuple[str, ...] = ()
    """For `Surv`, whose strata have a baseline each."""
    person: Indices | None = None

    @cached_property
    def repeats(self) -> Array:
        """What the framework multiplies each row's log density by. Defaults that depend on the data
        weigh the rows by it. It need not be whole."""
        return self.copies if self.sampling_weights is None else self.copies * self.sampling_weights

    @cached_property
    def copies(self) -> Array:
        """What each row adds to a count of the sample. Imputed tables count as one together."""
        copies = np.ones(len(self.y)) if self.frequency is None else self.frequency
        return copies if self.imputation is None else copies / (self.imputation.max() + 1)

    @property
    def in_sets(self) -> bool:
        """Whether the likelihood is conditional on the events in each stratum."""
        return self.strata is not None and self.kind != "surv"

    @property
    def in_spells(self) -> bool:
        """Whether the sampler cuts follow-up into spells: along a clock, or at each event."""
        return self.clocked or self.in_risk_sets

    @property
    def is_conditional(self) -> bool:
        """Whether the likelihood leaves the intercept without a meaning."""
        return self.in_sets or self.in_risk_sets

    def unweighted(self) -> Response:
        return evolve(self, frequency=None, sampling_weights=None, imputation=None)

    def repeated(self) -> tuple[Response, Indices]:
        """With each row as often as its frequency says, and which row each of those is."""
        copies = 1 if self.frequency is None else self.frequency.astype(np.int64)
        rows = np.repeat(np.arange(len(self.y)), copies)
        return evolve(self.take(rows), frequency=None), rows

    def take(self, rows: Indices | slice) -> Response:
        every = {name: getattr(self, name) for name in fields_dict(Response)}
        parts: Any = {name: a[rows] for name, a in every.items() if isinstance(a, np.ndarray)}
        return evolve(self, **parts, columns={name: a[rows] for name, a in self.columns.items()})

    @property
    def parts(self) -> list[NDArray[Any]]:
        """What a row's density may depend on."""
        every = self.y, self.trials, self.entry, self.exit, self.earliest, self.sd, self.n, self.se
        return [part for part in (*every, self.strata, *self.columns.values()) if part is not None]

    def refuse(self, bad: Mask, problem: str, remedy: str) -> None:
        """Raise an `InputError` that names the rows where `bad` holds, if there are any."""
        if bad.any():
            noun = "row" if bad.sum() == 1 else "rows"
            raise InputError(
                f"{self.label!r} {problem} in {noun} {listing(self.rows[bad])}. {remedy}"
            )


class Measurements(NamedTuple):
    """Outcomes that lie on the link scale. A row stands for `n` of them."""

    mean: Array
    n: Array
    squares: Array
    """Their sum of squares about `mean`."""

    @property
    def grand_mean(self) -> float:
        return float(np.average(self.mean, weights=self.n))

    def about(self, fitted: Array | float) -> Array:
        """Each row's sum of squares about another value."""
        return self.squares + self.n * (self.mean - fitted) ** 2

    def repeated(self, times: Array) -> Measurements:
        return Measurements(self.mean, self.n * times, self.squares * times)
