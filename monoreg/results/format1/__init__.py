"""Reads format 1, which stores a formula and its rows but little of what was learned from them.

This package learns the rest again by the rules of monoreg 0.1.0, less their refusals, and gives a
header of format 2. It must not follow later changes to those rules.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from monoreg.formula.parsing import parse_formula
from monoreg.formula.rows import read_rows
from monoreg.model.encoder import Encoder, offset_of
from monoreg.model.samples import Samples
from monoreg.terms.standardization import Standardization

from .. import records, schema
from ..container import Arrays
from ..records import Record
from .answers import confirm
from .covariates import covariates_of
from .levels import remember_orders
from .monos import mono_of
from .outcomes import response_of

__all__ = ["IMPLICIT_SETTINGS", "confirm", "upgraded"]

IMPLICIT_SETTINGS: dict[str, Record] = {
    "bernoulli": {},
    "gaussian": {},
    "hazard": {"rounding": "none", "anchor": "geometric", "step": None, "strata": []},
    "negbinomial": {},
    "poisson": {},
}
"""For each built-in likelihood, the settings that it has gained since, as JSON, with the values
that make it the likelihood of format 1."""


def upgraded(header: Record, arrays: Arrays, data: pd.DataFrame) -> Record:
    """The header of format 2, without probes. The arrays that it names are added to `arrays`."""
    written = header["likelihood"]
    settings = IMPLICIT_SETTINGS.get(written["name"], {}) | written["settings"]
    written = written | {"settings": settings}
    likelihood = records.component_from("likelihood", written)

    formula = parse_formula(header["formula"], saved=True)
    rows = read_rows(data, list(data.columns), {"rules": 1})
    remember_orders(formula, rows)
    response = response_of(formula, rows)
    weights = np.array(likelihood.weights(response, offset_of(formula, rows)), float)
    shares = weights / weights.max()
    shares /= shares.sum()

    monos, term = [], 0
    for spec in formula.monos:
        monos.append(mono_of(spec, rows, response, shares, arrays, f"term{term}"))
        term += len(monos[-1].terms)
    covariates = covariates_of(header["formula"], formula, rows)
    scales = arrays["scales"]
    scaling = Standardization(arrays["centres"], np.diag(1 / scales), np.eye(len(scales)))
    parts = {
        "encoder": Encoder(formula, tuple(monos), covariates, scaling, rows.memory),
        "response": response,
        "weights": weights,
        "samples": Samples(arrays["coefficients"], arrays["parameters"], ()),
    }
    functions = [
        {
            "version": 1,
            "arrays": {
                name: {"kind": "array", "name": f"term{number}_{name}"}
                for name in ("values", "offsets")
            },
        }
        for number in range(term)
    ]
    return (
        header
        | {"likelihood": written, "parameters": likelihood.parameter_names, "functions": functions}
        | {name: schema.write(part, name, arrays) for name, part in parts.items()}
    )
