"""The spline packages scam and pyGAM. Each gives the linear predictor and its standard error."""

import contextlib
import functools
import hashlib
import io
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd


@functools.cache
def _r_process(rscript):
    script = Path(__file__).with_name("peer_scam.R")
    pipe = subprocess.PIPE
    return subprocess.Popen([rscript, script], stdin=pipe, stdout=pipe, text=True)


def scam(data, family, rscript):
    process = _r_process(rscript)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        data.to_csv(path, index=False)
        print(family, path, file=process.stdin, flush=True)
        if (status := process.stdout.readline().strip()) != "ok":
            raise RuntimeError(f"scam {status or 'is not installed in ' + rscript}")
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


def cache_path(folder, data, family):
    digest = hashlib.sha256(data.to_numpy(np.float32).tobytes()).hexdigest()[:24]
    return Path(folder, f"{family}-{digest}.npy")


def cached(folder, peer, data, family):
    path = cache_path(folder, data, family)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.npy")
        np.save(unfinished, peer(data, family).astype(np.float32))
        unfinished.replace(path)
    return np.load(path)
