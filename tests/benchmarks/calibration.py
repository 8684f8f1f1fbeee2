"""Whether the numbers that users publish hold: benchmark doses beside pybmds, and the coverage of
intervals, over few-dose, continuous and skewed designs.

A study scores one estimate per row. Here every row has the same truth, the quantity in question.
"""

import json
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, ndtri

import monoreg
from monoreg import study
from monoreg.study.scenarios import ASSAYS, Assay, assay

from . import peers
from .behaviour import chosen_prior
from .reporting import heading, print_failures, verdict

FORMULA = "prop(y, n) ~ mono(dose)"
NO_DOSE = 1e9
"""Stands for a dose that is never reached."""
_EVEN = (np.arange(400) + 0.5) / 400
_TENFOLD = [0, 0.003, 0.03, 0.3, 3, 30, 300, 3000]


def _hill(half, power, top=1.0):
    return lambda dose: top * dose**power / (dose**power + half**power)


HELD_OUT = {
    "hockey_stick": Assay([0, 20, 40, 60, 100], 0.03, lambda d: np.maximum(d - 35, 0) / 100),
    "two_stage": Assay([0, 12.5, 25, 50, 100], 0.08, lambda d: -np.expm1(-d / 400 - d**2 / 9000)),
    "log_probit": Assay([0, 1, 5, 25, 125], 0.02, lambda d: ndtr(0.6 * np.log(d / 40 + 1e-99))),
}
"""Few-dose designs that were kept out of tuning."""
DESIGNS = {
    **ASSAYS,
    **HELD_OUT,
    "tenfold": Assay(_TENFOLD, 1e-4, _hill(1, 1.3)),
    "tenfold_partial": Assay(_TENFOLD, 0.1, _hill(10, 0.8, top=0.8)),
    "continuous_one_hit": ASSAYS["one_hit"]._replace(doses=[0, *100 * _EVEN]),
    "continuous_hill": Assay([0, *100 * _EVEN], 0.1, _hill(50, 3, top=0.8)),
    "skewed_one_hit": ASSAYS["one_hit"]._replace(doses=[0, *15 * np.exp(1.2 * ndtri(_EVEN))]),
    "skewed_hill": Assay([0, *10 * np.exp(1.5 * ndtri(_EVEN))], 0.1, _hill(20, 1.5, top=0.7)),
}


def true_dose(design, extra_risk):
    """Infinite if the design's doses do not reach that risk."""
    top = max(design.doses)
    if design.extra_risk(top) <= extra_risk:
        return np.inf
    return brentq(lambda dose: design.extra_risk(dose) - extra_risk, 0, top)


def midway(design):
    """The dose, between two that are tested, at which half of the whole rise is reached."""
    return true_dose(design, design.extra_risk(max(design.doses)) / 2)


def log_dose(draws):
    return np.log(np.minimum(draws, NO_DOSE))


def _doubled_odds(design):
    risk = expit(logit(design.background) + np.log(2))
    return true_dose(design, (risk - design.background) / (1 - design.background))


# Each has its true value in a design, and its draws in a fit, on a log scale.
QUESTIONS = {
    "BMD": (
        lambda design: np.log(true_dose(design, 0.1)),
        lambda fit, design: log_dose(fit.benchmark_dose("dose", given_effect=False)),
    ),
    "LD50": (
        lambda design: np.log(true_dose(design, 0.5)),
        lambda fit, design: log_dose(
            fit.benchmark_dose("dose", extra_risk=0.5, given_effect=False)
        ),
    ),
    "threshold": (
        lambda design: np.log(_doubled_odds(design)),
        lambda fit, design: log_dose(fit.threshold("dose", ratio=2, given_effect=False)),
    ),
    "contrast": (
        lambda design: logit(design.risk(midway(design))) - logit(design.background),
        lambda fit, design: np.log(fit.contrast("dose", at=midway(design), reference=0)),
    ),
}


def _animals(design):
    return 50 if len(design.doses) < 20 else 2


def simulate(name, question, seed):
    design = DESIGNS[name]
    data = assay(design, seed, _animals(design))
    return data.assign(f=QUESTIONS[question][0](design), design=name)


