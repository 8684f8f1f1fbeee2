"""What was observed in groups of rows, with its interval, beside what the fit expects there.

A risk gets Wilson's interval, a rate Garwood's and a mean Student's. Where rows may scatter more
than their law alone says, as litters do, the intervals widen by the design effect.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from attrs import frozen

from monoreg.formula.rows import new_rows
from monoreg.model import Model
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Indices
from monoreg.protocols.link import link_of
from monoreg.results.result import Result
from monoreg.survival.fitted import expected_counts
from monoreg.survival.times import follow_up, middle_exit

from .arrays import n_draws, parameters, slices, spread
from .exposures import has_exposure
from .groups import unseen_sd
from .quantities import mean_over_groups
from .times import is_survival

Family = Literal["risk", "rate", "mean"]

_DRAWS, _COSTLY_DRAWS, _FEWEST_DRAWS, _BUDGET = 1000, 48, 16, 4_000_000
_BORROWED = 4
"""The degrees of freedom with which the design effect of all groups steadies that of each."""


def family_of(model: Model) -> Family:
    likelihood = model.likelihood
    if is_survival(model) or (has_exposure(model) and not (model.response.y % 1).any()):
        return "rate"
    return "risk" if likelihood.effect.is_probability or likelihood.categories else "mean"


def denominators(model: Model) -> Array:
    """Each row's trials, time at risk or measurements, before any weights."""
    response = model.response
    if is_survival(model):
        return middle_exit(response) - follow_up(response)[0]
    if family_of(model) == "rate":
        return np.exp(model.design.offset)
    sizes = (each for each in (response.trials, response.n) if each is not None)
    return next(sizes, np.ones(len(response.y)))


class Pooled(NamedTuple):
    """For each group of rows, a risk, rate or mean."""

    observed: Array
    lower: Array
    upper: Array
    fitted: Array
    residual: Array
    """Observed less fitted, in standard errors."""


