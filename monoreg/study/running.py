"""Runs, resumes and opens studies."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

import joblib
import pandas as pd
from attrs import evolve

import monoreg
from monoreg import __version__, workers
from monoreg.errors import InputError, listing
from monoreg.protocols import FunctionPrior
from monoreg.registry import registry
from monoreg.results.files import FilePath
from monoreg.seeds import derive_seed
from monoreg.settings import is_count, is_finite

from . import journal
from .design import Estimator, Scenario, Study
from .fingerprint import changes, fingerprint, plugins_fingerprint
from .measures import summarize
from .method import Method
from .replicate import Record, run_replicate

if TYPE_CHECKING:
    import xarray as xr

MAX_FITS = 1_000_000


def run(
    scenarios: Mapping[str, Scenario],
    methods: Mapping[str, str | FunctionPrior | Estimator],
    replicates: int = 100,
    *,
    seed: int = 1,
    level: float = 0.9,
    alpha: float = 0.05,
    path: FilePath | None = None,
    n_jobs: int = -1,
    progress: bool = True,
) -> xr.Dataset:
    """Put `replicates` data sets of each scenario to every method, and measure how they do.

    The measures have the dimensions `scenario` and `estimator` (`method` is an option of xarray's
    `sel`), and each has its Monte Carlo standard error under the suffix `_mcse`:

    - `bias` and `rmse`, over rows and replicates. `local_bias` is the bias in each `tenth` of the
      rows.
    - `coverage` and `width` of the pointwise intervals.
    - `type_1_error` and `power`: how often a trend is declared, where the truth is constant and
      where it is not.
    - `seconds` of CPU per fit, without compiling or importing, and `ess_per_second`.
    - `converged`: the share of fits that did. The other measures include those that did not.

    `finished` and `failed` count the fits. A fit fails if it raises an exception or gives a
    malformed or non-finite estimate. It is left out of the measures, with a warning at the end.
    Along `replicate`, `fit_bias`, `fit_rmse`, `fit_coverage`, `fit_width`, `fit_p_flat`, `fit_ess`,
    `fit_converged`, `fit_seconds` and `fit_error` hold each fit's own figures, and `data_seed` and
    `flat` describe each data set.

    Args:
        scenarios: Each `Scenario`, by name.
        methods: By name, each a `Method`, a prior or its name, or a function `(data, task) ->
            Estimate`.
        replicates: Data sets per scenario. A study has at most 1,000,000 fits.
        seed: With a scenario's name and a replicate's number, it fixes the data and the fit.
        level: Of the intervals.
        alpha: A trend is declared where `p_flat < alpha`.
        path: The file that keeps each replicate as it finishes. The same call then resumes the
            study, unless its design or code has changed. A function of the study is compared by its
            bytecode, which changes with Python's version, and by what it names in its module; a
            list, dict or set that starts empty may change. Your own modules, monoreg and plugins
            are compared by their text, other libraries by their version, and data files through the
            first data set of each scenario.
        n_jobs: Worker processes. -1 uses all cores.
        progress: Show a bar, in a terminal or a notebook.
    """
    _check_named("scenarios", scenarios)
    _check_named("methods", methods)
    study = Study(
        scenarios, {name: _estimator(each) for name, each in methods.items()}, seed, level
    )
    _check_alpha(alpha)
    if not is_count(replicates) or replicates * len(scenarios) * len(methods) > MAX_FITS:
        raise InputError(
            f"replicates must be a whole number of at least 1, not {replicates!r}, and a study "
            f"can have at most {MAX_FITS:,} fits."
        )
    if not (is_count(n_jobs) or n_jobs == -1):
        raise InputError(f"n_jobs must be at least 1, or -1 for all cores, not {n_jobs!r}.")

    header = _header(study, resumable=path is not None)
    with journal.opened(path, write=True) as saved:
        saved.create(header)
        if changed := changes(saved.header()["fingerprint"], header["fingerprint"]):
            raise InputError(
                f"{path} holds a study with other settings, so it cannot be resumed. What "
                f"changed: {listing(changed)}. Restore that or, to start again, give another "
                "path or delete this file."
            )
        records = saved.records()
        wanted = [(name, replicate) for replicate in range(replicates) for name in scenarios]
        pending = [key for key in wanted if key not in records]
        with closing(_finished(study, pending, len(wanted), n_jobs, progress)) as finished:
            for name, replicate, record in finished:
                saved.add(name, replicate, record)
                records[name, replicate] = record

    results = summarize(header, records, replicates, alpha)
    if failed := int(results.failed.sum()):
        warnings.warn(
            f"{failed:,} of {results.fit_error.size:,} fits failed and are left out of the "
            "measures. monoreg.study.failures lists them.",
            stacklevel=2,
        )
    return results


def load(path: FilePath, *, alpha: float = 0.05) -> xr.Dataset:
    """The results in a study's file, as far as it has got. No code of the study is needed."""
    _check_alpha(alpha)
    with journal.opened(path, write=False) as saved:
        header, records = saved.header(), saved.records()
    replicates = 1 + max((replicate for _, replicate in records), default=0)
    return summarize(header, records, replicates, alpha)


