"""The compiled loop. It reaches every component through a pointer.

A stretch is a run of moves, each reversible for the prior times the working likelihood w, and
picked at random, so that the run is reversible too. Accepting its end with probability
min(1, (L'/w') / (L/w)) then leaves the exact posterior invariant: Liu's surrogate transition
("Monte Carlo Strategies in Scientific Computing", section 9.4).
"""

from __future__ import annotations

import math
from typing import Any

from monoreg.compiled import Block, accept, copy_into, jit, small_dot, working_log_likelihood
from monoreg.compiled.pointers import call_back, call_step, call_update
from monoreg.protocols import Rng

from .posterior import (
    coefficients_to_residuals,
    compute_predictor,
    condition_score,
    evaluate_function,
    log_likelihood,
    log_prior_change,
    project,
    residuals_to_coefficients,
)
from .state import Chain, Functions, Records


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
def _propose_function(functions: Functions, chain: Chain, stretch: Any, rng: Rng) -> float:
    """Run a stretch's moves on a function. Returns the change in the working log-likelihood."""
    function, trampoline = functions[stretch.term], chain[0].trampoline
    block, control = function.block, function.block.control[0]
    copy_into(function.saved_draw, block.draw[: control.length])
    copy_into(function.saved_values, function.values)
    control.temper = stretch.temper
    before = working_log_likelihood(block, function.point_values)
    _call(function.begin, block, trampoline, rng)
    control.revised = 0
    _run_moves(function.moves, stretch.length, block, trampoline, rng)
    evaluate_function(functions, chain, stretch.term)
    project(functions, chain, stretch.term)
    return working_log_likelihood(block, function.point_values) - before


@jit
def _propose_coefficients(chain: Chain, stretch: Any, rng: Rng) -> float:
    """Carry the coefficients along with the functions, after a move on their residuals."""
    coefficients = chain[0].coefficients
    residuals, control = coefficients.block.draw, coefficients.block.control[0]
    copy_into(coefficients.saved_values, coefficients.values)
    copy_into(coefficients.saved_residuals, residuals)
    before = small_dot(residuals, residuals)
    if stretch.step > 0.0:
        control.temper, control.step = stretch.temper, stretch.step
        _run_moves(coefficients.moves, 1, coefficients.block, chain[0].trampoline, rng)
    residuals_to_coefficients(chain)
    return 0.5 * stretch.temper * (before - small_dot(residuals, residuals))


@jit
def _run_stretch(functions: Functions, chain: Chain, stretch: Any, rng: Rng) -> None:
    status, coefficients, term = chain[0].status[0], chain[0].coefficients, stretch.term
    length, working_change = 0, 0.0
    if term >= 0:
        length = functions[term].block.control[0].length
        working_change = _propose_function(functions, chain, stretch, rng)
    working_change += _propose_coefficients(chain, stretch, rng)
    proposed = log_likelihood(functions, chain, True)
    log_ratio = proposed - status.log_likelihood - working_change
    log_ratio += log_prior_change(chain, coefficients.saved_values, coefficients.values)
    accepted = math.isfinite(proposed) and (not status.corrected or accept(rng, log_ratio))
    stretch.tried += 1
    stretch.accepted += accepted
    status.eta_is_current = accepted
    if accepted:
        status.log_likelihood = proposed
        return
    copy_into(coefficients.values, coefficients.saved_values)
    copy_into(coefficients.block.draw, coefficients.saved_residuals)
    if term >= 0:
        function = functions[term]
        function.block.control[0].length = length
        copy_into(function.block.draw, function.saved_draw[:length])
        copy_into(function.values, function.saved_values)
        project(functions, chain, term)


@jit
def _update_likelihood(functions: Functions, chain: Chain, rng: Rng) -> None:
    data, parameters = chain[0].data, chain[0].parameters
    if not chain[0].status[0].eta_is_current:
        compute_predictor(functions, chain)
    if data.update < 0:
        call_back(chain[0].trampoline, (-data.update,))
    else:
        call_update(data.update, (data.statistics, data.constants, parameters, data.eta, rng))
    chain[0].status[0].log_likelihood = log_likelihood(functions, chain, False)


@jit
def _run_prior_moves(functions: Functions, chain: Chain, rng: Rng) -> bool:
    """Also says whether every prior admits the resulting state as a draw."""
    admitted, trampoline = True, chain[0].trampoline
    for term in range(chain[0].n_terms):
        function = functions[term]
        _run_moves(function.prior_moves, len(function.prior_moves), function.block, trampoline, rng)
        admitted &= _call(function.admits, function.block, trampoline, rng) > 0.0
    return admitted


@jit
def _keep(functions: Functions, chain: Chain) -> bool:
    """Record a draw, and say whether there is room for another."""
    state, room = chain[0], True
    index = state.status[0].kept
    copy_into(state.kept_coefficients[index], state.coefficients.values)
    copy_into(state.kept_parameters[index], state.parameters)
    for term in range(state.n_terms):
        function = functions[term]
        start, length = function.kept_offsets[index], function.block.control[0].length
        copy_into(function.kept_values[start:], function.block.draw[:length])
        function.kept_offsets[index + 1] = start + length
        room &= start + length + len(function.block.draw) <= len(function.kept_values)
    state.status[0].kept += 1
    return room


@jit
def advance(
    functions: Functions, chain: Chain, rng: Rng, draws: int, thinning: int, limit: int
) -> None:
    """Sweep until `draws` are kept, a buffer is full, or the chain has made `limit` sweeps."""
    status, stop, n_terms, room = chain[0].status[0], chain[0].stop, chain[0].n_terms, True
    status.kept = 0
    while room and status.kept < draws and status.sweeps < limit and not stop[0]:
        if status.stale:
            for term in range(n_terms):
                evaluate_function(functions, chain, term)
                project(functions, chain, term)
            coefficients_to_residuals(chain)
            status.log_likelihood = log_likelihood(functions, chain, True)
            status.stale, status.eta_is_current = 0, 1

        conditioned = -1
        for stretch in chain[0].plan:
            for _ in range(int(stretch.rate + rng.random())):
                if stop[0]:
                    return
                if n_terms > 1 and 0 <= stretch.term != conditioned:
                    conditioned = stretch.term
                    condition_score(functions, chain, conditioned)
                _run_stretch(functions, chain, stretch, rng)

        if chain[0].data.update != 0:
            _update_likelihood(functions, chain, rng)
        if chain[0].exact_moves != 0:
            call_back(chain[0].trampoline, (-chain[0].exact_moves,))
        admitted = _run_prior_moves(functions, chain, rng)

        status.sweeps += 1
        status.since_kept += 1
        # Only every `thinning`th state is a candidate: waiting for an admitted one would favour
        # the states through which the chain enters the admitted set.
        if status.since_kept >= thinning:
            status.since_kept = 0
            if admitted or not status.corrected:
                room = _keep(functions, chain)
