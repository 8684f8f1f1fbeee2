"""A posterior as labelled arrays, in ArviZ's layout.

netCDF and ArviZ accept only some names, so variables and dimensions are named by identifiers
made from the user's columns. Their labels stand in coordinates and in `long_name`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monoreg.errors import InputError
from monoreg.model import Axis
from monoreg.model.predictor import term_values
from monoreg.protocols import Array

from .diagnostics import flat_axes, watched_positions
from .estimates import coefficients, group_effects, smooth_curves, spreads, term_levels
from .grids import grid, smooth_grid, written_terms
from .result import Result

if TYPE_CHECKING:
    import xarray as xr

    Pointwise = xr.DataArray | xr.Dataset

GRID_SIZES = {1: 21, 2: 7, 3: 4}
"""Values per axis, by the number of axes. More axes get a few observed points instead."""
_DATA_GROUPS = ("observed_data", "constant_data", "posterior_predictive")
MOST_GROUPS = 1_000
"""The effects of a grouping with more levels are left out, unless `effects` is asked for them."""


class _Posterior:
    """Collects variables and coordinates under names that are safe and distinct."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.variables: dict[str, Any] = {}
        self.coordinates: dict[str, Any] = {
            "chain": ("chain", np.arange(shape[0])),
            "draw": ("draw", np.arange(shape[1])),
        }
        self._dimensions: dict[tuple[Any, ...], str] = {}

    def dimension(self, label: str, values: ArrayLike) -> str:
        key = (label, *np.asarray(values).tolist())
        if key not in self._dimensions:
            name = self._dimensions[key] = self._name(label)
            self.coordinates[name] = (name, np.asarray(values), {"long_name": label})
        return self._dimensions[key]

    def describe(self, dimension: str, label: str, values: ArrayLike) -> None:
        self.coordinates[self._name(f"{dimension}_{label}")] = (dimension, values)

    def add(self, name: str, draws: NDArray[Any], dims: Sequence[str], about: str) -> None:
        """`draws` runs over the chains and their draws first, and then over `dims`."""
        if draws.size:
            sizes = [len(self.coordinates[dim][1]) for dim in dims]
            draws = draws.astype(np.int8 if draws.dtype == bool else draws.dtype)  # a copy
            self.variables[self._name(name)] = (
                ("chain", "draw", *dims),
                draws.reshape(*self.shape, *sizes),
                {"long_name": about},
            )

    def _name(self, label: str) -> str:
        name, taken = _identifier(label), {"obs", "sample", *self.variables, *self.coordinates}
        while name in taken:
            name += "_"
        return name


def _identifier(label: str) -> str:
    return re.sub(r"\W+", "_", label).strip("_")[:50] or "x"


def posterior(result: Result) -> xr.Dataset:
    """Coefficients, parameters, and each function on a small grid, as (chain, draw, ...)."""
    import xarray as xr

    collected = _Posterior(result.samples.shape)
    _add_coefficients(collected, result)
    _add_parameters(collected, result)
    _add_spreads(collected, result)
    for numbers in written_terms(result.model).values():
        _add_term(collected, result, numbers)
    _add_smooths(collected, result)
    _add_effects(collected, result, MOST_GROUPS)
    return xr.Dataset(collected.variables, collected.coordinates, {"inference_library": "monoreg"})


def effects(result: Result) -> xr.Dataset:
    """Each group's random effects in the data's units, however many groups there are."""
    import xarray as xr

    collected = _Posterior(result.samples.shape)
    _add_effects(collected, result, np.inf)
    return xr.Dataset(collected.variables, collected.coordinates)


