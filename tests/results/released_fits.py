"""Fits of format 1 that rest on rules which have changed since, with their answers.

Only monoreg 0.1.0 can write them: run this file as a script where that version is installed.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import monoreg
from monoreg.results.container import FORMAT

FOLDER = Path(__file__).parent / "saved" / "format1-rules"
GRADES = ["low", "mid", "high"]
GAUSSIAN, POISSON = {"likelihood": "gaussian"}, {"likelihood": "poisson"}
MODELS = {
    "float32": ("y ~ mono(narrow) + I(pm > 0.3) + C(step)", GAUSSIAN),
    "float32-times": ("Surv(short, died) ~ mono(log(narrow), by=step) + scale(pm)", {}),
    "bands": ("ill ~ mono(grams) + mono(dose, by=strength) + pack + C(tiny)", {}),
    "codes": ("ill ~ mono(dose) + I(code == '250.1') + I(grade > 'low') + code:age", {}),
    "polars": ("ill ~ mono(dose, by=arm) + mono(grade) + C(site, contr.treatment('b'))", {}),
    "binned": ("ill ~ mono(dec(fine))", {}),
    "age-clock": ("Surv(short, died) ~ mono(rank(clock(age)), free(dose), by=arm)", {}),
    "bases": ("count ~ mono(dose) + cc(month, df=4) + bs(age, df=4) + cr(y, df=3)", POISSON),
    "correlated": ("ill ~ mono(rank(dose)) + year + I(year**2) + poly(age, 2) * arm", {}),
    "products": ("y ~ mono(dose) + arm:age + (site + month) ^ 2 - month + arm / year", GAUSSIAN),
    "subtracted": ("ill ~ mono(dose) + age - year", {"prior": "increments"}),
    "four-axes": ("ill ~ mono(year, grade, dec(age), dose)", {}),
    "pairs": ("case ~ mono(dose) + C(pair)", {}),
    "clocks": ("Surv(short, died) ~ mono(clock(), by=arm) + mono(dec(1 / dose))", {}),
    "whole-years": ("Surv(years, died) ~ mono(dose) + arm", {}),
    "start-stop": ("Surv(start, stop, last) ~ mono(level) + frail", {}),
    "gaussian": ("log(spread) ~ mono(dose) + standardize(age) + offset(y / 10)", GAUSSIAN),
    "overdispersed": ("prop(litter, 12) ~ mono(dec(month))", {}),
    "raw-offset": ("count ~ mono(dose) + offset(level)", POISSON),
    "pointprocess": ("ill ~ mono(dose, age)", {"prior": "pointprocess"}),
    "ordinal": ("grams ~ mono(dose) + arm", {"likelihood": "ordinal"}),
}


def simulated():
    rng, n = np.random.default_rng(0), 60
    dose, person = rng.uniform(0.5, 10, n).round(1), np.arange(n) // 3
    time, start = rng.exponential(4 * np.exp(-0.2 * dose)), np.arange(n) % 3

    def labels(*levels):
        return rng.permutation(np.resize(levels, n))

    return {
        "dose": dose,
        "narrow": dose.astype(np.float32),
        "pm": labels(0.1, 0.3, 0.7).astype(np.float32),
        "step": labels(0.1, 0.2).astype(np.float32),
        "age": rng.integers(40, 70, n),
        "year": rng.integers(1990, 2020, n),
        "month": labels(*range(1, 13)),
        "grams": labels("500 mg", "1.000 mg", "250 mg"),
        "strength": labels("1.125 mg", "2 mg"),
        "pack": labels("0,5 mg", "10 mg", "2 mg"),
        "tiny": labels("1e-3", "0.01", "5e-4"),
        "code": labels("250.1", "250.10", "V10", "V11", "V12"),
        "grade": pd.Categorical(labels(*GRADES), GRADES, ordered=True),
        "arm": np.resize(["treated", "control"], n),
        "site": np.resize(["c", "a", "b"], n),
        "pair": np.arange(n) // 2,
        "case": np.arange(n) % 2,
        "ill": rng.logistic(0.4 * dose - 2) > 0,
        "y": rng.normal(0.2 * dose).round(2),
        "spread": np.exp(rng.normal(0.3 * dose, 0.05 * dose)).round(2),
        "count": rng.poisson(np.exp(0.2 * dose)),
        "litter": labels(0, 1, 11, 12),
        "short": (time.clip(max=4).round(1) + 0.1).astype(np.float32),
        "years": np.ceil(time.clip(max=4)),
        "died": time < 4,
        "start": start,
        "stop": start + 1,
        "last": (start == 2) & (person % 2 == 0),
        "level": rng.uniform(1, 3, 20).round(2)[person],
        "frail": rng.integers(0, 2, 20)[person],
    }


def answers(fit):
    """At the rows that were fitted, and at some of them given as new rows."""
    options = {"horizon": 0.5} if fit.model.response.kind == "surv" else {}
    new = fit.model.data.iloc[:8]
    found = {
        "names": [*fit.model.coefficient_names, *(term.name for term in fit.model.terms)],
        "intercept": fit.posterior["intercept"],
        "beta": fit.posterior["beta"].mean("draw") if fit.model.coefficient_names else [],
        "fitted": fit.predict(**options).mean(["chain", "draw"])[:60],
        "predict": fit.predict(new, **options).isel(draw=[1, 4]),
        "log_likelihood": fit.log_likelihood().sum("obs"),
    }
    return {name: np.ravel(values).tolist() for name, values in found.items()}


def main():
    import polars as pl

    if FORMAT != 1:
        sys.exit("This monoreg does not write format 1.")
    FOLDER.mkdir(exist_ok=True)
    for name, (formula, options) in MODELS.items():
        if (path := FOLDER / f"{name}.nc").exists():
            continue
        data = pd.DataFrame(simulated())
        if name == "polars":
            data = pl.from_pandas(data).cast({"arm": pl.Categorical, "site": pl.Categorical})
            data = data.with_columns(pl.col("grade").cast(pl.String).cast(pl.Enum(GRADES)))
        if name == "binned":  # more distinct values than knots
            rng = np.random.default_rng(0)
            fine = rng.permutation(2300) ** 2
            data = {"fine": fine, "ill": rng.logistic(1 - fine / 2e6) > 0}
        fit = monoreg.fit(formula, data, chains=1, draws=8, seed=1, **options)
        path.with_suffix(".json").write_text(json.dumps(answers(fit)) + "\n")
        fit.save(path)


if __name__ == "__main__":
    main()
