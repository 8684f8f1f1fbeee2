"""The hooks through which a plugin offers components.

A plugin is a module in the entry-point group `monoreg`. It sets `MONOREG_PROTOCOL` to the
protocol version that it was written for, and implements any of these hooks with `@hookimpl`.
"""

from __future__ import annotations

from collections.abc import Mapping

import pluggy

from monoreg.protocols import FunctionPrior, Likelihood, Move

hookspec = pluggy.HookspecMarker("monoreg")
hookimpl = pluggy.HookimplMarker("monoreg")


@hookspec
def monoreg_likelihoods() -> Mapping[str, type[Likelihood]]:
    """Likelihood classes, by name."""
    raise NotImplementedError


@hookspec
def monoreg_priors() -> Mapping[str, type[FunctionPrior]]:
    """Function prior classes, by name."""
    raise NotImplementedError


@hookspec
def monoreg_moves() -> Mapping[str, type[Move]]:
    """Move classes, by name."""
    raise NotImplementedError
