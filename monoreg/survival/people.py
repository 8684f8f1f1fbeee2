"""Who is who, where one person's follow-up is split into several rows."""

from __future__ import annotations

import numpy as np

from monoreg.errors import InputError
from monoreg.protocols import Array, Mask, Response

_FEWEST_LINKS, _BALANCED = 3, 0.7
_MOST_ENTRIES, _BEYOND_CHANCE = 0.8, 0.2


def refuse_overlaps(response: Response) -> None:
    if response.person is None:
        return
    entry, exit = np.asarray(response.entry), np.asarray(response.exit)
    rows = np.flatnonzero(exit > entry)
    rows = rows[np.lexsort([entry[rows], response.person[rows]])]
    earlier, later = rows[:-1], rows[1:]
    is_same = response.person[earlier] == response.person[later]
    overlaps = is_same & (entry[later] < exit[earlier] * (1 - 1e-9))
    response.refuse(
        np.isin(np.arange(len(entry)), [earlier[overlaps], later[overlaps]]),
        "has one person at risk twice at the same time",
        "Each of a person's rows must start no earlier than the one before it stops, as in "
        "Surv(start, stop, event). For related people, give cluster= or (1 | g) in place of id=.",
    )


def has_split_rows(response: Response) -> bool:
    """Whether some people have several rows: by `id=`, or else because rows evidently chain."""
    if response.person is not None:
        return len(np.unique(response.person)) < len(response.person)
    entry, exit = np.asarray(response.entry), np.asarray(response.exit)
    may_go_on = (response.y == 0) & (exit > entry)
    entering, leaving = entry[entry > entry.min()], exit[may_go_on]
    if len(entering) < _FEWEST_LINKS:
        return False
    times = np.union1d(entering, leaving)
    entries, exits = (
        np.bincount(times.searchsorted(each), minlength=len(times)) for each in (entering, leaving)
    )
    links = np.count_nonzero((entry[1:] == exit[:-1]) & may_go_on[:-1])
    by_chance = entries @ exits / len(entry)
    if links >= _FEWEST_LINKS + by_chance + 6 * np.sqrt(by_chance) and links > 1.5 * by_chance:
        return True
    # In any order, about as many rows start at a time as stop there, unlike one unit later.
    unit = np.diff(times).min(initial=np.inf)
    is_next = np.diff(times, append=np.inf) < 1.5 * unit
    linked, shifted = _balanced(entries, exits), _balanced(entries, np.roll(exits, -1) * is_next)
    noise = 4 / np.sqrt(len(entering))
    return bool(linked > _MOST_ENTRIES or linked - shifted > _BEYOND_CHANCE + noise)


def _balanced(entries: np.ndarray, exits: np.ndarray) -> float:
    """The share of entries at times when no fewer rows stop, and not many more."""
    return float(entries[(entries <= exits) & (entries >= _BALANCED * exits)].sum() / entries.sum())


def common_start(response: Response) -> float | None:
    """Of split rows, the time at which everyone's follow-up begins, if there is one."""
    if not has_split_rows(response):
        return None
    entry = np.asarray(response.entry)
    goes_on = np.isin(entry, np.asarray(response.exit)[response.y == 0])
    firsts = ~goes_on if response.person is None else one_row_each(response, None)
    return float(entry.min()) if (entry[firsts] == entry.min()).all() else None


def one_row_each(response: Response, start: Array | None) -> Mask:
    """The rows that stand for the study's people in a risk. Of split rows, those at risk at
    `start`, or else each person's first."""
    entry, exit = np.asarray(response.entry), np.asarray(response.exit)
    if not has_split_rows(response):
        return np.ones(len(entry), bool)
    if start is not None and not np.ptp(start):
        if not (at_risk := (entry <= start) & (start < exit)).any():
            raise InputError(
                f"Nobody is at risk at time {start[0]:g} in {response.label!r}, so there is no "
                "one to average over. Give another start=, or a population=."
            )
        return at_risk
    if response.person is None:
        raise InputError(
            f"The rows of {response.label!r} chain, one starting where another stops, so they are "
            "not people and a mean over them would count long survivors most. Give one time as "
            f"start=, such as start={entry.min():g}, to average over those at risk then, or fit "
            "with id= naming the person's column."
        )
    order = np.lexsort([exit, entry, response.person])
    return np.isin(np.arange(len(entry)), order[np.diff(response.person[order], prepend=-1) > 0])
