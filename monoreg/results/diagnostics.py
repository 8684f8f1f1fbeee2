"""Whether the chains have converged."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from monoreg.errors import listing
from monoreg.model import Model
from monoreg.model.predictor import term_values
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Mask

from .mixing import MIN_DRAWS, mcse, rhat_and_ess

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_MCSE = 0.01
POINTS = 9
NOT_CONVERGED = "The chains have not converged, so do not rely on this fit's answers."
_FAR_APART = 1.1
"""An R-hat beyond which the effective sample size says little about the run that is needed."""
_BATCH = 16
"""Quantities that are judged together. More would not stay in the processor's cache."""

_known_errors: WeakKeyDictionary[Samples, dict[str, float]] = WeakKeyDictionary()


@frozen
class Diagnostics:
    """Whether the chains have converged: `rhat` <= 1.01, `ess` >= 400 and `mcse_flat` <= 0.01.

    R-hat is split and rank-normalised, so a single chain is judged by its halves. Each group's own
    random effects are not judged. An indicator with one value in all chains passes. Chains stuck at
    different values fail, as do draws that are not finite and chains of under 8 draws.
    """

    rhat: float
    """The largest, over each function and smooth at nine points, coefficients, SDs, parameters."""
    ess: float
    """The least bulk effective sample size of the same quantities."""
    mcse_flat: float
    """The largest Monte Carlo standard error of Pr(flat), over terms and monotone axes."""
    problems: tuple[str, ...]
    """One sentence per criterion that is not met."""
    sweeps: int = 0
    """Per chain, warm-up included."""
    is_broken: bool = False
    """Whether the chains are stuck or not finite, which no longer run would mend."""

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def warning(self) -> str:
        """What to tell the user of chains that have not converged."""
        return " ".join([NOT_CONVERGED, *self.problems, self.remedy])

    @property
    def remedy(self) -> str:
        """What would help."""
        if self.is_broken:
            return (
                "Look for rows whose density is zero or undefined. For a likelihood or prior of "
                "your own, run the checks in monoreg.testing."
            )
        shortfall = np.max([2 * MIN_ESS / max(self.ess, 1), (self.mcse_flat / MAX_MCSE) ** 2, 2])
        if not (self.sweeps and np.isfinite(shortfall)):
            return "Fit again without draws= and max_sweeps=."
        needed = int(float(f"{2 * min(shortfall, 10) * self.sweeps:.1g}"))
        longer = f"Fit again without draws=, and with max_sweeps={max(needed, 5000)} or more."
        if self.rhat < _FAR_APART or self.sweeps < 1000:
            return longer
        return (
            f"{longer} Chains that still disagree have found different accounts of the data: "
            "look at plot(kind='trace'), and try fewer axes in one term or, for a curve that the "
            "data fix to many digits, prior='increments'."
        )


def diagnose(problem: Problem, samples: Samples) -> Diagnostics:
    if samples.shape[1] < MIN_DRAWS:
        return _undecided(f"Convergence cannot be judged from fewer than {MIN_DRAWS} draws.")
    watched = dict(_watched(problem, samples))
    if broken := [name for name, draws in watched.items() if not np.isfinite(draws).all()]:
        return _undecided(f"Some draws of {listing(broken)} are not finite.", is_broken=True)
    if not np.ptp(samples.coefficients[..., 0]):
        return _undecided("The intercept never moved.", is_broken=True)

    # A constant, such as a parameter that is held fixed, has nothing to converge to.
    names = [name for name, draws in watched.items() if np.ptp(draws)]
    batches = (names[first : first + _BATCH] for first in range(0, len(names), _BATCH))
    rhats, sizes = np.hstack([rhat_and_ess(np.array([watched[n] for n in b])) for b in batches])
    errors = _flat_errors(problem, samples)
    rhat, ess, error = rhats.max(), sizes.min(), np.max([0.0, *errors.values()])

    problems = []  # each test is written so that NaN fails it
    if not rhat <= MAX_RHAT:
        problems.append(f"R-hat is {rhat:.4f} for {names[rhats.argmax()]}, above {MAX_RHAT}.")
    if not ess >= MIN_ESS:
        problems.append(
            f"The effective sample size is {np.floor(ess):.0f} for {names[sizes.argmin()]}, "
            f"below {MIN_ESS}."
        )
    if not error <= MAX_MCSE:
        worst = list(errors)[np.argmax(list(errors.values()))]
        problems.append(
            f"The Monte Carlo error of Pr(flat) is {error:.4f} for {worst}, above {MAX_MCSE}."
        )
    return Diagnostics(float(rhat), float(ess), float(error), tuple(problems))


def worst_of(tables: list[Diagnostics]) -> Diagnostics:
    """Of the fits to imputed tables, whose posteriors differ and must be judged apart."""
    problems = [
        f"In imputed table {number}: {problem}"
        for number, each in enumerate(tables, start=1)
        for problem in each.problems
    ]
    rhat, ess, error = np.array([(each.rhat, each.ess, each.mcse_flat) for each in tables]).T
    worst = float(rhat.max()), float(ess.min()), float(error.max())
    return Diagnostics(*worst, tuple(problems[:3]), is_broken=any(t.is_broken for t in tables))


