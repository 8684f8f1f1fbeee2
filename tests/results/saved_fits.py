"""Writes the saved fits that every later release must open: `python -m tests.results.saved_fits`.

Each format has a folder, with one fit per prior and the answers that it gave. Files that exist are
kept: once a release has written a format, its folder must never change.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import monoreg
from monoreg.priors import ChangePoints, Increments, LogGamma, Ramps
from monoreg.results.container import FORMAT

FOLDER = Path(__file__).parent / "saved"


def models():
    """By name: the formula, and the other arguments of `fit`."""
    return {
        "increments": (
            "count ~ mono(band) + mono(log(dose), by=sex) + age + offset(log(years))",
            {
                "likelihood": "poisson",
                "prior": {"band": "increments", "dose": Increments(0.3, guess=np.log1p)},
                "intercept": LogGamma(1, 1),
            },
        ),
        "ramps": ("ill ~ mono(dose, dec(rank(age))) + C(band)", {"prior": Ramps(prob_null=0.4)}),
        "ramps-gaussian": ("level ~ mono(dose) + center(age)", {"likelihood": "gaussian"}),
        "ramps-hazard": ("Surv(time, died) ~ mono(dose) + sex", {}),
        "ramps-negbinomial": ("count ~ mono(dose, range=(0, 12))", {"likelihood": "negbinomial"}),
        "mixed": (
            "count ~ mono(dose, times=sex) + s(years) + bs(age, df=4) + (1 + level | band)",
            {"likelihood": "poisson", "prior": "increments"},
        ),
        "changepoints": ("Surv(time, died) ~ mono(clock(age), dose) + sex", {}),
        "changepoints-normal": (
            "prop(count, count + 3) ~ mono(dose, free(band))",
            {"prior": ChangePoints(levels="normal", spacing="even")},
        ),
    }


def simulated():
    rng, n = np.random.default_rng(0), 80
    dose, band = rng.uniform(0.5, 10, n).round(1), rng.integers(0, 3, n)
    eta = 0.2 * dose + 0.3 * band - 1
    time = rng.exponential(4 * np.exp(-eta)).round(1) + 0.1
    columns = {
        "dose": np.where(np.arange(n) == 3, np.nan, dose),
        "age": rng.integers(40, 70, n),
        "band": np.array(["0-9", "10-99", "100+"])[band],
        "sex": pd.Categorical(rng.choice(["male", "female"], n), ["male", "female"]),
        "years": rng.uniform(1, 2, n).round(2),
        "count": rng.poisson(np.exp(eta)),
        "ill": np.where(rng.logistic(eta) > 0, "yes", "no"),
        "level": rng.normal(eta).round(2),
        "time": time.clip(max=5),
        "died": time < 5,
    }
    return pd.DataFrame(columns, index=[f"p{row}" for row in range(n)])


def answers(fit):
    new = fit.model.data.iloc[:6].assign(dose=[1.05, 2.0, 3.33, 5.0, 7.77, 9.0])
    horizon = 2.0 if fit.model.response.kind == "surv" else None
    trend = fit.trend("dose", breaks=[1, 2, 9], local=False)
    found = {
        "rows": [len(fit.model.data), fit.model.dropped, fit.seed],
        "intercept": fit.posterior["intercept"],
        "predict": fit.predict(new, horizon=horizon).mean("draw"),
        "log_likelihood": fit.log_likelihood().sum("obs"),
        "contrast": fit.contrast("dose", at=[4, 8], reference=1).median("draw"),
        "standardize": fit.standardize({"dose": [1, 9]}, horizon=horizon).mean("draw"),
        "prob_flat": trend.prob_flat,
        "prior_prob_flat": fit.trend("dose").prior_prob_flat,
    }
    return {name: np.ravel(values).tolist() for name, values in found.items()}


def main():
    folder = FOLDER / f"format{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (formula, options) in models().items():
        path = folder / f"{name}.nc"
        if not path.exists():
            fit = monoreg.fit(formula, simulated(), chains=2, draws=10, seed=1, **options)
            path.with_suffix(".json").write_text(json.dumps(answers(fit)) + "\n")
            fit.save(path)


if __name__ == "__main__":
    main()
