from functools import partial

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from monoreg import study
from monoreg.errors import InputError
from monoreg.study import Estimate, Scenario

from .toys import ROWS, X, constant, fragile, line

SCENARIOS = {"flat": Scenario(line, ""), "rising": Scenario(partial(line, slope=0.5), "")}
N = 600


@pytest.fixture(scope="module")
def results():
    methods = {"exact": constant, "shifted": partial(constant, shift=0.15)}
    return study.run(SCENARIOS, methods, N, n_jobs=1)


SE, Z = ROWS**-0.5, ndtri(0.95)
COVERED = ndtr(Z - 0.15 / SE) - ndtr(-Z - 0.15 / SE)
POWER = ndtr(0.5 * np.sqrt(X @ X) - Z)


@pytest.mark.parametrize(
    ("scenario", "method", "measure", "expected", "spread"),
    [
        ("flat", "shifted", "bias", 0.15, SE),
        ("flat", "exact", "rmse", SE, SE / np.sqrt(2)),
        ("flat", "exact", "coverage", 0.9, 0.3),
        ("flat", "shifted", "coverage", COVERED, np.sqrt(COVERED * (1 - COVERED))),
        ("flat", "exact", "type_1_error", 0.05, np.sqrt(0.05 * 0.95)),
        ("rising", "exact", "power", POWER, np.sqrt(POWER * (1 - POWER))),
    ],
)
def test_measures_and_their_errors_match_theory(
    results, scenario, method, measure, expected, spread
):
    one, error = results.sel(scenario=scenario, estimator=method), spread / np.sqrt(N)
    assert float(one[measure]) == pytest.approx(expected, abs=3.5 * error)
    assert float(one[f"{measure}_mcse"]) == pytest.approx(error, rel=0.2)


def test_constant_measures(results):
    np.testing.assert_allclose(results.width, 2 * Z * SE)
    np.testing.assert_allclose(results.ess_per_second, 5)
    np.testing.assert_allclose(results.converged, 1)
    assert (results.finished == N).all()
    assert not results.failed.any()


def test_type_1_error_needs_a_flat_truth_and_power_a_rising_one(results):
    assert results.power.sel(scenario="flat").isnull().all()
    assert results.type_1_error.sel(scenario="rising").isnull().all()


