"""Random effects in answers: a group's own, a new group's, or the average over their law."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Collection
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from attrs import evolve

from monoreg.errors import InputError, listing
from monoreg.formula.rows import new_rows
from monoreg.formula.tree import columns_of
from monoreg.model import Design, Model
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

Unseen = Literal["error", "draw", "average"]

_REACH, _MOST_SHIFT = 4.75, 3.0
"""Nodes span so many SDs each way, and reach further up, where a rare event's risk comes from."""
_STEP = 0.8
"""On the link scale. The error for a risk is then about exp(-pi^2 / step)."""
_FINEST_LEVEL = 10


def grouping_only(model: Model) -> set[str]:
    """The columns that name groups and do nothing else."""
    return set(model.predictors()) - set(model.predictors(groupings=False))


def named_terms(model: Model, columns: Collection[str]) -> tuple[int, ...]:
    """The random terms whose group a question names by setting these columns.

    Setting `year` in `year + (1 | year)` asks about the trend, and names no group.
    """
    groupings = [set(term.spec.grouping_columns) for term in model.encoder.random_effects]
    names = grouping_only(model) & set(columns)
    found = [n for n, own in enumerate(groupings) if own <= set(columns) and own & names]
    for name in names.difference(*(groupings[number] for number in found)):
        others = next(own for own in groupings if name in own) - set(columns)
        raise InputError(
            f"{name!r} names a group only with {listing(map(repr, others))}. Set both."
        )
    return tuple(found)


def terms_in(model: Model, table: pd.DataFrame, unseen: Unseen) -> tuple[int, ...]:
    """The random terms whose groups a table gives."""
    found = []
    for number, term in enumerate(model.encoder.random_effects):
        missing = set(term.spec.grouping_columns) - set(table.columns)
        if missing and unseen == "error":
            raise InputError(
                f"The table has no column {min(missing)!r}, which says whose random effect to use. "
                'Add it, or pass unseen="average" for the mean over groups or unseen="draw" for '
                "one new group."
            )
        found += [] if missing else [number]
    return tuple(found)


def with_own_effects(
    model: Model, design: Design, table: pd.DataFrame, terms: Collection[int], any_group: bool
) -> Design:
    """A design in which all groups are unseen, now with the table's groups in these terms."""
    effects, unseen = list(design.effects), dict(design.unseen)
    for number in terms:
        term = model.encoder.random_effects[number]
        rows = new_rows(table, columns_of(term.spec.expressions), model.encoder.memory)
        places = term.places(rows)
        if not any_group:
            term.refuse_unseen(rows, places)
        effects[number] = term.slots(rows, places)
        del unseen[number]
        if (places < 0).any():
            unseen[number] = term.slots(rows, term.unseen_places(rows, places))
    return evolve(design, effects=tuple(effects), unseen=unseen)


def _roots(result: Result, number: int, which: Indices) -> Array:
    spreads = result.samples.spreads[number][np.divmod(which, result.samples.shape[1])]
    return result.model.gaussian_terms[number].root(spreads)


def unseen_sd(result: Result, design: Design, which: Indices) -> Array:
    """Of all that unseen groups add to each row: (draws, rows), or (draws, 1) if rows agree."""
    variance = np.zeros((len(which), 1))
    for number, (_, multiplier) in design.unseen.items():
        if (multiplier == multiplier[:, :1]).all():
            multiplier = multiplier[:, :1]
        variance = variance + ((_roots(result, number, which).mT @ multiplier) ** 2).sum(axis=1)
    return np.sqrt(variance)


def drawn_effects(result: Result, design: Design, which: Indices) -> Array:
    """What unseen groups add to each row: (draws, rows).

    The normal variates are hashes of the draw and the group, so that a group has one effect in a
    draw however the rows and draws are divided among calls.
    """
    from scipy.special import ndtri

    total = np.zeros((len(which), len(design.offset)))
    for number, (place, multiplier) in design.unseen.items():
        stream = zlib.crc32(f"{result.seed} {number} {result.model.formula}".encode())
        starts = pd.util.hash_array(which.astype(np.uint64) + np.uint64(stream << 32))
        keys = starts[:, None, None] + place.astype(np.uint64)
        shares = ((pd.util.hash_array(keys.ravel()) >> np.uint64(12)) + 0.5) / 2**52
        effects = _roots(result, number, which) @ ndtri(shares).reshape(keys.shape)
        total += (effects * multiplier).sum(axis=1)
    return total


def levels_of(sd: Array) -> Indices:
    """For each draw, how fine a rule its largest SD needs."""
    halvings = 2 * np.log2(np.maximum(sd.max(axis=-1) / _STEP, 1))
    return np.where(sd.any(axis=-1), np.ceil(halvings).clip(max=_FINEST_LEVEL), -1).astype(np.int64)


@cache
def rule(level: int) -> list[tuple[float, float]]:
    """Nodes and weights for a standard normal, by the trapezoid rule.

    Unlike Gauss-Hermite's, its nodes grow only in proportion to the SD (Trefethen and Weideman,
    "The exponentially convergent trapezoidal rule").
    """
    if level < 0:
        return [(0.0, 1.0)]
    step = 2 ** (-level / 2)
    top = _REACH + min(_STEP / step, _MOST_SHIFT)
    nodes = step * np.arange(-math.ceil(_REACH / step), math.floor(top / step) + 1)
    weights = np.exp(-(nodes**2) / 2)
    return list(zip(nodes.tolist(), (weights / weights.sum()).tolist(), strict=True))


def averaged(values: Callable[[Indices, Array], Array], sd: Array) -> Array:
    """The mean of `values(draws, shift)` over normal shifts of the linear predictor."""
    levels, order, parts = levels_of(sd), [], []
    for level in np.unique(levels).tolist():
        order.append(draws := np.flatnonzero(levels == level))
        parts.append(sum(weight * values(draws, node * sd[draws]) for node, weight in rule(level)))
    return np.concatenate(parts)[np.argsort(np.concatenate(order))]


def groups_in_words(model: Model, own: Collection[int], others: str) -> list[str]:
    """Which random effects an answer takes as fitted. `others` is a template for the rest."""
    names = [term.spec.name for term in model.encoder.random_effects]
    fitted = dict.fromkeys(names[number] for number in own)
    rest = dict.fromkeys(name for name in names if name not in fitted)
    return [
        template.format(" and ".join(groups))
        for template, groups in (("with each {}'s own effect", fitted), (others, rest))
        if groups
    ]
