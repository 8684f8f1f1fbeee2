"""Functions whose rows all share one level of a factor, as those of `by=` do.

No two such functions of a factor have a row in common, so one pass judges a stretch of each, and
each carries only its level's coordinate along. A sweep then grows in step with the levels.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monoreg.model.problem import Problem

from . import tuning
from .target import Target


class Nest(NamedTuple):
    slot: int
    coordinate: int
    multiplier: float

    def is_beside(self, other: Nest) -> bool:
        return self.slot == other.slot and self.coordinate != other.coordinate


def separate_slots(target: Target) -> list[int]:
    """The slots whose coordinates can be judged one by one: no smooth's, and none that parts a
    set."""
    coordinates, sets = target.rows.coordinates, target.sets
    terms = zip(coordinates.terms, coordinates.of_terms, strict=True)
    smooths = [span for term, span in terms if term.penalty is not None]
    return [
        number
        for number, (place, *_) in enumerate(target.rows.linear)
        if len(place)
        and not any(int(place[0]) in span for span in smooths)
        and (sets is None or not ((place[1:] != place[:-1]) & (sets[1:] == sets[:-1])).any())
    ]


def nests(problem: Problem, target: Target) -> dict[int, Nest]:
    """By function, for those that have one."""
    design, found = problem.model.design, dict[int, Nest]()
    # The level of a set absorbs a function better than that of a factor could.
    if len(design.placements) < tuning.FEWEST_NESTED or target.sets is not None:
        return found
    slots = target.rows.coordinates.slots(design)
    columns = [pair for each in slots for pair in zip(*each, strict=True)]
    separate = separate_slots(target)
    for number, placement in enumerate(design.placements):
        if placement.times is not None or number in target.entangled or not len(placement.rows):
            continue
        for slot in separate:
            place, multiplier = (values[placement.rows] for values in columns[slot])
            is_level = not np.ptp(place) and not np.ptp(multiplier) and multiplier[0]
            if is_level and np.count_nonzero(columns[slot][0] == place[0]) < len(design.offset):
                found[number] = Nest(slot, int(place[0]), float(multiplier[0]))
    return found


def runs(functions: list[int], nests: Mapping[int, Nest]) -> Iterator[list[int]]:
    """Consecutive functions in different levels of one slot go together, and the others alone."""
    run: list[int] = []
    for number in functions:
        own, others = nests.get(number), [nests[each] for each in run if each in nests]
        follows = own and others and number == run[-1] + 1
        if run and not (follows and all(own and own.is_beside(other) for other in others)):
            yield run
            run = []
        run.append(number)
    if run:
        yield run
