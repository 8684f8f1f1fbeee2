"""Real data that ship with monoreg."""

from __future__ import annotations

from importlib.resources import files

import pandas as pd


def downs() -> pd.DataFrame:
    """Births with Down syndrome (`r`) among all births (`m`) by the mother's mean `age`.

    British Columbia, from Geyer (1991), "Constrained maximum likelihood exemplified by isotonic
    convex logistic regression", Journal of the American Statistical Association 86:717.
    """
    with (files("monoreg") / "data" / "downs_bc.csv").open() as file:
        return pd.read_csv(file)
