"""A normal approximation to the working posterior of all heights and of one shape's ramp.

Its *values* are that ramp's centre, reach and bend, and then a height for each slot up to the
candidate's. The shape `absent`, if any, has the height 0. The slots beyond the candidate's hold the
refitted shape and copies of it that are nudged, from which its derivatives follow.
"""

from __future__ import annotations

import math

from monoreg.compiled import Block, copy_into, jit, small_dot
from monoreg.priors.ramps.settings import law_of
from monoreg.priors.ramps.working import Basis, measure
from monoreg.protocols import Array, Rng

GEOMETRY = 3
SPARE_SLOTS = 2 * GEOMETRY + 4
_NUDGE, _MOST_STEPS, _ARRIVED = 1e-3, 5, 1.0
_FAR_BELOW = 0.1  # under zero, as a share of the refitted shape's: such a height will not return
# The SDs of a pull towards the starting values, which keeps what the data leave open nearby.
_TRUSTED = (0.07, 0.07, 0.6)


@jit
def read(basis: Basis, count: int, helper: int, values: Array) -> None:
    ramp = basis.shapes[helper, 1]
    values[0], values[1], values[2], values[GEOMETRY + count] = (
        ramp.centre,
        ramp.reach,
        ramp.bend,
        0,
    )
    for slot in range(count):
        values[GEOMETRY + slot] = basis.shapes[slot, 0].weight


@jit
def _measure_at(block: Block, basis: Basis, slot: int, helper: int, values: Array) -> None:
    copy_into(basis.shapes[slot], basis.shapes[helper])
    ramp = basis.shapes[slot, 1]
    ramp.centre, ramp.reach, ramp.bend = values[0], values[1], values[2]
    measure(block, basis, slot)


@jit(inline=True)
def _overlap(basis: Basis, count: int, helper: int, slot: int, values: Array) -> float:
    """The Gram entry of the shape in a slot with the whole function."""
    total = 0.0
    for other in range(count + 1):
        total += (
            values[GEOMETRY + other] * basis.gram[slot, count + 1 if other == helper else other]
        )
    return total


@jit
def log_target(block: Block, basis: Basis, count: int, helper: int, values: Array) -> float:
    law = law_of(block.settings)
    least = law.least_reach if basis.shapes[helper, 1].knee else 0.0
    if not (0.0 < values[0] < 1.0 and least <= values[1] < law.most_reach):
        return -math.inf
    _measure_at(block, basis, count + 1, helper, values)
    result = -0.5 * (values[2] / law.bend_sd) ** 2
    for own in range(count + 1):
        height, slot = values[GEOMETRY + own], count + 1 if own == helper else own
        if height < 0.0:
            return -math.inf
        result += height * (basis.linear[slot] - 0.5 * _overlap(basis, count, helper, slot, values))
    return result


@jit
def _linearise(
    block: Block, basis: Basis, count: int, helper: int, values: Array, gradient: Array
) -> None:
    """The working likelihood's gradient, and in `basis.directions` its Gauss-Newton matrix."""
    own, gram, matrix = count + 1, basis.gram, basis.directions
    _measure_at(block, basis, own, helper, values)
    for at in range(GEOMETRY):
        kept, values[at] = values[at], values[at] + _NUDGE
        _measure_at(block, basis, own + 1 + at, helper, values)
        values[at] = kept
    scale = values[GEOMETRY + helper] / _NUDGE
    for row in range(GEOMETRY + count + 1):
        slot = own + 1 + row if row < GEOMETRY else row - GEOMETRY
        slot = own if slot == helper else slot
        gradient[row] = basis.linear[slot] - _overlap(basis, count, helper, slot, values)
        for column in range(row + 1):
            other = own + 1 + column if column < GEOMETRY else column - GEOMETRY
            other = own if other == helper else other
            entry = gram[slot, other]
            if column < GEOMETRY:
                entry = scale * (entry - gram[slot, own])
            if row < GEOMETRY:
                entry = scale * (entry - scale * (gram[own, other] - gram[own, own]))
            matrix[row, column] = entry
    for row in range(GEOMETRY):
        gradient[row] = scale * (gradient[row] - gradient[GEOMETRY + helper])


