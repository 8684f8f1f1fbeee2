"""Groups of rows that agree in some factors, as random effects and strata have them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from monoreg.formula import limits
from monoreg.formula.factors import FactorSpec
from monoreg.formula.rows import Rows
from monoreg.protocols import Indices

from .factors import Factor


def fit_grouping(
    specs: Sequence[FactorSpec], name: str, rows: Rows
) -> tuple[tuple[Factor, ...], Indices]:
    """The factors, and the level of each in each group, in the shape (factors, groups)."""
    grouping = tuple(Factor.fit(each.as_category(), rows, limits.GROUPS) for each in specs)
    places = np.array([factor.places(rows) for factor in grouping])
    groups = places[:, np.unique(combined(places), return_index=True)[1]]
    subject = f"The grouping {name!r}"
    limits.at_most(limits.GROUPS, groups.shape[1], subject, "levels", "Merge some.")
    return grouping, groups


def group_labels(grouping: Sequence[Factor], groups: Indices) -> list[str]:
    pairs = zip(grouping, groups, strict=True)
    parts = [[factor.levels[place] for place in places] for factor, places in pairs]
    return list(map(":".join, zip(*parts, strict=True)))


def group_places(grouping: Sequence[Factor], groups: pd.MultiIndex, rows: Rows) -> Indices:
    """Each row's group, or -1 for an unseen one."""
    parts = [np.broadcast_to(each.places(rows, unseen=True), len(rows)) for each in grouping]
    return parts[0] if len(parts) == 1 else groups.get_indexer(pd.MultiIndex.from_arrays(parts))


def combined(codes: Indices) -> Indices:
    """Numbers the distinct columns of (factors, rows) from 0, in sorted order."""
    numbers = np.zeros(codes.shape[1], np.int64)
    for part in codes:
        numbers = pd.factorize(numbers * (part.max() + 1) + part, sort=True)[0]
    return numbers
