"""The compiled loop. It reaches every component through a pointer.

A stretch is a run of moves, each reversible for the prior times the working likelihood w, and
picked at random, so that the run is reversible too. Accepting its end with probability
min(1, (L'/w') / (L/w)) then leaves the exact posterior invariant: Liu's surrogate transition
("Monte Carlo Strategies in Scientific Computing", section 9.4).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from numba.typed import List

from monoreg.compiled import Block, accept, copy_into, dot, jit, working_log_likelihood
from monoreg.compiled.pointers import call_back, call_step, call_update
from monoreg.protocols import Rng

from .posterior import (
    add_at_rows,
    coefficients_to_residuals,
    condition_score,
    evaluate_function,
    log_likelihood,
    log_prior_change,
    project,
    residuals_to_coefficients,
    start_predictor,
)
from .state import Function, Records, State


@jit(inline=True)
def _call(pointer: int, block: Block, trampoline: int, rng: Rng) -> float:
    if pointer > 0:
        return call_step(pointer, (block, rng))
    return call_back(trampoline, (-pointer,)) if pointer < 0 else 1.0


@jit
def _run_moves(moves: Records, count: int, block: Block, trampoline: int, rng: Rng) -> None:
    for _ in range(count):
        index, pick = 0, rng.random()
        while moves[index].cumulative_share < pick:
            index += 1
        outcome = _call(moves[index].pointer, block, trampoline, rng)
        moves[index].tried += outcome >= 0.0
        moves[index].accepted += outcome > 0.0


@jit
def _propose_function(function: Function, stretch: Any, state: State, rng: Rng) -> float:
    """Run a stretch's moves on a function. Returns the change in the working log-likelihood."""
    block, control = function.block, function.block.control[0]
    copy_into(function.saved_draw, block.draw[: control.length])
    copy_into(function.saved_values, function.values)
    control.temper = stretch.temper
    before = working_log_likelihood(block, function.point_values)
    _call(function.begin, block, state.trampoline, rng)
    control.revised = 0
    _run_moves(function.moves, stretch.length, block, state.trampoline, rng)
    evaluate_function(function, state.trampoline)
    project(function, state.coefficients.projections[stretch.term])
    return working_log_likelihood(block, function.point_values) - before


@jit
def _undo_function(function: Function, term: int, length: int, state: State) -> None:
    function.block.control[0].length = length
    copy_into(function.block.draw, function.saved_draw[:length])
    copy_into(function.values, function.saved_values)
    project(function, state.coefficients.projections[term])


@jit
def _propose_coefficients(stretch: Any, state: State, rng: Rng) -> float:
    """Carry the coefficients along with the functions, after a move on their residuals."""
    coefficients = state.coefficients
    residuals, control = coefficients.block.draw, coefficients.block.control[0]
    copy_into(coefficients.saved_values, coefficients.values)
    copy_into(coefficients.saved_residuals, residuals)
    before = dot(residuals, residuals)
    if stretch.step > 0.0:
        control.temper, control.step = stretch.temper, stretch.step
        _run_moves(coefficients.moves, 1, coefficients.block, state.trampoline, rng)
    residuals_to_coefficients(coefficients)
    return 0.5 * stretch.temper * (before - dot(residuals, residuals))


@jit
def _settle(stretch: Any, working_change: float, state: State, rng: Rng) -> bool:
    """Accept the proposal whose predictor is in `eta`, or restore the coefficients."""
    status, coefficients = state.status[0], state.coefficients
    proposed = log_likelihood(state.data, state.parameters, state.trampoline)
    log_ratio = proposed - status.log_likelihood - working_change
    log_ratio += log_prior_change(state.data, coefficients.saved_values, coefficients.values)
    accepted = math.isfinite(proposed) and (not status.corrected or accept(rng, log_ratio))
    stretch.tried += 1
    stretch.accepted += accepted
    status.eta_is_current = accepted
    if accepted:
        status.log_likelihood = proposed
    else:
        copy_into(coefficients.values, coefficients.saved_values)
        copy_into(coefficients.block.draw, coefficients.saved_residuals)
    return accepted


