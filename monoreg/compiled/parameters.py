"""The framework's update of a likelihood's parameters, compiled for its fast path."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from attrs import evolve

from monoreg.protocols import Array, FastPath, Likelihood, Response, Rng
from monoreg.protocols.parameters import parameter_update

from .decorator import is_compiled, jit
from .vectors import total

_COST = 15.0
"""Per parameter and row, in rough nanoseconds."""


def fast_path_of(likelihood: Likelihood, response: Response, offset: Array) -> FastPath | None:
    """A likelihood's fast path, with an update of its parameters if it brings none."""
    fast = likelihood.fast_path(response, offset)
    if fast is None or fast.update is not None or not likelihood.parameter_priors:
        return fast
    table = likelihood.parameter_table.rows
    return evolve(
        fast,
        update=_update_for(fast.log_likelihood),
        update_cost=fast.update_cost or _COST * len(table),
        constants=np.append(len(table), table),
    )


@cache
def _update_for(log_likelihood: Callable[..., None]) -> Callable[..., None]:
    prepare: Any = partial(jit, allocates=True) if is_compiled(log_likelihood) else lambda f: f

    @prepare
    def summed(context: tuple[Array, Array, Array], parameters: Array) -> float:
        statistics, eta, out = context
        log_likelihood(statistics, parameters, eta, out)
        return total(out)

    redraw = parameter_update(summed, prepare)

    @prepare
    def update(
        statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng
    ) -> None:
        table = constants[1:].reshape((int(constants[0]), -1))
        redraw((statistics, eta, np.empty(len(eta))), table, parameters, len(eta), rng)

    return update
