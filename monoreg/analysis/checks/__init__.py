"""Signs that a fit's answers would mislead."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import Literal, NamedTuple

from attrs import frozen

from monoreg.printable import printable
from monoreg.results.result import Result
from monoreg.survival.proportionality import changing_effects
from monoreg.threads import single_threaded_blas

from ..times import is_survival
from .direction import wrong_directions
from .dispersion import overdispersion
from .extremes import extreme_values
from .offsets import unlogged_exposures
from .scores import scores_of
from .sensitivity import prior_dependence

Kind = Literal[
    "convergence", "extreme", "offset", "overdispersion", "direction", "proportionality", "prior"
]


class Finding(NamedTuple):
    kind: Kind
    message: str


@frozen(repr=False)
class Checks:
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return not self.findings

    def __repr__(self) -> str:
        notes = (textwrap.fill(printable(finding.message), 100) for finding in self.findings)
        return "\n".join(notes) or "The checks found no problem."


@single_threaded_blas()
def check(result: Result) -> Checks:
    """Look for unconverged chains, values that dominate the fit, an exposure without its log,
    overdispersion, data that run against the stated direction of an axis, hazards that are not
    proportional, and trend evidence that hangs on the prior. Of a fit to the prior alone, only the
    chains are checked. Of imputed tables, the first one's data are."""
    found: dict[Kind, Iterable[str]] = {}
    if not result.diagnostics.converged:
        found["convergence"] = [result.diagnostics.warning]
    if not result.problem.prior_only:
        pooled, result = result, (result.imputed or [result])[0]
        scores = scores_of(result)
        found["extreme"] = extreme_values(result.model, scores)
        found["offset"] = list(unlogged_exposures(result))
        if not found["offset"]:  # which would explain either of these
            found["overdispersion"] = overdispersion(result)
            found["direction"] = wrong_directions(result, scores)
        if is_survival(result.model):
            found["proportionality"] = changing_effects(result)
        found["prior"] = prior_dependence(pooled)
    return Checks(tuple(Finding(kind, text) for kind, texts in found.items() for text in texts))
