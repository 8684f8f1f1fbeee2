"""What a check that passed has shown."""

from __future__ import annotations

import math
from typing import NamedTuple

from attrs import frozen


class Passed(NamedTuple):
    """One test."""

    what: str
    replicates: int = 0
    least_error: float = math.nan
    """The least relative error in `odds_of` that the test would have seen, nine times in ten."""
    odds_of: str = ""

    def __str__(self) -> str:
        text = self.what + f", in {self.replicates:,} replicates" * bool(self.replicates)
        if (error := self.least_error) < 10:
            size = f"an error of {error:.1%}" if error < 1 else f"a factor of {1 + error:.1f}"
            text += f": would see {size} in {self.odds_of}"
        return text


@frozen(repr=False)
class Report:
    """The tests that a component passed."""

    name: str
    tests: tuple[Passed, ...]

    @property
    def least_error(self) -> float:
        """Of the most sensitive test. An error in rarer states must be larger to be seen."""
        return min(test.least_error for test in self.tests if not math.isnan(test.least_error))

    def __repr__(self) -> str:
        return "\n- ".join([f"{self.name} passed:", *map(str, self.tests)])
