"""A quick classical fit, by which a likelihood can choose its form before any sampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from .arrays import Array, Indices


class Smoothed(NamedTuple):
    fitted: Array
    leverage: Array
    """Each row's share of the fit's degrees of freedom."""
    everywhere: Callable[[Array, Array], Array]
    """From the values and weights of all rows, to the fit in each. It shrinks random effects, so
    that a row has little say in its own."""


class RoughFit(Protocol):
    """The model's right side, with curves as flexible as any that the posterior could hold."""

    @property
    def rows(self) -> Indices:
        """Those that `smooth` covers: all of them, or a sample of a large table."""

    @property
    def has_random_effects(self) -> bool: ...

    def smooth(self, values: Array, weights: Array) -> Smoothed:
        """Weighted least squares, of values that are free of the offset."""

    def groups(self, most: int) -> tuple[Indices, tuple[str, ...]] | None:
        """For every row of the table, its dose group: its values of all axes and `by` columns.
        Then the groups' labels. None if there are more than `most`."""
