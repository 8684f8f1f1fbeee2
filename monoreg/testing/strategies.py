"""hypothesis strategies for data sets and models. They need the extra `monoreg[testing]`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from monoreg.api.fitting import prepare
from monoreg.errors import InputError
from monoreg.protocols import FunctionPrior, Likelihood
from monoreg.registry import registry

from .examples import OUTCOMES, example_table

_AXES = ("x1", "x2", "x3")
_WRAPPERS = ("{}", "dec({})", "rank({})", "dec(rank({}))", "free({})")


@st.composite
def tables(draw: st.DrawFn, min_rows: int = 8, max_rows: int = 60) -> pd.DataFrame:
    """Tables with the columns of `example_table`, and `group` with two levels.

    The axes come tied, skewed and in odd units, and the yes/no and count outcomes may be all 0.
    """
    rows = draw(st.integers(max(min_rows, 8), max_rows))
    table = example_table(rows, seed=draw(st.integers(0, 2**32 - 1)))
    for axis in _AXES:
        distinct = draw(st.integers(2, rows))
        values = np.floor((table[axis].rank(method="first") - 1) * distinct / rows) / distinct
        skewed = values ** draw(st.sampled_from([1, 2, 6]))
        table[axis] = (skewed - draw(st.sampled_from([0, 1]))) * 10.0 ** draw(st.integers(-6, 6))
    if draw(st.integers(0, 4)) == 4:
        table[["count", "cases", "event"]] = 0
    return table.assign(group=np.resize(["a", "b"], rows))


@st.composite
def models(
    draw: st.DrawFn,
    likelihoods: Sequence[str | Likelihood] | None = None,
    priors: Sequence[str | FunctionPrior] | None = None,
) -> dict[str, Any]:
    """Arguments that `monoreg.fit(**model)` accepts: `formula`, `data`, `likelihood` and `prior`.

    The components are drawn from those given, or else from all that are registered.
    """
    model: dict[str, Any] = {
        "data": draw(tables()),
        "likelihood": draw(st.sampled_from(likelihoods or registry().names("likelihood"))),
        "prior": draw(st.sampled_from(priors or registry().names("prior"))),
    }

    def accepts(formula: str) -> bool:
        try:
            prepare(formula, **model)
        except InputError:
            return False
        return True

    outcome = next((left for left in OUTCOMES if accepts(f"{left} ~ 1")), None)
    if outcome is None:
        return draw(st.nothing())
    axes = [draw(st.sampled_from(_WRAPPERS)).format(axis) for axis in _AXES]
    together, by = draw(st.integers(1, len(axes))), draw(st.sampled_from(["", ", by=group"]))
    # Each piece is kept if the components accept it, so no prior's limits are assumed.
    joint = [f"mono({', '.join(axes[:count])}{by})" for count in range(together, 0, -1)]
    formula = next(filter(accepts, (f"{outcome} ~ {term}" for term in joint)), None)
    formula = formula or f"{outcome} ~ mono(x1)"
    for extra in (f"mono({axes[-1]})", "z", "offset(log(years))"):
        if draw(st.booleans()) and accepts(f"{formula} + {extra}"):
            formula += f" + {extra}"
    return {"formula": formula, **model}
