"""Saves a fit, and loads it again. docs/reference/saved-fits.md describes the format."""

from __future__ import annotations

import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monoreg import __version__
from monoreg.errors import InputError, PluginError
from monoreg.model import restore_model
from monoreg.model.problem import Problem
from monoreg.model.samples import RunStatistics

from . import container, format1, integrity, probes, records, schema
from .container import Arrays
from .files import FilePath, replacing, writable
from .layout import posterior
from .records import Record
from .result import Result

_MODEL_PARTS = ("encoder", "response", "weights")
"""The fields of a model that are stored as records or arrays, and given to `restore_model`."""


def check_destination(path: FilePath) -> None:
    """Refuse a path that `save` would refuse, which is worth knowing before a long fit."""
    target = writable(path)
    if os.path.exists(target) and target.stat().st_size and not container.is_sealed(target):
        raise InputError(
            f"Cannot write {path}: it exists and is not a monoreg fit, so it is left as it is. "
            "Choose another name, or delete it first."
        )


def save(result: Result, path: FilePath) -> None:
    """Write a fit as netCDF4. It replaces an earlier fit only once it has been read back."""
    check_destination(path)
    try:
        arrays = {"data": _packed(result.model.data)}
        header = json.dumps(_header(result, arrays), allow_nan=False)
        labelled = posterior(result).assign_attrs(converged=int(result.diagnostics.converged))
        content = container.encode(header, arrays, labelled)
        _read(content)
    except InputError as error:
        raise type(error)(f"This fit cannot be saved. {error}") from error
    with replacing(path) as draft:
        draft.write_bytes(content)


def load(path: FilePath) -> Result:
    """Read a saved fit. No code in the file is run."""
    source = Path(os.path.expanduser(path))
    if not os.path.isfile(source):
        raise InputError(f"Cannot load {path}: there is no such file.")
    try:
        return _read(container.verified(source))
    except OSError as error:
        raise InputError(f"Cannot load {path}: {error.strerror or error}.") from error
    except InputError as error:
        raise type(error)(f"Cannot load {path}. {error}") from error


def _header(result: Result, arrays: Arrays) -> Record:
    problem, model = result.problem, result.model
    functions = zip(problem.priors, model.terms, result.samples.functions, strict=True)
    header = {
        "version": __version__,
        "formula": model.formula,
        "dropped": int(model.dropped),
        "likelihood": records.component_record("likelihood", model.likelihood),
        "parameters": model.likelihood.parameter_names,
        "priors": [records.component_record("prior", prior) for prior in problem.priors],
        "intercept": records.intercept_record(problem.intercept),
        "unit": float(problem.unit),
        "coefficient_sd": float(problem.coefficient_sd),
        "prior_only": bool(problem.prior_only),
        "seed": str(result.seed),  # it can have more digits than other readers of JSON keep
        "moves": [
            {"part": part, "weight": float(weight), **records.move_record(move)}
            for part, move, weight in result.moves
        ],
        "statistics": records.settings_of(result.statistics),
        "functions": [
            {
                "version": prior.stored_version,
                "arrays": _written(prior.store(term.domain, draws), f"function{number}", arrays),
            }
            for number, (prior, term, draws) in enumerate(functions)
        ],
    }
    parts = {name: getattr(model, name) for name in _MODEL_PARTS}
    parts |= {"samples": result.samples, "probes": probes.probes(result)}
    return header | {name: schema.write(part, name, arrays) for name, part in parts.items()}


def _written(named: Arrays, place: str, arrays: Arrays) -> Record:
    """A plugin's name for an array becomes part of its name in the file, if netCDF allows it."""
    return {
        name: schema.write(
            np.asarray(array), f"{place}.{name if name.isidentifier() else number}", arrays
        )
        for number, (name, array) in enumerate(named.items())
    }


def _read(content: bytes) -> Result:
    """Whatever the checks miss must fail in Python, and is then put down to the file."""
    try:
        with np.errstate(all="ignore"):
            return _checked(content)
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise integrity.damaged(f"its parts do not fit together ({error!r:.200})") from error


def _checked(content: bytes) -> Result:
    number, text, arrays = container.decode(content)
    header = json.loads(text)
    data = pd.read_feather(io.BytesIO(arrays["data"].data))
    if number == 1:
        result = _result(format1.upgraded(header, arrays, data), arrays, data)
        format1.confirm(result, arrays, container.posterior(content), header["version"])
    else:
        result = _result(header, arrays, data)
        probes.confirm(result, schema.read(header["probes"], arrays), header["version"])
    return result


def _result(header: Record, arrays: Arrays, data: pd.DataFrame) -> Result:
    problem = _problem(header, arrays, data)
    stored = zip(problem.priors, problem.model.terms, header["functions"], strict=True)
    functions = tuple(
        prior.restore(
            term.domain,
            {name: schema.read(array, arrays) for name, array in function["arrays"].items()},
            function["version"],
        )
        for prior, term, function in stored
    )
    samples = schema.read(header["samples"], arrays, functions=functions)
    integrity.check_samples(samples, problem.model)
    return Result(
        problem=problem,
        samples=samples,
        statistics=records.built(RunStatistics, header["statistics"]),
        seed=int(header["seed"]),
        moves=tuple(
            (move["part"], records.move_from(move), move["weight"]) for move in header["moves"]
        ),
    )


def _problem(header: Record, arrays: Arrays, data: pd.DataFrame) -> Problem:
    likelihood = records.component_from("likelihood", header["likelihood"])
    if tuple(header["parameters"]) != likelihood.parameter_names:
        raise PluginError(
            f"Its likelihood had the parameters {header['parameters']}, but the installed one has "
            f"{list(likelihood.parameter_names)}. Install the version that saved it."
        )
    unstored = {"response": {"rows": data.index.to_numpy()}}
    parts = {
        name: schema.read(header[name], arrays, **unstored.get(name, {})) for name in _MODEL_PARTS
    }
    integrity.check_encoder(parts["encoder"])
    model = restore_model(
        str(header["formula"]),
        data=data,
        dropped=int(header["dropped"]),
        likelihood=likelihood,
        **parts,
    )
    integrity.check_rows(model)
    scales = float(header["unit"]), float(header["coefficient_sd"])
    integrity.require([0 < scale < np.inf for scale in scales], "scales of its priors")
    priors = tuple(records.component_from("prior", record) for record in header["priors"])
    intercept = records.intercept_from(header["intercept"])
    return Problem(model, priors, intercept, *scales, bool(header["prior_only"]))


def _packed(table: pd.DataFrame) -> NDArray[np.uint8]:
    """A table as an Arrow file, which keeps its index, its types and its categories' order."""
    import pyarrow as pa

    def storable(level: pd.Index) -> pd.Index:
        if isinstance(level, pd.CategoricalIndex):  # they can name rows that were left out
            level = level.remove_unused_categories()
        try:
            pa.array(level, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # such as numbers mixed with text
            return level.astype(str)
        return level

    levels = [storable(table.index.get_level_values(n)) for n in range(table.index.nlevels)]
    plain = table.set_axis(levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels))
    arrow, sink = pa.Table.from_pandas(plain), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(sink, arrow.schema, options=options) as writer:
        writer.write_table(arrow)
    return np.frombuffer(sink.getvalue(), np.uint8)