def test_local_bias_follows_the_first_column(results):
    one = results.sel(scenario="rising", estimator="exact")
    tenth = ((np.arange(ROWS) + 0.5) * 10 // ROWS).astype(int)
    expected = [-0.5 * X[tenth == index].mean() for index in range(10)]
    np.testing.assert_allclose(one.local_bias, expected, atol=4 * SE / np.sqrt(N))


def test_methods_get_equal_private_copies_without_the_truth():
    seen = []

    def vandal(data, task):
        seen.append(data.copy())
        data["y"] = 0.0
        return Estimate()

    results = study.run({"flat": SCENARIOS["flat"]}, {"a": vandal, "b": vandal}, 2, n_jobs=1)
    for index, seed in enumerate(results.data_seed.values[0]):
        assert all(data.equals(line(seed).drop(columns="f")) for data in seen[2 * index :][:2])
    assert not seen[0].equals(seen[2])


def test_a_result_does_not_depend_on_the_rest_of_the_study(results):
    alone = study.run({"rising": SCENARIOS["rising"]}, {"exact": constant}, 3, n_jobs=1)
    assert alone.fit_rmse.equals(results.fit_rmse.sel(alone.fit_rmse.coords))
    reseeded = study.run({"rising": SCENARIOS["rising"]}, {"exact": constant}, 3, seed=2, n_jobs=1)
    assert not set(reseeded.data_seed.values.flat) & set(results.data_seed.values.flat)


def test_failures_are_counted_and_can_be_simulated_again():
    with pytest.warns(UserWarning, match="of 80 fits failed"):
        results = study.run(SCENARIOS, {"sound": constant, "fragile": fragile}, 20, n_jobs=1)
    failures = study.failures(results)
    expected = [seed for seed in results.data_seed.values[0] if line(seed)["y"][0] > 0]
    assert list(failures.loc["flat", "fragile"]["data_seed"]) == expected
    assert list(results.failed.sel(scenario="flat")) == [0, len(expected)]
    assert results.rmse.notnull().all()
    assert f"{len(failures)} of the fits by fragile failed with ZeroDiv" in study.text(results)


def test_a_data_set_that_cannot_be_simulated_fails_for_every_method():
    first = study.run(SCENARIOS, {"a": constant}, 1, n_jobs=1).data_seed.values[0, 0]
    once = Scenario(lambda seed: line(seed) if seed == first else 1 / 0, "")
    with pytest.warns(UserWarning, match="4 of 6"):
        results = study.run({"flat": once}, {"a": constant, "b": constant}, 3, n_jobs=1)
    assert study.failures(results)["error"].str.startswith("Simulating failed. ZeroDiv").all()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (np.zeros(ROWS), "must return an Estimate"),
        (Estimate(np.zeros((ROWS, 1))), "has the shape"),
        (Estimate(np.r_[np.nan, np.zeros(ROWS - 1)]), "not finite"),
        (Estimate(X, lower=X), "upper has the shape"),
        (Estimate(X, X + 1, X - 1), "above its upper"),
        (Estimate(p_flat=np.nan), "not a probability"),
    ],
)
def test_a_malformed_estimate_is_a_failure(answer, message):
    with pytest.warns(UserWarning, match="failed"):
        results = study.run(SCENARIOS, {"a": lambda data, task: answer}, 1, n_jobs=1)
    assert study.failures(results)["error"].str.contains(message).sum() == 2
    assert "failed with" in study.text(results)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scenarios": []}, "scenarios must be a dict"),
        ({"scenarios": {"a": line}}, "must be a monoreg.study.Scenario"),
        ({"scenarios": {"a": Scenario(line, "", truth="ff")}}, "Did you mean 'f'"),
        ({"scenarios": {"a": Scenario(lambda seed: line(None), "")}}, "two different tables"),
        ({"methods": {"a": "incremnts"}}, "Did you mean 'increments'"),
        ({"methods": {"a": 3}}, "A prior is an instance or a name"),
        ({"replicates": 0}, "at least 1"),
        ({"replicates": 10**9}, "at most 1,000,000 fits"),
        ({"level": 95}, "between 0 and 1"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"seed": None}, "whole number"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_are_refused_before_a_file_is_made(tmp_path, change, message):
    settings = {"scenarios": SCENARIOS, "methods": {"a": constant}, "path": tmp_path / "a.study"}
    with pytest.raises(InputError, match=message):
        study.run(**settings | change)
    assert not any(tmp_path.iterdir())


def test_tables(results):
    table = study.table(results, ["rmse", "power"])
    assert list(table) == ["rmse", "rmse_mcse", "power", "power_mcse", "finished", "failed"]
    assert table.loc[("rising", "exact"), "power"] == results.power[1, 0]
    assert study.table(results.sel(estimator="exact")).equals(study.table(results).iloc[::2])
    rmse, error = table.iloc[0, :2]
    assert f"{rmse:.4f} ({error:.4f})" in study.text(results)
    with pytest.raises(InputError, match="Did you mean 'coverage'"):
        study.table(results, "coverge")


def test_plots_show_the_measures_and_keep_labels_as_text(results, tmp_path):
    odd = results.assign_coords(scenario=["$\\flat{$", "b"], estimator=["_a", "$\\b{$"])
    figure, local = study.plot(odd, ["rmse", "power"]), study.plot_bias(odd)
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xdata().astype(float), odd.rmse[:, 0])
    np.testing.assert_allclose(
        local.axes[1].lines[0].get_ydata().astype(float), odd.local_bias[1, 0]
    )
    assert [label.get_text() for label in figure.legends[0].get_texts()] == ["_a", r"\$\b{\$"]
    figure.savefig(tmp_path / "measures.png", dpi=30)
    local.savefig(tmp_path / "bias.png", dpi=30)
