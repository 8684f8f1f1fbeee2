"""Signs that a fit's answers would mislead."""

from __future__ import annotations

import textwrap
from typing import Literal, NamedTuple

from attrs import frozen

from monoreg.printable import printable
from monoreg.results.result import Result

from .direction import wrong_directions
from .dispersion import overdispersion
from .sensitivity import prior_dependence


class Finding(NamedTuple):
    kind: Literal["overdispersion", "direction", "prior"]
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


def check(result: Result) -> Checks:
    """Look for overdispersion, data that run against the stated direction of an axis, and trend
    evidence that hangs on the prior. A fit to the prior alone has nothing to check."""
    if result.problem.prior_only:
        return Checks(())
    return Checks(
        (
            *(Finding("overdispersion", message) for message in overdispersion(result)),
            *(Finding("direction", message) for message in wrong_directions(result)),
            *(Finding("prior", message) for message in prior_dependence(result)),
        )
    )
