"""Checks on the arrays that a file gives a prior. Compiled code trusts every count and index."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monoreg.errors import InputError

from .arrays import Array, Indices

Arrays = Mapping[str, NDArray[Any]]
Sizes = tuple[int | None, ...]
"""An array's shape, with None for a length that may be anything."""


def require(holds: Any, fault: str) -> None:
    """Refuse the file unless everything in `holds` is true."""
    if not np.all(holds):
        raise InputError(f"Its draws are damaged: {fault}.")


def require_version(prior: Any, version: int) -> None:
    """Refuse a version of the arrays that is newer than the prior's `stored_version`."""
    if version not in range(1, prior.stored_version + 1):
        raise InputError(
            f"Its draws are in version {version} of {type(prior).__name__}, but the installed one "
            f"reads up to version {prior.stored_version}. Upgrade the package that provides it."
        )


def floats(arrays: Arrays, name: str, shape: Sizes) -> Array:
    """An array of this shape as float64, whatever its values."""
    require(name in arrays, f"{name!r} is missing")
    found = np.asarray(arrays[name])
    require(found.dtype.kind in "biuf", f"{name!r} does not hold numbers")
    require(
        found.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, found.shape, strict=True)),
        f"{name!r} has the wrong size",
    )
    return np.ascontiguousarray(found, float)


def numbers(
    arrays: Arrays, name: str, shape: Sizes, low: float = -np.inf, high: float = np.inf
) -> Array:
    """An array of finite numbers from `low` to `high`."""
    found = floats(arrays, name, shape)
    require(np.isfinite(found) & (low <= found) & (found <= high), f"{name!r} is out of range")
    return found


def counts(arrays: Arrays, name: str, shape: Sizes, most: int) -> Indices:
    """An array of whole numbers from 0 to `most`."""
    found = numbers(arrays, name, shape, 0, most)
    require(found % 1 == 0, f"{name!r} must hold whole numbers")
    return found.astype(np.int64)
