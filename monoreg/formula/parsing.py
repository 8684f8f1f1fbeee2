"""A formula's parts, checked without a table."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from attrs import frozen

from monoreg.errors import InputError

from . import limits
from .expressions import Expression, literal
from .factors import FactorSpec
from .labels import label_of
from .roles import check_roles
from .syntax import Token, arguments, called, shown, spelled, tokenize, tree_of


@frozen(eq=False)
class Outcome:
    kind: Literal["value", "prop", "surv"]
    label: str
    parts: Mapping[str, Expression]
    """By the names of `Response`'s fields."""
    fills: Mapping[str, str]
    """The label or number that the gaps of a column stand for."""


@frozen(eq=False)
class AxisSpec:
    label: str
    column: str
    expression: Expression | None
    """Of one column. For a clock it is the origin, which `clock()` lacks."""
    wrappers: frozenset[str]
    """Any of "dec", "free", "rank" and "clock"."""
    per: float | None = None
    range: tuple[float, float] | None = None


@frozen(eq=False)
class MonoSpec:
    label: str
    axes: tuple[AxisSpec, ...]
    by: FactorSpec | None


@frozen(eq=False)
class Formula:
    outcome: Outcome
    monos: tuple[MonoSpec, ...]
    offsets: tuple[Expression, ...]
    factors: tuple[FactorSpec, ...]
    algebra: str | None
    """The covariates, with v0, v1, ... for the factors. None for their plain sum."""

    @property
    def axes(self) -> list[AxisSpec]:
        return [axis for mono in self.monos for axis in mono.axes]

    def predictors(self, offsets: bool = True) -> tuple[str, ...]:
        """The columns of the right side."""
        expressions = [axis.expression for axis in self.axes if axis.expression]
        expressions += [factor.expression for factor in self.factors]
        expressions += [mono.by.expression for mono in self.monos if mono.by]
        expressions += self.offsets if offsets else ()
        return tuple(dict.fromkeys(name for each in expressions for name in each.columns))

    @property
    def columns(self) -> tuple[str, ...]:
        left = [name for part in self.outcome.parts.values() for name in part.columns]
        return tuple(dict.fromkeys([*left, *self.predictors()]))

    @property
    def subjects(self) -> tuple[str, ...]:
        """The names that a question can use. That of `clock()` need not be a column's."""
        return tuple(dict.fromkeys([*self.columns, *(axis.column for axis in self.axes)]))

    @property
    def columns_beside_event(self) -> set[str]:
        parts = (part for name, part in self.outcome.parts.items() if name != "y")
        return {*self.predictors(), *(name for part in parts for name in part.columns)}

    def refuse_as_main_effects(self, factors: Iterable[FactorSpec]) -> None:
        """Refuse any that is a function of an axis alone. A clock's origin is not the axis."""
        axes = {(axis.column,) for axis in self.axes if "clock" not in axis.wrappers}
        for factor in (factor for factor in factors if factor.expression.columns in axes):
            [column] = factor.expression.columns
            raise InputError(
                f"{column!r} is both an axis of mono() and the covariate or group "
                f"{factor.label!r}, so their effects cannot be told apart. Keep one of them; "
                f"mono({spelled(column)}, by=g) lets the curve differ between groups."
            )


def parse_formula(text: str) -> Formula:
    """Raises `InputError` for a formula that no table could make right. It runs no code."""
    example = "as in 'cases ~ mono(dose) + age'"
    if not isinstance(text, str):
        raise InputError(
            f"The formula comes first and is text, {example}; got {type(text).__name__}."
        )
    tokens = tokenize(text)
    tildes = [index for index, token in enumerate(tokens) if token.text == "~"]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise InputError(f"{text!r} needs one ~ between an outcome and its predictors, {example}.")
    outcome = _outcome(tree_of(tokens[: tildes[0]]))
    formula = _right_side(outcome, tokens[tildes[0] + 1 :])
    check_roles(formula)
    return formula


