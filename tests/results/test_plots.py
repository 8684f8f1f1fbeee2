import io
import re
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from matplotlib.figure import Figure

import monoreg
from monoreg import InputError

from .conftest import BANDS


def drawn_text(figure):
    """What a reader would see, as the texts of an SVG."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return Page(svg.getvalue()).text


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def part(ax, gid):
    [artist] = (each for each in ax.get_children() if each.get_gid() == gid)
    return artist


def dots(ax):
    return np.asarray(part(ax, "points").get_offsets())


def test_the_curve_and_its_band_are_the_standardised_rate(counts):
    [ax] = counts.plot(level=0.8).axes
    x, y = ax.lines[0].get_data()
    answer = counts.standardize({"dose": x[::10]})
    table, spread = monoreg.summarize(answer, 0.8), answer.std(("chain", "draw")).values
    assert (abs(y[::10] - table["median"]) < 0.3 * spread).all()
    band = ax.collections[0].get_paths()[0].vertices
    assert band[:, 1].min() == pytest.approx(table["lower"].min(), abs=0.3 * spread[0])


def test_without_other_columns_the_dots_are_crude_rates(quick, table):
    [ax] = quick("deaths ~ mono(band) + offset(log(years))", likelihood="poisson").plot().axes
    totals = table.groupby("band")[["deaths", "years"]].sum().loc[BANDS]
    np.testing.assert_allclose(dots(ax)[:, 1], totals["deaths"] / totals["years"])
    assert [label.get_text() for label in ax.get_xticklabels()] == BANDS


def test_dots_are_adjusted_for_confounding(quick):
    rng = np.random.default_rng(0)
    dose = rng.integers(0, 5, 4000)
    z = dose + rng.normal(0, 2, 4000)
    data = pd.DataFrame({"dose": dose, "z": z, "y": rng.poisson(np.exp(0.4 * z))})
    crude = data.groupby("dose")["y"].mean()
    heights = dots(quick("y ~ mono(dose) + z", data, likelihood="poisson").plot().axes[0])[:, 1]
    assert crude[4] / crude[0] > 4
    np.testing.assert_allclose(heights, data["y"].mean(), rtol=0.1)


def test_the_local_probability_is_the_trends(counts):
    [ax] = counts.plot(kind="rise", breaks=[1, 3, 9]).axes
    found = counts.trend("dose", breaks=[1, 3, 9])
    _, posterior, prior = (patch.get_data().values for patch in ax.patches)
    np.testing.assert_allclose(posterior, 1 - found.prob_flat)
    np.testing.assert_allclose(prior, 1 - found.prior_prob_flat)


def test_a_surface_is_drawn_the_right_way_round(quick, table):
    fit = quick("ill ~ mono(dec(age), band)", table.assign(age=-table["dose"]))
    for scale in ("response", "effect"):
        ax = fit.plot(("age", "band"), scale=scale).axes[0]
        heights = np.asarray(ax.collections[0].get_array())
        assert (ax.get_xlabel(), ax.get_ylabel(), len(heights)) == ("age", "band", 4)
        assert heights.argmax() == np.ravel_multi_index((3, 0), heights.shape)
    assert heights.min() < 1 < heights.max()


def test_skewed_doses_get_a_log_scale_that_keeps_zero(quick):
    data = {"dose": [0, 10, 33, 100, 333, 1000], "y": [20, 20, 25, 40, 37, 38]}
    fit = quick("y ~ mono(dose)", data, likelihood="poisson")
    assert fit.plot().axes[0].get_xscale() == "symlog"
    assert fit.plot(log_x=False).axes[0].get_xscale() == "linear"


@pytest.mark.parametrize(
    ("formula", "options", "panels", "words"),
    [
        ("Surv(time, died) ~ mono(dose) + sex", {}, 1, "Hazard ratio against"),
        ("Surv(time, died) ~ mono(clock(age), dose)", {}, 4, "Hazard ratio"),
        ("level ~ mono(dose, age, band, years)", {"likelihood": "gaussian"}, 4, "Mean"),
        (
            "deaths ~ mono(dose) + age",
            {"likelihood": "poisson", "prior_only": True},
            1,
            "Prior only",
        ),
        ("ill ~ age + sex", {}, 1, "sex[T.male]"),
    ],
)
def test_any_model_has_a_default_plot(quick, formula, options, panels, words):
    figure = quick(formula, **options).plot()
    assert len(figure.axes) == panels
    assert words in drawn_text(figure)
    assert "Not converged" in drawn_text(figure)


@pytest.mark.parametrize("kind", ["curve", "rise", "trace"])
def test_labels_stay_text(awkward, kind):
    assert "<script>$\\b$" in drawn_text(awkward.plot(kind=kind))


def test_drawing_on_given_axes(counts):
    left, right = Figure().subplots(1, 2)
    assert counts.plot(ax=right, reference=5) is left.figure
    assert right.get_ylabel() == "Rate ratio against 5"
    assert not left.lines


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"kind": "traces"}, "Did you mean 'trace'"),
        ({"axis": "dosse"}, "Did you mean 'dose'"),
        ({"kind": "surface"}, "needs two axes"),
        ({"levl": 0.9}, "Did you mean 'level'"),
        ({"level": 95}, "between 0 and 1"),
        ({"horizon": 3}, "Surv"),
        ({"ax": [1, 2]}, "one for each"),
    ],
)
def test_mistakes_are_named(counts, arguments, words):
    with pytest.raises(InputError, match=words):
        counts.plot(**arguments)


def test_no_global_state_is_touched(counts, tmp_path):
    counts.save(tmp_path / "fit.nc")
    code = (
        "import sys, matplotlib, monoreg\n"
        "before = dict(dict.items(matplotlib.rcParams))\n"
        "assert monoreg.load('fit.nc').plot()._repr_png_().startswith(b'\\x89PNG')\n"
        "assert dict(dict.items(matplotlib.rcParams)) == before\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_report_stands_alone_and_labels_stay_text(awkward, tmp_path):
    awkward.report(tmp_path / "fit.html")
    report, notebook = Page((tmp_path / "fit.html").read_text("utf-8")), Page(awkward._repr_html_())
    for page in (report, notebook):
        assert "<script>$\\b$" in page.text
        assert "NOT CONVERGED" in page.text
        assert not {"script", "link", "a", "iframe"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for _, attributes in report.tags if "src" in attributes]
    assert len(sources) == 5
    assert all(source.startswith("data:image/png;base64,") for source in sources)


def test_a_report_never_replaces_data(counts, tmp_path):
    (tmp_path / "data.csv").write_text("dose\n1\n")
    with pytest.raises(InputError, match="not an HTML file"):
        counts.report(tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "dose\n1\n"


def test_the_default_plot_leaves_out_many_surfaces(quick, monkeypatch):
    fit = quick("ill ~ mono(dose, age, by=sex)")
    with_surfaces = len(fit.plot().axes)
    monkeypatch.setattr("monoreg.plots._DEFAULT_SURFACES", 1)
    assert len(fit.plot().axes) == 2 < with_surfaces


@pytest.fixture(scope="module")
def skewed(quick):
    rng = np.random.default_rng(0)
    x = np.r_[rng.lognormal(3, 0.2, 998), 2, 400]
    time = rng.exponential(np.exp(-0.1 * (x.clip(max=80) - 20)))
    return quick("Surv(t, died) ~ mono(x)", {"x": x, "t": time.clip(max=1), "died": time < 1})


def test_sparse_tails_set_neither_the_axes_nor_the_reference(skewed):
    [ax] = skewed.plot().axes
    assert 8 < ax.get_xlim()[0] < ax.get_xlim()[1] < 40
    assert ax.get_ylim()[1] < 20
    assert float(ax.get_ylabel().split()[-1]) == pytest.approx(20, abs=0.5)
    assert "not shown" in ax.get_title("left")
    assert part(ax, "data").get_data().values.argmax() < 25
    assert skewed.plot(tails=True).axes[0].get_xlim()[1] > 400


def test_a_finding_shows_on_the_figure(quick):
    data = {"dose": [0, 1, 2, 3], "y": [80, 60, 40, 20], "n": [100] * 4}
    fit = quick("prop(y, n) ~ mono(dose)", data, likelihood="bernoulli")
    for ax in (None, Figure().subplots()):
        assert "against the stated direction" in drawn_text(fit.plot(ax=ax))
    assert "check()" not in drawn_text(fit.plot(checks=False))


def test_dose_groups_have_error_bars_and_a_benchmark_its_lines(quick, tmp_path):
    fit = quick("prop(y, n) ~ mono(dose)", {"dose": [0, 1, 2], "y": [1, 9, 35], "n": [50] * 3})
    dose = fit.benchmark_dose(given_effect=False)
    [ax] = fit.plot(benchmark=dose).axes
    bars = np.array(part(ax, "error bars").get_segments())[..., 1]
    np.testing.assert_allclose(bars, fit.fitted_table()[["lower", "upper"]])
    drawn = [part(ax, name).get_xdata()[0] for name in ("BMDL", "BMD", "BMDU")]
    np.testing.assert_allclose(drawn, np.quantile(dose, [0.05, 0.5, 0.95]))

    fit.report(tmp_path / "fit.html", reference=1, answers=[dose])
    text = Page((tmp_path / "fit.html").read_text("utf-8")).text
    assert "BMDL" in text
    assert "Observed and fitted risk" in text
    assert re.search(r"^1[^\n]*reference$", text, re.MULTILINE)


def test_coefficients_show_as_ratios(counts):
    [ax] = counts.plot(kind="coefficients").axes
    ratios = np.exp(counts.posterior["beta"].median(("chain", "draw")))
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), ratios)
    assert (ax.get_xscale(), ax.get_xlabel()[:10]) == ("log", "Rate ratio")


def test_a_surface_has_the_log_axes_of_its_curves(quick, table):
    fit = quick("ill ~ mono(x, age)", table.assign(x=np.exp(table["dose"])))
    curve, _, surface, _ = fit.plot().axes
    assert (curve.get_xscale(), surface.get_xscale()) == ("log", "log")
    assert fit.plot(("x", "age"), log_x=False).axes[0].get_xscale() == "linear"


def test_a_crowd_of_curves_names_its_extremes(quick):
    group, x = np.repeat(np.arange(22), 6), np.tile(np.arange(6.0), 22)
    y = 9.0 * (group == 3) - 9.0 * (group == 7) + (x - 2.5) * (group == 12)
    y += np.random.default_rng(0).normal(0, 0.1, len(y))
    table = {"g": [f"g{each}" for each in group], "x": x, "y": y}
    text = drawn_text(quick("y ~ mono(x, by=g)", table, likelihood="gaussian").plot(checks=False))
    for words in ("all 22 curves", "g = g3 (highest)", "g = g7 (lowest)", "g = g12 (steepest)"):
        assert words in text


def test_traces_show_where_the_chains_disagree(counts):
    coefficients = counts.samples.coefficients.copy()
    coefficients[0, :, 2] += 5
    apart = evolve(counts, samples=evolve(counts.samples, coefficients=coefficients))
    assert "sex[T.male]" not in drawn_text(counts.plot(kind="trace", most=2, checks=False))
    assert "sex[T.male]" in drawn_text(apart.plot(kind="trace", most=2, checks=False))
