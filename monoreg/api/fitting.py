"""`fit`: from a formula and a table to a posterior."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from typing import Any

from numpy.typing import ArrayLike

from monoreg.errors import InputError, suggestion
from monoreg.intercepts import Normal
from monoreg.kernel.sampler import Sampler
from monoreg.model import Model, Term, build_model
from monoreg.model.problem import Problem
from monoreg.protocols import FunctionPrior, InterceptPrior, Likelihood
from monoreg.protocols.prior import require_shapes
from monoreg.registry import registry
from monoreg.threads import single_threaded_blas

from .defaults import allowing_overdispersion, evident_likelihood, function_unit
from .fit import Fit
from .progress import progress_bar
from .running import run
from .targets import target_of

MOST_CHAINS, MOST_DRAWS = 64, 10_000_000
_MANY_ROWS = 2000
# Default priors, in the likelihood's unit.
_INTERCEPT_SD, _COEFFICIENT_SD = 10.0, 5.0
_IDLE_INTERCEPT_SD = 0.01
"""Matched sets ignore the intercept. A wide one would hide whether the functions have converged."""

PriorChoice = str | FunctionPrior | None
DesignColumn = str | ArrayLike | None
"""A column's name, or a value for each row."""


def fit(
    formula: str,
    data: Any,
    *,
    likelihood: str | Likelihood | None = None,
    frequency: DesignColumn = None,
    sampling_weights: DesignColumn = None,
    cluster: DesignColumn = None,
    id: DesignColumn = None,
    prior: PriorChoice | Mapping[str, PriorChoice] = None,
    intercept: InterceptPrior | None = None,
    moves: Any = None,
    chains: int = 4,
    draws: int | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    prior_only: bool = False,
    max_sweeps: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a monotonic regression.

    Args:
        formula: Such as `"deaths ~ mono(dose) + C(sex) + offset(log(years))"`.
        data: A pandas or polars table, or a dict of arrays. A list of imputed tables gives one
            pooled fit.
        likelihood: A name or an instance. `Surv()`, `prop()` and two-valued outcomes need none.
        frequency: The column of whole numbers that says for how many equal rows each row stands.
            It and the next three also take a value for each row.
        sampling_weights: The column of survey or inverse-probability weights, on any scale.
        cluster: The column of the units that were sampled. Intervals allow for them.
        id: The column that says whose start-stop rows are whose. They may not overlap.
        prior: A name or an instance, or a dict of them by term or column. The default is
            "ramps", or "changepoints" for a term with a `free` or `clock` axis.
        intercept: A `Normal` or `LogGamma` prior, at the low-risk end of each axis and at mean
            covariates.
        moves: Names or instances, alone or paired with weights. They replace the default moves
            of the parts that they apply to.
        chains: The number of chains.
        draws: Kept draws per chain. By default the chains run until they have converged.
        seed: Fixes the result, whatever `n_jobs` is.
        n_jobs: The number of threads. None or -1 uses all cores.
        prior_only: Leave the likelihood out.
        max_sweeps: Per chain, where thinning stops growing and the wait for convergence ends.
            The default is about two CPU minutes' worth in all, from 5,000 to 400,000.
        progress: Show a bar on long work. By default, only in a terminal or a notebook.
    """
    problem = prepare(
        formula,
        data,
        likelihood=likelihood,
        frequency=frequency,
        sampling_weights=sampling_weights,
        cluster=cluster,
        id=id,
        prior=prior,
        intercept=intercept,
        prior_only=prior_only,
    )
    return sample(
        problem,
        moves=moves,
        chains=chains,
        draws=draws,
        seed=seed,
        n_jobs=n_jobs,
        max_sweeps=max_sweeps,
        progress=progress,
    )


def prepare(
    formula: str,
    data: Any,
    *,
    likelihood: str | Likelihood | None = None,
    frequency: DesignColumn = None,
    sampling_weights: DesignColumn = None,
    cluster: DesignColumn = None,
    id: DesignColumn = None,
    prior: PriorChoice | Mapping[str, PriorChoice] = None,
    intercept: InterceptPrior | None = None,
    prior_only: bool = False,
) -> Problem:
    """Check the input and resolve every prior, without sampling."""
    chosen = (
        evident_likelihood if likelihood is None else registry().create("likelihood", likelihood)
    )
    model = build_model(
        formula,
        data,
        chosen,
        frequency=frequency,
        sampling_weights=sampling_weights,
        cluster=cluster,
        id=id,
    )
    if likelihood is None:
        model = allowing_overdispersion(model)
    location, unit = model.link_scale
    if model.response.is_conditional:
        if intercept is not None:
            raise InputError("Each set of strata() has its own level, so leave out intercept=.")
        intercept = Normal(0.0, _IDLE_INTERCEPT_SD)
    elif intercept is None:
        intercept = Normal(float(location), _INTERCEPT_SD * float(unit))
    elif InterceptPrior not in type(intercept).__mro__:
        raise InputError(
            f"intercept= takes Normal or LogGamma from monoreg.priors, not {intercept!r}."
        )
    of_functions, coefficient_sd = function_unit(model, unit), _COEFFICIENT_SD * float(unit)
    priors = tuple(
        _prior(term, choice, of_functions)
        for term, choice in zip(model.terms, _prior_choices(model, prior), strict=True)
    )
    return Problem(model, priors, intercept, of_functions, coefficient_sd, bool(prior_only))


def sample(
    problem: Problem,
    *,
    moves: Any = None,
    chains: int = 4,
    draws: int | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    max_sweeps: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Sample a prepared problem. The arguments are those of `fit`."""
    chains = whole_number("chains", chains, 1, MOST_CHAINS)
    draws = None if draws is None else whole_number("draws", draws, 1, MOST_DRAWS // chains)
    seed = secrets.randbits(32) if seed is None else whole_number("seed", seed, 0)
    n_jobs = None if n_jobs in (None, -1) else whole_number("n_jobs", n_jobs, 1)
    max_sweeps = None if max_sweeps is None else whole_number("max_sweeps", max_sweeps, 1)
    with progress_bar(progress) as report, blas_limit(problem):

        def new_sampler(problem: Problem, seed: int) -> Sampler:
            return Sampler(
                problem,
                target_of(problem),
                moves=moves,
                chains=chains,
                seed=seed,
                n_jobs=n_jobs,
                report=report,
            )

        result = run(problem, new_sampler, seed, draws, max_sweeps)
    result.warn_unless_converged()
    return result


def blas_limit(problem: Problem) -> AbstractContextManager[Any]:
    """BLAS starts no threads for small products, and limiting it would be felt in a small fit."""
    return single_threaded_blas() if len(problem.model.data) > _MANY_ROWS else nullcontext()


def whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name}= must be a whole number {allowed}, not {value!r}.")
    return int(value)


def _prior(term: Term, choice: PriorChoice, unit: float) -> FunctionPrior:
    domain = term.domain
    needs_grid = not any(domain.shapes) and (any(domain.clocks) or not all(domain.monotone))
    prior: FunctionPrior = registry().create(
        "prior", choice or ("changepoints" if needs_grid else "ramps")
    )
    require_shapes(prior, term.domain)
    return prior.in_unit(unit).resolve(term.domain)


def _prior_choices(model: Model, prior: Any) -> list[PriorChoice]:
    """One choice per term. A dict's keys are terms as written, or the columns of their axes."""
    if not isinstance(prior, Mapping):
        return [prior] * len(model.terms)
    choices: list[PriorChoice] = [None] * len(model.terms)
    for key, choice in prior.items():
        matches = [index for index, term in enumerate(model.terms) if _answers_to(term, str(key))]
        if not matches:
            labels = dict.fromkeys(term.label for term in model.terms)
            raise InputError(
                f"prior= names {key!r}, which is no term of the formula. "
                + suggestion(str(key), labels)
            )
        for index in matches:
            if choices[index] is not None:
                raise InputError(f"prior= gives two priors for {model.terms[index].name}.")
            choices[index] = choice
    return choices


def _answers_to(term: Term, key: str) -> bool:
    names = [term.name, term.label, *(axis.column for axis in term.axes)]
    return key.replace(" ", "") in (name.replace(" ", "") for name in names)