def _outcome(tree: ast.expr) -> Outcome:
    kind: Any = {"prop": "prop", "Surv": "surv"}.get(str(called(tree)), "value")
    nodes, names = [tree], ["y"]
    if kind == "prop":
        nodes, names = arguments(tree, "prop(cases, trials)", range(2, 3))[0], ["y", "trials"]
    elif kind == "surv":
        nodes = arguments(tree, "Surv(time, event) or Surv(entry, exit, event)", range(2, 4))[0]
        names = ["entry", "exit", "y"][-len(nodes) :]
    trees, unfill = dict(zip(names, nodes, strict=True)), _Unfill()
    trees["y"] = unfill.visit(copy.deepcopy(trees["y"]))
    parts = {name: Expression.of(node) for name, node in trees.items()}
    label = parts["y"].text if kind == "value" else ast.unparse(tree)
    if not any(part.columns for part in parts.values()):
        raise InputError(f"The outcome {label!r} names no column.")
    return Outcome(kind, label, parts, unfill.fills)


class _Unfill(ast.NodeTransformer):
    """Replaces fill(x, value) by x and notes the value, since gaps come before expressions."""

    def __init__(self) -> None:
        self.fills: dict[str, str] = {}

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if called(node) != "fill":
            return self.generic_visit(node)
        usage = "fill(x, 0) or fill(x, 'no'), with one value for each column"
        (column, given), _ = arguments(node, usage, range(2, 3))
        name, value = Expression.of(column).text, literal(given)
        label = "" if isinstance(value, list) else label_of(value)
        if (
            not (isinstance(column, ast.Name) and label)
            or self.fills.setdefault(name, label) != label
        ):
            raise InputError(f"{ast.unparse(node)!r} has the wrong arguments. Write {usage}.")
        return column


def _pieces(tokens: list[Token]) -> Iterator[ast.expr | str]:
    """A column or a whole call as a tree, and the operators between them as text."""
    start = 0
    while start < len(tokens):
        end, depth = start + 1, 0
        while tokens[start].kind == "function" and end < len(tokens):
            depth += (tokens[end].text == "(") - (tokens[end].text == ")")
            end += 1
            if not depth:
                break
        named = tokens[start].kind in ("name", "function")
        yield tree_of(tokens[start:end]) if named else tokens[start].text
        start = end


def _right_side(outcome: Outcome, tokens: list[Token]) -> Formula:
    pieces = ["+", *_pieces(tokens), "+"]
    monos, offsets, words, depth = [], [], [], 0
    factors: dict[str, FactorSpec] = {}
    for before, piece, after in zip(pieces, pieces[1:], pieces[2:], strict=False):
        if isinstance(piece, str):
            if (before, piece) in (("+", "0"), ("-", "1")):
                raise InputError("A model always has an intercept. Remove the '0 +' or '- 1'.")
            depth += (piece == "(") - (piece == ")")
            words.append(piece)
        elif not isinstance(before, str):
            raise InputError(
                f"{shown(tokens)!r} lacks a + between two terms. Put a column name with spaces "
                "or signs in backticks, as in `dose mg/kg`."
            )
        elif called(piece) in ("mono", "offset"):
            if depth or before != "+" or (isinstance(after, str) and after not in "+-"):
                advice = " For one curve per group, write mono(x, by=g); for a surface, mono(x, z)."
                raise InputError(
                    f"{ast.unparse(piece)!r} can only be added to the other terms."
                    + (advice if called(piece) == "mono" else "")
                )
            if called(piece) == "mono":
                monos.append(_mono(piece, outcome))
            else:
                offsets.append(Expression.of(arguments(piece, "offset(x)", range(1, 2))[0][0]))
            words.append("1")
        else:
            factor = FactorSpec.of(piece)
            factors.setdefault(factor.label, factor)
            words.append(f"v{list(factors).index(factor.label)}")
    summands = " ".join(words).split(" + ")
    plain = all(word == "1" or (word[:1] == "v" and word[1:].isdigit()) for word in summands)
    algebra = None if plain else _checked_algebra(words, shown(tokens))
    return Formula(outcome, tuple(monos), tuple(offsets), tuple(factors.values()), algebra)


