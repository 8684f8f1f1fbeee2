"""Prints each of monoreg's targets for speed and accuracy, and the figure measured here.

NUTS needs Python 3.12 with pymc, nutpie and arviz, scam needs R, and pybmds a Python of its own.
The peers' results are cached: empty the cache after a change of machine or of a peer's version.
"""

import argparse
import ast
import importlib
import os
from pathlib import Path

SECTIONS = {
    "speed": "speed:main",
    "startup": "processes:startup",
    "million": "processes:million",
    "slow": "slow_cases:main",
    "plain": "plain:main",
    "features": "features:main",
    "fits": "fits:main",
    "births": "behaviour:births",
    "flat": "behaviour:flat_truths",
    "axes": "behaviour:idle_axes",
    "dunson": "behaviour:dunson",
    "changepoints": "behaviour:changepoints",
    "accuracy": "accuracy:main",
    "shapes": "accuracy:shapes",
    "doses": "calibration:benchmark_doses",
    "intervals": "calibration:intervals",
    "continuous": "assays:continuous_doses",
    "litters": "assays:litters",
}


def setting(text):
    name, value = text.split("=", 1)
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return name, value


def parse(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    add(
        "--peer-python",
        default=os.environ.get("MONOREG_PEER_PYTHON"),
        help="the interpreter for NUTS, or set MONOREG_PEER_PYTHON",
    )
    add(
        "--rscript",
        default=os.environ.get("MONOREG_RSCRIPT", "Rscript"),
        help="an Rscript that has scam, or set MONOREG_RSCRIPT",
    )
    add(
        "--bmds-python",
        default=os.environ.get("MONOREG_BMDS_PYTHON"),
        help="an interpreter that has pybmds, or set MONOREG_BMDS_PYTHON",
    )
    add(
        "--cache",
        type=Path,
        default=os.environ.get("MONOREG_BENCH_CACHE", Path.home() / ".cache/monoreg-benchmarks"),
        help="the folder for the peers' results, or set MONOREG_BENCH_CACHE",
    )
    add("--jobs", type=int, default=2, help="processes for the replicated sections")
    add(
        "--workloads",
        nargs="+",
        default=[""],
        help="speed, million, slow, fits, doses, intervals: those that contain one of these words",
    )
    add(
        "--peer-on",
        nargs="+",
        default=[],
        metavar="TRUTH",
        help="speed: time NUTS on this truth alone, which saves about an hour",
    )
    add("--repeats", type=int, default=3, help="speed: fits of which to take the median")
    add("--replicates", type=int, help="data sets per setting, but for accuracy")
    add("--seeds", type=int, default=50, help="accuracy: data sets per truth")
    add(
        "--truths",
        nargs="+",
        default=["all"],
        help="accuracy: names, kinds, families, curves, surfaces, tuning or held-out; "
        "tuning+smooth takes those in both",
    )
    add("--prior", default="ramps", help="the prior to judge")
    add("--set", nargs="+", type=setting, default=[], metavar="NAME=VALUE", help="its settings")
    add("--draws", type=int, help="accuracy: draws per chain (default: until converged)")
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"no section is called {min(unknown)}")
    return options


def main():
    options = parse()
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"  # before NumPy loads, here and in the peers
    for section in options.sections or SECTIONS:
        module, function = SECTIONS[section].split(":")
        getattr(importlib.import_module(f"{__package__}.{module}"), function)(options)


if __name__ == "__main__":
    main()
