"""Compiled updates of Gaussian terms: a spread, and all levels of a slot at once."""

from __future__ import annotations

import math
from typing import Any

from monoreg.compiled import accept, as_matrix, copy_into, dot, jit
from monoreg.protocols import Rng
from monoreg.protocols.term import SD_DEGREES

from .conditional import NO_FUNCTION, add_coloured, find_gradient, whiten_gradient
from .posterior import (
    ANEW,
    AS_IT_STANDS,
    add_slot,
    intercept_prior_change,
    is_wild,
    log_likelihood,
    log_prior_change,
)
from .sparse import add_multiple, row_product
from .state import SPREAD, Choleskys, Functions, States

# The shares of proposals that ignore the current value, and how much wider those are than the
# law that they imitate. The rest are random walks, which find their way out of tails.
_FRESH_SPREADS, _FRESH_LEVELS, _WIDER, _DEGREES = 0.75, 0.75, 1.1, 5.0
_LARGEST_LOG_SD = 20.0  # either way from its prior's scale


@jit
def set_precision(chain: States, number: int) -> float:
    """Bring a term's prior precision up to date with its spreads, and return the log of its
    normalising constant."""
    gaussian, precision = chain[0].gaussian, chain[0].linear.precision
    term = gaussian.terms[number]
    width, spreads = term.width, gaussian.spreads[term.first_spread :]
    root = as_matrix(gaussian.scratch, width, width)
    inverse = as_matrix(gaussian.scratch[width * width :], width, width)
    pair, log_constant = width, 0.0
    for row in range(width):  # as `GaussianTerm.root`, and then its inverse
        rest = spreads[row]
        for column in range(row):
            partial = spreads[pair] if term.correlated else 0.0
            root[row, column], rest = rest * partial, rest * math.sqrt(1.0 - partial * partial)
            pair += 1
        log_constant -= term.levels * math.log(rest)
        for column in range(width):
            known = 0.0
            for inner in range(row):
                known += root[row, inner] * inverse[inner, column]
            inverse[row, column] = ((row == column) - known) / rest
    for row in range(width):
        for column in range(width):
            root[row, column] = 0.0
            for inner in range(width):
                root[row, column] += inverse[inner, row] * inverse[inner, column]
    last = term.first + term.levels * width
    for entry in range(precision.starts[term.first], precision.starts[last]):
        precision.values[entry] = gaussian.pattern[entry] * gaussian.scratch[gaussian.pair[entry]]
    return log_constant


@jit
def _log_term_prior(chain: States, number: int) -> float:
    """Of a term's effects. It brings the precision up to date."""
    term, linear = chain[0].gaussian.terms[number], chain[0].linear
    result = set_precision(chain, number)
    for at in range(term.first, term.first + term.levels * term.width):
        result -= 0.5 * linear.values[at] * row_product(linear.precision, at, linear.values)
    return result


@jit
def _log_spread_prior(law: Any, free: float) -> float:
    """On the scale of log SD, or of atanh(correlation)."""
    if law.scale == 0.0:
        return -2.0 * law.shape * math.log(math.cosh(free))
    squared = (math.exp(free) / law.scale) ** 2
    return free - 0.5 * (SD_DEGREES + 1.0) * math.log1p(squared / SD_DEGREES)


@jit
def _log_student(standardised: float) -> float:
    return -0.5 * (_DEGREES + 1.0) * math.log1p(standardised**2 / _DEGREES)


@jit
def _propose_spread(
    law: Any, levels: int, spread: float, is_tuned: bool, rng: Rng
) -> tuple[float, float]:
    """A new value, and the log of prior times proposal ratio."""
    old = math.log(spread) if law.scale else math.atanh(spread)
    if is_tuned and law.deviation > 0.0 and rng.random() < _FRESH_SPREADS:
        drawn = rng.standard_normal() / math.sqrt(2 * rng.standard_gamma(_DEGREES / 2) / _DEGREES)
        new = law.centre + law.deviation * drawn
        log_ratio = _log_student((old - law.centre) / law.deviation) - _log_student(drawn)
    else:
        finest = 1.0 / math.sqrt(levels)
        new = old + 2.0 * finest ** rng.random() * rng.standard_normal()
        log_ratio = 0.0
    if abs(new - math.log(law.scale) if law.scale else 2.5 * new) > _LARGEST_LOG_SD:
        return spread, -math.inf
    log_ratio += _log_spread_prior(law, new) - _log_spread_prior(law, old)
    return math.exp(new) if law.scale else math.tanh(new), log_ratio


