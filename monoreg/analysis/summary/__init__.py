"""A fit in one page: gathered once as data, then laid out for a terminal, JSON or HTML."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from monoreg.results.result import Result

from .content import content
from .curves import curve_tables
from .sections import Section, sections
from .text import as_text

References = Mapping[str, Any] | None
"""By column, in place of the control group or the median."""


def summary_dict(result: Result, references: References = None) -> dict[str, Any]:
    """The summary as strict JSON values, with None for a figure that is not finite.

    It is what `--json` prints. `references` gives what the curves are compared with, by column. The
    keys are:

    - `formula`, `likelihood`, `remark`, `link`, `effect`, `prior_only`, `rows`, `outcome`,
      `columns`, `terms`, `smooths` and `groups`: the model.
    - `design`, as far as the fit has them: `strata` (`label`, `used`, `dropped`, `dropped_rows`),
      the columns of `frequency`, `sampling_weights`, `cluster` and `id`, and the numbers
      `clusters`, `effective_rows` and `imputations`.
    - `curves`: a list of tables. Each row has a `value`, an `effect` and usually a `mean`. If
      `effect_of` is set, the effect is that column's.
    - `trend` and `interactions`: lists of evidence. `bound` is "<" or ">" where the probability is
      only a bound, and `prior_mcse` is 0 for a closed form. An `axis` of None stands for all
      together, and `times` names a multiplier. A trend has `log10_bayes_factor` and `log10_mcse`
      unless they would take long. An interaction has `scale`, `prob_more`, `prob_less` and
      `direction`.
    - `turns`: for each `valley` or `peak`, its turning `point` and the evidence for a turn.
    - `directions`: for each `either`, `prob_rising` and `prob_falling`.
    - `intercept`, `coefficients`, `parameters`, `sds` and `correlations`: each has a `name`,
      `mean`, `median`, `sd`, `lower` and `upper`, at the `level` 0.95. A coefficient's `at` has any
      values at which alone it holds. Matched sets have no intercept.
    - `converged`, `diagnostics`, `sampling` and `findings`: as printed.
    """
    return _strict(_against(result, references))


def summary_sections(result: Result, references: References = None) -> list[Section]:
    """The summary as titled tables and sentences."""
    return sections(_against(result, references))


def summary_text(result: Result, references: References = None) -> str:
    return as_text(summary_sections(result, references))


def _against(result: Result, references: References) -> dict[str, Any]:
    return content(result) | ({"curves": curve_tables(result, references)} if references else {})


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