@frozen(eq=False)
class Observed:
    model: Model
    sizes: Array
    outcomes: Array
    """Totals, in the shape (rows, categories), with one column for an outcome that has none.
    Measurements are on the link scale."""
    expected: Array
    """The posterior mean of the same."""
    variances: Array | None
    """Of one measurement, if the likelihood gives that."""

    @classmethod
    def of(cls, result: Result) -> Observed:
        model, response = result.model, result.model.response
        measured = model.likelihood.measurements(response)
        means, variances = _expectations(result, on_link_scale=measured is not None)
        sizes, totals = denominators(model), response.y[:, None]
        if response.se is not None:
            sizes, variances = response.se**-2, np.ones(len(sizes))
        if model.likelihood.categories:
            totals = (totals == np.arange(means.shape[1])).astype(float)
        elif family_of(model) == "mean":
            totals = (sizes * (response.y if measured is None else measured.mean))[:, None]
        expected = means if family_of(model) == "rate" else means * sizes[:, None]
        return cls(model, sizes, totals, expected, variances)

    @property
    def is_geometric(self) -> bool:
        """Whether measurements are pooled as their logs."""
        likelihood = self.model.likelihood
        is_measured = likelihood.measurements(self.model.response) is not None
        return is_measured and link_of(likelihood) == "log"

    @cached_property
    def repeats(self) -> Array:
        """With sampling weights that add up to Kish's sample size. A fit scales them further, by
        a design effect that need not hold in a group."""
        response = self.model.response
        if response.sampling_weights is None:
            return response.repeats
        return response.repeats / np.average(response.sampling_weights, weights=response.repeats)

    def pooled(self, groups: Indices, count: int, category: int = 0, level: float = 0.95) -> Pooled:
        """`groups` numbers the rows' groups from 0 to `count`. An empty one gets NaN."""
        from scipy import special

        model, tail = self.model, (1 + level) / 2
        family, z = family_of(model), special.ndtri(tail)

        def total(amounts: Array) -> Any:
            return np.bincount(groups, self.repeats * amounts, count)

        size, misfit = total(self.sizes), self.outcomes[:, category] - self.expected[:, category]
        with np.errstate(all="ignore"):
            seen = total(self.outcomes[:, category]) / size
            fitted = total(self.expected[:, category]) / size
            misfit -= self.sizes * np.nan_to_num(seen - fitted)[groups]
            if family == "mean":
                variance, freedom = self._scatter(groups, count, misfit)
            else:
                variance = seen * (1 - seen) if family == "risk" else seen
            size /= self._design_effects(groups, count, misfit, size * variance)
            if family == "risk":
                pull, variance = z**2 / size, fitted * (1 - fitted)
                half = np.sqrt(pull * seen * (1 - seen) + pull**2 / 4)
                ends = (seen + pull / 2 + np.array([-half, half])) / (1 + pull)
                ends = np.array([ends[0].clip(0, seen), ends[1].clip(seen, 1)])
            elif family == "rate":
                lower = np.where(seen > 0, special.gammaincinv(seen * size, 1 - tail), 0.0)
                ends = np.array([lower, special.gammaincinv(seen * size + 1, tail)]) / size
                variance = fitted
            else:
                half = special.stdtrit(freedom, tail) * np.sqrt(variance / size)
                ends = seen + np.array([-half, half])
                if self.variances is not None:
                    variance = total(self.sizes * self.variances) / total(self.sizes)
            residual = (seen - fitted) / np.sqrt(variance / size)
            figures = np.array([seen, *ends, fitted])
            seen, lower, upper, fitted = np.exp(figures) if self.is_geometric else figures
        return Pooled(seen, lower, upper, fitted, residual)

    def beside(self, drawn: Array, seen: Array, fitted: Array) -> Array:
        """Values that depart from those of a curve as observed values depart from fitted ones."""
        family = family_of(self.model)
        with np.errstate(divide="ignore", invalid="ignore"):
            if family == "risk":
                cases = drawn * seen / fitted
                return cases / (cases + (1 - drawn) * (1 - seen) / (1 - fitted))
            if family == "rate" or link_of(self.model.likelihood) == "log":
                return drawn * seen / fitted
        return drawn + seen - fitted

    def _scatter(self, groups: Indices, count: int, misfit: Array) -> tuple[Array, Array]:
        """The variance of one measurement in each group, and its degrees of freedom."""
        response = self.model.response
        if response.se is not None:
            return np.ones(count), np.full(count, np.inf)
        measured = self.model.likelihood.measurements(response)
        squares = misfit**2 / self.sizes + (0 if measured is None else measured.squares)
        size = np.bincount(groups, response.copies * self.sizes, count)
        weight = np.bincount(groups, self.repeats * self.sizes, count)
        mean_square = np.bincount(groups, self.repeats * squares, count) / weight
        return mean_square * size / (size - 1), (size - 1).astype(float)

    def _design_effects(self, groups: Indices, count: int, misfit: Array, nominal: Array) -> Array:
        """The variance of each group's total between its clusters or rows, over the nominal one."""
        model, response = self.model, self.model.response
        clusters = response.clusters
        if clusters is None and model.encoder.random_effects:
            clusters = model.encoder.random_effects[0].places(
                new_rows(model.data, model.predictors(), model.encoder.memory)
            )
        is_free = model.likelihood.parameter_names and not is_survival(model)
        is_dispersed = bool(is_free) and family_of(model) != "mean"
        if clusters is None and response.sampling_weights is None and not is_dispersed:
            return np.ones(count)
        amounts, copies = misfit * self.repeats, response.copies
        if clusters is not None:
            cells, cell_of = np.unique(
                clusters.astype(np.int64) * count + groups, return_inverse=True
            )
            groups, amounts = cells % count, np.bincount(cell_of, amounts).astype(float)
            copies = np.ones(len(cells))
        units = np.bincount(groups, copies, count)
        effects = np.bincount(groups, amounts**2 / copies, count) * units / (units - 1) / nominal
        is_known = np.isfinite(effects) & (units > 1) & (nominal > 0)
        if not is_known.any():
            return np.ones(count)
        effects, freedom = np.where(is_known, effects, 0), np.where(is_known, units - 1, 0)
        common = np.average(effects, weights=freedom)
        return np.maximum((freedom * effects + _BORROWED * common) / (freedom + _BORROWED), 1)


def _expectations(result: Result, on_link_scale: bool) -> tuple[Array, Array | None]:
    """Each row's posterior mean, as (rows, categories), and any variance of one measurement."""
    model, rows = result.model, len(result.model.data)
    most = _COSTLY_DRAWS if model.response.clocked else _DRAWS
    budget = _BUDGET // (10 if model.encoder.random_effects else 1)
    which = spread(n_draws(result), max(_FEWEST_DRAWS, min(most, budget // rows)))
    total, squares = np.zeros((rows, len(model.likelihood.categories) or 1)), np.zeros(rows)
    # A group's own effect would hide how its rows depart from the curve.
    design = model.design_for(groups="none") if model.encoder.random_effects else model.design
    for draws in (which[part] for part in slices(len(which), 2**18 // rows)):
        if is_survival(model):
            means = expected_counts(result, design, draws)
        else:
            means = eta = linear_predictor(result.problem, result.samples, design, draws)
            between = unseen_sd(result, design, draws) if design.unseen else None
            if not on_link_scale:
                means = mean_over_groups(result, eta, between, draws)
            elif (
                sd := model.likelihood.sd(model.response, eta, parameters(result, draws))
            ) is not None:
                squares += np.broadcast_to(
                    sd**2 + (0 if between is None else between**2), eta.shape
                ).sum(0)
        total += means.sum(axis=0).reshape(total.shape)
    return total / len(which), squares / len(which) if squares.any() else None
