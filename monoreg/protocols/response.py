"""The left side of a formula, as a likelihood sees it."""

from __future__ import annotations

from collections.abc import Mapping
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
    """The left side of a formula, evaluated: one finite value per row."""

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
    sd: Array | None = None
    """Of `means`, with the divisor n - 1. It is 0 where n is 1."""
    n: Array | None = None
    se: Array | None = None
    columns: Mapping[str, Array] = field(factory=dict)
    """The likelihood's further columns, by name."""
    frequency: Array | None = None
    """What the framework multiplies each row's log density by."""

    @property
    def repeats(self) -> Array:
        """`frequency`, or ones. Defaults that depend on the data weigh the rows by it."""
        return np.ones_like(self.y) if self.frequency is None else self.frequency

    def take(self, rows: Indices | slice) -> Response:
        every = {name: getattr(self, name) for name in fields_dict(Response)}
        parts: Any = {name: a[rows] for name, a in every.items() if isinstance(a, np.ndarray)}
        return evolve(self, **parts, columns={name: a[rows] for name, a in self.columns.items()})

    def refuse(self, bad: Mask, problem: str, remedy: str) -> None:
        """Raise an `InputError` that names the rows where `bad` holds, if there are any."""
        if bad.any():
            noun = "row" if bad.sum() == 1 else "rows"
            raise InputError(
                f"{self.label!r} {problem} in {noun} {listing(self.rows[bad])}. {remedy}"
            )


class Measurements(NamedTuple):
    """Outcomes that lie on the link scale. A row stands for `count` of them."""

    mean: Array
    count: Array
    squares: Array
    """Their sum of squares about `mean`."""

    def about(self, fitted: Array | float) -> Array:
        """Each row's sum of squares about another value."""
        return self.squares + self.count * (self.mean - fitted) ** 2

    def repeated(self, times: Array) -> Measurements:
        return Measurements(self.mean, self.count * times, self.squares * times)
