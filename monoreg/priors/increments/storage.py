"""The draws of `Increments` in a file.

Version 2 has the hyperparameters and the number of `events` per draw, and each field of an event
over all draws. Version 1 has the same numbers, laid end to end.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from monoreg.protocols import Domain, Draws, stored

from .layout import EVENT, HYPER

_VERSION_1 = ("alpha", "slope", "precision"), ("position", "rise", "gap")


def _named(draws: Draws, header: tuple[str, ...], event: tuple[str, ...]) -> dict[str, Any]:
    headers, counts, events = draws.split(len(header), len(event))
    return dict(zip([*header, "events", *event], [*headers.T, counts, *events.T], strict=True))


def store(domain: Domain, draws: Draws) -> dict[str, Any]:
    return _named(draws, HYPER.names or (), EVENT.names or ())


def restore(domain: Domain, arrays: stored.Arrays, version: int, most_events: int) -> Draws:
    if version == 1:
        arrays = _named(Draws.from_stored(arrays), *_VERSION_1)
    counts = stored.counts(arrays, "events", (None,), most_events)
    headers = [stored.numbers(arrays, name, counts.shape, low=0) for name in HYPER.names or ()]
    size = (int(counts.sum()),)
    events = {
        "position": stored.numbers(arrays, "position", size, 0, 1),
        "rise": stored.numbers(arrays, "rise", size, low=0),
        "gap": stored.counts(arrays, "gap", size, len(domain.knots[0]) - 1),
    }
    owner = np.repeat(np.arange(len(counts)), counts)
    in_order = (np.diff(events["position"]) >= 0) | (np.diff(owner) > 0)
    stored.require(in_order, "the events are out of order")
    items = np.column_stack([events[name] for name in EVENT.names or ()])
    return Draws.assemble(np.column_stack(headers), counts, items)
