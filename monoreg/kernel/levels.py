"""Compiled updates of all levels of a slot. They act on separate rows, so one pass judges each."""

from __future__ import annotations

import math
from typing import Any

from monoreg.compiled import accept, copy_into, dot, jit
from monoreg.protocols import Array, Rng

from .conditional import NO_FUNCTION, find_gradient, set_score
from .posterior import (
    ANEW,
    AS_IT_STANDS,
    add_slot,
    intercept_prior_change,
    is_accepted,
    log_likelihood,
)
from .sparse import add_multiple, row_product
from .state import Functions, States
from .stretches import move_function, restore_function

# The share of proposals that ignore the current value, and how much wider those are than the law
# that they imitate. The rest are random walks, which find their way out of tails.
_FRESH_LEVELS, _WIDER = 0.75, 1.1


@jit
def _variance(chain: States, at: int) -> float:
    """Of a coordinate's working law, given all others."""
    gaussian, prior = chain[0].gaussian, chain[0].linear.precision
    return 1.0 / (gaussian.weights[at] + prior.values[gaussian.diagonal[at]])


@jit
def _remember_rows(chain: States) -> None:
    data, gaussian = chain[0].data, chain[0].gaussian
    if not chain[0].status[0].eta_is_current:
        log_likelihood(chain, ANEW)
    copy_into(gaussian.eta, data.eta)
    copy_into(gaussian.pointwise, data.pointwise)


@jit
def _add_gains(chain: States, slot: int, out: Array) -> None:
    """What each level's rows have gained since `_remember_rows`."""
    data, before = chain[0].data, chain[0].gaussian.pointwise
    place = data.places[slot]
    for row in range(len(place)):
        out[place[row]] += data.pointwise[row] - before[row]


@jit
def _prior_gain(chain: States, at: int, change: float, intercept: float) -> float:
    """If one coordinate changes, while the model's intercept has this value."""
    linear = chain[0].linear
    own = linear.precision.values[chain[0].gaussian.diagonal[at]]
    gain = -change * (row_product(linear.precision, at, linear.values) + 0.5 * own * change)
    shift = linear.to_intercept[at] * change
    return gain + intercept_prior_change(chain, intercept, shift) if shift else gain


@jit
def _propose_levels(functions: Functions, chain: States, number: int, rng: Rng) -> None:
    """Put a change of each of a slot's coordinates in `whitened`, and the log of its proposal ratio
    in `spare`. No proposal depends on the slot's other coordinates."""
    linear, levels = chain[0].linear, chain[0].gaussian.levels
    entries = range(levels.starts[number], levels.starts[number + 1])
    is_fresh = rng.random() < _FRESH_LEVELS
    if is_fresh:
        for entry in entries:
            at = levels.columns[entry]
            linear.spare[at], linear.values[at] = linear.values[at], linear.centre[at]
        find_gradient(functions, chain, NO_FUNCTION)
    stride = 2.0 * math.exp(0.7 * rng.standard_normal())
    for entry in entries:
        at, drawn = levels.columns[entry], rng.standard_normal()
        variance = _variance(chain, at)
        if is_fresh:
            mean, deviation = (
                linear.centre[at] + variance * linear.gradient[at],
                _WIDER * math.sqrt(variance),
            )
            old = linear.values[at] = linear.spare[at]
            linear.whitened[at] = mean + deviation * drawn - old
            linear.spare[at] = 0.5 * (drawn**2 - ((old - mean) / deviation) ** 2)
        else:
            linear.whitened[at], linear.spare[at] = stride * math.sqrt(variance) * drawn, 0.0


@jit
def update_levels(functions: Functions, chain: States, number: int, rng: Rng) -> bool:
    """A Metropolis-Hastings step for each coordinate of a slot. The result is the first one's."""
    data, linear, gaussian = chain[0].data, chain[0].linear, chain[0].gaussian
    status, levels, place = chain[0].status[0], gaussian.levels, data.places[number]
    changes, log_ratios = linear.whitened, linear.spare
    _remember_rows(chain)
    _propose_levels(functions, chain, number, rng)
    add_slot(chain, number, changes, data.batches[0], data.eta)
    log_likelihood(chain, AS_IT_STANDS)
    _add_gains(chain, number, log_ratios)

    intercept = dot(linear.to_intercept, linear.values)
    for entry in range(levels.starts[number], levels.starts[number + 1]):
        at = levels.columns[entry]
        if accept(rng, log_ratios[at] + _prior_gain(chain, at, changes[at], intercept)):
            linear.values[at] += changes[at]
            intercept += linear.to_intercept[at] * changes[at]
        else:
            changes[at] = 0.0

    result = 0.0
    for row in range(len(place)):
        is_kept = changes[place[row]] != 0.0
        data.eta[row] = data.eta[row] if is_kept else gaussian.eta[row]
        data.pointwise[row] = data.pointwise[row] if is_kept else gaussian.pointwise[row]
        result += data.pointwise[row]
    status.log_likelihood, status.eta_is_current = result, 1
    return changes[levels.columns[levels.starts[number]]] != 0.0


@jit
def _propose_nested(functions: Functions, chain: States, update: Any, rng: Rng) -> None:
    """Run each function's stretch. Put its level's change in `whitened`, and that of its working
    log-likelihood in `spare`. Scores are taken with all these functions and levels at their
    centres, so that no proposal depends on another level."""
    linear, numbers = chain[0].linear, range(update.number, update.number + update.functions)
    copy_into(linear.start, linear.values)
    for number in numbers:
        linear.values[functions[number].level] = linear.centre[functions[number].level]
    find_gradient(functions, chain, NO_FUNCTION)
    copy_into(linear.work, linear.values)
    add_multiple(linear.work, -1.0, linear.centre)
    copy_into(linear.values, linear.start)
    for number in numbers:
        at, push = functions[number].level, functions[number].push
        variance, pushed = _variance(chain, at), push[at]
        linear.work[at] = variance * (linear.gradient[at] + pushed)
        set_score(functions, chain, number, linear.work)
        linear.spare[at] = move_function(functions, chain, update, number, rng)
        linear.whitened[at] = variance * (pushed - push[at])


@jit
def update_nested(functions: Functions, chain: States, update: Any, rng: Rng) -> bool:
    """A stretch of each of several functions that lie in one level each, as `nesting` finds them.
    The result is that of one of them, in turn."""
    linear, status = chain[0].linear, chain[0].status[0]
    numbers, gains = range(update.number, update.number + update.functions), linear.gradient
    _remember_rows(chain)
    _propose_nested(functions, chain, update, rng)
    for number in numbers:
        at = functions[number].level
        linear.values[at], gains[at] = linear.values[at] + linear.whitened[at], 0.0
    log_likelihood(chain, ANEW)
    _add_gains(chain, update.elimination, gains)
    copy_into(linear.values, linear.start)

    intercept, result = dot(linear.to_intercept, linear.values), False
    for number in numbers:
        at = functions[number].level
        change, promised = linear.whitened[at], linear.spare[at]
        log_ratio = gains[at] - promised + _prior_gain(chain, at, change, intercept)
        if is_accepted(chain, log_ratio, promised, rng):
            linear.values[at] += change
            intercept += linear.to_intercept[at] * change
            result |= number == update.number + update.tried % update.functions
        else:
            restore_function(functions, number)
    status.log_likelihood, status.eta_is_current = log_likelihood(chain, ANEW), 1
    return result
