"""The scale of a measured outcome, which the formula may have transformed."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monoreg.formula.expressions import Expression
from monoreg.formula.syntax import called
from monoreg.model import Model
from monoreg.protocols import Array
from monoreg.protocols.link import link_of

from .columns import evaluated

Map = Callable[[Array], Array]


class Step(NamedTuple):
    """A monotone function that a formula applies to its outcome."""

    forward: Map
    back: Map


_CURVES = {
    "log": Step(np.log, np.exp),
    "log2": Step(np.log2, np.exp2),
    "log10": Step(np.log10, lambda y: 10**y),
    "log1p": Step(np.log1p, np.expm1),
    "sqrt": Step(np.sqrt, lambda y: y * abs(y)),
    "cbrt": Step(np.cbrt, lambda y: y**3),
    "exp": Step(np.exp, np.log),
    "exp2": Step(np.exp2, np.log2),
    "expm1": Step(np.expm1, np.log1p),
}


class Measurement(NamedTuple):
    """What was measured, such as w in `log(w + 1)`, and the steps to the model's scale."""

    label: str
    steps: tuple[Step, ...] = ()
    """The outermost first."""
    sign: float = 1.0
    """Negative if the model's outcome falls as the measurement rises."""

    def measured(self, values: Array) -> Array:
        for step in self.steps:
            values = step.back(values)
        return values

    def modelled(self, values: Array) -> Array:
        for step in reversed(self.steps):
            values = step.forward(values)
        return values


def is_measured(model: Model) -> bool:
    """Whether means and differences are in the outcome's own unit."""
    likelihood = model.likelihood
    return link_of(likelihood) == "identity" and not likelihood.effect.is_probability


def measurement(model: Model) -> Measurement:
    """Plain arithmetic, as in `I(100 - purity)`, makes a new measurement and is not undone."""
    plain = Measurement(model.response.label)
    if not is_measured(model):
        return plain
    node, steps, is_arithmetic = model.encoder.formula.outcome.parts["y"].tree, [], True
    while found := _outer_step(model, node):
        is_arithmetic &= called(node) == "I" or _is_linear(node)
        node, step = found
        steps.append(step)
    if is_arithmetic:
        return plain
    inner = Measurement(Expression.of(node).text, tuple(steps))
    low, high = inner.measured(np.array([model.response.y.min(), model.response.y.max()]))
    return inner._replace(sign=1.0 if high >= low else -1.0)


def _is_constant(node: ast.expr) -> bool:
    return not Expression.of(node).columns


def _is_linear(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(_, ast.Div(), divisor):
            return _is_constant(divisor)
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) | ast.UnaryOp():
            return True
    return False


def _power(exponent: float) -> Step:
    return Step(lambda x: x**exponent, lambda y: np.sign(y) * abs(y) ** (1 / exponent))


def _line(slope: float, intercept: float) -> Step:
    return Step(lambda x: slope * x + intercept, lambda y: (y - intercept) / slope)


def _outer_step(model: Model, node: ast.expr) -> tuple[ast.expr, Step] | None:
    """A node's one varying operand and what it does to that, if this can be undone."""

    def values(part: ast.expr) -> Array:
        return evaluated(model, Expression.of(part), model.data)

    name = str(called(node)).removeprefix("np.")
    match node:
        case ast.Call(args=[inner]) if name in _CURVES:
            return inner, _CURVES[name]
        case ast.Call(args=[inner]) if name in ("I", "center", "scale", "standardize"):
            pass
        case ast.UnaryOp(ast.USub() | ast.UAdd(), inner):
            pass
        case ast.BinOp(left, op, right) if _is_constant(left) != _is_constant(right):
            constant, inner = (left, right) if _is_constant(left) else (right, left)
            number = values(constant)[0]
            if isinstance(op, ast.Pow) and inner is left:
                return inner, _power(number)
            if isinstance(op, ast.Div) and inner is right:
                return inner, Step(lambda x: number / x, lambda y: number / y)
            if not _is_linear(node):
                return None
        case _:
            return None
    x, y = values(inner), values(node)
    slope = (y[x.argmax()] - y[x.argmin()]) / np.ptp(x)
    return inner, _line(slope, y[x.argmin()] - slope * x.min())
