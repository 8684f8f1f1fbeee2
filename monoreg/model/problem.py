"""A model with every prior fixed: all that defines a posterior."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from attrs import frozen

from monoreg.model import Model
from monoreg.protocols import (
    Array,
    Draws,
    FunctionPrior,
    InterceptPrior,
    LinkScale,
    Mask,
    Part,
    Program,
    Ranges,
    Rng,
)

from .samples import Samples


@frozen(eq=False)
class Problem:
    model: Model
    priors: tuple[FunctionPrior, ...]
    """Resolved, one per term."""
    intercept: InterceptPrior
    unit: float
    """A term adds unit * (f(x) - f(0)) to the linear predictor."""
    coefficient_sd: float
    """The standardised coefficients are normal about 0, with the covariance
    coefficient_sd^2 * inverse(coefficient_penalty)."""
    prior_only: bool = False

    @property
    def coefficient_penalty(self) -> Array:
        return self.model.encoder.standardization.penalty

    @cached_property
    def coefficient_root(self) -> Array:
        """Upper triangular. It makes the coefficients' prior independent."""
        return np.linalg.cholesky(self.coefficient_penalty).T.astype(float)

    @property
    def link_scale(self) -> LinkScale:
        return self.model.link_scale

    @cached_property
    def programs(self) -> tuple[Program, ...]:
        pairs = zip(self.priors, self.model.terms, strict=True)
        return tuple(prior.program(term.domain) for prior, term in pairs)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """One per term, then the coefficients."""
        pairs = zip(self.priors, self.model.terms, strict=True)
        return (
            *(Part(term.name, prior, term.domain) for prior, term in pairs),
            Part("coefficients"),
        )

    def is_flat(self, samples: Samples, ranges: Mapping[int, Ranges]) -> Mask:
        """Whether each of some terms is flat on its ranges: (chain, draw)."""
        flat = np.ones(samples.shape, dtype=bool)
        for term, stretches in ranges.items():
            prior, domain = self.priors[term], self.model.terms[term].domain
            flat &= prior.is_flat(domain, samples.functions[term], stretches).reshape(flat.shape)
        return flat

    def sample_prior(self, rng: Rng) -> Samples:
        """One independent draw of everything, as one chain of one draw."""
        beta = rng.normal(0, self.coefficient_sd, len(self.model.coefficient_names))
        pairs = zip(self.priors, self.model.terms, strict=True)
        gaussian = [term.sample(self.link_scale.unit, rng) for term in self.model.gaussian_terms]
        return Samples(
            np.r_[self.intercept.sample(rng), np.linalg.solve(self.coefficient_root, beta)][
                None, None
            ],
            self.model.likelihood.sample_parameters(rng)[None, None],
            tuple(Draws.of([prior.sample(term.domain, rng)]) for prior, term in pairs),
            tuple(effects.astype(np.float32)[None, None] for effects, _ in gaussian),
            tuple(spreads[None, None] for _, spreads in gaussian),
        )
