"""The posterior probability of a null hypothesis, beside its prior and the Bayes factor."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.model.problem import Problem
from monoreg.printable import printable
from monoreg.protocols import Draws, Mask
from monoreg.results.mixing import mcse

from .intervals import product_index

if TYPE_CHECKING:
    import xarray as xr

    Number = float | xr.DataArray

PRIOR_DRAWS = 10_000
"""Behind a prior probability that has no closed form."""
_OPPOSITE = {"<": ">", ">": "<", "": ""}

_prior_draws: WeakKeyDictionary[Problem, dict[tuple[int, int], Draws]] = WeakKeyDictionary()


def prior_draws(problem: Problem, term: int, count: int = PRIOR_DRAWS) -> Draws:
    """Independent draws of a term from its prior: the same ones every time."""
    known = _prior_draws.setdefault(problem, {})
    prior, domain = problem.priors[term], problem.model.terms[term].domain
    pairs = enumerate(zip(problem.model.terms, problem.priors, strict=True))
    # The levels of `by` share theirs.
    term = next(n for n, (each, its) in pairs if each.domain is domain and its == prior)
    if (term, count) not in known:
        rng = np.random.default_rng(0)
        known[term, count] = Draws.of([prior.sample(domain, rng) for _ in range(count)])
    return known[term, count]


def share(holds: Mask) -> float:
    """The share of draws in which something holds, or a 95% bound if that is none or all."""
    bound = min(1 - 0.05 ** (1 / holds.size), 0.5)
    return float(holds.mean()) if 0 < holds.sum() < holds.size else abs(bool(holds.any()) - bound)


def prior_error(probability: float) -> float:
    """The Monte Carlo standard error of a share of `prior_draws`."""
    return math.sqrt(probability * (1 - probability) / PRIOR_DRAWS)


class Finding(NamedTuple):
    probability: float
    prior: float
    factor: float
    """Against the null hypothesis. NaN if the prior leaves no doubt."""
    mcse: float
    bound: str
    """"<" or ">" if the probability is only known to lie on that side of its value."""
    factor_bound: str = ""
    """The same for the factor, where that does not follow from `bound`."""
    prior_mcse: float = 0.0
    """Of a prior probability that was estimated from draws."""
    log10_factor: float = math.nan
    log10_mcse: float = math.nan

    @classmethod
    def of(cls, holds: Mask, prior: float) -> Finding:
        """From the (chain, draw) at which the null hypothesis holds."""
        if not 0 < prior < 1:
            return cls(float(holds.mean()), prior, math.nan, 0.0, "")
        probability = share(holds)
        factor = (1 - probability) / probability * prior / (1 - prior)
        if holds.any() and not holds.all():
            return cls(probability, prior, factor, mcse(holds), "")
        return cls(probability, prior, factor, 1 / holds.size, ">" if holds.any() else "<")

    def with_factor_of(self, other: Finding) -> Finding:
        """The probabilities stay, beside the Bayes factor of a narrower comparison."""
        return self._replace(factor=other.factor, factor_bound=_OPPOSITE[other.bound])

    def with_factor_among(self, holds: Mask, prior: float) -> Finding:
        """With the Bayes factor among some draws, given as a series, if there are any."""
        if not holds.size:
            return self._replace(factor=math.nan)
        return self.with_factor_of(Finding.of(holds[None], prior))

    @property
    def is_bound(self) -> bool:
        return bool(self.bound or self.factor_bound)

    def words(self) -> list[str]:
        side = self.factor_bound or _OPPOSITE[self.bound]
        factor = f"{side} {_factor(self.factor)}".strip()
        if side and not math.isnan(self.log10_factor):
            factor = f"10^({self.log10_factor:.2f} +- {self.log10_mcse:.2f})"
        return [
            f"{self.bound} {_probability(self.probability)}".strip(),
            "about " * bool(self.prior_mcse) + _probability(self.prior),
            "undefined" if math.isnan(self.factor) else factor,
            "" if self.bound else f"{self.mcse:.2g}",
        ]


def _probability(value: float) -> str:
    """With enough digits that it is not rounded to 0 or 1."""
    nearest = min(value, 1 - value)
    return f"{value:.{max(3, 1 - math.floor(math.log10(nearest)))}f}" if nearest else f"{value:g}"


def _factor(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@frozen(eq=False, repr=False)
class Evidence:
    """One finding, whose figures are plain numbers, or a labelled array of findings."""

    subject: str
    labels: Mapping[str, Sequence[Any]]
    findings: tuple[Finding, ...]
    null: ClassVar[str]
    alternative: ClassVar[str]

    def _figure(self, name: str, read: Callable[[Finding], Any]) -> Any:
        return self._labelled(name, [read(finding) for finding in self.findings])

    def _labelled(self, name: str, values: list[Any]) -> Any:
        if not self.labels:
            return values[0]
        import xarray as xr

        shaped = np.reshape(values, [len(labels) for labels in self.labels.values()])
        return xr.DataArray(shaped, coords=dict(self.labels), dims=list(self.labels), name=name)

    @property
    def bayes_factor(self) -> Number:
        """The posterior odds against the null hypothesis over the prior odds."""
        return self._figure("bayes_factor", lambda finding: finding.factor)

    @property
    def mcse(self) -> Number:
        """The Monte Carlo standard error of the posterior probability."""
        return self._figure("mcse", lambda finding: finding.mcse)

    @property
    def is_bound(self) -> bool | xr.DataArray:
        """Whether all draws agree, so that the figures are only bounds."""
        return self._figure("is_bound", lambda finding: finding.is_bound)

    @property
    def shown(self) -> Sequence[Finding]:
        """The findings as tables give them."""
        return self.findings

    def _table(self, rows: list[Any], columns: list[str]) -> pd.DataFrame:
        index = product_index(self.labels) if self.labels else [self.subject]
        return pd.DataFrame(rows, index=index, columns=columns)

    def table(self) -> pd.DataFrame:
        """The figures as numbers."""
        names = ["bayes_factor", "mcse", "is_bound", "prior_mcse"]
        return self._table(
            [(*finding[:4], finding.is_bound, finding.prior_mcse) for finding in self.shown],
            [f"prob_{self.null}", f"prior_prob_{self.null}", *names],
        )

    def text_table(self) -> pd.DataFrame:
        """The figures as text, with each bound marked."""
        return self._table(
            [finding.words() for finding in self.shown],
            [f"Pr({self.null})", "prior", f"Bayes factor for {self.alternative}", "MCSE"],
        )

    def __repr__(self) -> str:
        table = self.text_table().to_string()
        lines = (f"{self.subject}\n{table}" if self.labels else table).split("\n")
        if error := max(finding.prior_mcse for finding in self.findings):
            lines.append(f"The prior is estimated from {PRIOR_DRAWS:,} draws (MCSE {error:.1g}).")
        return "\n".join(map(printable, lines))
