"""Random effects, smooths and `times=`, from the formula to the design and back to the results."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import monoreg
from monoreg import InputError
from monoreg.likelihoods import Bernoulli, Poisson
from monoreg.model import restore_model
from monoreg.model.predictor import linear_predictor
from monoreg.model.samples import RunStatistics, Samples
from monoreg.results.layout import effects, posterior, to_arviz
from monoreg.results.result import Result

EVERYTHING = (
    "y ~ mono(x) + mono(x, times=z, by=g) + s(w) + s(w, by=g) + s(z, period=2) + center(z)"
    " + (1 + x | site/flag) + (0 + g || site)"
)


@pytest.fixture
def table(table):
    return table.assign(site=np.arange(len(table)) % 7)


def drawn(formula, data):
    """A result whose draws come from the prior."""
    problem, rng = monoreg.prepare(formula, data, likelihood="gaussian"), np.random.default_rng(0)
    samples = Samples.end_to_end([problem.sample_prior(rng) for _ in range(6)])
    return Result(problem, samples, RunStatistics(0, 1, {}), 0, ())


def eta(result, table=None, **options):
    design = result.model.design_for(table, **options)
    return linear_predictor(result.problem, result.samples, design)


@pytest.mark.parametrize(
    ("right", "labels", "correlated"),
    [
        ("(1 | site)", [["site"]], [False]),
        ("(1 | site/g)", [["site"], ["site:g"]], [False, False]),
        ("(1 | site:g) + (1 | k)", [["site:g"], ["k"]], [False, False]),
        ("(x | site)", [["site", "site:x"]], [True]),
        ("mono(x) + (1 + x || site)", [["site", "site:x"]], [False]),
        ("(0 + x | site) + (1 | site)", [["site:x"], ["site"]], [False, False]),
        ("(x - 1 | site)", [["site:x"]], [False]),
        ("(g | site)", [["site", "site:g[T.b]", "site:g[T.c]"]], [True]),
        ("(0 + g | site)", [["site:g[a]", "site:g[b]", "site:g[c]"]], [True]),
        ("mono(site) + (1 | site)", [["site"]], [False]),
    ],
)
def test_the_bars_mean_what_they_do_in_lme4(build, table, right, labels, correlated):
    model = build(f"y ~ {right}", table)
    assert [term.labels for term in model.encoder.random_effects] == labels
    assert [term.correlated for term in model.gaussian_terms] == correlated


@pytest.mark.parametrize(("bar", "origin"), [("|", 1990), ("||", 0)])
def test_a_slopes_prior_ignores_its_units(build, table, bar, origin):
    formula = f"y ~ (1 + x {bar} site)"
    [first] = build(formula, table).design.effects
    [second] = build(formula, table.assign(x=origin + 365 * table.x)).design.effects
    np.testing.assert_allclose(first.multiplier, second.multiplier)


def test_reported_effects_give_the_predictor(table):
    result = drawn("y ~ z + (1 + x | site) + (1 | g:k)", table)
    draws = posterior(result).isel(chain=0)
    assert list(draws["effect"].values) == ["site", "site:x", "g:k"]
    site, cell = table.site.astype(str).values, (table.g + ":" + table.k.astype(str)).values
    expected = (
        draws["intercept"].values[:, None]
        + draws["beta"].values * table.z.values
        + draws["effect_site"].sel(site=site).values
        + draws["effect_site_x"].sel(site=site).values * table.x.values
        + draws["effect_g_k"].sel(g_k=cell).values
    )
    np.testing.assert_allclose(eta(result), expected, atol=1e-4)


def test_reported_spreads_are_those_of_the_reported_effects():
    data = {
        "y": np.arange(40_000) % 3,
        "x": 50 + np.arange(40_000) % 7,
        "g": np.arange(40_000) // 2,
    }
    result = drawn("y ~ (1 + x | g)", data)
    draws, each = posterior(result).isel(chain=0, draw=0), effects(result).isel(chain=0, draw=0)
    assert "effect_g" not in draws
    pairs = np.array([each["effect_g"], each["effect_g_x"]])
    np.testing.assert_allclose(draws["sd"], pairs.std(axis=1), rtol=0.02)
    np.testing.assert_allclose(draws["correlation"], np.corrcoef(pairs)[0, 1], atol=0.02)


def test_unseen_groups_are_refused_marked_or_left_out(table):
    result = drawn("y ~ (1 + x | site)", table)
    model, new = result.model, pd.DataFrame({"x": 2.0, "site": [3, 70, 80, 70]})
    with pytest.raises(InputError, match="unseen level '70' in rows 1, 2, 3"):
        model.design_for(new)
    marked, absent = (
        model.design_for(new, groups="any"),
        model.design_for(new[["x"]], groups="none"),
    )
    assert marked.unseen[0].multiplier.any(axis=0).tolist() == [False, True, True, True]
    assert marked.unseen[0].place[:, 1:].tolist() == [[0, 2, 0], [1, 3, 1]]
    np.testing.assert_array_equal(
        absent.unseen[0].multiplier[:, 0], marked.effects[0].multiplier[:, 0]
    )
    intercept = result.samples.coefficients[0]
    assert (eta(result, new, groups="any")[:, 1:] == intercept).all()
    assert (eta(result, new[["x"]], groups="none") == intercept).all()


@pytest.mark.parametrize(
    ("formula", "likelihood", "message"),
    [
        ("y ~ (1 | one)", None, "one level"),
        ("y ~ (1 | id)", None, "one row per level"),
        ("flag ~ (1 | id)", Bernoulli(), "one row per level"),
        ("prop(flag, one) ~ (1 | id)", None, "one row per level"),
        ("y ~ (one | site)", None, "'one' in .* is constant"),
        ("y ~ C(site) + (1 | site)", None, "leaves nothing"),
        ("y ~ mono(x, by=g) + (1 | g)", None, "leaves nothing"),
        ("y ~ g * C(k) + (1 | k:g)", None, "leaves nothing"),
        ("y ~ s(one)", None, "constant"),
        ("y ~ s(site, period=1)", None, "period"),
        ("y ~ s(g)", None, "must hold numbers"),
        ("y ~ mono(x, times=g)", None, "write by="),
        ("y ~ mono(x, times=one)", None, "constant"),
    ],
)
def test_terms_that_the_data_cannot_inform(build, table, formula, likelihood, message):
    with pytest.raises(InputError, match=message):
        build(formula, table.assign(one=1, id=table.index), likelihood)


@pytest.mark.parametrize(("left", "likelihood"), [("y", Poisson()), ("prop(y, y + 2)", None)])
def test_counts_may_have_an_effect_per_row(build, table, left, likelihood):
    model = build(f"{left} ~ (1 | id)", table.assign(id=table.index), likelihood)
    assert model.gaussian_terms[0].levels == len(table)


@pytest.mark.parametrize(
    "term", ["s(x)", "s(x, k=4)", "s(k)", "s(site)", "s(exp(x), by=g)", "s(x, period=3, k=9, by=g)"]
)
def test_a_smooth_is_a_proper_term_in_four_slots(build, table, term):
    model = build(f"y ~ {term}", table)
    [gaussian], [slots] = model.gaussian_terms, model.design.effects
    assert np.linalg.eigvalsh(gaussian.penalty.toarray()).min() > 0
    assert (slots.place % 4 == np.arange(4)[:, None]).all()
    assert slots.place.max() < gaussian.size
    np.testing.assert_allclose(slots.multiplier.sum(axis=0), 1)


@pytest.mark.parametrize("x", [np.arange(3000), np.random.default_rng(0).lognormal(size=3000)])
def test_an_sd_of_one_is_a_departure_of_about_one_from_the_line(build, x):
    model = build("y ~ s(x)", {"x": x, "y": np.arange(3000) % 2})
    root = np.linalg.cholesky(np.linalg.inv(model.gaussian_terms[0].penalty.toarray()))
    curves, line = model.design.effects[0].apply(root.T).T, np.vander(x, 2)
    left = curves - line @ np.linalg.lstsq(line, curves)[0]
    assert np.sqrt((left**2).sum(axis=1).mean()) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("x", "curve"),
    [
        (np.arange(3653), lambda day: np.sin(day * 2 * np.pi / 365.25)),
        (np.random.default_rng(0).lognormal(0, 1.5, 3000), np.log1p),
        (np.append(np.random.default_rng(0).normal(size=3000), 999), lambda x: np.tanh(x / 2)),
    ],
)
def test_the_default_knots_can_follow_seasons_and_skewed_columns(build, x, curve):
    model = build("y ~ s(x)", {"x": x, "y": curve(x)})
    basis = model.design.effects[0].apply(np.eye(model.gaussian_terms[0].size)).T
    assert np.abs(basis @ np.linalg.lstsq(basis, curve(x))[0] - curve(x)).max() < 0.02


def test_a_cycle_joins_after_its_period_and_other_smooths_end(table):
    cyclic, plain = drawn("y ~ s(site, period=7)", table), drawn("y ~ s(site)", table)
    first, last, again, before = eta(cyclic, {"site": [0, 6, 7, -1]}).T
    np.testing.assert_allclose([first, last], [again, before])
    assert (first != last).all()
    with pytest.raises(InputError, match="outside the fitted range 0 to 6"):
        eta(plain, {"site": [7]})
    np.testing.assert_array_equal(*eta(plain, {"site": [6, 70]}, extrapolate="flat").T)


@pytest.mark.parametrize("form", [pd.Index, lambda days: days.date, lambda days: days.astype(str)])
def test_dates_count_days(build, table, form):
    days = form(pd.date_range("2019-12-01", periods=len(table)))
    model = build("y ~ s(t)", table.assign(t=days))
    [dated] = model.design.effects
    for design in (model.design_for({"t": days[9:10]}), model.design_for(values={"t": days[9]})):
        np.testing.assert_allclose(design.effects[0].multiplier[:, 0], dated.multiplier[:, 9])
    [counted] = build("y ~ s(t)", table.assign(t=table.index)).design.effects
    np.testing.assert_allclose(dated.multiplier, counted.multiplier, atol=1e-9)


def test_reported_smooths_are_centred_and_give_the_predictor(table):
    result = drawn("y ~ s(site, by=g) + z", table)
    draws = posterior(result).isel(chain=0)
    assert list(draws["coef"].values) == ["z", "C(g)[T.b]", "C(g)[T.c]"]
    curves = draws["s_site"].sel(site=table.site.values)
    np.testing.assert_allclose(curves.mean("site"), 0, atol=1e-9)
    columns = np.array([table.z, table.g == "b", table.g == "c"], float)
    own = curves.values[:, table.g.map("abc".index), table.index]
    expected = draws["intercept"].values[:, None] + draws["beta"].values @ columns + own
    np.testing.assert_allclose(eta(result), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("mono(x, times=z)", ("z",)),
        ("mono(x, times=flag) + C(flag)", ("C(flag)[T.True]",)),
        ("mono(x, times=z) + z:g", ("z:g[a]", "z:g[b]", "z:g[c]")),
        ("mono(x, times=z, by=k)", ("z", "C(k)[T.2]", "z:C(k)[T.2]")),
        ("mono(x, times=z) + mono(z)", ()),
        ("mono(x, times=z) + s(z)", ()),
    ],
)
def test_times_brings_a_coefficient(build, table, right, names):
    assert build(f"y ~ {right}", table).listed_coefficients == names


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_function_is_reported_per_unit_of_what_it_multiplies(table, unit):
    result = drawn("y ~ mono(site, times=z)", table.assign(z=unit * table.z))
    change = [eta(result, {"site": range(7), "z": z}) for z in (0, 2)]
    reported = posterior(result)["f_site_times_z"].isel(chain=0)
    np.testing.assert_allclose(change[1] - change[0], 2 * reported)
    assert np.mean(result.model.design.placements[0].times ** 2) == pytest.approx(1)


def test_a_restored_model_and_new_rows_have_the_training_design(table):
    rng = np.random.default_rng(0)
    large = table.sample(3000, replace=True, random_state=0).assign(x=rng.random(3000))
    result = drawn(EVERYTHING, large)
    model = result.model
    restored = restore_model(
        model.formula, model.encoder, model.data, 0, model.likelihood, model.response, model.weights
    )
    again = evolve(result, problem=evolve(result.problem, model=restored))
    np.testing.assert_allclose(eta(again), eta(result), atol=1e-9)
    result = drawn(EVERYTHING, table)
    np.testing.assert_allclose(eta(result, table[::-3]), eta(result)[:, ::-3], atol=1e-9)


def test_arviz_takes_every_term(table):
    arviz = pytest.importorskip("arviz")
    rows = arviz.summary(to_arviz(drawn(EVERYTHING, table)), kind="stats").index
    assert {"sd[site:x]", "correlation[site, site:x]", "smooth_sd[s(w)]"} <= set(rows)