@jit(allocates=True)
def _compute_predictor(functions: Sequence[Function], state: State) -> None:
    data = state.data
    start_predictor(data, state.coefficients.values)
    for function in functions:
        add_at_rows(data.eta, data.unit, function.values, function.site_of)


@jit(allocates=True)
def _visit(functions: Sequence[Function], term: int, state: State) -> None:
    """Condition a function's working likelihood on the other functions."""
    others = state.data.per_row
    for row in range(len(others)):
        others[row] = 0.0
    for index, function in enumerate(functions):
        if index != term:
            add_at_rows(others, 1.0, function.point_values, function.point_of)
    condition_score(functions[term], term, state.coefficients, others)


@jit
def _update_likelihood(state: State, rng: Rng) -> None:
    data = state.data
    if data.update < 0:
        call_back(state.trampoline, (-data.update,))
    else:
        call_update(data.update, (data.statistics, data.constants, state.parameters, data.eta, rng))
    state.status[0].log_likelihood = log_likelihood(data, state.parameters, state.trampoline)


@jit
def _run_prior_moves(function: Function, trampoline: int, rng: Rng) -> bool:
    """Also says whether the prior admits the resulting state as a draw."""
    _run_moves(function.prior_moves, len(function.prior_moves), function.block, trampoline, rng)
    return _call(function.admits, function.block, trampoline, rng) > 0.0


@jit
def _keep(function: Function, index: int) -> bool:
    """Record the function's draw, and say whether there is room for another."""
    start, length = function.kept_offsets[index], function.block.control[0].length
    copy_into(function.kept_values[start:], function.block.draw[:length])
    function.kept_offsets[index + 1] = start + length
    return start + length + len(function.block.draw) <= len(function.kept_values)


@jit(allocates=True)
def advance(
    functions: Sequence[Function], state: State, rng: Rng, draws: int, thinning: int, limit: int
) -> None:
    """Sweep until `draws` are kept, a buffer is full, or the chain has made `limit` sweeps."""
    status, stop, room = state.status[0], state.stop, True
    status.kept = 0
    while room and status.kept < draws and status.sweeps < limit and not stop[0]:
        if status.stale:
            for term, function in enumerate(functions):
                evaluate_function(function, state.trampoline)
                project(function, state.coefficients.projections[term])
            coefficients_to_residuals(state.coefficients)
            _compute_predictor(functions, state)
            status.log_likelihood = log_likelihood(state.data, state.parameters, state.trampoline)
            status.stale, status.eta_is_current = 0, 1

        visited = -1
        for stretch in state.plan:
            for _ in range(int(stretch.rate + rng.random())):
                if stop[0]:
                    return
                term, length, change = stretch.term, 0, 0.0
                if term >= 0:
                    if term != visited and len(functions) > 1:
                        _visit(functions, term, state)
                        visited = term
                    function = functions[term]
                    length = function.block.control[0].length
                    change = _propose_function(function, stretch, state, rng)
                change += _propose_coefficients(stretch, state, rng)
                _compute_predictor(functions, state)
                if not _settle(stretch, change, state, rng) and term >= 0:
                    _undo_function(functions[term], term, length, state)

        if state.data.update != 0:
            if not status.eta_is_current:
                _compute_predictor(functions, state)
            _update_likelihood(state, rng)
        if state.exact_moves != 0:
            call_back(state.trampoline, (-state.exact_moves,))
        admitted = True
        for function in functions:
            admitted &= _run_prior_moves(function, state.trampoline, rng)

        status.sweeps += 1
        status.since_kept += 1
        # Only every `thinning`th state is a candidate: waiting for an admitted one would favour
        # the states through which the chain enters the admitted set.
        if status.since_kept >= thinning:
            status.since_kept = 0
            if admitted or not status.corrected:
                copy_into(state.kept_coefficients[status.kept], state.coefficients.values)
                copy_into(state.kept_parameters[status.kept], state.parameters)
                for function in functions:
                    room &= _keep(function, status.kept)
                status.kept += 1


@jit(allocates=True)
def start_list(example: Function) -> Any:
    """An empty typed list. `List`'s own methods would be compiled anew in every process."""
    functions = List()
    functions.append(example)
    functions.pop()
    return functions


@jit(allocates=True)
def append(functions: Any, function: Function) -> None:
    functions.append(function)
