"""The working likelihood as a quadratic in the shapes' heights, and lines through it.

Shapes overlap, so one height can change only if others make room. A shape's line is the
direction in which the others cancel as much of it as they can, by ridge regression. Along a line
the target is a truncated Gaussian, so moves integrate the height out.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import (
    Block,
    as_matrix,
    as_records,
    copy_into,
    dot,
    draw_truncated,
    jit,
    log_truncated_mass,
    record,
    small_dot,
    total,
)
from monoreg.protocols import Array, Rng

from .layout import HEADER_LENGTH, RAMP, RAMP_LENGTH, add_shape, header_of
from .settings import law_of

# The ridge, as a multiple of the heights' prior precision, and its least share of the weight.
_RIDGE, _LEAST_RIDGE = 0.5, 1e-7
_FINEST_STEP = 7e-4  # about the gap between knots, where those are as many as they can be
_SQUARES, _VECTORS, PIVOTS = 4, 4, 8
# Rows of `Basis.directions`. With NumPy's integers, numba does not compile a function for each.
FIRST, SECOND = np.int64(0), np.int64(1)
_TUNING = record(
    "ridge",
    "log_sharpness",  # how much finer than the axis the likelihood may resolve a turn
    "step_size",  # and how closely it may place a step
)


class Basis(NamedTuple):
    """Views of a block. Slot `count`, after the last shape, holds a move's candidate."""

    shapes: NDArray[Any]
    columns: Array
    """Each shape's values at the working points."""
    projections: Array
    gram: Array
    inverse: Array
    """Of gram + ridge, over the current shapes."""
    directions: Array
    images: Array
    """Row i is gram times `directions[i]`."""
    linear: Array
    tuning: NDArray[Any]
    """One record."""
    rest: Array
    """The heights once a shape has been withdrawn along its line."""
    spare: Array
    work: Array
    pivots: Array
    """Room for `moves.midpoints`."""


class Line(NamedTuple):
    """The log target exp(slope t - precision t^2 / 2) on (low, high), from `Basis.rest`."""

    slope: float
    precision: float
    low: float
    high: float


def scratch_length(slots: int, n_axes: int, points: int, loadings: int) -> int:
    basis = slots * (points + loadings + _SQUARES * slots + _VECTORS) + 2 * points
    return basis + PIVOTS * (2 * n_axes + 4)


@jit(inline=True)
def shape_length(block: Block) -> int:
    return RAMP_LENGTH * (1 + len(block.points.values))


@jit(inline=True)
def shape_count(block: Block) -> int:
    return (block.control[0].length - HEADER_LENGTH) // shape_length(block)


@jit(inline=True)
def basis_of(block: Block) -> Basis:
    n_loadings, n_points = block.loadings.shape
    per_shape, scratch = 1 + len(block.points.values), block.scratch
    ramps = as_records(block.draw[HEADER_LENGTH:], RAMP)
    slots = len(ramps) // per_shape
    columns = as_matrix(scratch, slots + 2, n_points)  # first, since the scratch is aligned
    squares = as_matrix(scratch[columns.size :], _SQUARES * slots + _VECTORS, slots)
    vectors = squares[_SQUARES * slots :]
    return Basis(
        as_matrix(ramps, slots, per_shape),
        columns[2:],
        as_matrix(scratch[columns.size + squares.size :], slots, n_loadings),
        squares[:slots],
        squares[slots : 2 * slots],
        squares[2 * slots : 3 * slots],
        squares[3 * slots : 4 * slots],
        vectors[0],
        as_records(vectors[1][:3], _TUNING),
        vectors[2],
        vectors[3],
        scratch[: 2 * n_points],
        scratch[columns.size + squares.size + slots * n_loadings :],
    )


@jit(vectorise=True, inline=True)
def measure(block: Block, basis: Basis, slot: int) -> None:
    """Fill in the column, the linear term and the Gram entries of the shape in a slot."""
    temper, column, work = block.control[0].temper, basis.columns[slot], basis.work
    if temper == 0.0:
        for other in range(slot + 1):
            basis.gram[slot, other] = basis.gram[other, slot] = 0.0
        basis.linear[slot] = -header_of(block.draw).height_rate
        return
    for point in range(len(column)):
        column[point] = 0.0
    law, header = law_of(block.settings), header_of(block.draw)
    add_shape(law, header, basis.shapes[slot], block.points, np.int64(0), 1.0, work, column)
    work = work[: len(column)]
    weight, score, linear = block.weight, block.score, 0.0
    for point in range(len(column)):
        work[point] = weight[point] * column[point]
        linear += score[point] * column[point]
    basis.linear[slot] = temper * linear - header_of(block.draw).height_rate
    projection = basis.projections[slot]
    for row in range(len(projection)):
        projection[row] = dot(column, block.loadings[row])
    for other in range(slot + 1):
        product = dot(work, basis.columns[other]) - small_dot(projection, basis.projections[other])
        basis.gram[slot, other] = basis.gram[other, slot] = temper * product


