import numpy as np
import pandas as pd
import pytest

import monoreg

BANDS = ["0-39g/day", "40-79", "80-119", "120+"]


@pytest.fixture(scope="session")
def table():
    rng, n = np.random.default_rng(1), 400
    dose, age, band = rng.uniform(0, 10, n), rng.normal(60, 8, n), rng.integers(0, 4, n)
    male, years = rng.random(n) < 0.5, rng.uniform(1, 3, n)
    eta = 0.25 * np.maximum(dose - 4, 0) + 0.03 * (age - 60) + 0.2 * band + 0.4 * male
    time = rng.exponential(8 * np.exp(-eta))
    return pd.DataFrame(
        {
            "dose": dose,
            "age": age,
            "band": np.array(BANDS)[band],
            "sex": np.where(male, "male", "female"),
            "years": years,
            "deaths": rng.poisson(years * np.exp(eta - 1)),
            "ill": np.where(rng.logistic(eta - 1.5) > 0, "yes", "no"),
            "level": rng.normal(eta),
            "time": np.minimum(time, 5),
            "died": (time < 5).astype(int),
            "secret": [f"private-{row}" for row in range(n)],
        },
        index=pd.Index([f"p{row}" for row in range(n)], name="person"),
    )


@pytest.fixture(scope="session")
def quick(table):
    """A short fit, for tests that do not need convergence."""

    def fit(formula, data=table, **options):
        return monoreg.fit(formula, data, **{"chains": 2, "draws": 60, "seed": 1} | options)

    return fit


@pytest.fixture(scope="session")
def counts(table):
    formula = "deaths ~ mono(dose) + age + sex + offset(log(years))"
    return monoreg.fit(formula, table, likelihood="poisson", prior="increments", seed=1)


@pytest.fixture(scope="session")
def awkward(table, quick):
    """Labels that would be obeyed by a browser, a terminal or matplotlib, or refused by netCDF."""
    data = table.rename(columns={"dose": "(mg/kg) $x^$", "sex": "draw"})
    data["draw"] = data["draw"].map({"male": "<script>$\\b$", "female": "_\x1b[31mé\nx"})
    return quick("ill ~ mono(`(mg/kg) $x^$`, by=draw) + mono(band)", data, prior="increments")
