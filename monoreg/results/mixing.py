"""R-hat, effective sample sizes and Monte Carlo errors, for many quantities at once.

They are those of Vehtari and others, "Rank-normalization, folding, and localization: an improved
R-hat for assessing convergence of MCMC", and the tests hold them to ArviZ's. ArviZ takes one
quantity at a time, and importing it would be a third of a short command's time.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from monoreg.protocols import Array

MIN_DRAWS = 8
"""Per chain, which leaves four in each half."""


def mcse(indicator: ArrayLike) -> float:
    """The Monte Carlo standard error of the mean of a (chain, draw) array.

    It is 0 if all draws agree, large if chains are stuck at different values, and NaN if there
    are too few draws to tell.
    """
    draws = np.asarray(indicator, dtype=float)
    if draws.shape[-1] < MIN_DRAWS:
        return np.nan
    if not np.ptp(draws):
        return 0.0
    return float(draws.std(ddof=1) / np.sqrt(_ess(_halves(draws[None]))[0]))


def rhat_and_ess(draws: Array) -> tuple[Array, Array]:
    """Rank-normalised split R-hat and bulk ESS of an array (quantity, chain, draw).

    A single chain is judged by its two halves.
    """
    halves = _halves(draws)
    scores, medians = _normal_scores(halves)
    folded, _ = _normal_scores(np.abs(halves - medians[:, None, None]))
    bulk, tails = _rhat(scores), _rhat(folded)
    # Folding can turn two values into one, which says nothing about the tails.
    return np.where(tails > bulk, tails, bulk), _ess(scores)


def _halves(draws: Array) -> Array:
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _rhat(draws: Array) -> Array:
    length, means = draws.shape[-1], draws.mean(axis=-1)
    centred = draws - means[..., None]
    within = np.vecdot(centred, centred).mean(axis=-1) / (length - 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # stuck chains have no variance
        return np.sqrt(means.var(axis=-1, ddof=1) / within + (length - 1) / length)


def _ess(draws: Array) -> Array:
    """By Geyer's initial monotone sequence: lags count in pairs, while those sum to more than 0."""
    size, length = draws[0].size, draws.shape[-1]
    correlations = _autocorrelations(draws)[:, : (length - 1) // 2 * 2]
    even = correlations[:, ::2]
    pairs = even + correlations[:, 1::2]
    counted = np.logical_and.accumulate(pairs > 0, axis=1)
    counted[:, -1] = False
    time = 2 * np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=counted) - 1
    # The next even lag steadies the estimate for antithetic chains.
    following = np.arange(len(draws)), counted.sum(axis=1)
    time += np.where(pairs[following] >= 0, even[following], even[following].clip(min=0))
    return size / np.maximum(time, 1 / math.log10(size))


def _autocorrelations(draws: Array) -> Array:
    """Shape (quantity, lag). Differences between the chains count as correlation."""
    length, means = draws.shape[-1], draws.mean(axis=-1, keepdims=True)
    padded = 1 << (2 * length - 1).bit_length()
    spectra = np.fft.rfft(draws - means, padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    covariances = np.fft.irfft(power, padded)[:, :length] / length
    within = covariances[:, :1]
    with np.errstate(divide="ignore", invalid="ignore"):
        found = 1 - (within * length / (length - 1) - covariances) / (within + means.var(1, ddof=1))
    found[:, 0] = 1
    return np.nan_to_num(found)  # 0 / 0, if the only draw that differs is in neither half


def _normal_scores(draws: Array) -> tuple[Array, Array]:
    """Blom's scores of each quantity's mid-ranks, and each quantity's median."""
    rows = draws.reshape(len(draws), -1)
    size = rows.shape[1]
    scores, medians, table = np.empty(rows.shape), np.empty(len(rows)), _score_table(size)
    for index, row in enumerate(rows):
        order = row.argsort()
        ordered = row[order]
        medians[index] = (ordered[(size - 1) // 2] + ordered[size // 2]) / 2
        ties = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        scores[index][order] = np.repeat(table[ties[:-1] + ties[1:] - 1], ties[1:] - ties[:-1])
    return scores.reshape(draws.shape), medians


@lru_cache(maxsize=8)
def _score_table(size: int) -> Array:
    """The scores of the ranks 1, 1.5, 2, ..., size."""
    from scipy.special import ndtri

    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
