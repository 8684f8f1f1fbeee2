"""The compiled loop. It reaches every component through a pointer.

A stretch is a run of moves, each reversible for the prior times the working likelihood w, and
picked at random, so that the run is reversible too. Accepting its end with probability
min(1, (L'/w') / (L/w)) then leaves the exact posterior invariant: Liu's surrogate transition
("Monte Carlo Strategies in Scientific Computing", section 9.4).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from monoreg.compiled import copy_into, dot, jit
from monoreg.compiled.pointers import call_back, call_update
from monoreg.protocols import Rng

from .conditional import (
    NO_FUNCTION,
    add_coloured,
    condition_score,
    find_gradient,
    project,
    whiten_gradient,
)
from .levels import update_levels, update_nested
from .posterior import (
    ANEW,
    AS_IT_STANDS,
    compute_predictor,
    evaluate_function,
    is_accepted,
    log_likelihood,
    log_prior_change,
)
from .sparse import add_multiple
from .spreads import set_precision, update_spread
from .state import EFFECTS, FUNCTION, NESTED, SPREAD, Choleskys, Functions, States
from .stretches import call, move_function, restore_function, run_moves


@jit
def _propose_function(
    functions: Functions, choleskys: Choleskys, chain: States, stretch: Any, rng: Rng
) -> float:
    """Run a stretch's moves on a function, and leave in `whitened` what carries the coordinates
    along. Returns the change in the working log-likelihood."""
    number, status, linear = stretch.number, chain[0].status[0], chain[0].linear
    if status.conditioned != number:
        condition_score(functions, choleskys, chain, number, stretch.elimination)
        status.conditioned = number
    copy_into(linear.gradient, functions[number].push)
    change = move_function(functions, chain, stretch, number, rng)
    add_multiple(linear.gradient, -1.0, functions[number].push)
    whiten_gradient(choleskys, chain, stretch.elimination, linear.whitened)
    return change


@jit
def _redraw_residuals(
    functions: Functions, choleskys: Choleskys, chain: States, stretch: Any, rng: Rng
) -> float:
    """Add a change of some residuals to `whitened`. Returns that of their working log density."""
    linear = chain[0].linear
    find_gradient(functions, chain, NO_FUNCTION)
    whiten_gradient(choleskys, chain, stretch.elimination, linear.spare)
    change, old = (
        linear.whitened[stretch.first : stretch.last],
        linear.spare[stretch.first : stretch.last],
    )
    new = linear.work[: len(old)] if stretch.kind == EFFECTS else linear.block.draw
    for at in range(len(old)):  # the function has moved already, and `change` makes up for it
        old[at] = new[at] = change[at] - old[at]
    if stretch.kind == EFFECTS:
        kept, fresh = math.sqrt(1.0 - stretch.step), math.sqrt(stretch.step)
        for at in range(len(new)):
            new[at] = kept * new[at] + fresh * rng.standard_normal()
    else:
        control = linear.block.control[0]
        control.temper, control.step = stretch.temper, stretch.step
        run_moves(linear.moves, np.int64(1), linear.block, chain[0].trampoline, rng)
    for at in range(len(new)):
        change[at] += new[at] - old[at]
    return 0.5 * stretch.temper * (dot(old, old) - dot(new, new))


@jit
def _run_stretch(
    functions: Functions, choleskys: Choleskys, chain: States, stretch: Any, rng: Rng
) -> bool:
    """Move a function, some residuals or both, and carry an elimination's coordinates along."""
    status, linear, working_change = chain[0].status[0], chain[0].linear, 0.0
    copy_into(linear.start, linear.values)
    if stretch.kind == FUNCTION:
        working_change += _propose_function(functions, choleskys, chain, stretch, rng)
    else:
        for at in range(len(linear.whitened)):
            linear.whitened[at] = 0.0
    if stretch.step > 0.0:
        working_change += _redraw_residuals(functions, choleskys, chain, stretch, rng)
    add_coloured(choleskys, stretch.elimination, linear.whitened, linear.values)

    proposed = log_likelihood(chain, ANEW)
    log_ratio = proposed - status.log_likelihood - working_change
    log_ratio += log_prior_change(chain, linear.start, linear.values)
    accepted = math.isfinite(proposed) and is_accepted(chain, log_ratio, working_change, rng)
    status.eta_is_current = accepted
    if accepted:
        status.log_likelihood = proposed
        return True
    copy_into(linear.values, linear.start)
    if stretch.kind == FUNCTION:
        restore_function(functions, stretch.number)
    return False


