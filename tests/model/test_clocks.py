import numpy as np
import pandas as pd
import pytest

from monoreg import InputError


def cohort(n=3000):
    rng = np.random.default_rng(3)
    years = rng.uniform(0, 10, n)
    return pd.DataFrame(
        {
            "years": years,
            "days": np.ceil(years * 365.25),
            "months": np.ceil(years * 12),
            "age": rng.integers(50, 80, n),
            "born": rng.uniform(1930, 1960, n),
            "event": rng.uniform(size=n) < 0.5,
        }
    )


@pytest.mark.parametrize("time", ["years", "days", "months"])
def test_time_is_cut_only_at_recorded_times(build, time):
    data = cohort()
    model = build(f"Surv({time}, event) ~ mono(free(clock()))", data)
    axis = model.terms[0].axes[0]
    assert model.response.clocked
    assert (axis.column, axis.low, axis.high) == (time, 0, data[time].max())
    assert np.isin(axis.clock.edges[1:], data[time]).all()
    assert min(data[time].nunique(), 1024) <= len(axis.clock.positions) <= 2048


@pytest.mark.parametrize("written", ["{}", "dec({})", "rank({})"])
def test_knots_are_the_cells_positions(build, written):
    axis = written.format("clock(age, per=365.25)")
    model = build(f"Surv(days, event) ~ mono({axis})", data := cohort())
    [axis], [knots] = model.terms[0].axes, model.terms[0].domain.knots
    assert (knots[0], knots[-1]) == (0, 1)
    np.testing.assert_array_equal(np.sort(axis.clock.positions), knots)
    np.testing.assert_array_equal(axis.positions(axis.clock.edges[1:]), axis.clock.positions)
    np.testing.assert_array_equal(axis.positions(axis.raw(knots)), knots)
    np.testing.assert_array_equal(model.design.placements[0].origins[0], data.age)


@pytest.mark.parametrize(("time", "per"), [("months", 12), ("months / 12", 1)])
def test_each_recorded_month_has_one_cell_of_age(build, time, per):
    data = cohort(20_000)
    model = build(f"Surv({time}, event) ~ mono(clock(age, per={per}))", data)
    cells = model.terms[0].axes[0].clock.cells(data.age + data.months / 12)
    np.testing.assert_array_equal(cells, (data.age - 50) * 12 + data.months - 1)


def test_a_clocks_ranks_follow_time_at_risk(build):
    data = {"entry": [0, 0, 2], "exit": [1, 2, 6], "event": [1, 0, 1]}
    model = build("Surv(entry, exit, event) ~ mono(rank(clock()))", data)
    # The cells hold 2, 1 and 4 units of time at risk, so their mid-ranks are 1, 2.5 and 5.
    np.testing.assert_allclose(model.terms[0].domain.knots[0], [0, 1.5 / 4, 1])


@pytest.mark.parametrize(
    ("time", "clock"),
    [
        ("days", "clock(age)"),
        ("months", "clock(age)"),
        ("days", "clock(age, per=12)"),
        ("days", "clock(born)"),
        ("years", "clock(age, per=365.25)"),
        ("years", "clock(age * 365.25)"),
    ],
)
def test_an_evident_mix_of_units_is_refused(build, time, clock):
    with pytest.raises(InputError, match=r"mix units.*per="):
        build(f"Surv({time}, event) ~ mono({clock})", cohort())


def test_per_1_vouches_for_the_units(build):
    model = build("Surv(days, event) ~ mono(clock(age, per=1))", cohort())
    assert model.terms[0].axes[0].high > 3000


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(t, died) ~ mono(t)", "when follow-up ended"),
        ("Surv(age, age + t, died) ~ age + log(t)", "when follow-up ended"),
        ("Surv(age, age + t, died) ~ mono(clock(age, per=1))", "count 'age' twice"),
    ],
)
def test_follow_up_cannot_predict_itself(build, formula, message):
    with pytest.raises(InputError, match=message):
        build(formula, {"age": [1, 2, 3], "t": [3, 1, 2], "died": [1, 0, 1]})
