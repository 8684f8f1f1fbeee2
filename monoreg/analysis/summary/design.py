"""What the summary says of strata, weights and imputed tables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from monoreg.model import Model


def design_record(model: Model) -> dict[str, Any]:
    """Counts are per imputed table. A key is there only if the fit has that part."""
    response, tables = model.response, max(len(model.imputed), 1)
    named = model.encoder.formula.design_columns
    record: dict[str, Any] = {key: name for key, name in named.items() if key != "imputation"}
    if model.imputed:
        record["imputations"] = tables
    if (strata := model.encoder.strata) and response.strata is not None:
        record["strata"] = {
            "label": strata.spec.label,
            "used": len(np.unique(response.strata)) // (tables if response.in_sets else 1),
            "dropped": strata.dropped_sets,
            "dropped_rows": strata.dropped_rows,
        }
    if response.sampling_weights is not None:
        record["effective_rows"] = float(response.repeats.sum())
    if response.clusters is not None:
        first = (model.imputed or [model])[0].response.clusters
        record["clusters"] = len(np.unique(np.asarray(first)))
    return record


def design_facts(design: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if strata := design.get("strata"):
        words = f"{strata['used']:,} of {strata['label']}"
        if count := strata["dropped"]:
            words += f"; {count:,} {'set' if count == 1 else 'sets'} with no case or no control "
            words += f"dropped, with {strata['dropped_rows']:,} more of the rows"
        yield "Strata", words
    if "frequency" in design:
        yield "Frequency", f"{_name(design['frequency'])}; the counts here include it"
    if "effective_rows" in design:
        parts = []
        if "sampling_weights" in design:
            parts.append(f"weights {_name(design['sampling_weights'])}")
        if "clusters" in design:
            parts.append(f"{design['clusters']:,} clusters")
        worth = f"worth about {design['effective_rows']:,.0f} independent rows"
        yield "Design", f"{' in '.join(parts)}, {worth}"
        yield "", "intervals and evidence are approximate, by the sandwich variance"
    if "imputations" in design:
        yield "Imputed", f"{design['imputations']:,} tables, pooled; counts are per table"


def _name(column: str) -> str:
    return "given by row" if column.endswith("=") else column
