"""Views that cost nothing in compiled code, unlike `reshape` and `view`.

There they do not keep their vector alive, and cannot be returned to Python.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from monoreg.protocols import Array


def as_matrix(vector: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """The start of a contiguous vector, as a matrix."""
    return vector[: rows * columns].reshape(rows, columns)


@type_callable(as_matrix)
def _type_of_matrix(typing_context: Any) -> Any:
    return lambda vector, rows, columns: vector.copy(ndim=2) if vector.layout == "C" else None


@lower_builtin(as_matrix, types.Array, types.intp, types.intp)
def _lower_matrix(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = context.make_array(signature.args[0])(context, builder, values[0])
    strides = [builder.mul(values[2], vector.itemsize), vector.itemsize]
    return _view(context, builder, signature, vector, values[1:], strides)


def as_records(vector: Array, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A contiguous vector as records."""
    return vector.view(dtype)


@type_callable(as_records)
def _type_of_records(typing_context: Any) -> Any:
    return lambda vector, dtype: vector.copy(dtype=dtype.dtype) if vector.layout == "C" else None


@lower_builtin(as_records, types.Array, types.DType)
def _lower_records(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = context.make_array(signature.args[0])(context, builder, values[0])
    size = signature.return_type.dtype.size
    count = builder.udiv(vector.nitems, context.get_constant(types.intp, size // 8))
    return _view(
        context, builder, signature, vector, [count], [context.get_constant(types.intp, size)]
    )


def _view(context: Any, builder: Any, signature: Any, vector: Any, shape: Any, strides: Any) -> Any:
    view = context.make_array(signature.return_type)(context, builder)
    data = builder.bitcast(vector.data, view.data.type)
    context.populate_array(
        view, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return view._getvalue()
