"""The strata of `strata()`: matched sets, or the groups that have a baseline hazard each."""

from __future__ import annotations

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.formula.rows import Rows
from monoreg.formula.tree import StrataSpec
from monoreg.protocols import Indices

from .factors import Factor
from .groupings import fit_grouping, group_labels, group_places


@frozen(eq=False)
class Strata:
    spec: StrataSpec
    grouping: tuple[Factor, ...]
    groups: Indices
    """Shape (factors, strata): the level of each factor in each stratum."""
    dropped_sets: int = 0
    """Matched sets that were left out because they say nothing, and their rows."""
    dropped_rows: int = 0

    @classmethod
    def fit(cls, spec: StrataSpec, rows: Rows) -> Strata:
        return cls(spec, *fit_grouping(spec.grouping, spec.name, rows))

    @property
    def size(self) -> int:
        return int(self.groups.shape[1])

    @property
    def levels(self) -> list[str]:
        return group_labels(self.grouping, self.groups)

    def places(self, rows: Rows) -> Indices:
        """Each row's stratum. One that was not fitted is refused."""
        places = group_places(self.grouping, pd.MultiIndex.from_arrays(list(self.groups)), rows)
        remedy = "Use a stratum of the fitted rows."
        rows.refuse(places < 0, self.spec.name, "has an unseen level", remedy)
        return np.array(places, np.int64)
