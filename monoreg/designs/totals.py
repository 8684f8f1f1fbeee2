"""The law of the total of independent binomial counts, by which a matched set is conditioned.

Conditioning on k cases removes any common factor of the odds, so they are first tilted to make
about k expected. The chance of exactly k is then a Fourier sum of the characteristic function, of
which about a dozen terms matter however large the set is.
"""

from __future__ import annotations

import cmath
import math

from monoreg.compiled import jit
from monoreg.compiled.elementary import fast_log
from monoreg.protocols import Array

_NEGLIGIBLE = 32.0
"""Terms of the sum, and totals that it confuses with k, are below exp(-this)."""
_LARGE_VARIANCE = 100.0
"""From here on, eight cumulants give the chance to a relative error of 1e-8."""


@jit(vectorise=True)
def _moments(odds: Array, trials: Array, factor: float) -> tuple[float, float]:
    mean, variance = 0.0, 0.0
    for row in range(len(odds)):
        against = 1.0 / (1.0 + factor * odds[row])
        expected = trials[row] * factor * odds[row] * against
        mean += expected
        variance += expected * against
    return mean, variance


@jit(vectorise=True)
def tilt(odds: Array, trials: Array, cases: float) -> tuple[float, float, float]:
    """Scale the odds in place. Returns the factor, the mean less `cases`, and the variance."""
    size, mass = 0.0, 0.0
    for row in range(len(odds)):
        size += trials[row]
        mass += trials[row] * odds[row]
    factor = cases / (size - cases) * size / mass
    mean, variance = _moments(odds, trials, factor)
    for _ in range(700):
        if abs(mean - cases) <= 0.1 + 0.25 * math.sqrt(variance):
            break
        factor *= math.exp(min(max((cases - mean) / variance, -1.0), 1.0))
        mean, variance = _moments(odds, trials, factor)
    for row in range(len(odds)):
        odds[row] *= factor
    return factor, mean - cases, variance


@jit
def _nodes(size: float, excess: float, variance: float) -> tuple[float, int]:
    """The step between frequencies, and how many positive ones matter (Bernstein's inequality).
    Their number round the circle is odd, so that no row's factor is 0."""
    enough = 2 * _NEGLIGIBLE / 3 + math.sqrt(2 * _NEGLIGIBLE * variance) + abs(excess)
    half = math.ceil(min(size, enough) / 2)
    step = 2 * math.pi / (2 * half + 1)
    if variance > _NEGLIGIBLE / 2:
        half = min(half, int(2 * math.asin(math.sqrt(_NEGLIGIBLE / 2 / variance)) / step))
    return step, half


@jit
def _characteristic(odds: Array, trials: Array, cases: float, angle: float) -> complex:
    """Of the total less `cases`."""
    turn, product = cmath.rect(1.0, angle), cmath.rect(1.0, -angle * cases)
    for row in range(len(odds)):
        own = (1.0 + odds[row] * turn) * (1.0 / (1.0 + odds[row]))
        product *= own if trials[row] == 1.0 else own ** trials[row]
    return product


@jit(vectorise=True)
def _higher_cumulants(odds: Array, trials: Array) -> tuple[float, ...]:
    """The third to the eighth. They are polynomials in v = p (1 - p), times 1 - 2p if odd."""
    third = fourth = fifth = sixth = seventh = eighth = 0.0
    for row in range(len(odds)):
        against = 1.0 / (1.0 + odds[row])
        v = odds[row] * against * against
        even = trials[row] * v
        odd = even * (2.0 * against - 1.0)
        third += odd
        fourth += even * (1.0 - 6.0 * v)
        fifth += odd * (1.0 - 12.0 * v)
        sixth += even * (1.0 - v * (30.0 - 120.0 * v))
        seventh += odd * (1.0 - v * (60.0 - 360.0 * v))
        eighth += even * (1.0 - v * (126.0 - v * (1680.0 - 5040.0 * v)))
    return third, fourth, fifth, sixth, seventh, eighth


@jit(vectorise=True)
def _log_normaliser(odds: Array, trials: Array) -> float:
    total = 0.0
    for row in range(len(odds)):
        total += trials[row] * fast_log(1.0 + odds[row])
    return total


@jit
def log_arrangements(odds: Array, trials: Array, cases: float, size: float) -> float:
    """The log of the sum, over all choices of `cases` trials, of the product of their odds.
    It overwrites the odds."""
    factor, excess, variance = tilt(odds, trials, cases)
    step, count = _nodes(size, excess, variance)
    cumulants, chance = _higher_cumulants(odds, trials), 1.0
    for node in range(1, count + 1):
        if variance < _LARGE_VARIANCE:
            chance += 2 * _characteristic(odds, trials, cases, node * step).real
            continue
        argument = 1j * node * step
        power = argument * argument / 2
        exponent = excess * argument + variance * power
        for index in range(len(cumulants)):
            power *= argument / (index + 3)
            exponent += cumulants[index] * power
        chance += 2 * cmath.exp(exponent).real
    chance *= step / (2 * math.pi)
    return math.log(chance) + _log_normaliser(odds, trials) - cases * math.log(factor)


@jit
def log_few_arrangements(odds: Array, cases: int) -> float:
    """The same for one trial per row and few cases, by the recursion of Gail, Lubin and Rubinstein,
    "Likelihood calculations for matched case-control studies and survival studies with tied death
    times". Place j takes the sum for j + 1 cases, once its own odds have been read."""
    for row in range(1, len(odds)):
        own, odds[row] = odds[row], 0.0
        for place in range(min(row, cases - 1), 0, -1):
            odds[place] += own * odds[place - 1]
        odds[0] += own
    return math.log(odds[cases - 1])


@jit
def conditional_moments(
    odds: Array, trials: Array, cases: float, means: Array, variances: Array
) -> None:
    """Of each row's count, given the total. It overwrites the odds."""
    _, excess, variance = tilt(odds, trials, cases)
    step, count = _nodes(trials.sum(), excess, variance)
    chance = 0.0
    for row in range(len(odds)):
        means[row] = variances[row] = 0.0
    for node in range(count + 1):
        turn = cmath.rect(1.0, node * step)
        term = _characteristic(odds, trials, cases, node * step) * (2.0 if node else 1.0)
        chance += term.real
        for row in range(len(odds)):
            share = odds[row] * turn / (1.0 + odds[row] * turn)
            means[row] += (term * share).real
            variances[row] += (term * share * share).real
    for row in range(len(odds)):
        one, both = means[row] / chance, variances[row] / chance
        means[row] = trials[row] * one
        variances[row] = means[row] * (1.0 - one + (trials[row] - 1.0) * (both / one - one))
        variances[row] = max(variances[row], 0.0) if one > 0.0 else 0.0
