"""Loops over vectors that neither allocate nor call BLAS, whose threads would only interfere."""

from __future__ import annotations

from monoreg.protocols import Array

from .decorator import jit


@jit(vectorise=True, inline=True)
def dot(left: Array, right: Array) -> float:
    """Over the length of `left`."""
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@jit(inline=True)
def copy_into(target: Array, source: Array) -> None:
    """Write `source` over the start of `target`."""
    for index in range(len(source)):
        target[index] = source[index]
