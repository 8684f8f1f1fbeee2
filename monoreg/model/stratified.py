"""What strata leave to be estimated: only what varies within them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

import numpy as np

from monoreg.errors import InputError, listing
from monoreg.formula.rows import Rows
from monoreg.formula.tree import StrataSpec
from monoreg.protocols import Array, Indices, Likelihood, Mask, Response
from monoreg.terms.products import Product, matrix_of
from monoreg.terms.random_effects import RandomEffects

_COLLINEAR = 1e-10
_FEWEST_LEVELS, _ENOUGH_TRIALS = 10, 20
"""A coefficient for each group of m trials inflates the other log odds ratios by about 1 / m."""


def informative_rows(
    spec: StrataSpec, likelihood: Likelihood, response: Response
) -> tuple[Mask, int, int]:
    """The rows of sets whose events could have fallen in another way. Also the number of the other
    sets and of their rows, per imputed table."""
    if likelihood.conditional_law is None:
        raise InputError(
            f"{spec.label} conditions on each set's events, which takes the logit link of yes/no "
            "and prop() outcomes, or likelihood='poisson' for counts. For this likelihood, write "
            f"(1 | {spec.name}) in its place."
        )
    sets = response.strata
    assert sets is not None
    trials = np.ones(len(sets)) if response.trials is None else response.trials
    remedy = f"A set's events are shared among whole trials. Write (1 | {spec.name}) instead."
    response.refuse(trials % 1 > 0, f"has fractional trials under {spec.label},", remedy)
    events, rows = np.bincount(sets, response.y), np.bincount(sets, trials > 0)
    useful = (events > 0) & (rows > 1)
    if likelihood.conditional_law == "binomial":
        useful &= events < np.bincount(sets, trials)
    response.refuse(
        np.full(len(sets), not useful.any()),
        f"has no contrast within any set of {spec.label},",
        "A set needs at least two rows, with an event, and for a yes/no outcome also a row "
        "without one. Check that the column names the matched sets.",
    )
    tables = 1 if response.imputation is None else response.imputation.max() + 1
    lost = math.ceil((~useful).sum() / tables), math.ceil(response.copies @ ~useful[sets] - 1e-9)
    return useful[sets], *lost


def varies_within(strata: Indices, values: np.ndarray) -> Mask:
    """For each variable along the leading axes, whether some stratum holds two of its values."""
    member = np.empty(strata.max() + 1, np.int64)
    member[strata] = np.arange(len(strata))
    return np.asarray((values != values[..., member[strata]]).any(axis=-1))


def not_absorbed(products: Iterable[Product], rows: Rows, strata: Indices) -> list[Product]:
    """Without those whose effect is part of each stratum's own level. A smooth keeps its line."""
    return [
        product
        for product in products
        if product.factors[0].kind == "line"
        or varies_within(strata, matrix_of([product], rows)).any()
    ]


def refuse_absorbed(
    spec: StrataSpec,
    response: Response,
    columns: Mapping[str, Array],
    random_effects: Sequence[RandomEffects],
    rows: Rows,
) -> None:
    """Refuse covariates, axes and groups that are constant within every stratum."""
    strata = response.strata
    assert strata is not None
    if constant := [name for name, values in columns.items() if not varies_within(strata, values)]:
        raise InputError(
            f"{listing(map(repr, constant))} {'is' if len(constant) == 1 else 'are'} constant "
            f"within every stratum of {spec.label}{rows.where(np.ones(len(rows), bool))}. The "
            "strata already adjust for that, and its own effect cannot be estimated. Remove it, "
            "or keep it only where it modifies another effect, as g does in mono(x, by=g) or z:g."
        )
    for term in random_effects:
        if term.spec.intercept and not varies_within(strata, term.places(rows)):
            raise InputError(
                f"Every stratum of {spec.label} lies in one level of {term.spec.name!r}, so the "
                f"strata already hold the intercepts of {term.spec.label}. Remove them; a random "
                f"slope is written (0 + x | {term.spec.name})."
            )


def refuse_collinear_within(
    spec: StrataSpec, response: Response, columns: Mapping[str, Array]
) -> None:
    """Such as a person's age and the calendar time, which differ by a constant."""
    if (strata := response.strata) is None or not columns:
        return
    sizes = np.bincount(strata).clip(min=1)
    centred = np.array(
        [each - (np.bincount(strata, each) / sizes)[strata] for each in columns.values()]
    )
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-150)
    values, vectors = np.linalg.eigh(centred @ centred.T)
    if values[0] < _COLLINEAR:
        raise InputError(
            f"{listing(map(repr, compress(columns, abs(vectors[:, 0]) > 1e-3)))} cannot be told "
            f"apart within the strata of {spec.label}. Remove one of them."
        )


def refuse_thin_factors(products: Iterable[Product], response: Response) -> None:
    """For a yes/no fit with other terms, which such a factor would bias away from no effect."""
    trials = np.sum(response.copies * (1 if response.trials is None else response.trials))
    for product in products:
        levels = product.size + 1
        is_thin = levels >= _FEWEST_LEVELS and trials / levels < min(levels, _ENOUGH_TRIALS)
        if is_thin and all(factor.kind == "category" for factor in product.factors):
            names = [factor.spec.expression.text for factor in product.factors]
            raise InputError(
                f"{':'.join(names)!r} has {levels:,} levels with {trials / levels:.3g} yes/no "
                "outcomes each on average. A coefficient for each level would exaggerate the other "
                f"effects: in pairs it squares an odds ratio. Write strata({', '.join(names)}) for "
                f"matched sets, or (1 | {':'.join(names)}) for clusters."
            )
