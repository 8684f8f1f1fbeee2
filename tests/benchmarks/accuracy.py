"""Error and coverage beside scam and pyGAM, on the same data sets."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from monoreg import study
from monoreg.registry import registry

from . import peers, splines
from .reporting import heading, verdict
from .truths import TRUTHS

PEERS = ["scam", "pygam"]
GROUPS = {
    "smooth additive": (["smooth"], 0.95),
    "flat, jump, interaction": (["flat", "jump", "interaction"], 0.5),
}


def main(options):
    truths = [truth for truth in TRUTHS if any(picks(word, truth) for word in options.truths)]
    if not truths:
        raise SystemExit(f"No truth matches {' '.join(options.truths)}.")
    scenarios = {
        truth.label: study.Scenario(
            truth.data, f"y ~ mono({', '.join(truth.columns)})", truth.family
        )
        for truth in truths
    }
    prior = registry().find("prior", options.prior)(**dict(options.set))
    peers = {"scam": partial(splines.r_spline, rscript=options.rscript), "pygam": splines.pygam}
    methods = {name: partial(spline, options.cache / name, peer) for name, peer in peers.items()}
    methods["ours"] = study.Method(prior=prior, draws=options.draws)

    heading(f"Accuracy of {prior} over {options.seeds} paired seeds")
    results = study.run(scenarios, methods, options.seeds, n_jobs=options.jobs)
    if len(failures := study.failures(results)):
        print(failures.groupby(["estimator", "scenario", "error"]).size().to_string(), end="\n\n")
    rows = pd.DataFrame([compare(truth, results.sel(scenario=truth.label)) for truth in truths])
    print(rows.to_string(index=False, float_format="{:.3f}".format), end="\n\n")
    judge(rows)


def picks(word, truth):
    """Whether a word names a truth, or a set to which it belongs. Words join with "+"."""
    sets = {"all", truth.kind, truth.name, truth.family, truth.label}
    sets.add("curves" if truth.axes == 1 else "surfaces")
    sets.add("held-out" if truth.held_out else "tuning")
    return set(word.split("+")) <= sets


def spline(folder: Path, peer, data, task):
    value, error = peers.cached(folder, peer, data, registry().name_of(task.likelihood))
    half_width = ndtri((1 + task.level) / 2) * error
    return study.Estimate(value, value - half_width, value + half_width)


def compare(truth, results):
    """Mean errors over the seeds on which every method worked, and our ratios to the peers'."""
    errors = results.fit_rmse.to_pandas().T.dropna()
    # A spline can diverge where skewed doses separate a binary outcome, which would flatter us.
    errors[PEERS] = errors[PEERS].clip(upper=4 * errors[PEERS].median(), axis=1)
    means = errors.mean()
    better = "scam" if means["scam"] < means["pygam"] else "pygam"
    ratio = means["ours"] / means[better]
    ours = results.sel(estimator="ours")
    return {
        "truth": truth.label,
        "kind": truth.kind,
        "in prior": truth.in_prior,
        "held out": truth.held_out,
        **means,
        **{f"/{peer}": means["ours"] / means[peer] for peer in PEERS},
        "/better": ratio,
        "se": (errors["ours"] - ratio * errors[better]).sem() / means[better],
        "cover": float(ours.coverage),
        **{f"cover {peer}": float(results.coverage.sel(estimator=peer)) for peer in PEERS},
        "converged": float(ours.converged),
        "seconds": float(ours.fit_seconds.median()),
    }


def judge(rows):
    subsets = {
        "all": rows,
        "the prior's shapes": rows[rows["in prior"]],
        "other shapes": rows[~rows["in prior"]],
        "held out": rows[rows["held out"]],
    }
    for group, (kinds, target) in GROUPS.items():
        for name, subset in subsets.items():
            ratios = subset.loc[subset["kind"].isin(kinds), [f"/{peer}" for peer in PEERS]]
            if len(ratios):
                logs = np.log(ratios).mean(skipna=False)
                detail = ", ".join(f"{peer} {np.exp(logs[f'/{peer}']):.2f}" for peer in PEERS)
                label = f"Error ratio, {group}: {name} ({len(ratios)})"
                verdict(label, np.exp(logs.mean(skipna=False)), at_most=target, detail=detail)
    rows = rows.set_index("truth")
    excess, coverage = rows["/better"] - 2 * rows["se"], rows["cover"]
    worst = "Worst ratio to the better peer, less two standard errors"
    over, under = ", ".join(excess.index[excess > 1.15]), ", ".join(coverage.index[coverage < 0.78])
    verdict(worst, excess.max(skipna=False), at_most=1.15, detail=over)
    verdict("Mean coverage of 90% intervals", coverage.mean(skipna=False), at_least=0.85)
    verdict("Least coverage", coverage.min(skipna=False), at_least=0.78, detail=under)
