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

from ..remembering import remembered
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
    """What `check` found. Each of `findings` has a `kind` and a `message`."""

    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return not self.findings

    def __repr__(self) -> str:
        notes = (textwrap.fill(printable(finding.message), 100) for finding in self.findings)
        return "\n".join(notes) or "The checks found no problem."


@remembered
@single_threaded_blas()
def check(result: Result) -> Checks:
    """Look for signs that the answers cannot be trusted. The result is the same on every call.

    Each finding has one of these kinds:

    - `convergence`: one of the `diagnostics` fails.
    - `extreme`: a usual code for missing, such as 999 or -9, lies beyond a gap of half the other
      values' range (3 times it, among fewer than 10 values). Or a few values lie beyond 3 times
      that range, and hold half of the squared residuals or of a covariate's spread.
    - `offset`: the logarithm of an offset of counts fits better than the offset does, by over 5 in
      Poisson log-likelihood, times any dispersion.
    - `overdispersion`: on up to 3,000 rows, Pearson's statistic is at least 1.25 times that of
      outcomes simulated from the fit, with a tail probability of at most 0.01. It is not tested for
      yes/no rows, `Surv`, vectors, or measurements whose likelihood has parameters.
    - `direction`: each axis is cut into up to 8 bins with unconstrained levels, adjusted for all
      other terms. The overall slope, a local fall, or the distance from a stated shape is beyond
      chance, at 1% over all axes.
    - `proportionality`: a hazard ratio changes with the rank of time (Grambsch and Therneau,
      "Proportional hazards tests and diagnostics based on weighted residuals"), at 2% over all
      columns. It needs 30 events, and a change of 0.1 in the log hazard ratio per SD.
    - `prior`: under priors that expect a rise up to 4 times larger or smaller, and from even odds,
      Pr(flat) ranges from under 0.05 to over 0.15, or from over 0.8 to under 0.4. Or the data leave
      the prior almost unchanged.

    Of a fit to the prior alone, only the chains are checked. Of imputed tables, the first one's
    data are.
    """
    found: dict[Kind, Iterable[str]] = {}
    if not result.diagnostics.converged:
        found["convergence"] = [result.diagnostics.warning]
    if not result.problem.prior_only:
        pooled, result = result, (result.imputed or [result])[0]
        scores = scores_of(result)
        found["extreme"] = extreme_values(result.model, scores)
        found["offset"] = list(unlogged_exposures(result))
        if not found["offset"]:  # which would explain either of these
            found["direction"] = wrong_directions(result, scores)
            found["overdispersion"] = overdispersion(result)
        if is_survival(result.model):
            found["proportionality"] = changing_effects(result)
        found["prior"] = prior_dependence(pooled)
    return Checks(tuple(Finding(kind, text) for kind, texts in found.items() for text in texts))
