"""Tests on independent replicates, with error rates that hold at any sample size.

Most rest on one bound. If the d_i are independent and each is as likely as its negative, then
Pr(|sum d| > t sqrt(sum d^2)) <= 2 exp(-t^2 / 2), by Hoeffding's inequality for their signs.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from monoreg.protocols import Array, Mask

FALSE_ALARM = 1e-6
"""For each family of comparisons. A check makes at most a few hundred families."""

Features = Mapping[str, Array]
"""Numbers that describe a state, by name, with one value per replicate."""

LUCK = 1.28
"""A score falls short of its expectation by more than this once in ten times."""

_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


class CheckFailure(AssertionError):
    """A component does not do what its protocol promises."""


def require(holds: object, message: str) -> None:
    if not holds:
        raise CheckFailure(message)


def critical(comparisons: int) -> float:
    """The most standard errors that chance explains."""
    return math.sqrt(2 * math.log(2 * max(comparisons, 1) / FALSE_ALARM))


def is_plausible(count: ArrayLike, trials: int, probability: ArrayLike) -> bool:
    """Whether binomial counts fit their probabilities, by Chernoff's bound."""
    from scipy.special import rel_entr

    share, expected = np.divide(count, trials), np.clip(probability, 1e-9, 1 - 1e-9)
    divergence = rel_entr(share, expected) + rel_entr(1 - share, 1 - expected)
    return bool(np.all(2 * trials * divergence <= critical(share.size) ** 2))


def require_share(stated: float | None, holds: Mask, what: str) -> None:
    if stated is not None:
        require(
            0 <= stated <= 1 + 1e-9 and is_plausible(holds.sum(), len(holds), stated),
            f"{what} is {stated:.3f}, but the share among {len(holds):,} draws is "
            f"{holds.mean():.3f}.",
        )


def paired(before: Features, after: Features) -> Array:
    """Shape (2, replicates, features). A change by rounding alone counts as none."""
    old, new = (np.nan_to_num(np.array([*side.values()], float).T) for side in (before, after))
    return np.array([old, np.where(np.isclose(new, old, rtol=1e-9, atol=1e-9), old, new)])


def require_same_law(before: Features, after: Features, fault: str) -> tuple[int, float, str]:
    """Every event must be entered as often as it is left (McNemar's test).

    The events are that a feature exceeds one of its quantiles, and all pairs of those. Returns
    the test's size and power, as `Passed` has them.
    """
    values, events, columns = paired(before, after), [], []
    for name, both in zip(before, np.moveaxis(values, -1, 0), strict=True):
        for cut in np.unique(np.quantile(both, _QUANTILES, method="lower")):
            events.append(f"{name} is above {cut:.3g}")
            columns.append(both > cut)
    old, new = np.moveaxis(np.array(columns, float), 0, -1)
    held, holds, stayed = (side.T @ side for side in (old, new, old * new))
    crossings = np.maximum(held + holds - 2 * stayed, 1)
    scores = np.abs(holds - held) / np.sqrt(crossings)
    limit = critical(len(events) * (len(events) + 1) // 2)
    if scores.max() <= limit:
        # If an event's odds are off by the share e, it gains e / 2 of its crossings.
        best = crossings.diagonal().argmax()
        error = math.expm1(2 * (limit + LUCK) / math.sqrt(crossings[best, best]))
        return len(old), error, f"the odds that {events[best]}"
    if scores.diagonal().max() > limit:  # one event is easier to read about than two
        scores = np.diag(scores.diagonal())
    worst = np.unravel_index(scores.argmax(), scores.shape)
    event = " and ".join(dict.fromkeys(events[index] for index in worst))
    raise CheckFailure(
        f"{fault}: the share of states in which {event} went from {held[worst] / len(old):.3f} "
        f"to {holds[worst] / len(old):.3f}, which is {scores[worst]:.0f} standard errors."
    )


def require_reversible(before: Features, after: Features, fault: str) -> None:
    """A pair of states must be as likely in one order as in the other.

    So the change in a feature's rank has no preferred sign, whatever any feature's midpoint is.
    """
    from scipy.stats import rankdata

    values, names = paired(before, after), list(before)
    ranks = rankdata(values.reshape(-1, len(names)), axis=0).reshape(values.shape)
    old, new = ranks - ranks.mean(axis=(0, 1))
    # The root lets small steps count, which a wrong proposal density may affect most.
    change = np.sign(new - old) * np.sqrt(np.abs(new - old))
    context = np.column_stack([np.ones(len(old)), old + new])
    scores = change.T @ context / np.sqrt(np.maximum(change.T**2 @ context**2, 1e-300))
    limit = critical(scores.size)
    if np.abs(scores).max() <= limit:
        return
    if np.abs(scores[:, 0]).max() > limit:
        scores = scores[:, :1]
    changed, given = np.unravel_index(np.abs(scores).argmax(), scores.shape)
    score = scores[changed, given]
    tendency = "rise" if score > 0 else "fall"
    where = f" where {names[given - 1]} is high, or the reverse where it is low" if given else ""
    raise CheckFailure(
        f"{fault}: {names[changed]} tends to {tendency}{where}, "
        f"by {abs(score):.0f} standard errors."
    )


def has_moved(before: Features, after: Features) -> bool:
    return bool(np.not_equal(*paired(before, after)).any())


def require_movement(before: Features, after: Features, who: str) -> None:
    tries = len(next(iter(before.values())))
    require(has_moved(before, after), f"{who} never changed the state in {tries:,} tries.")
