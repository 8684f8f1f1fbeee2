"""Picking draws, working through them in bounded memory, and labelling the answer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monoreg.errors import InputError
from monoreg.formula.frames import widened
from monoreg.model import Model
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result
from monoreg.settings import is_count

if TYPE_CHECKING:
    import xarray as xr

MAX_VALUES = 500_000_000
"""The size of the largest answer: 4 GB."""
TILE_ROWS = 2048
TILE_VALUES = 2**17
"""Work goes in tiles of this many draws x rows, which stay in the processor's cache."""


def design_rows(model: Model) -> int:
    """The most rows for which a design is built at a time."""
    return min(2**17, 2**22 // (1 + model.design_width))


def n_draws(result: Result) -> int:
    return math.prod(result.samples.shape)


def spread(count: int, most: int) -> Indices:
    """Up to `most` evenly spaced numbers below `count`, the ends among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def pick_draws(result: Result, draws: int | None = None) -> Indices:
    """The numbers, counted chain by chain, of up to `draws` draws of each: (chain, draw)."""
    chains, kept = result.samples.shape
    if draws is not None and not is_count(draws):
        raise InputError(f"draws= must be a whole number of at least 1, not {draws!r}.")
    return kept * np.arange(chains)[:, None] + spread(kept, draws or kept)


def slices(count: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def parameters(result: Result, which: Indices) -> Array:
    """The likelihood's own parameters: (draws, parameters)."""
    return result.samples.parameters[np.divmod(which, result.samples.shape[1])]


def allocate(shape: tuple[int, ...], remedy: str) -> Array:
    """Zeros for an answer, or a refusal if it is too large."""
    size = math.prod(shape)
    problem = f"The answer would hold {size:,} numbers ({size * 8 / 1e9:.1f} GB)"
    if size > MAX_VALUES:
        raise InputError(f"{problem}, and the limit is {MAX_VALUES:,}. {remedy}")
    try:
        return np.zeros(shape)
    except MemoryError:
        raise InputError(f"{problem}, which is more than the free memory. {remedy}") from None


def as_typed(values: Any) -> NDArray[Any]:
    """An argument's values as objects, with a float32 0.7 as the 0.7 that it prints as."""
    if hasattr(values, "__array__") and (array := np.asarray(values)).dtype.kind == "f":
        return widened(array).astype(object)
    objects = np.array(values, dtype=object)
    for at, value in enumerate(objects.flat):
        if isinstance(value, np.floating):
            objects.flat[at] = widened(value).item()
    return objects


def row_labels(index: pd.Index) -> Any:
    """A table's index as one coordinate. A MultiIndex becomes its tuples."""
    return index.to_flat_index().to_numpy()


def labelled(
    values: Array,
    picked: Indices,
    coordinates: Mapping[str, Any] | list[tuple[str, Any]],
    name: str,
    **attributes: Any,
) -> xr.DataArray:
    """Values of shape (draws, ...) as (chain, draw, ...)."""
    import xarray as xr

    labels = {"chain": np.arange(len(picked)), "draw": picked[0]}
    for dimension, coordinate in (
        coordinates if isinstance(coordinates, list) else coordinates.items()
    ):
        while dimension in labels:  # a column can be called "draw"
            dimension += "_"
        labels[dimension] = coordinate
    shaped = values.reshape(*picked.shape, *values.shape[1:])
    answer = xr.DataArray(shaped, coords=labels, dims=list(labels), name=name, attrs=attributes)
    answer.encoding["dtype"] = answer.dtype  # see `is_derived`
    return answer


def is_derived(draws: xr.DataArray) -> bool:
    """Whether it was computed from an answer. Such an array keeps the answer's attributes, but not
    its encoding, while a selection keeps both."""
    return "scale" in draws.attrs and not draws.encoding
