"""The spline packages scam, mgcv and pyGAM. Each gives the linear predictor and its error."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from . import peers


def r_spline(data, family, rscript, basis="mpi"):
    """scam's fit, or mgcv's for the unconstrained basis "tp"."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        data.to_csv(path, index=False)
        if peers.ask(rscript, "peer_scam.R", f"{family} {basis} {path}") != "ok":
            raise RuntimeError(f"The spline with the basis {basis} failed")
        return pd.read_csv(path).to_numpy().T


def pygam(data, family):
    from pygam import LogisticGAM, PoissonGAM, s, te

    x = data.drop(columns="y").to_numpy()
    rising = "monotonic_inc"
    term = s(0, constraints=rising) if x.shape[1] == 1 else te(0, 1, constraints=[rising] * 2)
    gam = {"poisson": PoissonGAM, "bernoulli": LogisticGAM}[family](term)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        gam.gridsearch(x, data["y"].to_numpy(), progress=False)
    basis = gam.terms.build_columns(x).toarray()
    variance = np.einsum("ij,ij->i", basis @ gam.statistics_["cov"], basis)
    return np.array([basis @ gam.coef_, np.sqrt(variance)])