def _checked_algebra(words: list[str], text: str) -> str:
    if "|" in words:
        raise InputError(f"{text!r} has a |, but there are no random effects. Write C(g).")
    algebra = " ".join(words).replace("^", "**")
    try:
        terms, order = _expansion(ast.parse(algebra.replace(":", "@"), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        raise InputError(
            f"{text!r} cannot be read. Join terms with + - * : or /, put arithmetic inside I(), "
            "and put a column name with spaces or signs in backticks, as in `dose mg/kg`."
        ) from None
    limits.at_most(limits.INTERACTION_ORDER, order, "An interaction", "factors", "Use fewer.")
    limits.at_most(limits.COVARIATES, terms, "The expanded formula", "terms", "Use fewer.")
    return algebra


def _expansion(node: ast.expr) -> tuple[float, int]:
    """Upper bounds on the number of terms that a node expands to, and on their order."""
    match node:
        case ast.Name():
            return 1.0, 1
        case ast.Constant(value=1):
            return 1.0, 0
        case ast.UnaryOp(ast.UAdd(), operand):
            return _expansion(operand)
        case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(power))) if power > 0:
            terms, order = _expansion(left)
            if terms > 1:  # x**2 would silently mean x
                return terms**power, order * power
        case ast.BinOp(left, op, right):
            (a, a_order), (b, b_order) = _expansion(left), _expansion(right)
            if isinstance(op, ast.Add | ast.Sub):
                return a + b, max(a_order, b_order)
            if isinstance(op, ast.Mult | ast.Div | ast.MatMult):
                return a * b + (0 if isinstance(op, ast.MatMult) else a + b), a_order + b_order
    raise ValueError


def _mono(tree: ast.expr, outcome: Outcome) -> MonoSpec:
    usage = "mono(x), mono(x1, x2), mono(x, by=g) or mono(x, range=(0, 100))"
    nodes, named = arguments(tree, usage, range(1, limits.FORMULA_LENGTH), "by", "range")
    label = ast.unparse(tree)
    limits.at_most(limits.AXES_PER_TERM, len(nodes), "A mono() term", "axes", "Split it in two.")
    ranges = _ranges(named["range"], len(nodes), label) if "range" in named else [None] * len(nodes)
    by = None
    if "by" in named:
        by = FactorSpec.of(named["by"])
        if not by.expression.is_column or by.kind not in ("plain", "C"):
            raise InputError(f"by= in {label!r} must name one column, without quotes.")
    axes = (_axis(node, span, outcome) for node, span in zip(nodes, ranges, strict=True))
    return MonoSpec(label, tuple(axes), by)


def _ranges(node: ast.expr, axes: int, label: str) -> list[Any]:
    given = literal(node)
    pairs = given if isinstance(given, list) and given and isinstance(given[0], list) else [given]
    if len(pairs) != axes or not all(
        isinstance(pair, list) and list(map(type, pair)) == [float, float] and pair[0] < pair[1]
        for pair in pairs
    ):
        raise InputError(
            f"range= in {label!r} must give (low, high) with low < high for each axis, as in "
            "range=(0, 100) or range=[(0, 100), (18, 90)]."
        )
    return [tuple(pair) for pair in pairs]


def _axis(node: ast.expr, span: tuple[float, float] | None, outcome: Outcome) -> AxisSpec:
    label, wrappers, per = ast.unparse(node), list[str](), None
    while (name := called(node)) in ("dec", "free", "rank"):
        wrappers.append(name)
        node = arguments(node, f"{name}(x)", range(1, 2))[0][0]
    if wrappers.count("dec") + wrappers.count("free") > 1:
        raise InputError(f"{label!r} states two directions. Keep one dec() or free().")
    if name == "clock":
        if outcome.kind != "surv":
            raise InputError(f"{label!r} runs with follow-up time, so the outcome must be Surv().")
        nodes, named = arguments(node, "clock() or clock(age, per=365.25)", range(2), "per")
        wrappers.append(name)
        per = literal(named["per"]) if named else None
        if named and not (isinstance(per, float) and per > 0):
            raise InputError(f"per= in {label!r} must be a positive number.")
        if not nodes:
            time = outcome.parts["exit"]
            column = time.text if time.is_column else "time"
            return AxisSpec(label, column, None, frozenset(wrappers), per, span)
        node = nodes[0]
    expression = Expression.of(node)
    if len(expression.columns) != 1:
        raise InputError(
            f"The axis {label!r} must use exactly one column, in whose units questions are "
            "answered. Add it to the table as a column, or put a name with signs in backticks."
        )
    return AxisSpec(label, expression.columns[0], expression, frozenset(wrappers), per, span)