@cache
def _limits(prior, name, successes, seed):
    """Each question's 5%, 50% and 95% limits, given that there is an effect, from one fit."""
    design = DESIGNS[name]
    data = {"dose": design.doses, "n": [_animals(design)] * len(successes), "y": successes}
    fit = monoreg.fit(FORMULA, data, prior=prior, seed=seed, n_jobs=1, progress=False)
    flat = prior.is_flat(fit.model.terms[0].domain, fit.samples.functions[0], {0: (0, 1)})
    limits = {}
    for question, (_, answer) in QUESTIONS.items():
        draws = np.ravel(answer(fit, design))[~flat]
        limits[question] = np.quantile(draws, [0.05, 0.5, 0.95])
    return limits


def ours(prior, question, data, task):
    limits = _limits(prior, data["design"][0], tuple(data["y"]), task.seed)
    return _estimate(data, question, *limits[question])


def bmds(options, data, task):
    def limits(table, _):
        answer = peers.ask(
            options.bmds_python, "peer_bmds.py", json.dumps(table.to_dict(orient="list"))
        )
        return np.array(json.loads(answer))

    found = peers.cached(options.cache / "pybmds", limits, data[["dose", "n", "y"]], "binomial")
    return _estimate(data, "BMD", *log_dose(np.where(found > 0, found, np.inf)))


def _estimate(data, question, lower, median, upper):
    """A BMDL is a one-sided limit. With a fixed upper one, the interval's width gives it back."""
    upper = np.log(NO_DOSE) if question == "BMD" else upper
    return study.Estimate(*(np.full(len(data), float(each)) for each in (median, lower, upper)))


def _run(options, question, names, methods):
    scenarios = {
        name: study.Scenario(partial(simulate, name, question), FORMULA)
        for name in names
        if np.isfinite(QUESTIONS[question][0](DESIGNS[name]))
        and any(word in name for word in options.workloads)
    }
    if not scenarios:
        return None
    results = study.run(scenarios, methods, options.replicates or 100, n_jobs=options.jobs)
    print_failures(results)
    return results


def _bmd_table(results):
    names = results.scenario.to_numpy()
    truths = results.scenario.copy(data=[true_dose(DESIGNS[name], 0.1) for name in names])
    columns = {
        "BMDL below": results.coverage,
        "error": abs(results.fit_bias).median("replicate"),
        "BMDL / truth": NO_DOSE * np.exp(-results.fit_width.median("replicate")) / truths,
    }
    return pd.concat({name: values.to_pandas() for name, values in columns.items()}, axis=1)


def benchmark_doses(options):
    heading("The dose for 10% extra risk")
    methods = {"ours": partial(ours, chosen_prior(options), "BMD")}
    paired = [*ASSAYS, *HELD_OUT] if options.bmds_python else []
    runs = [
        _run(options, "BMD", paired, methods | {"pybmds": partial(bmds, options)}),
        _run(options, "BMD", [name for name in DESIGNS if name not in paired], methods),
    ]
    table = pd.concat(_bmd_table(results) for results in runs if results is not None)
    print(table.to_string(float_format="{:.2f}".format), end="\n\n")
    verdict(
        "Least share of BMDLs below the truth", table["BMDL below", "ours"].min(), at_least=0.93
    )
    for label, names in {"tuning": ASSAYS, "held out": HELD_OUT}.items():
        if not (paired and table.index.isin(names).any()):
            continue
        logs = np.log(table.loc[table.index.isin(names)]).mean()
        ratios = np.exp(logs.xs("ours", level=1) - logs.xs("pybmds", level=1))
        verdict(f"Median BMDL over pybmds's: {label}", ratios["BMDL / truth"], at_least=0.8)
        verdict(f"Error of the BMD over pybmds's: {label}", ratios["error"], at_most=0.9)


def intervals(options):
    heading("Coverage of 90% intervals")
    coverage = {}
    for question in ("LD50", "threshold", "contrast"):
        methods = {"ours": partial(ours, chosen_prior(options), question)}
        if (results := _run(options, question, DESIGNS, methods)) is not None:
            coverage[question] = results.coverage.sel(estimator="ours").to_pandas()
    table = pd.DataFrame(coverage).reindex(DESIGNS).dropna(how="all")
    print(table.to_string(float_format="{:.2f}".format), end="\n\n")
    for question, shares in table.items():
        verdict(f"Least coverage: {question}", shares.min(), at_least=0.85, detail=shares.idxmin())
