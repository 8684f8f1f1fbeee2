"""The draws of `ChangePoints` in a file.

Version 2 has the `counts` of cuts as (draws, axes), then the `cuts` and the `levels` of all draws.
Version 1 has each draw's counts, cuts and levels, laid end to end.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from monoreg.protocols import Domain, Draws, Indices, stored

_PARTS = ("counts", "cuts", "levels")


def _sizes(counts: Indices) -> Any:
    """The lengths of each draw's three parts, as floats, which cannot wrap around."""
    cells = np.prod(counts + 1.0, axis=1)
    return np.column_stack([np.full(len(counts), counts.shape[1]), counts.sum(axis=1), cells])


def _parts(sizes: Any) -> Indices:
    """The part to which each number belongs, when the draws are laid end to end."""
    return np.repeat(np.tile(np.arange(len(_PARTS)), len(sizes)), sizes.ravel().astype(np.int64))


def _named(draws: Draws, n_axes: int) -> dict[str, Any]:
    """Reads version 1, which is also the layout in memory."""
    headers, _, _ = draws.split(n_axes, 1)
    counts = stored.counts({"counts": headers}, "counts", headers.shape, len(draws.values))
    sizes = _sizes(counts)
    stored.require(sizes.sum(axis=1) == draws.lengths, "a draw's counts do not match its length")
    values, parts = draws.values[draws.offsets[0] : draws.offsets[-1]], _parts(sizes)
    return {name: values[parts == part] for part, name in enumerate(_PARTS)} | {"counts": counts}


def store(domain: Domain, draws: Draws) -> dict[str, Any]:
    return _named(draws, domain.n_axes)


def restore(domain: Domain, arrays: stored.Arrays, version: int, most_cuts: int) -> Draws:
    if version == 1:
        arrays = _named(Draws.from_stored(arrays), domain.n_axes)
    counts = stored.counts(arrays, "counts", (None, domain.n_axes), most_cuts)
    sizes = _sizes(counts)
    stored.require(sizes[:, 1] <= most_cuts, "a draw has too many change points")
    cuts = stored.numbers(arrays, "cuts", (int(sizes[:, 1].sum()),), 0, 1)
    levels = stored.numbers(arrays, "levels", (int(sizes[:, 2].sum()),))
    line = np.repeat(np.arange(counts.size), counts.ravel())
    stored.require((np.diff(cuts) >= 0) | (np.diff(line) > 0), "the cuts are out of order")
    parts = _parts(sizes)
    values = np.empty(len(parts))
    for part, numbers in enumerate([counts.ravel(), cuts, levels]):
        values[parts == part] = numbers
    return Draws(values, np.concatenate([[0], np.cumsum(sizes.sum(axis=1), dtype=np.int64)]))
