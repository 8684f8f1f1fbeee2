"""Whether a likelihood takes the outcome that a formula gives it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from monoreg.errors import InputError, listing
from monoreg.formula.rows import column_keys
from monoreg.protocols import Array, Likelihood, Response
from monoreg.protocols.response import KINDS, OutcomeKind

from .encoded import Model
from .weighting import as_read_by

_UNDECLARED: tuple[OutcomeKind, ...] = ("value", "prop", "surv")
_PROBED_ROWS = 200


def require_columns(likelihood: Likelihood, table: object) -> None:
    try:
        column_keys(table, likelihood.further_columns)
    except InputError as error:
        raise InputError(
            f"The {type(likelihood).__name__} likelihood reads "
            f"{listing(map(repr, likelihood.further_columns))} beside the formula. {error}"
        ) from None


def require_kind(likelihood: Likelihood, response: Response) -> None:
    name, kinds = type(likelihood).__name__, likelihood.outcomes
    if response.kind not in (kinds or _UNDECLARED):
        needs = f"needs {' or '.join(KINDS[kind][0] for kind in kinds)}"
        raise _refusal(likelihood, response, needs if kinds else "does not say that it takes one")
    if not kinds and response.trials is not None:
        response.refuse(
            response.trials % 1 > 0,
            "has a fractional number of trials",
            f"The {name} likelihood does not say that it takes them. Use likelihood='binomial'.",
        )


def require_sound_density(model: Model) -> None:
    """Probes a likelihood where its chains will start, so that a fault shows before sampling."""
    likelihood, response = model.likelihood, model.response
    name, (location, unit) = type(likelihood).__name__, model.link_scale
    if not (np.isfinite(location) and 0 < unit < np.inf):
        raise InputError(
            f"For {response.label!r}, link_scale() of the {name} likelihood gives the location "
            f"{location:g} and the unit {unit:g}. Check that it suits this outcome."
        )
    if type(likelihood).__module__.startswith("monoreg.likelihoods."):
        return  # these check their rows themselves, and the probes would load SciPy
    if response.in_risk_sets:
        return
    parameters = likelihood.starting_parameters(np.random.default_rng(0))
    response, rows = as_read_by(likelihood, response)
    eta = location + 0.3 * unit + model.design.offset[rows]
    with np.errstate(all="ignore"):
        response.refuse(
            ~(likelihood.log_density(response, eta, parameters) < np.inf),
            f"has an undefined or infinite density under the {name} likelihood",
            "Check these rows, in every column that it reads.",
        )
        _require_parts_read(likelihood, response, eta, parameters)


def _require_parts_read(
    likelihood: Likelihood, response: Response, eta: Array, parameters: Array
) -> None:
    """Whatever it declares, a density must change with each part of the outcome."""
    for words, part, changed in _changes(response):
        rows = np.flatnonzero(changed != getattr(response, part))[:_PROBED_ROWS]
        if not len(rows):
            continue
        some = response.take(rows)
        densities = [
            likelihood.log_density(each, eta[rows], parameters)
            for each in (some, evolve(some, **{part: changed[rows]}))  # type: ignore[arg-type]
        ]
        if np.array_equal(densities[0], densities[1], equal_nan=True):
            raise _refusal(likelihood, response, f"would ignore its {words}")


def _changes(response: Response) -> Iterator[tuple[str, str, Array]]:
    """Each part beside y, in words and by name, with other values that it could have."""
    if response.trials is not None:
        yield "trials", "trials", np.where(response.trials == 1, 1.0, response.trials + 1)
    if response.entry is not None and response.exit is not None:
        start = response.entry if response.earliest is None else response.earliest
        if response.earliest is not None:
            yield "intervals", "earliest", (start + response.exit) / 2
        yield "times", "exit", (start + response.exit) / 2
        yield "entry times", "entry", response.entry / 2
    for part, words in (("sd", "SDs"), ("n", "sizes"), ("se", "errors")):
        if (values := getattr(response, part)) is not None:
            yield words, part, 2 * values


def _refusal(likelihood: Likelihood, response: Response, problem: str) -> InputError:
    words, usual = KINDS[response.kind]
    remedy = f"Use likelihood={usual!r}." if usual else "Change the left of ~, or the likelihood."
    if "surv" in likelihood.outcomes and not usual:
        remedy = "Write Surv(time, event) or Surv(entry, exit, event) on the left of ~."
    return InputError(
        f"{response.label!r} is {words}, but the {type(likelihood).__name__} likelihood "
        f"{problem}. {remedy}"
    )
