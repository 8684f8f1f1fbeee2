"""Figures 1 and 2 and Table 1 of Dunson, "Bayesian Isotonic Regression for Discrete Outcomes".

Writes the pictures to a folder and prints the tables. A run that is stopped resumes.
"""

import argparse
import contextlib
import io
import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pygam import LogisticGAM, PoissonGAM, s
from scipy.special import expit

import monoreg
from monoreg import study

SHAPES, SIZES = ("linear", "flat", "threshold"), (25, 50, 100)
FAMILIES = {"poisson": (PoissonGAM, np.exp), "bernoulli": (LogisticGAM, expit)}
PRINTED = {  # Pr(H0 | data) in the paper's Table 1, at each size
    ("linear", "poisson"): (0.16, 0.24, 0.01),
    ("linear", "bernoulli"): (0.32, 0.06, 0.43),
    ("flat", "poisson"): (0.53, 0.46, 0.59),
    ("flat", "bernoulli"): (0.23, 0.18, 0.36),
    ("threshold", "poisson"): (0.15, 0.26, 0.01),
    ("threshold", "bernoulli"): (0.27, 0.17, 0.46),
}


def setting(results, shape, family, n):
    return results.sel(scenario=f"dunson {shape} {family} n={n}")


def gam_curve(family, data, grid):
    """An unconstrained spline with about four degrees of freedom besides the intercept."""
    with contextlib.redirect_stdout(io.StringIO()):
        fits = [
            FAMILIES[family][0](s(0), lam=penalty).fit(*data[["x", "y"]].to_numpy().T)
            for penalty in np.logspace(-1, 3, 17)
        ]
    return min(fits, key=lambda gam: abs(gam.statistics_["edof"] - 5)).predict_mu(grid)


def curves(results, family):
    """Figure 1 or 2, from the first data set of each setting."""
    figure = Figure(figsize=(8, 6.6), layout="constrained")
    panels = figure.subplots(3, 3, sharex=True, sharey=True)
    for panel, (n, shape) in zip(panels.flat, itertools.product(SIZES, SHAPES), strict=True):
        seed = int(setting(results, shape, family, n).data_seed[0])
        data = study.scenarios.curve(shape, family, n, seed)
        fit = monoreg.fit("y ~ mono(x)", data, likelihood=family, prior="increments", seed=1)
        grid = np.linspace(data["x"].min(), data["x"].max(), 200)
        curve = monoreg.summarize(fit.predict({"x": grid}), level=0.95)
        truth = FAMILIES[family][1](study.scenarios.CURVES[shape](grid))
        panel.plot(data["x"], data["y"], ".", color="0.5", markersize=3, label="data")
        panel.plot(grid, truth, color="black", linewidth=1, label="truth")
        panel.plot(grid, curve["mean"], color="C0", linewidth=2, label="posterior mean")
        panel.fill_between(grid, curve["lower"], curve["upper"], alpha=0.2, label="95% interval")
        panel.plot(grid, gam_curve(family, data, grid), "--", color="C1", label="GAM")
        panel.set_title(f"{shape}, n = {n}", fontsize=10)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.supxlabel("x")
    figure.supylabel("mean count" if family == "poisson" else "probability")
    return figure


def table_1(results):
    """Prints where each published value falls among ours, and returns the same as a picture."""
    figure = Figure(figsize=(8, 7), layout="constrained")
    panels = figure.subplots(len(PRINTED), len(SIZES), sharex=True)
    print("| Truth | Outcome | n | 5% | Median | 95% | Printed | Share below it |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for row, ((shape, family), values) in zip(panels, PRINTED.items(), strict=True):
        row[0].set_ylabel(f"{shape}\n{family}")
        for panel, n, printed in zip(row, SIZES, values, strict=True):
            flat = setting(results, shape, family, n).fit_p_flat.sel(estimator="increments")
            flat = flat.dropna("replicate").to_numpy()
            figures = [*np.quantile(flat, [0.05, 0.5, 0.95]), printed, (flat < printed).mean()]
            print(f"| {shape} | {family} | {n} |", *(f"{value:.2f} |" for value in figures))
            panel.hist(flat, np.linspace(0, 1, 26), color="C0")
            panel.axvline(printed, color="C1", linewidth=2)
            panel.set_yticks([])
    for panel, n in zip(panels[0], SIZES, strict=True):
        panel.set_title(f"n = {n}", fontsize=10)
    figure.supxlabel("Pr(H0 | data) over the data sets; the line is the value in the paper")
    return figure


def error_rates(results):
    """Prints how often each method declares a trend, as it stands and at a size of exactly 5%."""
    print("| Outcome | n | Type I error | Power, linear | Power, threshold | ", end="")
    print("Linear, at equal size | Threshold, at equal size |\n|---|--:|--:|--:|--:|--:|--:|")
    for family, n in itertools.product(FAMILIES, SIZES):
        linear, flat, threshold = (setting(results, shape, family, n) for shape in SHAPES)
        cut = flat.fit_p_flat.quantile(0.05, "replicate")
        rates = [flat.type_1_error, linear.power, threshold.power]
        rates += [(truth.fit_p_flat < cut).mean("replicate") for truth in (linear, threshold)]
        cells = (
            "{:.3f} / {:.3f} |".format(*rate.sel(estimator=["increments", "glm"])) for rate in rates
        )
        print(f"| {family} | {n} |", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    settings = study.read(Path(__file__).with_suffix(".toml")) | {"replicates": options.replicates}
    results = study.run(**settings, path=options.folder / "dunson.study", n_jobs=options.jobs)
    table_1(results).savefig(options.folder / "dunson-table-1.png", dpi=80)
    print("\nEach cell is increments / GLM score test.\n")
    error_rates(results)
    for number, family in enumerate(FAMILIES, start=1):
        curves(results, family).savefig(options.folder / f"dunson-figure-{number}.png", dpi=80)
    ours = results.sel(estimator="increments")
    print(
        f"\n{int(ours.finished.sum()):,} fits: {int(ours.failed.sum())} failed and "
        f"{int((ours.fit_converged == 0).sum())} did not converge."
    )


if __name__ == "__main__":
    main()