def tree(
    result: Result,
    log_likelihood: Pointwise | None = None,
    posterior_predictive: Pointwise | None = None,
) -> xr.DataTree:
    """ArviZ's groups. The optional ones have the dimensions (chain, draw, obs)."""
    import xarray as xr

    model = (result.model.imputed or [result.model])[0]
    if log_likelihood is not None or posterior_predictive is not None:
        model = model.repeated
    response, index = model.response, model.data.index
    observed: dict[str, Array | None] = {"y": response.y}
    if response.exit is not None:
        observed = {"exit": response.exit, "event": response.y, "earliest": response.earliest}
    constant = {name: getattr(response, name) for name in ("trials", "entry", "sd", "n", "se")}
    plain = index.is_unique and (index.dtype.kind in "iu" or index.inferred_type == "string")
    obs = {"obs": np.asarray(index) if plain else np.arange(len(index))}

    groups = {"posterior": posterior(result)}
    for group, arrays in (("observed_data", observed), ("constant_data", constant)):
        if copies := {name: ("obs", a.copy()) for name, a in arrays.items() if a is not None}:
            groups[group] = xr.Dataset(copies, obs)
    pointwise = {"log_likelihood": log_likelihood, "posterior_predictive": posterior_predictive}
    for group, given in pointwise.items():
        if given is not None:
            named = (
                given.to_dataset(name=next(iter(observed)))
                if isinstance(given, xr.DataArray)
                else given
            )
            by_row = named.sizes["obs"] == len(index)  # and not by matched set
            own = obs if by_row else {"obs": np.arange(named.sizes["obs"])}
            groups[group] = named.drop_vars("obs", errors="ignore").assign_coords(own)
    counts = {"event", "trials", "n"}
    if result.model.likelihood.measurements(response) is None:
        counts.add("y")
    _count_in_integers(groups, counts)
    return xr.DataTree.from_dict(groups)


def _count_in_integers(groups: dict[str, xr.Dataset], names: set[str]) -> None:
    """ArviZ chooses its plots by dtype. A name's data and replicates must all be whole."""
    for name in names:
        holders = [groups[key] for key in _DATA_GROUPS if name in groups.get(key, ())]
        arrays = (holder[name].to_numpy() for holder in holders)
        if all(((abs(each) < 2**53) & (each == each.round())).all() for each in arrays):
            for holder in holders:
                holder[name] = holder[name].astype(np.int64)


def to_arviz(
    result: Result,
    log_likelihood: Pointwise | None = None,
    posterior_predictive: Pointwise | None = None,
) -> Any:
    """`tree` as the installed ArviZ wants it: `InferenceData` before 1.0, and then a tree.

    Variables that have one value in every draw, such as the flat indicator of a strong trend, move
    to `sample_stats`, since ArviZ's density plots fail on them.
    """
    import xarray as xr

    try:
        import arviz
    except ImportError as error:
        raise InputError("to_arviz needs ArviZ: pip install arviz. `tree` does not.") from error
    groups = tree(result, log_likelihood, posterior_predictive)
    draws = groups["posterior"].to_dataset()
    if fixed := [name for name, array in draws.items() if (array == array[0, 0]).all()]:
        groups["posterior"].dataset = draws.drop_vars(fixed)
        groups["sample_stats"] = xr.DataTree(draws[fixed])
    return arviz.from_datatree(groups) if arviz.__version__.startswith("0.") else groups


def labels(axis: Axis, values: Array) -> NDArray[Any]:
    """Raw values as the user knows them: numbers, or the names of ordered categories."""
    return np.array(axis.levels)[values.round().astype(int)] if axis.levels else values


def _add_coefficients(collected: _Posterior, result: Result) -> None:
    intercept, beta = coefficients(result)
    if not result.model.response.is_conditional:
        collected.add(
            "intercept", intercept, [], "linear predictor at covariates 0 and lowest risk"
        )
    if beta.size:
        coef = collected.dimension("coef", result.model.listed_coefficients)
        collected.add("beta", beta, [coef], "coefficient")


def _add_parameters(collected: _Posterior, result: Result) -> None:
    arrays: dict[str, dict[str, int]] = {}
    for column, name in enumerate(result.model.likelihood.parameter_names):
        if item := re.fullmatch(r"(.+?)\[(.*)\]", name, re.DOTALL):
            arrays.setdefault(item[1], {})[item[2]] = column
        else:
            collected.add(name, result.samples.parameters[..., column], [], name)
    for name, columns in arrays.items():
        dimension = collected.dimension(f"{name}_dim", list(columns))
        draws = result.samples.parameters[..., list(columns.values())]
        collected.add(name, draws, [dimension], name)


