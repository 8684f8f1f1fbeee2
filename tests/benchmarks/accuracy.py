"""Error and coverage beside scam, pyGAM and mgcv, on the same data sets."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from monoreg import study
from monoreg.registry import registry

from . import peers, splines
from .behaviour import chosen_prior
from .reporting import heading, print_failures, verdict
from .truths import SHAPED, TRUTHS

PEERS = ["scam", "pygam"]
GROUPS = {
    "smooth additive": (["smooth"], 0.9),
    "flat, jump, interaction": (["flat", "jump", "interaction"], 0.5),
}


BASES = {"convex": "micx", "concave": "micv", "valley": "tp", "peak": "tp"}
"""Of scam for a stated curvature, and of mgcv for a turn."""


def _run(options, among, splines_by_name):
    truths = [truth for truth in among if any(picks(word, truth) for word in options.truths)]
    if not truths:
        return
    scenarios = {t.label: study.Scenario(t.data, t.formula, t.family) for t in truths}
    methods = {
        name: partial(spline, options.cache / name, peer) for name, peer in splines_by_name.items()
    }
    methods["ours"] = study.Method(prior=chosen_prior(options), draws=options.draws)
    results = study.run(scenarios, methods, options.seeds, n_jobs=options.jobs)
    print_failures(results)
    yield from ((truth, results.sel(scenario=truth.label)) for truth in truths)


def _shown(rows):
    if not rows:
        raise SystemExit("No truth matches --truths.")
    table = pd.DataFrame(rows)
    print(table.to_string(index=False, float_format="{:.3f}".format), end="\n\n")
    return table


def main(options):
    heading(f"Accuracy of {chosen_prior(options)} over {options.seeds} paired seeds")
    others = {"scam": partial(splines.r_spline, rscript=options.rscript), "pygam": splines.pygam}
    judge(_shown([compare(*scored) for scored in _run(options, TRUTHS, others)]))


def shapes(options):
    heading(f"Accuracy under a stated shape, over {options.seeds} paired seeds")
    rows = []
    for shape, basis in BASES.items():
        peer = {basis: partial(splines.r_spline, rscript=options.rscript, basis=basis)}
        for truth, results in _run(options, [t for t in SHAPED if t.stated == shape], peer):
            row = compare(truth, results.assign_coords(estimator=["peer", "ours"]), ["peer"])
            rows.append({key: row[key] for key in row if key not in ("in prior", "/peer")})
    table = _shown(rows)
    for kind, target in {"curved": 0.95, "turning": 0.85}.items():
        for name, subset in {"all": table, "held out": table[table["held out"]]}.items():
            if len(ratios := subset.loc[subset["kind"] == kind, "/better"]):
                label = f"Error ratio, {kind}: {name} ({len(ratios)})"
                verdict(label, np.exp(np.log(ratios).mean(skipna=False)), at_most=target)
    judge_each(table)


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


def compare(truth, results, others=PEERS):
    """Mean errors over the seeds on which every method worked, and our ratios to the peers'."""
    errors = results.fit_rmse.to_pandas().T.dropna()
    # A spline can diverge where skewed doses separate a binary outcome, which would flatter us.
    errors[others] = errors[others].clip(upper=4 * errors[others].median(), axis=1)
    means = errors.mean()
    better = means[others].idxmin()
    ratio = means["ours"] / means[better]
    ours = results.sel(estimator="ours")
    return {
        "truth": truth.label,
        "kind": truth.kind,
        "in prior": truth.in_prior,
        "held out": truth.held_out,
        **means,
        **{f"/{peer}": means["ours"] / means[peer] for peer in others},
        "/better": ratio,
        "se": (errors["ours"] - ratio * errors[better]).sem() / means[better],
        "cover": float(ours.coverage),
        **{f"cover {peer}": float(results.coverage.sel(estimator=peer)) for peer in others},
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
    judge_each(rows)


def judge_each(rows):
    rows = rows.set_index("truth")
    excess, coverage = rows["/better"] - 2 * rows["se"], rows["cover"]
    worst = "Worst ratio to the better peer, less two standard errors"
    over, under = ", ".join(excess.index[excess > 1.15]), ", ".join(coverage.index[coverage < 0.78])
    verdict(worst, excess.max(skipna=False), at_most=1.15, detail=over)
    verdict("Mean coverage of 90% intervals", coverage.mean(skipna=False), at_least=0.85)
    verdict("Least coverage", coverage.min(skipna=False), at_least=0.78, detail=under)
