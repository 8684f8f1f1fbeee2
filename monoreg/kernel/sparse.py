"""Sparse products and Cholesky factors inside the compiled sweep, where no library can be called.

Rows and columns whose entries are consecutive take a vectorised path, so a dense matrix loses
nothing by being stored here.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import dot, jit
from monoreg.protocols import Array, Indices

Places = NDArray[np.uint32]

_LONG = 12  # entries from which the vectorised path pays
_LEAST_PIVOT = 1e-14  # as a share of its diagonal entry; below that it is rounding error


class Csr(NamedTuple):
    """Compressed sparse rows, each sorted by column."""

    starts: Indices
    columns: Places
    values: Array


def compressed(matrix: Any) -> Csr:
    """From an array, all of whose entries are kept, or from a scipy.sparse matrix."""
    if isinstance(matrix, np.ndarray):
        height, width = matrix.shape
        columns = np.tile(np.arange(width, dtype=np.uint32), height)
        return Csr(width * np.arange(height + 1), columns, matrix.flatten())
    matrix = matrix.tocsr().sorted_indices()
    return Csr(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)


def row_numbers(matrix: Csr) -> Indices:
    """The row of each entry."""
    return np.repeat(np.arange(len(matrix.starts) - 1), np.diff(matrix.starts))


def diagonal_entries(matrix: Csr) -> Indices:
    """Each row's entry on the diagonal, or -1."""
    rows, places = row_numbers(matrix), np.full(len(matrix.starts) - 1, -1)
    entries = np.flatnonzero(rows == matrix.columns)
    places[rows[entries]] = entries
    return places


@jit(vectorise=True)
def add_multiple(out: Array, factor: float, values: Array) -> None:
    for at in range(len(out)):
        out[at] += factor * values[at]


@jit(inline=True)
def _is_run(matrix: Csr, start: int, end: int) -> bool:
    if end - start < _LONG:
        return False
    return np.int64(matrix.columns[end - 1]) - np.int64(matrix.columns[start]) == end - 1 - start


@jit(inline=True)
def _gather(matrix: Csr, start: int, end: int, vector: Array) -> float:
    if _is_run(matrix, start, end):
        return _long_dot(matrix.values[start:end], vector[matrix.columns[start] :])
    result = 0.0
    for entry in range(np.uint64(start), np.uint64(end)):
        result += matrix.values[entry] * vector[matrix.columns[entry]]
    return result


@jit(vectorise=True)
def _long_dot(left: Array, right: Array) -> float:
    return dot(left, right)


@jit(inline=True)
def _scatter(matrix: Csr, start: int, end: int, factor: float, out: Array) -> None:
    if _is_run(matrix, start, end):
        add_multiple(out[matrix.columns[start] :][: end - start], factor, matrix.values[start:end])
    else:
        for entry in range(np.uint64(start), np.uint64(end)):
            out[matrix.columns[entry]] += factor * matrix.values[entry]


@jit(inline=True)
def row_product(matrix: Csr, row: int, vector: Array) -> float:
    return _gather(matrix, matrix.starts[row], matrix.starts[row + 1], vector)


@jit
def add_product(matrix: Csr, factor: float, vector: Array, out: Array) -> None:
    """out += factor * matrix @ vector."""
    for row in range(len(out)):
        out[row] += factor * row_product(matrix, row, vector)


@jit
def add_transposed_product(matrix: Csr, factor: float, vector: Array, out: Array) -> None:
    """out += factor * matrix.T @ vector."""
    for row in range(len(vector)):
        _scatter(matrix, matrix.starts[row], matrix.starts[row + 1], factor * vector[row], out)


# An upper triangular R, with R' R = A. Each row begins with its diagonal entry.


class Above(NamedTuple):
    """The entries of R above the diagonal, by column."""

    starts: Indices
    rows: Places
    entries: Indices


@jit(allocates=True)
def filled(lower: Csr) -> Indices:
    """row * size + column for each entry of R above the diagonal, from A's entries below it.

    A column's entries are the paths from A's own up the elimination tree (Davis, "Direct Methods
    for Sparse Linear Systems", section 4.1).
    """
    size = len(lower.starts) - 1
    parent, seen, keys = np.full(size, -1), np.full(size, -1), []
    for column in range(size):
        seen[column] = column
        for entry in range(lower.starts[column], lower.starts[column + 1]):
            row = np.int64(lower.columns[entry])
            while seen[row] != column:
                seen[row] = column
                keys.append(row * size + column)
                parent[row] = column if parent[row] < 0 else parent[row]
                row = parent[row]
    return np.array(keys)


@jit
def factorise(root: Csr, above: Above, first: int, work: Array) -> float:
    """Turn A's rows from `first` on into R's, and return the log of their diagonal's product."""
    starts, columns, values = root
    log_product, product = 0.0, 1.0
    for row in range(first, len(starts) - 1):
        start, end = starts[row], starts[row + 1]
        for entry in range(start, end):
            work[columns[entry]] = values[entry]
        for at in range(above.starts[row], above.starts[row + 1]):
            entry = above.entries[at]
            _scatter(root, entry, starts[above.rows[at] + 1], -values[entry], work)
        pivot = math.sqrt(max(work[row], _LEAST_PIVOT * values[start]))
        values[start], scale = pivot, 1.0 / pivot
        for entry in range(start + 1, end):
            values[entry] = scale * work[columns[entry]]
        product *= pivot
        if not 1e-100 < product < 1e100:
            log_product, product = log_product + math.log(product), 1.0
    return log_product + math.log(product)


@jit
def whiten(root: Csr, vector: Array) -> None:
    """vector = inverse(R') vector."""
    for row in range(len(root.starts) - 1):
        start = root.starts[row]
        vector[row] /= root.values[start]
        _scatter(root, start + 1, root.starts[row + 1], -vector[row], vector)


@jit
def colour(root: Csr, vector: Array) -> None:
    """vector = inverse(R) vector."""
    for row in range(len(root.starts) - 2, -1, -1):
        start = root.starts[row]
        known = _gather(root, start + 1, root.starts[row + 1], vector)
        vector[row] = (vector[row] - known) / root.values[start]


@jit
def solve_each(root: Csr, vectors: Array, both_ways: bool) -> None:
    """Whiten each row of `vectors` and, `both_ways`, colour it too, which applies inverse(A)."""
    for vector in vectors:
        whiten(root, vector)
        if both_ways:
            colour(root, vector)
