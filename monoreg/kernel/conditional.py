"""Compiled pieces of the working posterior: the Gaussian law of the coordinates given the rest.

With R' R the precision of an elimination's coordinates and g their gradient, their residuals are
-inverse(R') g. Those are standard normal under the working law, whatever the rest of the state is.
"""

from __future__ import annotations

import numpy as np

from monoreg.compiled import copy_into, jit, total
from monoreg.protocols import Array

from .sparse import (
    Csr,
    add_multiple,
    add_product,
    add_transposed_product,
    colour,
    factorise,
    row_product,
    whiten,
)
from .state import Choleskys, Functions, States

NO_FUNCTION = np.int64(-1)


@jit
def refactorise(choleskys: Choleskys, number: int, precision: Array, work: Array) -> None:
    """Bring a factor up to date with the values of the prior's precision."""
    cholesky = choleskys[number]
    first, root = cholesky.stale_from[0], cholesky.root
    if first == len(cholesky.members):
        return
    start = root.starts[first]
    copy_into(root.values[start:], cholesky.data[start:])
    for at in range(len(cholesky.prior_places)):
        if cholesky.prior_places[at] >= start:
            root.values[cholesky.prior_places[at]] += precision[cholesky.prior_entries[at]]
    if first < cholesky.first_varying:
        steady = root.starts[: cholesky.first_varying + 1]
        factorise(Csr(steady, root.columns, root.values), cholesky.above, first, work)
    cholesky.log_determinant[0] = factorise(root, cholesky.above, cholesky.first_varying, work)
    cholesky.stale_from[0] = len(cholesky.members)


@jit
def project(functions: Functions, number: int) -> None:
    """Bring `deviation` and `push` up to date with `values`."""
    function = functions[number]
    deviation, values, site_at = function.deviation, function.values, function.site_at
    for point in range(len(deviation)):
        deviation[point] = values[site_at[point]] - function.centre[point]
    for at in range(len(function.push)):
        function.push[at] = row_product(function.crossed, at, deviation)


@jit
def find_gradient(functions: Functions, chain: States, without: int) -> None:
    """Of the working log posterior in the coordinates, `without` one function's deviation."""
    linear = chain[0].linear
    gradient, deviation = linear.gradient, linear.work
    for at in range(len(gradient)):
        gradient[at], deviation[at] = linear.pull[at], linear.values[at] - linear.centre[at]
    add_product(linear.gram, -1.0, deviation, gradient)
    add_product(linear.precision, -1.0, linear.values, gradient)
    for number in range(chain[0].n_functions):
        if number != without:
            add_multiple(gradient, -1.0, functions[number].push)


@jit
def whiten_gradient(choleskys: Choleskys, chain: States, number: int, out: Array) -> None:
    """inverse(R') times the gradient, in the order of elimination."""
    linear, members = chain[0].linear, choleskys[number].members
    refactorise(choleskys, number, linear.precision.values, linear.work)
    for at in range(len(members)):
        out[at] = linear.gradient[members[at]]
    whiten(choleskys[number].root, out)


@jit
def add_coloured(choleskys: Choleskys, number: int, whitened: Array, out: Array) -> None:
    """Add inverse(R) times `whitened`, which is overwritten, to coordinates."""
    members = choleskys[number].members
    colour(choleskys[number].root, whitened)
    for at in range(len(members)):
        out[members[at]] += whitened[at]


@jit
def condition_score(
    functions: Functions, choleskys: Choleskys, chain: States, number: int, elimination: int
) -> None:
    """Set a function's score, given the other functions and the coordinates that it does not
    carry. It is taken at the function's centre, so the function's own moves leave it valid."""
    linear, deviation = chain[0].linear, chain[0].linear.work
    find_gradient(functions, chain, number)
    whiten_gradient(choleskys, chain, elimination, linear.whitened)
    for at in range(len(deviation)):
        deviation[at] = linear.values[at] - linear.centre[at]
    add_coloured(choleskys, elimination, linear.whitened, deviation)
    set_score(functions, chain, number, deviation)


@jit
def set_score(functions: Functions, chain: States, number: int, deviation: Array) -> None:
    """Given the other functions, and coordinates that lie so far from their centre."""
    function, score = functions[number], functions[number].block.score
    copy_into(score, function.base_score)
    add_transposed_product(function.crossed, -1.0, deviation, score)
    if chain[0].n_functions > 1:
        add_product(function.coupling, -1.0, chain[0].deviations, score)
    score[0] = -total(score[1:])  # a constant must not matter
    function.block.control[0].revised = 1
