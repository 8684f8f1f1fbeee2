"""A list of imputed tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import monoreg
from monoreg import InputError

from . import studies


@pytest.fixture(scope="module")
def tables():
    return list(map(pd.DataFrame, studies.imputed(np.random.default_rng(1), 1.5, tables=8).data))


@pytest.fixture(scope="module")
def pooled(tables):
    return monoreg.fit("y ~ mono(z) + x", tables, likelihood="gaussian", seed=1)


def test_agrees_with_rubins_rules(tables, agrees):
    fits = [sm.OLS(each.y, sm.add_constant(each[["x", "z"]])).fit() for each in tables]
    estimates, errors = (
        np.array([getattr(f, name)[1:] for f in fits]) for name in ("params", "bse")
    )
    total = np.sqrt(np.mean(errors**2, axis=0) + estimates.var(axis=0))
    fit = monoreg.fit("y ~ x + z", tables, likelihood="gaussian", seed=1)
    agrees(fit, estimates.mean(axis=0), total, within=0.1, spread=0.05)


def test_convergence_is_judged_within_tables(tables):
    apart = [tables[0], tables[0].assign(y=lambda d: d.y + 3 * d.x)]
    assert monoreg.fit("y ~ mono(x)", apart, likelihood="gaussian", seed=1).diagnostics.converged
    short = monoreg.fit("y ~ mono(x)", apart, likelihood="gaussian", seed=1, draws=10)
    assert "In imputed table 1" in short.diagnostics.warning


def test_tables_share_their_axes(pooled, tables):
    axis, every = pooled.model.terms[0].axes[0], pd.concat(tables).z
    assert (axis.low, axis.high) == (every.min(), every.max())
    each = [float(fit.contrast("z", at=2, reference=0).mean()) for fit in pooled.imputed]
    assert float(pooled.contrast("z", at=2, reference=0).mean()) == pytest.approx(np.mean(each))
    assert np.ptp(each) > 0.01


def test_it_answers_saves_and_loads(pooled, tmp_path):
    assert "150 used" in repr(pooled)
    assert "8 tables" in repr(pooled)
    assert pooled.log_likelihood(draws=3).shape == (32, 3, 150)
    assert pooled.posterior_predictive(draws=3)["y"].shape == (32, 3, 150)
    assert float(pooled.standardize().mean()) == pytest.approx(
        pooled.model.response.y.mean(), abs=0.02
    )
    pooled.save(tmp_path / "fit.nc")
    loaded = monoreg.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(pooled)
    assert loaded.diagnostics == pooled.diagnostics


def test_with_sets_and_weights(rng):
    data = studies.matched(rng, 1.5).data.assign(w=lambda d: 1 + d.set % 3)
    copies = [data.assign(z=data.z + rng.normal(0, 0.01, len(data))) for _ in range(2)]
    one, both = (
        monoreg.fit("y ~ x + z + strata(set)", each, sampling_weights="w", seed=1)
        for each in (data, copies)
    )
    spreads = [fit.posterior["beta"].std(["chain", "draw"]).to_numpy() for fit in (one, both)]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.08)


def test_refusals(tables):
    original = tables[0].assign(z=lambda d: d.z.mask(d.index < 9))
    for given, message in [
        ([], "empty"),
        ([original, *tables], "'z' has gaps in table 1"),
        ([tables[0], tables[1].drop(columns="z")], "no column 'z'"),
    ]:
        with pytest.raises(InputError, match=message):
            monoreg.prepare("y ~ mono(z)", given, likelihood="gaussian")
