"""Long lists cut to what a reader can take in. `summary_dict` keeps them whole."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from .content import Record


class Excerpt(NamedTuple):
    kept: list[Record]
    cut: dict[Any, list[Record]]
    """All records of each kind of which only some were kept."""


def by_kind(
    records: Sequence[Record], kind: Callable[[Record], Hashable]
) -> dict[Any, list[Record]]:
    kinds: dict[Any, list[Record]] = {}
    for record in records:
        kinds.setdefault(kind(record), []).append(record)
    return kinds


def excerpt(
    records: Sequence[Record],
    kind: Callable[[Record], Hashable],
    rank: Callable[[Record], float] = lambda record: 0.0,
    *,
    most: int = 24,
    keep: int = 10,
) -> Excerpt:
    """Of a kind that has more than `most`, only the first few in order of `rank`."""
    kinds = by_kind(records, kind)
    cut = {name: own for name, own in kinds.items() if len(own) > most}
    kinds |= {name: sorted(own, key=rank)[:keep] for name, own in cut.items()}
    return Excerpt([record for own in kinds.values() for record in own], cut)
