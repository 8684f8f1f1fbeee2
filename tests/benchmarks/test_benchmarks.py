"""The benchmarks' own arithmetic, without the peers that need other interpreters."""

from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from . import accuracy, calibration, peers, speed, splines
from .reporting import verdict
from .truths import SHAPED, TRUTHS


def test_every_truth_is_monotone_and_flat_only_if_it_says_so():
    for truth in TRUTHS:
        data = truth.data(1).head(200)
        x, f = data[truth.columns].to_numpy(), data["f"].to_numpy()
        below = (x[:, None] <= x).all(axis=-1)
        assert (f[:, None] <= f)[below].all(), truth.label
        assert (np.ptp(f) == 0) == (truth.kind == "flat"), truth.label


def test_every_shaped_truth_has_its_stated_shape():
    for truth in SHAPED:
        x, f = truth.data(1).sort_values("x")[["x", "f"]].to_numpy()[::10].T
        slopes = np.diff(f) / np.diff(x) * (1 if truth.stated in ("convex", "valley") else -1)
        ordered = slopes if truth.kind == "curved" else np.sign(slopes)
        assert (np.diff(ordered) > -1e-9).all(), truth.label


def test_the_benchmark_doses_table_gives_back_the_limits():
    def fixed(data, task):
        return calibration._estimate(data, "BMD", *np.log([7.6, 30.4, 99]))

    options = SimpleNamespace(workloads=[""], replicates=2, jobs=1)
    results = calibration._run(options, "BMD", ["one_hit"], {"fixed": fixed})
    row = calibration._bmd_table(results).iloc[0]  # the true dose is 15.2
    assert row.tolist() == pytest.approx([1, np.log(2), 0.5], abs=1e-3)


def test_a_peer_that_diverges_or_fails_does_not_flatter_us():
    errors = [[1, 1, 1, 1e6, np.nan], [2, 2, 2, 2, 2], [1, 1, 1, 1, 0]]
    fits = xr.DataArray(errors, {"estimator": ["scam", "pygam", "ours"], "replicate": range(5)})
    other = fits.mean("replicate")
    results = xr.Dataset(
        {"fit_rmse": fits, "fit_seconds": fits, "coverage": other, "converged": other}
    )
    row = accuracy.compare(TRUTHS[0], results)
    assert (row["/scam"], row["/pygam"], row["/better"]) == pytest.approx((4 / 7, 1 / 2, 4 / 7))


def test_a_figure_that_is_not_a_number_misses_its_target(capsys):
    for value in (0.5, 2, np.nan):
        verdict("figure", value, at_most=1)
    outcomes = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert outcomes == ["met", "MISSED", "MISSED"]


def test_a_peer_runs_once_per_data_set(tmp_path):
    data = TRUTHS[0].data(1)
    truth = data.pop("f")
    value, error = peers.cached(tmp_path, splines.pygam, data, "poisson")
    assert np.all(abs(value - truth) < 4 * error)
    assert np.all(error < 0.3)
    np.testing.assert_array_equal(peers.cached(tmp_path, None, data, "poisson")[0], value)


def test_the_benchmarks_ess_is_close_to_the_fits_own():
    workload = speed.WORKLOADS[1]
    fit = workload.fit(
        workload.simulate(workload.truths["threshold"]), prior="increments", draws=500, seed=1
    )
    assert 0.5 < speed.least_ess(fit) / fit.diagnostics.ess < 2