def _finished(
    study: Study, pending: list[tuple[str, int]], total: int, n_jobs: int, progress: bool
) -> Generator[tuple[str, int, Record], None, None]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    if not pending:
        return
    alone = {name: evolve(study, scenarios={name: each}) for name, each in study.scenarios.items()}
    tasks = (joblib.delayed(run_replicate)(alone[key[0]], *key) for key in pending)
    # Batches of one, or a kill would lose the finished part of a batch.
    outcomes = workers.outcomes(tasks, n_jobs, return_as="generator_unordered", batch_size=1)

    console = Console(stderr=True)
    shown = progress and (console.is_terminal or console.is_jupyter)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task("Data sets", total=total, completed=total - len(pending))
        with closing(outcomes):
            for outcome in outcomes:
                yield outcome
                bar.advance(task)


def _header(study: Study, resumable: bool) -> journal.Header:
    about = {"seed": int(study.seed), "level": float(study.level), "monoreg_version": __version__}
    settings: dict[str, Any] = about | {"monoreg": monoreg}
    for name, scenario in study.scenarios.items():
        settings[f"the data of {name!r}"] = _first_data_set(study, name)
        settings[f"scenarios[{name!r}]"] = scenario
    settings |= {f"methods[{name!r}]": method for name, method in study.methods.items()}
    return about | {
        "scenarios": list(study.scenarios),
        "methods": list(study.methods),
        "fingerprint": fingerprint(settings) | plugins_fingerprint() if resumable else {},
    }


def _first_data_set(study: Study, name: str) -> Any:
    """A hash of its rows. Simulating twice shows a scenario that does not keep to its seed."""
    scenario, seed = study.scenarios[name], derive_seed(study.seed, "data", name, 0)
    if not isinstance(scenario, Scenario):
        raise InputError(f"The scenario {name!r} must be a monoreg.study.Scenario.")
    try:
        first, again = scenario.draw(seed)[0], scenario.draw(seed)[0]
    except Exception as error:
        raise InputError(f"The scenario {name!r} cannot be simulated: {error}") from error
    if not first.equals(again):
        raise InputError(
            f"The scenario {name!r} gave two different tables for one seed. Draw all its random "
            "numbers from numpy.random.default_rng(seed)."
        )
    # The last digits of exp and log differ between processors.
    rounded = first.astype(dict.fromkeys(first.select_dtypes(float), "float32"))
    return int(pd.util.hash_pandas_object(rounded).sum())


def _estimator(method: Any) -> Estimator:
    if callable(method) and not isinstance(method, type):
        return method
    return Method(prior=registry().create("prior", method))


def _check_named(what: str, given: object) -> None:
    if not (isinstance(given, Mapping) and given and all(isinstance(key, str) for key in given)):
        raise InputError(f"{what} must be a dict with at least one entry, and names for keys.")


def _check_alpha(alpha: float) -> None:
    if not (is_finite(alpha) and 0 < alpha < 1):
        raise InputError(f"alpha must be strictly between 0 and 1, not {alpha!r}.")
