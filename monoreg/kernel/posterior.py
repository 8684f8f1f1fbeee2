"""Compiled pieces of the exact posterior."""

from __future__ import annotations

import math

import numpy as np

from monoreg.compiled import accept, as_matrix, copy_into, jit, total
from monoreg.compiled.pointers import call_back, call_evaluate, call_log_likelihood
from monoreg.protocols import Array, Rng

from .sparse import Places, add_multiple, row_product
from .state import Functions, States
from .tuning import WILD_MISFIT, WILD_SHARE

# NumPy's scalars, since numba would compile a function again for each literal argument.
ANEW, AS_IT_STANDS = np.True_, np.False_


@jit
def evaluate_function(functions: Functions, chain: States, number: int) -> None:
    """Bring `values` up to date with the draw."""
    function, status = functions[number], chain[0].status[0]
    block, values = function.block, function.values
    if function.evaluate < 0:
        call_back(chain[0].trampoline, (-function.evaluate,))
    else:
        draw = block.draw[: block.control[0].length]
        call_evaluate(function.evaluate, (draw, block.settings, function.sites, values))
    origin = values[0]
    for site in range(len(values)):
        values[site] -= origin
    status.revisions += 1
    function.revision[0] = status.revisions


@jit(vectorise=True)
def _add_at(out: Array, factor: float, values: Array, place: Places, multiplier: Array) -> None:
    if len(multiplier):
        for row in range(len(out)):
            out[row] += factor * multiplier[row] * values[place[row]]
    else:
        for row in range(len(out)):
            out[row] += factor * values[place[row]]


@jit
def add_slot(chain: States, number: int, values: Array, start: int, out: Array) -> None:
    """What one slot adds to the rows from `start` on."""
    data = chain[0].data
    slot, multiplier = data.slots[number], out[:0]
    if slot.multiplier >= 0:
        multiplier = data.multipliers[slot.multiplier][start:]
    _add_at(out, slot.factor, values, data.places[number][start:], multiplier)


@jit(vectorise=True)
def _add_four(out: Array, factors: Array, rows: Array, start: int) -> None:
    """Four covariates at once, which spares three trips through `out`."""
    first, second, third, fourth = (
        rows[0, start:],
        rows[1, start:],
        rows[2, start:],
        rows[3, start:],
    )
    a, b, c, d = factors[0], factors[1], factors[2], factors[3]
    for row in range(len(out)):
        out[row] += a * first[row] + b * second[row] + c * third[row] + d * fourth[row]


@jit
def _predict(chain: States, start: int, eta: Array) -> None:
    """The predictor of the rows from `start` on."""
    data, linear = chain[0].data, chain[0].linear
    intercept, slopes = linear.values[linear.intercept], linear.values[linear.intercept + 1 :]
    for row in range(len(eta)):
        eta[row] = intercept
    if len(data.offset):
        add_multiple(eta, 1.0, data.offset[start:])
    in_fours = len(slopes) - len(slopes) % 4
    for index in range(0, in_fours, 4):
        _add_four(eta, slopes[index:], data.dense[index:], start)
    for index in range(in_fours, len(slopes)):
        add_multiple(eta, slopes[index], data.dense[index][start:])
    for number in range(len(data.slots)):
        add_slot(chain, number, data.values, start, eta)


@jit
def compute_predictor(chain: States) -> None:
    """Fill a whole `eta`."""
    eta, batches = chain[0].data.eta, chain[0].data.batches
    for batch in range(len(batches) - 1):
        _predict(chain, batches[batch], eta[batches[batch] : batches[batch + 1]])


@jit
def log_likelihood(chain: States, predict: bool) -> float:
    """With the predictor computed `ANEW`, or at a whole `eta` `AS_IT_STANDS`.

    Each batch of rows goes from predictor to sum while it is in the processor's nearest cache.
    """
    data, result = chain[0].data, 0.0
    if data.log_likelihood < 0:
        if predict:
            compute_predictor(chain)
        return call_back(chain[0].trampoline, (-data.log_likelihood,))
    settings = chain[0].parameters if len(chain[0].parameters) else data.constants
    n_statistics, n_rows = data.statistics.shape
    for batch in range(len(data.batches) - 1):
        start = data.batches[batch]
        count = data.batches[batch + 1] - start
        eta = data.eta[start * (len(data.eta) == n_rows) :][:count]
        out = data.pointwise[start * (len(data.pointwise) == n_rows) :][:count]
        if predict:
            _predict(chain, start, eta)
        statistics = data.statistics
        if count < n_rows:
            statistics = as_matrix(data.scratch, n_statistics, count)
            for index in range(n_statistics):
                copy_into(statistics[index], data.statistics[index][start : start + count])
        call_log_likelihood(data.log_likelihood, (statistics, settings, eta, out))
        result += total(out)
    return result


@jit
def intercept_prior_change(chain: States, old: float, change: float) -> float:
    """As a difference, it keeps its digits when the intercept is huge."""
    linear, exponential, quadratic = chain[0].linear.intercept_prior
    result = change * (linear - quadratic * (old + 0.5 * change))
    if exponential > 0.0:
        result -= exponential * (math.exp(old + change) - math.exp(old))
    return result


@jit
def log_prior_change(chain: States, old: Array, new: Array) -> float:
    """Of the coordinates, at the current spreads."""
    linear = chain[0].linear
    sums, intercept, change, result = linear.work, 0.0, 0.0, 0.0
    for at in range(len(old)):
        sums[at] = new[at] + old[at]
        intercept += linear.to_intercept[at] * old[at]
        change += linear.to_intercept[at] * (new[at] - old[at])
    for at in range(len(old)):
        result -= 0.5 * (new[at] - old[at]) * row_product(linear.precision, at, sums)
    return result + intercept_prior_change(chain, intercept, change)


@jit
def is_wild(chain: States, misfit: float, working_change: float) -> bool:
    """Whether the exact posterior falls so far short of the working one that even early warm-up
    must refuse a proposal. That happens where the working likelihood has next to no curvature."""
    noise = WILD_MISFIT + 4.0 * math.sqrt(len(chain[0].linear.values))
    return not misfit > -noise - WILD_SHARE * abs(working_change)


@jit
def is_accepted(chain: States, misfit: float, working_change: float, rng: Rng) -> bool:
    """The exact correction of a stretch, which early warm-up leaves out."""
    if chain[0].status[0].corrected:
        return accept(rng, misfit)
    return not is_wild(chain, misfit, working_change)