def flat_error(problem: Problem, samples: Samples) -> float:
    """`Diagnostics.mcse_flat` alone."""
    return max(_flat_errors(problem, samples).values(), default=0.0)


def _flat_errors(problem: Problem, samples: Samples) -> dict[str, float]:
    """Kept, since a run asks for them before it asks for all diagnostics."""
    if samples not in _known_errors:
        _known_errors[samples] = {name: mcse(flat) for name, flat in _flatness(problem, samples)}
    return _known_errors[samples]


def watched_positions(model: Model, term: int) -> Array:
    """Up to nine of a term's observed positions, low to high, whatever the order of the rows."""
    domain, placement = model.terms[term].domain, model.design.placements[term]
    observed = placement.positions[:, placement.active]
    height = np.sqrt(np.arange(2, 2 + domain.n_axes)) @ observed  # uneven weights break ties
    positions = observed[:, [np.argmax(height == level) for level in _spread(np.unique(height))]]
    for axis in np.flatnonzero(domain.clocks):
        positions[axis] = _spread(domain.knots[axis])
    return np.unique(positions, axis=1)


def _spread(values: NDArray[Any]) -> NDArray[Any]:
    return values[np.linspace(0, len(values) - 1, POINTS).round().astype(int)]


def _watched(problem: Problem, samples: Samples) -> Iterator[tuple[str, Array]]:
    model, intercept = problem.model, samples.coefficients[..., 0]
    yield "the intercept", intercept
    for index, term in enumerate(model.terms):
        positions = watched_positions(model, index)
        positions = positions[:, positions.any(axis=0)]  # at the origin it is the intercept
        values = term_values(problem, index, samples.functions[index], positions)
        for point, column in enumerate(values.T, start=1):
            if column.any():
                name = f"{term.name} at point {point} of {positions.shape[1]}"
                yield name, intercept + column.reshape(samples.shape)
    beta = samples.coefficients[..., 1:] @ model.encoder.standardization.mapping
    for index, name in enumerate(model.listed_coefficients):
        yield f"the coefficient of {name}", beta[..., index]
    yield from _spreads(model, samples)
    yield from _smooths(model, samples)
    for index, name in enumerate(model.likelihood.parameter_names):
        yield f"the parameter {name}", samples.parameters[..., index]


def _spreads(model: Model, samples: Samples) -> Iterator[tuple[str, Array]]:
    labels = [term.labels for term in model.encoder.random_effects]
    labels += [[smooth.spec.label] for smooth in model.encoder.smooths]
    for term, own, draws in zip(model.gaussian_terms, labels, samples.spreads, strict=True):
        names = [f"the SD of {label}" for label in own]
        names += [f"the correlation of {own[j]} and {own[i]}" for i, j in term.pairs]
        yield from zip(names, np.moveaxis(draws, -1, 0), strict=True)


def _smooths(model: Model, samples: Samples) -> Iterator[tuple[str, Array]]:
    """Smooths share their levels and lines with the covariates, so those are all added up."""
    first = len(model.encoder.random_effects)
    for number, smooth in enumerate(model.encoder.smooths, first):
        place, multiplier = model.design.effects[number]
        along = np.argsort((place * multiplier).sum(axis=0), kind="stable")
        design = model.design.take(_spread(along))
        total = samples.coefficients[..., :1] + samples.coefficients[..., 1:] @ design.covariates
        for slots, effects in zip(design.effects[first:], samples.effects[first:], strict=True):
            total += slots.apply(effects)
        for point in range(POINTS):
            yield f"{smooth.spec.label} at point {point + 1} of {POINTS}", total[..., point]


def flat_axes(problem: Problem, samples: Samples, term: int) -> dict[int, Mask]:
    """For each monotone axis of a term, by number, the (chain, draw) at which it has no effect."""
    prior, domain = problem.priors[term], problem.model.terms[term].domain
    draws = samples.functions[term]
    return {
        axis: prior.is_flat(domain, draws, {axis: (0.0, 1.0)}).reshape(samples.shape)
        for axis, monotone in enumerate(domain.monotone)
        if monotone
    }


def _flatness(problem: Problem, samples: Samples) -> Iterator[tuple[str, Mask]]:
    for index, term in enumerate(problem.model.terms):
        flat = flat_axes(problem, samples, index)
        if len(flat) > 1:
            for axis, draws in flat.items():
                yield f"{term.axes[axis].column} in {term.name}", draws
        if flat:
            yield term.name, np.logical_and.reduce(list(flat.values()))


def _undecided(reason: str, is_broken: bool = False) -> Diagnostics:
    return Diagnostics(np.nan, np.nan, np.nan, (reason,), is_broken=is_broken)