@jit
def _update_term(
    functions: Functions, choleskys: Choleskys, chain: States, update: Any, rng: Rng
) -> bool:
    if update.kind == SPREAD:
        return update_spread(functions, choleskys, chain, update, rng)
    if update.kind == NESTED:
        return update_nested(functions, chain, update, rng)
    return update_levels(functions, chain, update.number, rng)


@jit
def _refresh(functions: Functions, chain: States) -> None:
    """After Python has changed the state."""
    state, status = chain[0], chain[0].status[0]
    for number in range(state.n_functions):
        evaluate_function(functions, chain, number)
        project(functions, number)
    if state.n_functions > 1 or state.n_eliminations > 1:
        status.conditioned = -1
    status.log_likelihood = log_likelihood(chain, ANEW)
    status.stale, status.eta_is_current = 0, 1


@jit
def _update_likelihood(chain: States, rng: Rng) -> None:
    data, parameters, status = chain[0].data, chain[0].parameters, chain[0].status[0]
    if not status.eta_is_current:
        compute_predictor(chain)
    if data.update < 0:
        call_back(chain[0].trampoline, (-data.update,))
    else:
        call_update(data.update, (data.statistics, data.constants, parameters, data.eta, rng))
    status.log_likelihood, status.eta_is_current = log_likelihood(chain, AS_IT_STANDS), 1


@jit
def _run_prior_moves(functions: Functions, chain: States, rng: Rng) -> bool:
    """Also says whether every prior admits the resulting state as a draw."""
    admitted, trampoline = True, chain[0].trampoline
    for number in range(chain[0].n_functions):
        function = functions[number]
        run_moves(function.prior_moves, len(function.prior_moves), function.block, trampoline, rng)
        admitted &= call(function.admits, function.block, trampoline, rng) > 0.0
    return admitted


@jit
def _keep(functions: Functions, chain: States) -> bool:
    """Record a draw, and say whether there is room for another."""
    state = chain[0]
    index = state.status[0].kept
    row, room = state.kept[index], index + 1 < len(state.kept)
    copy_into(row, state.linear.values)
    copy_into(row[len(state.linear.values) :], state.gaussian.spreads)
    copy_into(row[len(row) - len(state.parameters) :], state.parameters)
    for number in range(state.n_functions):
        function = functions[number]
        start, length = function.kept_offsets[index], function.block.control[0].length
        copy_into(function.kept_values[start:], function.block.draw[:length])
        function.kept_offsets[index + 1] = start + length
        room &= start + length + len(function.block.draw) <= len(function.kept_values)
    state.status[0].kept += 1
    return room


@jit
def advance(
    functions: Functions,
    choleskys: Choleskys,
    chain: States,
    rng: Rng,
    draws: int,
    thinning: int,
    limit: int,
    has_levels: bool | None,
) -> None:
    """Sweep until `draws` are kept, a buffer is full, or the chain has made `limit` sweeps.

    With None for `has_levels`, the updates of Gaussian terms are not even compiled.
    """
    status, stop, room = chain[0].status[0], chain[0].stop, True
    status.kept = 0
    while room and status.kept < draws and status.sweeps < limit and not stop[0]:
        if status.stale:
            if has_levels is not None:
                for number in range(len(chain[0].gaussian.terms)):
                    set_precision(chain, number)
            _refresh(functions, chain)
        for update in chain[0].plan:
            for _ in range(int(update.rate + rng.random())):
                if stop[0]:
                    return
                update.tried += 1
                if update.kind < SPREAD:
                    update.accepted += _run_stretch(functions, choleskys, chain, update, rng)
                elif has_levels is not None:
                    update.accepted += _update_term(functions, choleskys, chain, update, rng)
                if update.kind in (SPREAD, NESTED) or (
                    update.kind != FUNCTION and chain[0].n_eliminations > 1
                ):
                    status.conditioned = -1
        if chain[0].data.update != 0:
            _update_likelihood(chain, rng)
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
