"""Doses given that there is an effect, from as many draws as their limits need."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from monoreg.protocols import Array, Mask
from monoreg.results.result import Result

from .intervals import quantile_errors
from .reruns import reruns_of

_LIMITS = np.array([0.05, 0.5, 0.95])
_LENIENCE = np.array([1, 1, 2])
"""No decision rests on the upper limit."""
_FEWEST_DRAWS, _BATCHES, _MARGIN = 400, 40, 1.1

Find = Callable[[Result], tuple[Array, Mask]]
"""Each draw's dose, and whether the draw is flat: both (chain, draw, group)."""


class Settled(NamedTuple):
    doses: Array
    """(chain, draw, group)."""
    prob_flat: Array
    ess: Array
    """Of each group's limits."""


def as_drawn(result: Result, find: Find) -> Settled:
    doses, flat = map(_in_time, find(result))
    sizes = np.array([_effective_size(each) for each in doses.T])
    return Settled(_by_chain(doses, result), flat.mean(axis=0), sizes)


def given_an_effect(result: Result, find: Find, precision: float, walk: Array) -> Settled:
    """The limits of a dose lie between the ends of the `walk`, and their errors count relative to
    their distance from its start. Each draw that is not flat keeps its place where it can."""
    doses, flat = map(_in_time, find(result))
    prob_flat, reruns = flat.mean(axis=0), reruns_of(result)

    def acting() -> list[Array]:
        return [own[~none] for own, none in zip(doses.T, flat.T, strict=True)]

    def missing() -> float:
        shortfall = max(_shortfall(each, precision, walk) for each in acting())
        return len(doses) * (_MARGIN * shortfall - 1) if shortfall > 1 else 0.0

    for samples in reruns.more_draws(missing) if reruns else ():
        more, more_flat = map(_in_time, find(evolve(result, samples=samples)))
        doses, flat = np.vstack([doses, more]), np.vstack([flat, more_flat])
    chains = result.samples.shape[0]
    count = max(max(map(len, acting())) // chains, 1) * chains
    # A group with fewer draws than another repeats them.
    columns = [np.resize(_closed_up(*pair), count) for pair in zip(doses.T, flat.T, strict=True)]
    sizes = np.array([_effective_size(each) for each in acting()])
    return Settled(_by_chain(np.column_stack(columns), result), prob_flat, sizes)


def _in_time(values: NDArray[Any]) -> NDArray[Any]:
    """(chain, draw, group) as (draws, group), with the chains' first draws first."""
    return values.swapaxes(0, 1).reshape(-1, values.shape[-1])


def _by_chain(values: Array, result: Result) -> Array:
    return values.reshape(-1, result.samples.shape[0], values.shape[-1]).swapaxes(0, 1)


def _closed_up(doses: Array, flat: Mask) -> Array:
    """Without the flat draws, whose places the last of the others take. All flat, they stay."""
    count = np.count_nonzero(~flat) or len(flat)
    kept = doses[:count].copy()
    if not flat.all():
        kept[flat[:count]] = doses[count:][~flat[count:]]
    return kept


def _effective_size(doses: Array) -> float:
    """The least among the limits, by batch means."""
    if (length := len(doses) // _BATCHES) < 2:
        return float(len(doses))
    below = doses[: length * _BATCHES, None] <= np.quantile(doses, _LIMITS, method="nearest")
    between = below.reshape(_BATCHES, length, -1).mean(axis=1).var(axis=0, ddof=1)
    times = length * between / below.var(axis=0).clip(min=1e-12)
    return float(len(doses) / times.max(initial=1.0))


def _shortfall(doses: Array, precision: float, walk: Array) -> float:
    """How many times as many draws their limits need."""
    if len(doses) < _FEWEST_DRAWS:
        return _FEWEST_DRAWS / max(len(doses), 1)
    distances = np.abs(doses.clip(min(walk), max(walk)) - walk[0])
    limits = np.quantile(distances, _LIMITS)
    # A limit that is all but at the start would never settle relative to its own size.
    sizes = np.maximum(limits, limits[1] / 5) * _LENIENCE
    errors = quantile_errors(distances, _LIMITS, _effective_size(doses))
    return float(np.max(errors / (precision * sizes).clip(min=1e-100)) ** 2)