def _add_spreads(collected: _Posterior, result: Result) -> None:
    sds, correlations, smooths = spreads(result)
    for name, dimension, draws, about in (
        ("sd", "effect", sds, "SD of a random effect"),
        ("correlation", "pair", correlations, "correlation of two random effects"),
        ("smooth_sd", "smooth", smooths, "a smooth's typical departure from a line"),
    ):
        if draws:
            dims = [collected.dimension(dimension, list(draws))]
            collected.add(name, np.stack(list(draws.values()), axis=-1), dims, about)


def _add_effects(collected: _Posterior, result: Result, most: float) -> None:
    for number, term in enumerate(result.model.encoder.random_effects):
        if term.gaussian.levels <= most:
            dims = [collected.dimension(term.spec.name, term.levels)]
            for label, draws in group_effects(result, number).items():
                collected.add(f"effect_{label}", draws, dims, f"random effect {label}")


def _add_smooths(collected: _Posterior, result: Result) -> None:
    for number, smooth in enumerate(result.model.encoder.smooths):
        values, name = smooth_grid(smooth), smooth.spec.expression.text
        dims = [collected.dimension(name, values)]
        if smooth.by:
            dims.insert(0, collected.dimension(smooth.by.spec.expression.text, smooth.by.levels))
        curves = smooth_curves(result, number, values)
        collected.add(f"s_{name}", curves, dims, f"{smooth.spec.label}, centred")


def _add_term(collected: _Posterior, result: Result, numbers: list[int]) -> None:
    problem, samples = result.problem, result.samples
    terms = [result.model.terms[number] for number in numbers]
    term = terms[0]
    suffix = (
        "_".join(_identifier(axis.column) for axis in term.axes) if len(term.axes) <= 3 else "joint"
    )
    tail = f"_times_{term.times.text}" if term.times else ""
    suffix += tail
    by = [collected.dimension(term.by, [str(each.level) for each in terms])] if term.by else []

    dims, raw = _points(collected, result, numbers[0])
    positions = np.array([axis.positions(row) for axis, row in zip(term.axes, raw, strict=True)])
    rises = [term_values(problem, n, samples.functions[n], positions) for n in numbers]
    values = np.stack(rises, axis=1) / term.times_unit + term_levels(result, numbers)[..., None]
    level = f"coefficient of {term.times.text}" if term.times else "intercept"
    collected.add(f"f_{suffix}", values, [*by, *dims], f"{level} + {term.label}")

    flat = [flat_axes(problem, samples, number) for number in numbers]
    for axis in flat[0]:
        column = term.axes[axis].column
        indicators = np.stack([each[axis] for each in flat], axis=-1)
        about = f"{term.label} is flat along {column}"
        collected.add(f"flat_{_identifier(column)}{tail}", indicators, by, about)

    reported = [
        problem.priors[number].hyperparameters(each.domain, samples.functions[number])
        for number, each in zip(numbers, terms, strict=True)
    ]
    for name in reported[0]:
        if all(name in each for each in reported):
            draws = np.stack([each[name] for each in reported], axis=-1)
            collected.add(f"{name}_{suffix}", draws, by, f"{name} of {term.label}")


def _points(collected: _Posterior, result: Result, number: int) -> tuple[list[str], Array]:
    """The dimensions of a term's values, and its raw points in the shape (axes, points)."""
    term = result.model.terms[number]
    axes = term.axes
    if size := GRID_SIZES.get(len(axes)):
        grids = [grid(term, axis, size) for axis in range(len(axes))]
        pairs = zip(axes, grids, strict=True)
        dims = [collected.dimension(axis.column, labels(axis, values)) for axis, values in pairs]
        return dims, np.reshape(np.meshgrid(*grids, indexing="ij"), (len(axes), -1))
    positions = watched_positions(result.model, number)
    raw = np.array([axis.raw(row) for axis, row in zip(axes, positions, strict=True)])
    point = collected.dimension("point", np.arange(raw.shape[1]))
    for axis, values in zip(axes, raw, strict=True):
        collected.describe(point, axis.column, labels(axis, values))
    return [point], raw
