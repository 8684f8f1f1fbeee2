"""Loops over vectors that neither allocate nor call BLAS, whose threads would only interfere."""

from __future__ import annotations

from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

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


def as_matrix(vector: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """The start of a contiguous vector, as a matrix. Compiled, it is free, unlike `reshape`,
    and does not keep the vector alive."""
    return vector[: rows * columns].reshape(rows, columns)


@type_callable(as_matrix)
def _type_of_matrix(typing_context: Any) -> Any:
    return lambda vector, rows, columns: vector.copy(ndim=2) if vector.layout == "C" else None


@lower_builtin(as_matrix, types.Array, types.intp, types.intp)
def _lower_matrix(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = context.make_array(signature.args[0])(context, builder, values[0])
    matrix = context.make_array(signature.return_type)(context, builder)
    strides = [builder.mul(values[2], vector.itemsize), vector.itemsize]
    context.populate_array(
        matrix,
        data=vector.data,
        shape=values[1:],
        strides=strides,
        itemsize=vector.itemsize,
        meminfo=None,
    )
    return matrix._getvalue()


@jit(inline=True)
def copy_into(target: Array, source: Array) -> None:
    """Write `source` over the start of `target`."""
    for index in range(len(source)):
        target[index] = source[index]
