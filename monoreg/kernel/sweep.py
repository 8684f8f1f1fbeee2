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

from monoreg.compiled import Block, accept, copy_into, dot, jit, working_log_likelihood
from monoreg.compiled.pointers import call_back, call_step, call_update
from monoreg.protocols import Rng

from .conditional import (
    NO_FUNCTION,
    add_coloured,
    condition_score,
    find_gradient,
    project,
    whiten_gradient,
)
from .effects import set_precision, update_term
from .posterior import (
    ANEW,
    AS_IT_STANDS,
    compute_predictor,
    evaluate_function,
    is_wild,
    log_likelihood,
    log_prior_change,
)
from .sparse import add_multiple
from .state import EFFECTS, FUNCTION, SPREAD, Choleskys, Functions, Records, States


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
def _working_value(functions: Functions, number: int) -> float:
    function = functions[number]
    for point in range(len(function.site_at)):
        function.at_points[point] = function.values[function.site_at[point]]
    return working_log_likelihood(function.block, function.at_points)


@jit
def _propose_function(
    functions: Functions, choleskys: Choleskys, chain: States, stretch: Any, number: int, rng: Rng
) -> float:
    """Run a stretch's moves on a function, and leave in `whitened` what carries the coordinates
    along. Returns the change in the working log-likelihood."""
    function, status, linear = functions[number], chain[0].status[0], chain[0].linear
    block, control, trampoline = function.block, function.block.control[0], chain[0].trampoline
    if status.conditioned != number:
        condition_score(functions, choleskys, chain, number, stretch.elimination)
        status.conditioned = number
    function.saved_counts[0], function.saved_counts[1] = control.length, function.revision[0]
    copy_into(function.saved_draw, block.draw[: control.length])
    copy_into(function.saved_values, function.values)
    copy_into(linear.gradient, function.push)
    control.temper = stretch.temper
    before = _working_value(functions, number)
    _call(function.begin, block, trampoline, rng)
    control.revised = 0
    _run_moves(function.moves, stretch.length, block, trampoline, rng)
    evaluate_function(functions, chain, number)
    project(functions, number)
    add_multiple(linear.gradient, -1.0, function.push)
    whiten_gradient(choleskys, chain, stretch.elimination, linear.whitened)
    return _working_value(functions, number) - before


@jit
def _restore_function(functions: Functions, number: int) -> None:
    function = functions[number]
    length = function.block.control[0].length = function.saved_counts[0]
    function.revision[0] = function.saved_counts[1]
    copy_into(function.block.draw, function.saved_draw[:length])
    copy_into(function.values, function.saved_values)
    project(functions, number)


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
    for at in range(len(old)):  # the functions have moved already, and `change` makes up for it
        old[at] = new[at] = change[at] - old[at]
    if stretch.kind == EFFECTS:
        kept, fresh = math.sqrt(1.0 - stretch.step), math.sqrt(stretch.step)
        for at in range(len(new)):
            new[at] = kept * new[at] + fresh * rng.standard_normal()
    else:
        control = linear.block.control[0]
        control.temper, control.step = stretch.temper, stretch.step
        _run_moves(linear.moves, np.int64(1), linear.block, chain[0].trampoline, rng)
    for at in range(len(new)):
        change[at] += new[at] - old[at]
    return 0.5 * stretch.temper * (dot(old, old) - dot(new, new))


@jit
def _run_stretch(
    functions: Functions, choleskys: Choleskys, chain: States, stretch: Any, rng: Rng
) -> bool:
    """Move some functions, some residuals or both, and carry an elimination's coordinates along.
    Several functions go forwards or backwards at random, which keeps the whole reversible."""
    status, linear, working_change = chain[0].status[0], chain[0].linear, 0.0
    copy_into(linear.start, linear.values)
    backwards = stretch.functions > 1 and rng.random() < 0.5
    for turn in range(max(stretch.functions, 1)):
        if stretch.functions:
            number = stretch.number + (stretch.functions - 1 - turn if backwards else turn)
            working_change += _propose_function(functions, choleskys, chain, stretch, number, rng)
        else:
            for at in range(len(linear.whitened)):
                linear.whitened[at] = 0.0
        if stretch.step > 0.0:
            working_change += _redraw_residuals(functions, choleskys, chain, stretch, rng)
        add_coloured(choleskys, stretch.elimination, linear.whitened, linear.values)

    proposed = log_likelihood(chain, ANEW)
    log_ratio = proposed - status.log_likelihood - working_change
    log_ratio += log_prior_change(chain, linear.start, linear.values)
    accepted = math.isfinite(proposed) and (
        accept(rng, log_ratio)
        if status.corrected
        else not is_wild(chain, log_ratio, working_change)
    )
    status.eta_is_current = accepted
    if accepted:
        status.log_likelihood = proposed
        return True
    copy_into(linear.values, linear.start)
    for number in range(stretch.number, stretch.number + stretch.functions):
        _restore_function(functions, number)
    status.conditioned = -1 if stretch.functions > 1 else status.conditioned
    return False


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
        _run_moves(function.prior_moves, len(function.prior_moves), function.block, trampoline, rng)
        admitted &= _call(function.admits, function.block, trampoline, rng) > 0.0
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
                    update.accepted += update_term(functions, choleskys, chain, update, rng)
                if update.kind == SPREAD or (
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
