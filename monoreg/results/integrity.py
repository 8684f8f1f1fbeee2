"""Checks on what a file holds, made before compiled code, which trusts every size and index."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from monoreg.errors import InputError
from monoreg.formula import limits
from monoreg.formula.tree import columns_of
from monoreg.model import Axis, Model
from monoreg.model.encoder import Encoder
from monoreg.model.monos import Mono
from monoreg.model.samples import Samples
from monoreg.protocols import Array
from monoreg.protocols.prior import SHAPES


def damaged(fault: object) -> InputError:
    return InputError(f"It is damaged: {fault}. Use another copy, or fit the model again.")


def require(holds: Any, subject: str) -> None:
    if not np.all(holds):
        raise damaged(f"it has impossible {subject}")


def check_encoder(encoder: Encoder) -> None:
    for mono in encoder.monos:
        _check_mono(mono)
    require(len(encoder.monos) == len(encoder.formula.monos), "terms")
    for product in encoder.covariates.products:
        require(len(product.reduced) == len(product.factors) > 0, "covariates")
    count, scaling = sum(each.size for each in encoder.covariates.products), encoder.standardization
    require(count <= limits.COVARIATES and _is_finite(scaling.centres, count), "centres")
    for matrix in (scaling.mapping, scaling.penalty):
        require(_is_finite(matrix, count, count), "scales of its covariates")
    for term in encoder.random_effects:
        sizes = np.array([[len(factor.levels)] for factor in term.grouping])
        factors = [*term.grouping, *(each for slope in term.slopes for each in slope.factors)]
        columns = columns_of(factor.spec.expression for factor in factors)
        require(set(columns) == set(columns_of(term.spec.expressions)), "random effects")
        require(term.groups.ndim == 2 and len(term.groups) == len(sizes), "groups")
        require((term.groups >= 0) & (term.groups < sizes), "groups")
        require(
            [_is_finite(each, len(term.labels)) for each in (term.centres, term.scales)], "slopes"
        )
    for smooth in encoder.smooths:
        require(_rises(smooth.knots) and _is_finite(smooth.means, smooth.size), "smooths")


def _check_mono(mono: Mono) -> None:
    domain = mono.domain
    per_axis = [*_fields(domain), mono.bounds, mono.spec.axes]
    require({len(each) for each in per_axis} == {len(mono.axes)}, "axes")
    require(0 < len(mono.axes) <= limits.AXES_PER_TERM, "axes")
    for number, axis in enumerate(mono.axes):
        knots, bounds = domain.knots[number], mono.bounds[number]
        for scale in (knots, domain.ranks[number]):
            require(_rises(scale) and np.allclose(scale[[0, -1]], (0, 1)), "knots")
        require(domain.ranks[number].shape == domain.raw[number].shape == knots.shape, "knots")
        require(_is_finite(bounds, 0 if axis.clock else len(knots) - 1), "knots")
        is_clock = "clock" in mono.spec.axes[number].wrappers
        require(domain.clocks[number] == bool(axis.clock) == is_clock, "clocks")
        require(domain.monotone[number] == (axis.direction != "free"), "directions")
        require(domain.shapes[number] == axis.shape in (None, *SHAPES), "shapes")
        _check_axis(axis, knots)


def _check_axis(axis: Axis, knots: Array) -> None:
    require(_rises(np.array([axis.low, axis.high])), "ranges")
    require(not axis.levels or (axis.low, axis.high) == (0, len(axis.levels) - 1), "levels")
    if axis.table:
        values, positions = axis.table
        require(_rises(values) and _rises(positions) and len(values) == len(positions), "scales")
        require(np.allclose(positions[[0, -1]], (0, 1)), "scales")
    if clock := axis.clock:
        require(_rises(clock.edges) and len(clock.edges) == len(knots) + 1, "clocks")
        require(
            0 < clock.per < np.inf and np.array_equal(np.sort(clock.positions), knots), "clocks"
        )


def check_rows(model: Model) -> None:
    rows, response = len(model.data), model.response
    parts = [getattr(response, name) for name in model.encoder.formula.outcome.parts]
    parts += [part for part in _fields(response) if isinstance(part, np.ndarray)]
    parts += response.columns.values()
    require(rows and all(np.shape(part) == (rows,) for part in parts), "outcomes")
    require(response.kind == model.encoder.formula.outcome.kind, "outcomes")
    require(_is_finite(response.y, rows), "outcomes")
    if response.levels:
        require(np.isin(response.y, range(len(response.levels))), "outcomes")
    if response.trials is not None:
        require(response.y <= response.trials, "trials")
    if response.exit is not None:
        earliest = response.exit if response.earliest is None else response.earliest
        times = np.array([np.zeros(rows), response.entry, earliest, response.exit], float)
        require(np.isfinite(times).all() and np.diff(times, axis=0) >= 0, "times")
    require(_is_finite(model.weights, rows) and model.weights >= 0, "weights")
    for term, slots in zip(model.gaussian_terms, model.design.effects, strict=True):
        require(slots.place < term.size, "groups")


def check_samples(samples: Samples, model: Model) -> None:
    shape = samples.coefficients.shape[:2]
    arrays: list[Any] = [
        samples.coefficients,
        samples.parameters,
        *samples.effects,
        *samples.spreads,
    ]
    widths = [1 + len(model.coefficient_names), len(model.likelihood.parameter_names)]
    widths += [term.size for term in model.gaussian_terms]
    widths += [term.n_spreads for term in model.gaussian_terms]
    example = model.likelihood.sample_parameters(np.random.default_rng(0))
    require(example.shape == (widths[1],), "settings of its likelihood")
    require(all(shape) and len(samples.effects) == len(samples.spreads), "draws")
    require([each.shape for each in arrays] == [(*shape, width) for width in widths], "draws")
    require([len(draws) == np.prod(shape) for draws in samples.functions], "numbers of draws")


def _fields(instance: Any) -> tuple[Any, ...]:
    return attrs.astuple(instance, recurse=False)


def _is_finite(array: Array, *shape: int) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())


def _rises(values: Array) -> bool:
    """Rounding may leave neighbours equal."""
    return (
        _is_finite(values, values.size)
        and values.size > 1
        and bool(values[0] < values[-1] and (np.diff(values) >= 0).all())
    )
