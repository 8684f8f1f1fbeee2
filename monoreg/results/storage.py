"""Saves a fit, and loads it again. docs/results.md describes the format."""

from __future__ import annotations

import io
import json
import os
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monoreg import __version__
from monoreg.errors import InputError
from monoreg.model import Model, build_model
from monoreg.model.predictor import linear_predictor, term_values
from monoreg.model.problem import Problem
from monoreg.model.samples import RunStatistics, Samples
from monoreg.protocols import Draws

from . import container, records
from .container import Arrays
from .files import FilePath, replacing, writable
from .layout import posterior
from .records import Record
from .result import Result

_PROBES = 16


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
        header = json.dumps(_header(result), allow_nan=False)
        labelled = posterior(result).assign_attrs(converged=int(result.diagnostics.converged))
        content = container.encode(header, _arrays(result), labelled)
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


def _header(result: Result) -> Record:
    problem = result.problem
    return {
        "version": __version__,
        "formula": result.model.formula,
        "dropped": int(result.model.dropped),
        "likelihood": records.component_record("likelihood", result.model.likelihood),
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
    }


def _arrays(result: Result) -> Arrays:
    arrays: Arrays = {
        "data": _packed(result.model.data),
        "coefficients": result.samples.coefficients,
        "parameters": result.samples.parameters,
    }
    for term, draws in enumerate(result.samples.functions):
        arrays |= {f"term{term}_values": draws.values, f"term{term}_offsets": draws.offsets}
    return arrays | _model_landmarks(result.model) | _draw_landmarks(result)


def _read(content: bytes) -> Result:
    _, text, arrays = container.decode(content)
    header = json.loads(text)
    likelihood = records.component_from("likelihood", header["likelihood"])
    priors = tuple(records.component_from("prior", record) for record in header["priors"])
    model = build_model(
        header["formula"], pd.read_feather(io.BytesIO(arrays["data"].data)), likelihood
    )
    _confirm(_model_landmarks(model), arrays, header)
    problem = Problem(
        model=attrs.evolve(model, dropped=header["dropped"], likelihood=likelihood),
        priors=priors,
        intercept=records.intercept_from(header["intercept"]),
        unit=header["unit"],
        coefficient_sd=header["coefficient_sd"],
        prior_only=header["prior_only"],
    )
    functions = tuple(
        Draws(arrays[f"term{term}_values"], arrays[f"term{term}_offsets"])
        for term in range(len(priors))
    )
    result = Result(
        problem=problem,
        samples=Samples(arrays["coefficients"], arrays["parameters"], functions),
        statistics=records.built(RunStatistics, header["statistics"]),
        seed=int(header["seed"]),
        moves=tuple(
            (move["part"], records.move_from(move), move["weight"]) for move in header["moves"]
        ),
    )
    _confirm(_draw_landmarks(result), arrays, header)
    return result


def _model_landmarks(model: Model) -> Arrays:
    """What the draws take for granted about the model that the formula and the data rebuild."""
    landmarks = {"centres": model.centres, "scales": model.scales}
    for index, term in enumerate(model.terms):
        landmarks[f"term{index}_ranges"] = np.array([[a.low, a.high] for a in term.axes], float)
        for axis in range(term.domain.n_axes):
            landmarks[f"term{index}_knots{axis}"] = term.domain.knots[axis]
            landmarks[f"term{index}_ranks{axis}"] = term.domain.ranks[axis]
    return landmarks


def _draw_landmarks(result: Result) -> Arrays:
    """A few answers, which change if a component comes to read its draws in another way."""
    problem, samples, model = result.problem, result.samples, result.model
    ends = np.array([0, np.prod(samples.shape) - 1])
    eta = linear_predictor(problem, samples, model.design, ends)
    landmarks = {"check_link": eta[:, :: -(-eta.shape[1] // _PROBES)]}
    for index, term in enumerate(model.terms):
        diagonal = np.tile(np.linspace(0, 1, _PROBES), (term.domain.n_axes, 1))
        draws = samples.functions[index].take(ends)
        landmarks[f"term{index}_check"] = term_values(problem, index, draws, diagonal)
    return landmarks


def _confirm(landmarks: Arrays, saved: Arrays, header: Record) -> None:
    for name, found in landmarks.items():
        if not (
            name in saved
            and found.shape == saved[name].shape
            and np.allclose(found, saved[name], rtol=1e-7, atol=1e-9, equal_nan=True)
        ):
            raise InputError(
                f"Its formula, data and settings do not give back the model that was fitted "
                f"({name} differs). It comes from monoreg {header['version']}: use that version, "
                "and the same versions of any plugins."
            )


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
