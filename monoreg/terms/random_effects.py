"""Random intercepts and slopes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.errors import InputError
from monoreg.formula import limits
from monoreg.formula.rows import Rows, as_labels
from monoreg.formula.tree import RandomSpec
from monoreg.protocols import Array, GaussianTerm, Indices, Slots

from .factors import Factor, typical_size
from .groupings import combined, fit_grouping, group_labels, group_places
from .products import Product, fit_products, matrix_of, names_of


@frozen(eq=False)
class RandomEffects:
    """The effects of one grouping. Inside, they multiply (column - centre) / scale."""

    spec: RandomSpec
    grouping: tuple[Factor, ...]
    groups: Indices
    """Shape (factors, groups): the level of each factor in each group."""
    slopes: tuple[Product, ...]
    centres: Array
    scales: Array
    """One of each per effect, the intercept included."""

    @classmethod
    def fit(cls, spec: RandomSpec, rows: Rows, shares: Array) -> RandomEffects:
        grouping, groups = fit_grouping(spec.grouping, spec.name, rows)
        if groups.shape[1] == 1:
            raise InputError(
                f"The grouping {spec.name!r} has one level in the rows used, so its effect cannot "
                f"be told from the intercept. Remove {spec.label} from the formula."
            )
        slopes = fit_products(spec.slopes, rows, spec.intercept)
        width = spec.intercept + sum(slope.size for slope in slopes)
        limits.at_most(limits.EFFECTS_PER_GROUP, width, spec.label, "effects", "Use fewer slopes.")
        scalings = [(0.0, 1.0)] * spec.intercept
        for name, column in zip(names_of(slopes), matrix_of(slopes, rows), strict=True):
            counted = column[shares > 0]
            if counted.min() == counted.max():
                raise InputError(f"The slope {name!r} in {spec.label} is constant. Remove it.")
            scalings.append(_scaling(column, shares, spec.intercept and spec.correlated))
        centres, scales = np.array(scalings).T.copy()
        return cls(spec, grouping, groups, tuple(slopes), centres, scales)

    @cached_property
    def gaussian(self) -> GaussianTerm:
        width = len(self.scales)
        name = self.spec.name if self.spec.intercept else self.labels[0]
        return GaussianTerm(
            name, self.groups.shape[1], (1.0,) * width, self.spec.correlated and width > 1
        )

    @property
    def labels(self) -> list[str]:
        """Of the effects: "g" for the intercept and "g:x" for a slope."""
        name = self.spec.name
        return [name] * self.spec.intercept + [f"{name}:{each}" for each in names_of(self.slopes)]

    @property
    def levels(self) -> list[str]:
        return group_labels(self.grouping, self.groups)

    @property
    def to_data_units(self) -> Array:
        """The matrix that takes a group's effects to those of the raw columns."""
        matrix = np.diag(1 / self.scales)
        matrix[0] -= self.centres / self.scales
        return matrix

    def slots(self, rows: Rows, places: Indices, extrapolate: str = "error") -> Slots:
        """The design of rows in these groups. Those in group -1 get no effect."""
        width = len(self.scales)
        columns = np.ones((width, len(rows)))
        columns[int(self.spec.intercept) :] = matrix_of(self.slopes, rows, extrapolate)
        multiplier = (columns - self.centres[:, None]) / self.scales[:, None] * (places >= 0)
        place = places.clip(min=0) * width + np.arange(width)[:, None]
        return Slots(place.astype(np.uint32), multiplier)

    def places(self, rows: Rows) -> Indices:
        """Each row's group, or -1 for an unseen one."""
        return group_places(self.grouping, self._index, rows)

    def unseen_places(self, rows: Rows, places: Indices) -> Indices:
        """Numbers the unseen groups from 0. The rows of the others get -1."""
        columns = (as_labels(factor.spec.expression.evaluate(rows)) for factor in self.grouping)
        codes = np.array([np.broadcast_to(column.codes, len(rows)) for column in columns])
        numbers = np.full(len(rows), -1)
        numbers[places < 0] = combined(codes[:, places < 0])
        return numbers

    def refuse_unseen(self, rows: Rows, places: Indices) -> None:
        if (unseen := places < 0).any():
            columns = (as_labels(each.spec.expression.evaluate(rows)) for each in self.grouping)
            first = [c.levels[c.codes[unseen.argmax() % len(c.codes)]] for c in columns]
            rows.refuse(
                unseen,
                self.spec.name,
                f"has the unseen level {':'.join(first)[:40]!r}",
                'Use a level of the fitted rows, or pass unseen="draw" to predict for a new group.',
            )

    def refuse_repeated(self, products: Sequence[Product], rows: Rows) -> None:
        """Refuse an intercept for groups that the categories of a covariate already separate."""
        for product in products if self.spec.intercept else ():
            cells = np.prod([len(factor.levels) for factor in product.factors])
            if cells < self.groups.shape[1] or {f.kind for f in product.factors} != {"category"}:
                continue
            cell = combined(np.array([factor.places(rows) for factor in product.factors]))
            if combined(np.array([cell, self.places(rows)])).max() == cell.max():
                written = ":".join(factor.spec.label for factor in product.factors)
                raise InputError(
                    f"{written!r} gives each level of {self.spec.name!r} a coefficient, which "
                    f"leaves nothing for the intercepts of {self.spec.label}. Keep one of them; "
                    "by= in a term also adds its column as a covariate."
                )

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(list(self.groups))


def _scaling(column: Array, shares: Array, centred: bool) -> tuple[float, float]:
    """A centre and a scale. Independent effects are not centred, since that is another model."""
    if not centred:
        return 0.0, typical_size(column, shares)
    centre, low, high = float(column @ shares), column.min(), column.max()
    if ((column == low) | (column == high)).all():
        return centre, high - low
    return centre, (high - low) * np.sqrt(((column - centre) / (high - low)) ** 2 @ shares)
