"""The talk's displays, as data and as plots."""

import numpy as np
import pandas as pd
import pytest

import monoreg
from docs.reproductions import talk
from monoreg import InputError
from monoreg.study.scenarios import cohort

QUICK = {"seed": 1, "draws": 100, "max_sweeps": 500}


@pytest.fixture(scope="module")
def men():
    return cohort(seed=1, n=1200)


@pytest.fixture(scope="module")
def surface(men):
    return talk.fit("mono(age, dec(rank(hdl)))", men, **QUICK)


@pytest.fixture(scope="module")
def log_linear(men):
    return talk.fit("age + hdl", men, prior=None, **QUICK)


@pytest.fixture(scope="module")
def stepped():
    """One fall between 3 and 4 in group a, and none in group b."""
    data = pd.DataFrame({"x": np.tile(np.arange(10.0), 2), "g": np.repeat(["a", "b"], 10)})
    data["y"] = np.random.default_rng(0).poisson(1000 + 1000 * ((data.x <= 3) & (data.g == "a")))
    formula = "y ~ mono(dec(x), by=g)"
    return monoreg.fit(formula, data, likelihood="poisson", prior="changepoints", **QUICK)


def test_the_surfaces_match_averaged_predictions(men, surface, log_linear):
    shown = surface.displays(horizon=7, log_linear=log_linear, points=6)
    at = {"age": shown.median.age[4].item(), "hdl": shown.median.hdl[1].item()}
    risk, linear_risk = (
        fit.predict(men.assign(**at), horizon=7).mean("obs") for fit in (surface, log_linear)
    )
    assert shown.median.sel(at).item() == pytest.approx(risk.median().item())
    assert shown.interval_length.sel(at).item() == pytest.approx(
        np.ptp(np.quantile(risk, [0.05, 0.95]))
    )
    assert shown.difference.sel(at).item() == pytest.approx(
        np.median(risk) - np.median(linear_risk)
    )
    assert (shown.median.diff("age") >= 0).all()
    assert (shown.median.diff("hdl") <= 0).all()

    projected = surface.predict(men.assign(age=at["age"]), horizon=7).mean("obs")
    row = shown.projections["age"].loc[at["age"]]
    assert row["median"] == pytest.approx(np.median(projected), abs=0.1 * projected.std().item())
    pd.testing.assert_frame_equal(shown.events, men[["age", "hdl", "event"]], check_dtype=False)


def test_positions_add_up_to_the_mean_count(surface):
    counts = surface.changepoint_counts()
    np.testing.assert_allclose(counts.sum(), 1)
    means = counts.T @ counts.index
    assert means["all axes"] == pytest.approx(means["age"] + means["hdl"])
    for column in ("age", "hdl"):
        positions = surface.changepoint_positions(column)
        assert positions["mean"].sum() == pytest.approx(means[column])
        assert (positions.low < positions.high).all()


def test_a_step_on_a_decreasing_axis_is_placed_in_raw_units(stepped):
    positions = stepped.changepoint_positions(given={"g": "a"})
    [(low, high)] = positions.loc[positions.probability > 0.5, ["low", "high"]].to_numpy()
    assert (low, high) == pytest.approx((3, 4))
    assert stepped.changepoint_counts(given={"g": "b"}).loc[0, "x"] > 0.5


def test_a_clock_has_change_points_too(men):
    result = monoreg.fit("Surv(time, event) ~ mono(clock(age))", men, **QUICK)
    counts, positions = result.changepoint_counts()["age"], result.changepoint_positions()
    assert positions["mean"].sum() == pytest.approx(counts @ counts.index)
    assert positions.high.max() > men.age.max()


def test_the_plots_have_every_panel(surface, log_linear, stepped):
    figure = surface.plot(kind="displays", horizon=7, log_linear=log_linear, points=6)
    figure.draw_without_rendering()
    titles = " ".join(ax.get_title("left") for ax in figure.axes)
    for words in ["median net risk by time 7", "90% interval", "log-linear", "Number of change"]:
        assert words in titles
    assert titles.count("Projection") == titles.count("Positions") == 2
    assert len(stepped.plot(kind="changepoints", given={"g": "a"}).axes) == 2


def test_a_prior_without_change_points_gets_the_other_displays(men):
    result = monoreg.fit("event ~ mono(age) + mono(nonhdl)", men, prior="ramps", **QUICK)
    shown = result.displays(points=4)
    assert (shown.counts, shown.positions, shown.difference) == (None, {}, None)
    assert shown.median.shape == (4, 4)
    with pytest.raises(InputError, match="prior='changepoints'"):
        result.changepoint_counts()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": ["age"]}, "two different axes"),
        ({"axes": ["age", "hdk"]}, "Did you mean 'hdl'"),
        ({"horizon": 100}, "follow-up"),
        ({"level": 90}, "between 0 and 1"),
        ({"points": 10**6}, "from 2 to 200"),
        ({"log_linear": "cox"}, "takes a fit"),
        ({"given": {"age": 60}}, "varies"),
    ],
)
def test_bad_options_are_refused(surface, options, message):
    with pytest.raises(InputError, match=message):
        surface.displays(**options)


def test_a_comparison_with_other_rows_or_a_missing_level_is_refused(surface, stepped):
    with pytest.raises(InputError, match="same rows"):
        surface.displays(log_linear=stepped)
    with pytest.raises(InputError, match=r"given=\{'g': 'a'\}"):
        stepped.changepoint_counts()


def test_the_reproduction_writes_a_model_and_spares_a_used_folder(tmp_path):
    assert len({term for _, term in talk.twelve_models()}) == 12
    talk.main([str(tmp_path), "--models", "9"])
    assert pd.read_csv(tmp_path / "models.csv").converged.all()
    assert (tmp_path / "model_09.png").stat().st_size > 10_000
    with pytest.raises(SystemExit):
        talk.main([str(tmp_path)])