@jit(inline=True)
def aim(basis: Basis, count: int, slot: int, without: int, line: int) -> None:
    """Set `directions[line]` and its image, for the shape in `slot` among the first `count`
    less the one `without`, which is `count` if there is none to leave out."""
    direction, gram, inverse = basis.directions[line], basis.gram, basis.inverse
    if slot == without < count:
        for row in range(count):
            direction[row] = inverse[slot, row] / inverse[slot, slot]
        direction[count] = 0.0
    else:
        for row in range(count):
            direction[row] = -small_dot(inverse[row, :count], gram[slot])
        if without < count:
            surplus = direction[without] / inverse[without, without]
            for row in range(count):
                direction[row] -= surplus * inverse[without, row]
            direction[without] = 0.0
        direction[count] = 1.0
    size = max(count, slot + 1)
    for row in range(size):
        basis.images[line, row] = small_dot(direction[:size], gram[row])


@jit(inline=True)
def line_through(basis: Basis, size: int, line: int) -> Line:
    """The target along `directions[line]`, over the first `size` slots."""
    direction, image, rest = basis.directions[line], basis.images[line], basis.rest
    slope, precision, low, high = 0.0, 0.0, -math.inf, math.inf
    for slot in range(size):
        step = direction[slot]
        slope += step * basis.linear[slot] - image[slot] * rest[slot]
        precision += step * image[slot]
        if step > 0.0:
            low = max(low, -rest[slot] / step)
        elif step < 0.0:
            high = min(high, -rest[slot] / step)
        elif rest[slot] < 0.0:
            high = -math.inf
    return Line(slope, max(precision, 0.0), low, high)


@jit(inline=True)
def log_mass(line: Line) -> float:
    return log_truncated_mass(line.slope, line.precision, line.low, line.high)


@jit(inline=True)
def draw_on(line: Line, rng: Rng) -> float:
    return draw_truncated(rng, line.slope, line.precision, line.low, line.high)


@jit(inline=True)
def include(basis: Basis, count: int, line: int) -> None:
    """Extend the inverse to the shape in slot `count`, along whose line it was aimed."""
    direction, inverse = basis.directions[line, : count + 1], basis.inverse
    length = small_dot(direction, basis.images[line])
    length = max(length, 0.0) + basis.tuning[0].ridge * small_dot(direction, direction)
    for row in range(count + 1):
        inverse[row, count] = inverse[count, row] = 0.0
    for row in range(count + 1):
        factor = direction[row] / length
        for column in range(count + 1):
            inverse[row, column] += factor * direction[column]


@jit(inline=True)
def exclude(basis: Basis, count: int, slot: int) -> None:
    """Take a shape out of the inverse. Its row and column are left near zero."""
    inverse, pivot = basis.inverse, basis.spare
    for row in range(count):
        pivot[row] = inverse[slot, row]
    for row in range(count):
        factor = pivot[row] / pivot[slot]
        for column in range(count):
            inverse[row, column] -= factor * pivot[column]


@jit(inline=True)
def move_last(basis: Basis, last: int, slot: int) -> None:
    """Put the shape in slot `last` in an earlier one's place."""
    copy_into(basis.shapes[slot], basis.shapes[last])
    copy_into(basis.columns[slot], basis.columns[last])
    copy_into(basis.projections[slot], basis.projections[last])
    basis.linear[slot] = basis.linear[last]
    for square in (basis.gram, basis.inverse):
        for other in range(last):
            square[slot, other] = square[other, slot] = square[last, other]
        square[slot, slot] = square[last, last]


@jit(inline=True)
def withdraw(basis: Basis, count: int, slot: int) -> None:
    """Aim line 0 at a shape, and set `rest` to the heights where the shape's own is zero."""
    aim(basis, count, slot, slot, FIRST)
    height = basis.shapes[slot, 0].weight
    for other in range(count):
        basis.rest[other] = basis.shapes[other, 0].weight - height * basis.directions[0, other]
    basis.rest[slot] = basis.rest[count] = 0.0


@jit(inline=True)
def advance_along(basis: Basis, size: int, line: int, distance: float) -> None:
    """Set the shapes' heights, and `rest`, to a point on a line."""
    for slot in range(size):
        basis.rest[slot] = max(basis.rest[slot] + distance * basis.directions[line, slot], 0.0)
        basis.shapes[slot, 0].weight = basis.rest[slot]


@jit
def begin(block: Block, rng: Rng) -> float:
    basis, count = basis_of(block), shape_count(block)
    weight = block.control[0].temper * total(block.weight)
    basis.tuning[0].log_sharpness = max(0.7 * math.log1p(weight) - 1.5, 1.0)
    basis.tuning[0].step_size = min(max(4.0 / (1.0 + weight), _FINEST_STEP), 0.1)
    basis.tuning[0].ridge = max(
        _RIDGE * header_of(block.draw).height_rate ** 2, _LEAST_RIDGE * weight
    )
    for slot in range(count):
        measure(block, basis, slot)
        aim(basis, slot, slot, slot, FIRST)
        include(basis, slot, FIRST)
    return 0.0