@jit
def _newton_step(matrix: Array, size: int, step: Array) -> float:
    """Factorise in place and solve for the gradient in `step`. Returns twice the promised gain,
    or NaN if rounding has spoilt the matrix."""
    for row in range(size):
        for column in range(row + 1):
            rest = matrix[row, column] - small_dot(matrix[row][:column], matrix[column])
            matrix[row, column] = rest / matrix[column, column] if column < row else rest**0.5
        step[row] = (step[row] - small_dot(matrix[row][:row], step)) / matrix[row, row]
    gain = small_dot(step[:size], step)
    _solve_transposed(matrix, size, step)
    return gain


@jit
def _solve_transposed(root: Array, size: int, vector: Array) -> None:
    for row in range(size - 1, -1, -1):
        vector[row] /= root[row, row]
        for column in range(row):
            vector[column] -= root[row, column] * vector[row]


@jit
def solve(
    block: Block,
    basis: Basis,
    count: int,
    helper: int,
    leaving: int,
    entering: int,
    source: Array,
    mode: Array,
) -> bool:
    """From the values `source`, with one shape leaving or entering or both (-1 for none), find the
    mode. Its precision's factor is left in `basis.directions`. False if it has no use."""
    size, matrix, step, start = GEOMETRY + count + 1, basis.directions, basis.rest, basis.spare
    copy_into(start, source[:size])
    if leaving >= 0:
        start[GEOMETRY + (entering if entering >= 0 else helper)] += start[GEOMETRY + leaving]
        start[GEOMETRY + leaving] = 0.0
    copy_into(mode, start[:size])
    bend_precision = law_of(block.settings).bend_sd ** -2.0
    for _ in range(_MOST_STEPS):
        _linearise(block, basis, count, helper, mode, step)
        step[2], matrix[2, 2] = step[2] - bend_precision * mode[2], matrix[2, 2] + bend_precision
        for row in range(size):
            pull = _TRUSTED[row] ** -2.0 if row < GEOMETRY else basis.tuning[0].ridge
            step[row] -= pull * (mode[row] - start[row])
            matrix[row, row] += pull
        for row in range(GEOMETRY, size):
            if _is_absent(row, count, leaving, entering):
                for other in range(size):
                    matrix[row, other] = matrix[other, row] = row == other
                step[row] = 0.0
        gain = _newton_step(matrix, size, step)
        for row in range(size):
            mode[row] += step[row]
            if not (row < GEOMETRY or mode[row] > -_FAR_BELOW * start[GEOMETRY + helper]):
                return False
        if gain < _ARRIVED:
            return True
    return False


@jit(inline=True)
def _is_absent(row: int, count: int, leaving: int, entering: int) -> bool:
    """The shape that leaves, and the candidate's slot unless it enters."""
    slot = row - GEOMETRY
    return slot >= 0 and (slot == leaving or (slot == count and entering != count))


@jit
def draw_from(
    basis: Basis, count: int, leaving: int, entering: int, mode: Array, out: Array, rng: Rng
) -> float:
    """Values from the approximation that `solve` has left, and their log density."""
    size = GEOMETRY + count + 1
    for row in range(size):
        out[row] = 0.0 if _is_absent(row, count, leaving, entering) else rng.standard_normal()
    _solve_transposed(basis.directions, size, out)
    for row in range(size):
        out[row] += mode[row]
    return log_density(basis, count, leaving, entering, mode, out)


@jit
def log_density(
    basis: Basis, count: int, leaving: int, entering: int, mode: Array, values: Array
) -> float:
    root, size, result = basis.directions, GEOMETRY + count + 1, 0.0
    for column in range(size):
        if not _is_absent(column, count, leaving, entering):
            whitened = 0.0
            for row in range(column, size):
                whitened += root[row, column] * (values[row] - mode[row])
            result += math.log(root[column, column] / math.sqrt(2 * math.pi)) - 0.5 * whitened**2
    return result
