"""What a fit chooses from the data where the user names nothing."""

from __future__ import annotations

import numpy as np
from attrs import evolve

from monoreg.errors import InputError, listing
from monoreg.likelihoods.betabinomial import BetaBinomial, excess_variance
from monoreg.model import Model
from monoreg.model.least_squares import LeastSquares
from monoreg.protocols import Likelihood, Response
from monoreg.protocols.response import KINDS
from monoreg.registry import registry


def evident_likelihood(response: Response) -> Likelihood:
    """That of an outcome that leaves no doubt."""
    is_binary = len(response.levels) <= 2 and ((response.y == 0) | (response.y == 1)).all()
    if response.kind == "prop" or (response.kind == "value" and is_binary):
        return registry().create("likelihood", "bernoulli")
    if usual := KINDS[response.kind][1]:
        return registry().create("likelihood", usual)
    values = np.unique(response.y)
    if len(values) == 2 and not response.levels:
        raise InputError(
            f"The outcome {response.label!r} is {values[0]:g} or {values[1]:g}. Say which is the "
            f"event, as in `{response.label} == {values[1]:g} ~ ...`, or name its likelihood."
        )
    raise InputError(
        f"The outcome {response.label!r} is not 0/1, yes/no, prop() or Surv(), so name its "
        f"likelihood: one of {listing(map(repr, registry().names('likelihood')), most=20)}."
    )


def allowing_overdispersion(model: Model) -> Model:
    """With the beta-binomial, if `prop` rows vary too much for the binomial."""
    response, offset = model.response, model.design.offset
    if (
        response.kind != "prop"
        or response.strata is not None
        or response.sampling_weights is not None
    ):
        return model
    if (excess := excess_variance(response, offset, LeastSquares(model))) is None:
        return model
    return evolve(model, likelihood=BetaBinomial(excess=excess).resolve(response, offset))


def function_unit(model: Model, unit: float) -> float:
    """Where effects are differences in the outcome, a large one is large beside what the
    covariates leave unexplained. Otherwise a strong covariate would make every trend look flat."""
    design, response = model.design, model.response
    if not len(design.covariates) or (own := model.likelihood.measurements(response)) is None:
        return float(unit)
    data = own.repeated(response.repeats)._replace(mean=own.mean - design.offset)
    total = data.about(data.grand_mean).sum()
    if len(design.covariates) >= response.copies @ own.n / 2 - 1 or not total:
        return float(unit)
    root, columns = np.sqrt(data.n), np.vstack([np.ones_like(data.mean), design.covariates])
    scaled = columns * root
    slopes = np.linalg.lstsq(scaled @ scaled.T, scaled @ ((data.mean - data.grand_mean) * root))[0]
    left = data.about(data.grand_mean + slopes @ columns).sum()
    return float(unit * np.clip(np.sqrt(left / total), 1e-6, 1))
