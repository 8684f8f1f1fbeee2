"""What a study is made of: scenarios that give data, and methods that give estimates."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Integral

import numpy as np
import pandas as pd
from attrs import field, frozen
from numpy.typing import ArrayLike

from monoreg.errors import InputError, suggestion
from monoreg.protocols import Array, Likelihood
from monoreg.registry import registry
from monoreg.settings import is_finite, must_be, probability


def _likelihood(choice: str | Likelihood | None) -> Likelihood | None:
    # Workers know installed plugins only, so they get components, not names.
    return None if choice is None else registry().create("likelihood", choice)


@frozen
class Scenario:
    """A way to simulate data with a known truth, and the model to fit to them."""

    simulate: Callable[..., pd.DataFrame] = field(validator=must_be("a function", callable))
    """Called as `simulate(seed=...)`. The table must depend on the seed alone."""
    formula: str = field(validator=must_be("text", lambda value: isinstance(value, str)))
    likelihood: Likelihood | None = field(default=None, converter=_likelihood)
    truth: str = "f"
    """The column with the true linear predictor, at covariates, offsets, smooths and random effects
    of zero. For a hazard it is the log hazard at the row's exit. Methods never see it."""
    along: str | None = None
    """The column along which local bias is measured. By default, the first."""

    def draw(self, seed: int) -> tuple[pd.DataFrame, Array, Array]:
        """The data without their truth, the truth, and each row's rank in `along`, from 0 to 1."""
        table = pd.DataFrame(self.simulate(seed=seed))
        for column in (self.truth, self.along):
            if column is not None and column not in table:
                offer = suggestion(column, map(str, table.columns))
                raise InputError(f"The simulated table has no column {column!r}. {offer}")
        data, truth = table.drop(columns=self.truth), table[self.truth].to_numpy(float)
        if not (len(truth) and np.isfinite(truth).all()):
            raise InputError(f"The truth, column {self.truth!r}, must hold finite numbers.")
        along = data.iloc[:, 0] if self.along is None else table[self.along]
        return data, truth, np.asarray(along.rank(pct=True) - 0.5 / len(truth), np.float64)


@frozen
class Task:
    """What a method is told besides the data."""

    formula: str
    likelihood: Likelihood | None
    level: float
    """Of the intervals."""
    seed: int
    """For any random numbers that the method needs."""


@frozen(eq=False)
class Estimate:
    """A method's answer. What it leaves out is not measured."""

    value: ArrayLike | None = None
    """The estimate of the scenario's truth, one per row. Masked rows are not scored."""
    lower: ArrayLike | None = None
    upper: ArrayLike | None = None
    p_flat: float | None = None
    """The posterior probability of no trend, or the p-value of a test of it."""
    ess: float | None = None
    converged: bool | None = None
    seconds: float | None = None
    """The CPU time to charge, for a method that works in another process."""


Estimator = Callable[[pd.DataFrame, Task], Estimate]


@frozen(eq=False)
class Study:
    """Everything that fixes the result of each replicate."""

    scenarios: Mapping[str, Scenario]
    methods: Mapping[str, Estimator]
    seed: int = field(
        validator=must_be(
            "a whole number from 0 to 2**63 - 1",
            lambda value: is_finite(value) and 0 <= value < 2**63 and isinstance(value, Integral),
        )
    )
    level: float = field(validator=probability)
