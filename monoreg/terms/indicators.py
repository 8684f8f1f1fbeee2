"""The prior of the coefficients of two-valued columns, such as those that code a category."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from monoreg.protocols import Array, Indices, Mask

_BITS = 30
"""So many columns fit into an integer beside a row's number."""


def indicator_penalty(indicators: Mask, sources: Sequence[Sequence[str]]) -> Array:
    """A precision under which the levels of each category are exchangeable, with variance 1.

    Each distinct row of a category's columns counts by its leverage among those rows. So neither
    a level's frequency matters, nor the reference, nor whether the coding is made by hand.
    """
    penalty = np.zeros((len(indicators),) * 2)
    for members in _categories(indicators, sources):
        own = indicators[members]
        cells = own[:, cells_of(own)[1]].T.astype(float)
        leverages = np.square(np.linalg.qr(np.insert(cells, 0, 1, axis=1))[0]).sum(axis=1)
        cells -= np.average(cells, axis=0, weights=leverages)
        penalty[np.ix_(members, members)] = cells.T * leverages @ cells
    return penalty


def cells_of(indicators: Mask) -> tuple[Indices, Indices]:
    """Of (columns, rows): each row's cell of rows that agree in all columns, and a row of each."""
    cell = np.zeros(indicators.shape[1], np.int64)
    for start in range(0, len(indicators), _BITS):
        for column in indicators[start : start + _BITS]:
            cell += cell + column
        cell = pd.factorize(cell)[0]
    example = np.empty(cell.max() + 1, np.int64)
    example[cell] = np.arange(len(cell))
    return cell, example


def _categories(indicators: Mask, sources: Sequence[Sequence[str]]) -> list[list[int]]:
    """Indicators belong together if they read the same column of the table, or are its dummies."""
    linked: dict[frozenset[str], list[int]] = {}
    for index, names in enumerate(sources):
        met = [key for key in linked if not key.isdisjoint(names)]
        members = [member for key in met for member in linked.pop(key)]
        linked[frozenset(names).union(*met)] = [*members, index]
    single = np.array([members[0] for members in linked.values() if len(members) == 1], int)
    dummies = [single[each].tolist() for each in _exclusive_sets(indicators[single])]
    return [members for members in linked.values() if len(members) > 1] + dummies


def _exclusive_sets(indicators: Mask) -> list[list[int]]:
    """Sets in which each pair lacks one of its four combinations, as a category's dummies do."""
    numbers = indicators.astype(float)
    both = numbers @ numbers.T
    first = np.diag(both)[:, None] - both
    neither = indicators.shape[1] - both - first - first.T
    exclusive = np.min([both, first, first.T, neither], axis=0) == 0
    sets: list[list[int]] = []
    for index in range(len(indicators)):
        if home := next((each for each in sets if exclusive[index, each].all()), None):
            home.append(index)
        else:
            sets.append([index])
    return sets
