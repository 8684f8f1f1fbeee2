"""The compiled update of a Gaussian term's SD or correlation."""

from __future__ import annotations

import math
from typing import Any

from monoreg.compiled import accept, as_matrix, copy_into, dot, jit
from monoreg.protocols import Rng
from monoreg.protocols.term import SD_DEGREES

from .conditional import NO_FUNCTION, add_coloured, find_gradient, whiten_gradient
from .posterior import (
    ANEW,
    is_wild,
    log_likelihood,
    log_prior_change,
)
from .sparse import add_multiple, row_product
from .state import Choleskys, Functions, States

# The share of proposals that ignore the current value, and the degrees of freedom of their law.
# The rest are random walks, which find their way out of tails.
_FRESH_SPREADS, _DEGREES = 0.75, 5.0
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
def update_spread(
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
