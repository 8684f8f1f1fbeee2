"""The draws of a model, and how they were obtained."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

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
    effects: tuple[NDArray[np.float32], ...] = ()
    """One per Gaussian term, on the link scale. They can be many, hence the single precision."""
    spreads: tuple[Array, ...] = ()
    """One per Gaussian term: its SDs on the link scale, then its partial correlations."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.coefficients.shape[0], self.coefficients.shape[1]

    def every(self, step: int) -> Samples:
        """Every `step`th draw of each chain."""
        which = np.arange(np.prod(self.shape)).reshape(self.shape)[:, ::step].ravel()
        functions = tuple(draws.take(which) for draws in self.functions)
        return _combined([self], lambda arrays: arrays[0][:, ::step].copy(), functions)

    def of_chains(self, chains: range) -> Samples:
        which = np.arange(chains.start * self.shape[1], chains.stop * self.shape[1])
        functions = tuple(draws.take(which) for draws in self.functions)
        return _combined([self], lambda arrays: arrays[0][chains.start : chains.stop], functions)

    @classmethod
    def side_by_side(cls, chains: Sequence[Samples]) -> Samples:
        return _combined(chains, np.concatenate, _joined(chains))

    @classmethod
    def end_to_end(cls, batches: Sequence[Samples]) -> Samples:
        """Consecutive batches of one chain."""
        return _combined(batches, lambda arrays: np.concatenate(arrays, axis=1), _joined(batches))


def _joined(parts: Sequence[Samples]) -> tuple[Draws, ...]:
    return tuple(map(Draws.join, zip(*(part.functions for part in parts), strict=True)))


def _combined(
    parts: Sequence[Samples], combine: Callable[[Any], Any], functions: tuple[Draws, ...]
) -> Samples:
    return Samples(
        combine([part.coefficients for part in parts]),
        combine([part.parameters for part in parts]),
        functions,
        tuple(map(combine, zip(*(part.effects for part in parts), strict=True))),
        tuple(map(combine, zip(*(part.spreads for part in parts), strict=True))),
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
