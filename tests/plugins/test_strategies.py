import numpy as np
from hypothesis import HealthCheck, given, settings

import monoreg
from monoreg.testing.strategies import models, tables

seeded = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])


@settings(seeded, max_examples=20)
@given(tables(min_rows=10, max_rows=20))
def test_tables_are_complete_and_their_axes_vary(table):
    assert 10 <= len(table) <= 20
    assert table.notna().all(axis=None)
    assert (table[["x1", "x2", "x3"]].nunique() >= 2).all()


@settings(seeded, max_examples=40)
@given(models())
def test_every_model_fits_and_its_draws_go_the_way_of_each_axis(model):
    fit = monoreg.fit(**model, chains=1, draws=10, max_sweeps=100, seed=1)
    for axis in {axis.column: axis for term in fit.model.terms for axis in term.axes}.values():
        along = (
            model["data"].iloc[[0] * 9].assign(**{axis.column: np.linspace(axis.low, axis.high, 9)})
        )
        link = fit.predict(along, scale="link").values
        sign = {"increasing": 1, "decreasing": -1, "free": 0}[axis.direction]
        assert np.isfinite(link).all()
        assert (sign * np.diff(link) >= -1e-9 * np.abs(link).max()).all()