@jit
def _update_spread(
    functions: Functions, choleskys: Choleskys, chain: States, update: Any, rng: Rng
) -> bool:
    """Change one spread and hold the residuals, so that the coordinates follow their working law.

    If that law were exact, this would sample the spread with all of them integrated out, so it
    mixes as well near zero as far from it (Knorr-Held and Rue, "On block updating in Markov random
    field models for disease mapping"). The Jacobian is the ratio of the factors' determinants.
    """
    gaussian, linear, status = chain[0].gaussian, chain[0].linear, chain[0].status[0]
    law, cholesky = gaussian.laws[update.number], choleskys[update.elimination]
    old, size = gaussian.spreads[update.number], len(cholesky.members)
    levels = gaussian.terms[law.term].levels
    new, log_ratio = _propose_spread(law, levels, old, status.corrected > 0, rng)
    if log_ratio == -math.inf:
        return False
    before, after = linear.spare[:size], linear.whitened[:size]
    find_gradient(functions, chain, NO_FUNCTION)
    whiten_gradient(choleskys, chain, update.elimination, before)
    log_determinant, varying = (
        cholesky.log_determinant[0],
        cholesky.root.starts[cholesky.first_varying],
    )
    copy_into(cholesky.saved, cholesky.root.values[varying:])
    log_ratio -= _log_term_prior(chain, law.term)
    gaussian.spreads[update.number], cholesky.stale_from[0] = new, cholesky.first_varying
    log_ratio += _log_term_prior(chain, law.term)
    find_gradient(functions, chain, NO_FUNCTION)
    whiten_gradient(choleskys, chain, update.elimination, after)
    log_ratio += log_determinant - cholesky.log_determinant[0]
    working_change = 0.5 * (dot(after, after) - dot(before, before))

    add_multiple(after, -1.0, before)
    copy_into(linear.start, linear.values)
    add_coloured(choleskys, update.elimination, after, linear.values)
    proposed = log_likelihood(chain, ANEW)
    change = proposed - status.log_likelihood + log_prior_change(chain, linear.start, linear.values)
    if status.corrected or is_wild(chain, change - working_change, working_change):
        log_ratio += change
    else:
        log_ratio += working_change
    status.eta_is_current = math.isfinite(proposed) and accept(rng, log_ratio)
    if status.eta_is_current:
        status.log_likelihood = proposed
        for number in range(chain[0].n_eliminations):
            if number != update.elimination:
                other = choleskys[number]
                other.stale_from[0] = min(other.stale_from[0], other.first_varying)
        return True
    gaussian.spreads[update.number], cholesky.log_determinant[0] = old, log_determinant
    set_precision(chain, law.term)
    copy_into(cholesky.root.values[varying:], cholesky.saved[: len(cholesky.saved) - varying])
    copy_into(linear.values, linear.start)
    return False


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
        variance = 1.0 / (
            levels.values[entry] + linear.precision.values[chain[0].gaussian.diagonal[at]]
        )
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
def _update_levels(functions: Functions, chain: States, number: int, rng: Rng) -> bool:
    """A Metropolis-Hastings step for each coordinate of a slot. They act on separate rows, so one
    pass gives all their likelihood ratios. The result is that of the slot's first coordinate."""
    data, linear, gaussian = chain[0].data, chain[0].linear, chain[0].gaussian
    status, levels, place = chain[0].status[0], gaussian.levels, data.places[number]
    changes, log_ratios = linear.whitened, linear.spare
    if not status.eta_is_current:
        log_likelihood(chain, ANEW)
    _propose_levels(functions, chain, number, rng)
    copy_into(gaussian.eta, data.eta)
    copy_into(gaussian.pointwise, data.pointwise)
    add_slot(chain, number, changes, data.batches[0], data.eta)
    log_likelihood(chain, AS_IT_STANDS)
    for row in range(len(place)):
        log_ratios[place[row]] += data.pointwise[row] - gaussian.pointwise[row]

    intercept = dot(linear.to_intercept, linear.values)
    for entry in range(levels.starts[number], levels.starts[number + 1]):
        at = levels.columns[entry]
        change, own = changes[at], linear.precision.values[gaussian.diagonal[at]]
        pull = row_product(linear.precision, at, linear.values) + 0.5 * own * change
        log_ratio, shift = log_ratios[at] - change * pull, linear.to_intercept[at] * change
        if shift:
            log_ratio += intercept_prior_change(chain, intercept, shift)
        if accept(rng, log_ratio):
            linear.values[at] += change
            intercept += shift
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
def update_term(
    functions: Functions, choleskys: Choleskys, chain: States, update: Any, rng: Rng
) -> bool:
    if update.kind == SPREAD:
        return _update_spread(functions, choleskys, chain, update, rng)
    return _update_levels(functions, chain, update.number, rng)
