"""The twelve models of Arjas and Saarela's talk, each with its displays.

    python docs/reproductions/talk.py FOLDER

The talk's cohort is not public. This one is simulated, with the same size and ages and about as
many events, so the pictures show the method and say nothing about heart disease.
"""

import argparse
import time
from itertools import combinations, product
from pathlib import Path

import pandas as pd

import monoreg
from monoreg.likelihoods import Hazard
from monoreg.study.scenarios import cohort

HORIZON = 7
CONSTRAINED = {"age": "{}", "nonhdl": "{}", "hdl": "dec({})"}


def twelve_models():
    """In the talk's order: each pair of columns, and its term."""
    for pair, constrained, ranks in product(combinations(CONSTRAINED, 2), *[(False, True)] * 2):
        axes = [
            (CONSTRAINED[name] if constrained else "free({})").format(
                f"rank({name})" if ranks else name
            )
            for name in pair
        ]
        yield pair, f"mono({', '.join(axes)})"


def fit(terms, data, **options):
    return monoreg.fit(
        f"Surv(time, event) ~ {terms} + smoker",
        data,
        likelihood=Hazard(baseline="constant"),
        **{"prior": "changepoints", "seed": 1} | options,
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new or empty folder for the results")
    parser.add_argument("--models", type=int, nargs="+", choices=range(1, 13), metavar="N")
    options = parser.parse_args(arguments)
    folder = options.folder
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        parser.error(f"{folder} exists and is not an empty folder")
    folder.mkdir(parents=True, exist_ok=True)

    data, rows = cohort(seed=1), []
    for number, (pair, term) in enumerate(twelve_models(), start=1):
        if options.models and number not in options.models:
            continue
        start = time.process_time()
        surface = fit(term, data)
        seconds = time.process_time() - start
        log_linear = fit(" + ".join(pair), data, prior=None)
        figure = surface.plot(kind="displays", horizon=HORIZON, log_linear=log_linear)
        warning = "" if surface.diagnostics.converged else " (not converged)"
        figure.suptitle(f"{number}. {term}, on a simulated cohort{warning}")
        figure.savefig(folder / f"model_{number:02}.png", dpi=80)
        counts = surface.changepoint_counts()["all axes"]
        rows.append(
            {
                "model": number,
                "term": term,
                "change points": round(counts @ counts.index, 1),
                "R-hat": round(surface.diagnostics.rhat, 3),
                "ESS": round(surface.diagnostics.ess),
                "converged": surface.diagnostics.converged,
                "CPU seconds": round(seconds, 1),
            }
        )
    table = pd.DataFrame(rows)
    table.to_csv(folder / "models.csv", index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
