"""Studies of monoreg's own fits, and on several kinds of worker."""

from functools import partial

import joblib
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import monoreg
from monoreg import study
from monoreg.errors import InputError
from monoreg.likelihoods import Hazard
from monoreg.study import Method, Scenario, Task
from monoreg.study import method as method_module
from monoreg.study.scenarios import cohort, curve

from .toys import fragile

FORMULA = "y ~ mono(x) + z1 + z2 + offset(log(years))"
QUICK = {"prior": "increments", "draws": 100}


def confounded(seed, n=60):
    data = curve("step", "poisson", n, seed, covariates=True)
    return data.assign(z1=data["z1"] + 3, years=2.0)


def test_an_estimate_is_the_prediction_at_zero_covariates_and_offsets(monkeypatch):
    monkeypatch.setattr(method_module, "BLOCK_ROWS", 25)
    data = confounded(1)
    data.loc[7, "z2"] = np.nan
    estimate = Method(**QUICK)(data, Task(FORMULA, "poisson", 0.8, seed=5))

    fit = monoreg.fit(FORMULA, data, likelihood="poisson", seed=5, **QUICK)
    draws = fit.predict(data.drop(7).assign(z1=0.0, z2=0.0, years=1.0), scale="link")
    lower, upper = draws.quantile([0.1, 0.9], ["chain", "draw"], method="nearest")
    assert list(np.flatnonzero(estimate.value.mask)) == [7]
    np.testing.assert_allclose(estimate.value.compressed(), draws.mean(["chain", "draw"]))
    np.testing.assert_allclose(estimate.lower.compressed(), lower)
    np.testing.assert_allclose(estimate.upper.compressed(), upper)
    assert estimate.p_flat == pytest.approx(fit.trend().prob_flat)
    assert (estimate.ess, estimate.converged) == (fit.diagnostics.ess, fit.diagnostics.converged)


@pytest.mark.parametrize("baseline", ["constant", "free"])
def test_a_hazards_estimate_is_its_log_hazard(baseline):
    formula = "Surv(time, event) ~ mono(age) + mono(nonhdl) + mono(dec(hdl)) + smoker"
    scenarios = {"cohort": Scenario(cohort, formula, Hazard(baseline=baseline))}
    results = study.run(scenarios, {"a": Method(**QUICK)}, 1, n_jobs=1).squeeze()
    assert abs(results.bias) < 0.2
    assert results.rmse < 0.8 * cohort(1)["f"].std()


def test_a_study_resumes_after_others_have_run(tmp_path):
    scenarios = {"a": Scenario(confounded, FORMULA, "poisson")}
    for name, draws, replicates in [("a", 10, 1), ("b", 11, 1), ("b", 11, 2), ("a", 10, 2)]:
        methods = {"ours": Method(prior="increments", draws=draws)}
        results = study.run(scenarios, methods, replicates, path=tmp_path / name, n_jobs=1)
        assert (results.finished.item(), results.failed.item()) == (replicates, 0)


def test_a_misspelt_option_is_refused_at_once():
    with pytest.raises(InputError, match="Did you mean 'draws'"):
        Method(draw=10)
    with pytest.raises(InputError, match="No move is called"):
        Method(moves={"gibs": 1})


def compared(**options):
    scenarios = {"step": Scenario(partial(curve, "step", "poisson", 30), "y ~ mono(x)", "poisson")}
    methods = {"ours": Method(**QUICK), "outside": lambda data, task: fragile(data[:25], task)}
    with pytest.warns(UserWarning, match="fits failed"):
        results = study.run(scenarios, methods, 6, **options)
    assert results.fit_rmse.sel(estimator="ours").notnull().all()
    return results.drop_vars([name for name in results.data_vars if "second" in name])


def test_results_do_not_depend_on_the_number_of_processes():
    xr.testing.assert_identical(compared(n_jobs=2), compared(n_jobs=1))


def test_results_are_the_same_on_a_dask_cluster(tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        results = compared(path=tmp_path / "a.study")
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 6
    xr.testing.assert_identical(results, compared(n_jobs=1))


def test_a_term_of_either_direction_has_a_probability_of_being_flat():
    data, formula = curve("flat", "poisson", 60, 1), "y ~ mono(either(x))"
    estimate = Method(draws=100)(data, Task(formula, "poisson", 0.9, seed=5))
    fit = monoreg.fit(formula, data, likelihood="poisson", seed=5, draws=100)
    assert estimate.p_flat == pytest.approx(float(fit.trend("x").prob_flat))
