"""What the kernel hands back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import frozen

from monoreg.protocols import Array, Draws


@frozen(eq=False)
class Samples:
    """Kept draws. Arrays are (chain, draw, ...), and `functions` run chain by chain."""

    coefficients: Array
    """The intercept at mean covariates, then the coefficients of the standardised covariates."""
    parameters: Array
    """The likelihood's own."""
    functions: tuple[Draws, ...]
    """One per term."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.coefficients.shape[0], self.coefficients.shape[1]

    @classmethod
    def side_by_side(cls, chains: Sequence[Samples]) -> Samples:
        return cls(
            np.concatenate([chain.coefficients for chain in chains]),
            np.concatenate([chain.parameters for chain in chains]),
            tuple(map(Draws.join, zip(*(chain.functions for chain in chains), strict=True))),
        )

    @classmethod
    def end_to_end(cls, batches: Sequence[Samples]) -> Samples:
        """Consecutive batches of one chain."""
        return cls(
            np.concatenate([batch.coefficients for batch in batches], axis=1),
            np.concatenate([batch.parameters for batch in batches], axis=1),
            tuple(map(Draws.join, zip(*(batch.functions for batch in batches), strict=True))),
        )


@frozen
class RunStatistics:
    """How the chains ran, in plain JSON values."""

    warmup: int
    """Sweeps per chain before the first kept draw."""
    thinning: int
    """Sweeps per kept draw."""
    acceptance: Mapping[str, Mapping[str, float]]
    """Per part ("coefficients" or a term's name), the share of proposals that each move accepted.
    The entry "exact" is the share of stretches of moves that the exact likelihood let stand."""
