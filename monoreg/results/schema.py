"""The records of format 2. docs/reference/saved-fits.md describes them.

A record is a JSON object with a `kind`, and a key for each field. A file names no class or module.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from monoreg.errors import InputError
from monoreg.formula import tree
from monoreg.formula.expressions import Expression
from monoreg.formula.factors import FactorSpec
from monoreg.model.encoder import Encoder
from monoreg.model.monos import Mono
from monoreg.model.samples import Samples
from monoreg.model.structures import Axis, Clock, Transform
from monoreg.protocols import Domain, Response
from monoreg.terms.covariates import Covariates
from monoreg.terms.factors import Factor
from monoreg.terms.products import Product
from monoreg.terms.random_effects import RandomEffects
from monoreg.terms.smooths import Smooth
from monoreg.terms.standardization import Standardization
from monoreg.terms.strata import Strata

from .container import Arrays
from .records import Record, decode, encode

# By kind, the class and its stored fields. "key=attribute" stores an attribute under another key,
# so classes and attributes can be renamed freely. Kinds and keys never change. A field that is
# added needs a default that means what earlier files meant.
KINDS: dict[str, tuple[type, str]] = {
    "formula": (tree.Formula, "outcome terms design_columns"),
    "written strata": (tree.StrataSpec, "label grouping"),
    "strata": (Strata, "written=spec grouping groups dropped_sets dropped_rows"),
    "outcome": (tree.Outcome, "type=kind label parts fills"),
    "written mono": (tree.MonoSpec, "label axes by times"),
    "written axis": (tree.AxisSpec, "label column expression wrappers per range"),
    "written product": (tree.ProductSpec, "factors"),
    "written factor": (FactorSpec, "label expression type=kind options"),
    "written smooth": (tree.SmoothSpec, "label expression by period size"),
    "written random effects": (tree.RandomSpec, "label grouping intercept slopes correlated"),
    "offset": (tree.OffsetSpec, "expression"),
    "encoder": (
        Encoder,
        "formula monos covariates standardization memory random_effects smooths strata",
    ),
    "mono": (Mono, "written=spec axes domain bounds by times times_unit times_centre"),
    "axis": (Axis, "column label direction low high levels clock table transform shape"),
    "transform": (Transform, "expression memory sign"),
    "clock": (Clock, "per edges positions"),
    "domain": (Domain, "names monotone clocks knots ranks raw shapes"),
    "covariates": (Covariates, "products"),
    "product": (Product, "factors reduced"),
    "factor": (Factor, "written=spec type=kind levels state"),
    "standardization": (Standardization, "centres mapping penalty"),
    "random effects": (RandomEffects, "written=spec grouping groups slopes centres scales"),
    "smooth": (Smooth, "written=spec by knots roughness centre means"),
    "response": (
        Response,
        "type=kind label y trials entry exit levels clocked clock_is_baseline earliest sd n se "
        "columns frequency sampling_weights clusters imputation strata stratum_labels person "
        "in_risk_sets",
    ),
    "samples": (Samples, "coefficients parameters effects spreads"),
}
_KIND_OF = {owner: kind for kind, (owner, _) in KINDS.items()}


def fields_of(kind: str) -> dict[str, str]:
    """The attribute that each key holds."""
    return {word.partition("=")[0]: word.rpartition("=")[2] for word in KINDS[kind][1].split()}


def write(value: Any, place: str, arrays: Arrays) -> Any:
    """A value as JSON. Its arrays are added to `arrays`, under names that begin with `place`."""

    def record(value: Any, place: str) -> Record:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            is_mask = value.dtype == bool  # which netCDF lacks
            arrays[place] = value.astype(np.int8) if is_mask else value
            return {"kind": "mask" if is_mask else "array", "name": place}
        if isinstance(value, Expression):
            return {"kind": "expression", "text": ast.unparse(value.tree)}
        if (kind := _KIND_OF.get(type(value))) is None:
            raise InputError(f"It holds a {type(value).__name__}, which no file can, at {place}.")
        return {"kind": kind} | {
            key: encode(getattr(value, attribute), f"{place}.{key}", record)
            for key, attribute in fields_of(kind).items()
        }

    return encode(value, place, record)


def read(written: Any, arrays: Arrays, **unstored: Any) -> Any:
    """The reverse of `write`. `unstored` are the outermost record's other fields."""

    def value(record: Record) -> Any:
        match kind := record["kind"]:
            case "array":
                return arrays[record["name"]]
            case "mask":
                return arrays[record["name"]].astype(bool)
            case "expression":
                return Expression.parse(record["text"])
        if kind not in KINDS or record.keys() - {"kind", *fields_of(kind)}:
            raise InputError(
                f"It has a record of the kind {kind!r} that this monoreg cannot read. If a newer "
                "monoreg saved it, upgrade monoreg."
            )
        owner, stored = KINDS[kind][0], fields_of(kind)
        fields = {stored[key]: decode(record[key], value) for key in stored if key in record}
        for attribute, found in fields.items():
            if not _is_of_type(found, _types(owner)[attribute]):
                raise TypeError(f"the {attribute} of a {kind} has the wrong type")
        return owner(**fields, **unstored if record is written else {})

    return decode(written, value)


@cache
def _types(owner: type) -> dict[str, Any]:
    return get_type_hints(owner)


def _is_of_type(value: Any, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_is_of_type(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if hint is float:
        return isinstance(value, int | float)
    if hint is Any or not isinstance(origin or hint, type):
        return True
    if not isinstance(value, origin or hint):
        return False
    if isinstance(value, np.ndarray) and parts:
        return get_args(parts[1])[0] in (Any, value.dtype.type)
    if isinstance(value, Mapping) and parts:
        return all(_is_of_type(item, parts[1]) for item in value.values())
    if isinstance(value, tuple | frozenset) and parts:
        wanted = parts[:1] * len(value) if parts[-1] is ... or origin is frozenset else parts
        return len(wanted) == len(value) and all(map(_is_of_type, value, wanted))
    return True
