"""The draws in a file.

Version 2 has the number of `points` per draw, and the `location` and `mark` of all points.
Version 1 has each point's location and mark, laid end to end.
"""

from typing import Any

import numpy as np

from monoreg.protocols import Domain, Draws, stored


def store(domain: Domain, draws: Draws) -> dict[str, Any]:
    """Reads version 1, which is also the layout in memory."""
    _, counts, table = draws.split(0, domain.n_axes + 1)
    return {"points": counts, "location": table[:, :-1], "mark": table[:, -1]}


def restore(domain: Domain, arrays: stored.Arrays, version: int, most_points: int) -> Draws:
    if version == 1:
        arrays = store(domain, Draws.from_stored(arrays))
    counts = stored.counts(arrays, "points", (None,), most_points)
    locations = stored.numbers(arrays, "location", (counts.sum(), domain.n_axes), 0, 1)
    marks = stored.numbers(arrays, "mark", (counts.sum(),), low=0)
    return Draws.assemble(np.empty((len(counts), 0)), counts, np.column_stack([locations, marks]))
