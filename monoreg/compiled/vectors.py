"""Loops over vectors that neither allocate nor call BLAS, whose threads would only interfere."""

from __future__ import annotations

from monoreg.protocols import Array

from .decorator import jit


@jit(vectorise=True, inline=True)
def dot(left: Array, right: Array) -> float:
    """Over the length of `left`."""
    result = 0.0
    for index in range(len(left)):
        result += left[index] * right[index]
    return result


@jit(vectorise=True, inline=True)
def total(vector: Array) -> float:
    """The sum of a vector."""
    result = 0.0
    for index in range(len(vector)):
        result += vector[index]
    return result


@jit(inline=True)
def small_dot(left: Array, right: Array) -> float:
    """`dot` for a dozen entries or so, where vector instructions cost more than they save."""
    result = 0.0
    for index in range(len(left)):
        result += right[index] * left[index]
    return result


@jit(inline=True)
def copy_into(target: Array, source: Array) -> None:
    """Write `source` over the start of `target`."""
    for index in range(len(source)):
        target[index] = source[index]
