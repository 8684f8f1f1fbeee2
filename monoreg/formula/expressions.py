"""Arithmetic on columns. Only the syntax and functions listed here can run, all in floats."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from attrs import frozen

from monoreg.errors import InputError, suggestion
from monoreg.protocols import Array, Mask
from monoreg.protocols.prior import SHAPES

from . import limits
from .labels import Labels, label_of, loosely, shared_numbers
from .rows import NO_ROWS, Column, Rows, quoted
from .syntax import arguments, called, tokenize, tree_of

_UFUNCS = "log log2 log10 log1p exp exp2 expm1 sqrt cbrt abs floor ceil sin cos minimum maximum"
FUNCTIONS: dict[str, np.ufunc] = {
    prefix + name: getattr(np, name) for name in _UFUNCS.split() for prefix in ("", "np.")
}
_CENTRING = ("center", "scale", "standardize")
_SPECIAL = {
    **dict.fromkeys(
        ("mono", "s", "strata", "offset", "C", "bs", "cr", "cs", "cc", "poly"), "on the right of ~"
    ),
    **dict.fromkeys(("dec", "free", "rank", "clock", *SHAPES), "inside mono()"),
    **dict.fromkeys(("prop", "Surv", "Interval", "means", "estimate"), "on the left of ~"),
    "fill": "around a column of the event or the outcome",
}
_FOREIGN = {
    name: f"Write {ours}."
    for names, ours in {
        "factor as.factor as.character": "C(x)",
        "relevel fct_relevel": "C(g, contr.treatment('reference'))",
        "as.ordered": "ordered(x, 'low', 'middle', 'high')",
        "as.numeric as.integer as.double as.logical": "the column alone",
        "cbind p trials": "prop(cases, trials), with all the trials and not only the failures",
        "Q": "the name in backticks, as in `dose mg/kg`",
        "ns nsk rcs pspline lo gam": "s(x) for a smooth covariate, or cr(x, df=4) for a fixed one",
        "pol": "poly(x, 2)",
        "te ti t2 tensor": "mono(x, z) for a surface, with free() around an axis of no direction",
        "mo mpi inc increasing": "mono(x)",
        "mpd decreasing desc": "mono(dec(x))",
        "frailty frailty.gamma frailty.gaussian Error": "(1 | g)",
        "strat": "strata(g)",
        "cluster": "(1 | g), or give cluster='g' beside the formula",
        "weights": "frequency= or sampling_weights= beside the formula",
        "tt": "mono(dec(clock()), times=z) for an effect of z that falls with time",
        "interaction": "a:b",
        "ifelse if_else": "the condition itself, as in I(x > 5), which counts as 1 or 0",
        "cut": "mono(x), which needs no bands, or a condition such as I(x > 5)",
        "pmin min": "minimum(x, y)",
        "pmax max": "maximum(x, y)",
        "ceiling": "ceil(x)",
        "round": "floor(x + 0.5)",
        "mean sd": "center(x) or scale(x)",
        "cens": "Surv(time, event), where the event is 1 unless the time is censored",
        "ln": "log(x)",
    }.items()
    for name in names.split()
}
_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}
_COMPARISONS: dict[type, np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


@frozen(eq=False)
class Expression:
    tree: ast.expr
    text: str
    """As written, or a lone column's name."""
    columns: tuple[str, ...]

    @classmethod
    def of(cls, tree: ast.expr) -> Expression:
        """Refuses any tree that `evaluate` does not know."""
        return cls(tree, _text(tree), tuple(dict.fromkeys(_columns(tree))))

    @classmethod
    def parse(cls, text: str) -> Expression:
        return cls.of(tree_of(tokenize(text)))

    @property
    def is_column(self) -> bool:
        return isinstance(self.tree, ast.Name)

    def evaluate(self, rows: Rows) -> Column:
        """Finite numbers, booleans or labels."""
        with np.errstate(all="ignore"):
            return _evaluate(self.tree, rows)

    def numbers(self, rows: Rows) -> Array:
        """One float per row, in a read-only array."""
        return np.broadcast_to(rows.numbers(self.evaluate(rows), self.text), len(rows))


def literal(node: ast.expr) -> Any:
    """The number, text or list of them that a node spells."""
    if isinstance(node, ast.List | ast.Tuple) or called(node) == "c":
        items = node.args if isinstance(node, ast.Call) else node.elts  # type: ignore[attr-defined]
        return [literal(item) for item in items]
    if isinstance(node, ast.Constant) and isinstance(node.value, str | bool):
        return node.value
    expression = Expression.of(node)
    if expression.columns:
        raise InputError(f"Expected a number or text in quotes, not {expression.text!r}.")
    rows = Rows({}, NO_ROWS)
    return float(rows.numbers(expression.evaluate(rows), expression.text)[0])


def level_list(nodes: list[ast.expr]) -> tuple[str, ...]:
    """Labels, given one by one or as a list."""
    values = [literal(node) for node in nodes]
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    levels = tuple(map(label_of, flat))
    limits.at_most(limits.LEVELS, len(levels), "A list", "levels", "Merge some.")
    if not levels or len(set(levels)) < len(levels):
        raise InputError(f"The list {list(levels)} must name each level once.")
    return levels


def _text(node: ast.expr) -> str:
    return node.id.strip("`") if isinstance(node, ast.Name) else ast.unparse(node)


def _columns(node: ast.expr) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield _text(node)
    else:
        for operand in _operands(node):
            yield from _columns(operand)


def _operands(node: ast.expr) -> list[ast.expr]:
    """The allow-list."""
    name = called(node)
    match node:
        case ast.Constant(value=int() | float() | str()):
            return []
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            return [left, right]
        case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
            return [operand]
        case ast.BoolOp(_, values):
            return values
        case ast.Compare(left, [ast.In() | ast.NotIn()], [options]):
            level_list([options])
            return [left]
        case ast.Compare(left, ops, others) if all(type(op) in _COMPARISONS for op in ops):
            return [left, *others]
        case ast.Call() if name in FUNCTIONS:
            count = FUNCTIONS[name].nin
            return arguments(
                node, f"{name}({'xy'[:count].replace('y', ', y')})", range(count, count + 1)
            )[0]
        case ast.Call() if name == "I" or name in _CENTRING:
            return arguments(node, f"{name}(x)", range(1, 2))[0]
        case ast.Call() if name == "ordered":
            usage = "ordered(x, 'low', 'middle', 'high')"
            column, *levels = arguments(node, usage, range(2, limits.FORMULA_LENGTH))[0]
            level_list(levels)
            return [column]
        case ast.Call() if name in _SPECIAL:
            raise InputError(
                f"{_text(node)!r} is out of place: {name}() belongs directly {_SPECIAL[name]}."
            )
        case ast.Call() if name:
            known = [*_UFUNCS.split(), *_CENTRING, *_SPECIAL, "I", "ordered"]
            hint = _FOREIGN.get(name) or suggestion(name, known)
            raise InputError(f"A formula has no function {name!r}. {hint}")
    raise InputError(
        f"{_text(node)!r} is not allowed in a formula. Use columns, numbers, arithmetic, "
        "comparisons and functions such as log(), or make it a column of the table."
    )


def _evaluate(node: ast.expr, rows: Rows) -> Column:
    name = called(node)
    match node:
        case ast.Name():
            return rows.columns[_text(node)]
        case ast.Constant(value=str(text)):
            return Labels(np.zeros(1, np.int64), (text.strip(),))
        case ast.Compare(left, [ast.In() | ast.NotIn() as op], [options]):
            found = _is_among(left, options, rows)
            return found if isinstance(op, ast.In) else ~found
        case ast.Compare(left, ops, others):
            steps = zip([left, *others], ops, others, strict=False)
            return reduce(np.logical_and, [_compare(*step, rows) for step in steps])
        case ast.Call(args=[operand]) if name == "I":
            return _evaluate(operand, rows)
        case ast.Call(args=[operand, *listed]) if name == "ordered":
            levels = level_list(listed)
            places = rows.places(_evaluate(operand, rows), levels, _text(operand))
            return Labels(places, levels, declared=True, ordered=True)
    operands = [rows.numbers(_evaluate(part, rows), _text(part)) for part in _operands(node)]
    match node:
        case ast.Constant():
            values = np.array([float(repr(+node.value))])  # type: ignore[operator]
        case ast.BoolOp(joiner):
            values = reduce(_ARITHMETIC[type(joiner)], operands)
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator):
            values = _ARITHMETIC[type(operator)](*operands)
        case _ if name in _CENTRING:
            values = _centred(node, operands[0], rows)
        case _:
            values = FUNCTIONS[str(name)](*operands)
    if not np.isfinite(values).all():
        remedy = "Correct or drop these rows."
        if "log" in str(name):
            inner = ast.unparse(_operands(node)[0])
            remedy = (
                f"A logarithm needs {inner!r} above 0. For a dose, keep the controls and write "
                f"plain mono({inner}), which suits a tenfold series too. Otherwise correct "
                "these rows."
            )
        rows.refuse(~np.isfinite(values), _text(node), "is infinite or undefined", remedy)
    return values


def _centred(node: ast.expr, values: Array, rows: Rows) -> Array:
    key = _text(node)
    if key not in rows.memory:
        copies = rows.frequency if len(values) == len(rows) else None
        count = len(values) if copies is None else copies.sum()
        centre, scale = np.average(values, weights=copies), 1.0
        if called(node) != "center" and count > 1:
            variance = np.average((values - centre) ** 2, weights=copies)
            scale = np.sqrt(variance * count / (count - (called(node) == "scale")))
        rows.memory[key] = centre, scale
    centre, scale = rows.memory[key]
    return (values - centre) / scale


def _is_among(node: ast.expr, choices: ast.expr, rows: Rows) -> Mask:
    """Text in quotes matches labels as spelt, and a number matches them by value."""
    column, options, given = _evaluate(node, rows), level_list([choices]), literal(choices)
    if not isinstance(column, Labels):
        listed = Labels(np.arange(len(options)), options)
        if listed.truth is None and np.isnan(listed.numbers).any():
            raise InputError(
                f"{_text(node)!r} holds numbers, so it cannot equal the text {options[0]!r}."
            )
        return np.isin(column, listed.numbers if listed.truth is None else listed.truth)
    values = given if isinstance(given, list) else [given]
    numbers = [float(value) for value in values if isinstance(value, float | bool)]
    codes = rows.codes(column, _text(node))
    found = column.places_in(options, by_value=not codes) >= 0
    if numbers:
        found |= np.isin(column.numbers if column.truth is None else column.truth, numbers)
        unclear = found & np.isin(column.numbers, shared_numbers(codes))
        problem = f"has the codes {quoted(column, unclear)}, which are one number,"
        rows.refuse(unclear, _text(node), problem, "Put those that you mean in quotes.")
    countable = numbers and (codes or column.truth is not None)
    possible = countable or (column.declared and options[0] in column.levels)
    if rows.training and not (found.any() or possible):
        hint = suggestion(options[0], column.used[: limits.LEVELS])
        raise InputError(f"{_text(node)!r} is never {options[0]!r}. {hint}")
    if rows.training and not column.declared:
        # In short codes such as the genotypes Aa and aa, the case is the meaning.
        words = {loosely(option) for option in options if len(option) > 2}
        near = np.array([loosely(level) in words for level in column.levels])[column.codes] & ~found
        if near.any():
            problem = f"has the near match {quoted(column, near)}"
            rows.refuse(near, _text(node), problem, "Spell each level one way.")
    return found


def _compare(left: ast.expr, op: ast.cmpop, right: ast.expr, rows: Rows) -> Mask:
    compare = _COMPARISONS[type(op)]
    if isinstance(left, ast.Constant) and isinstance(op, ast.Eq | ast.NotEq):
        left, right = right, left
    first, second = _evaluate(left, rows), _evaluate(right, rows)
    if isinstance(op, ast.Eq | ast.NotEq):
        if isinstance(right, ast.Constant):
            return compare(_is_among(left, right, rows), True)
        if isinstance(first, Labels) and isinstance(second, Labels):
            by_value = not rows.codes(first, _text(left))
            return compare(first.places_in(second.levels, by_value), second.codes)
    elif isinstance(first, Labels) and isinstance(second, Labels):
        # New rows may come as plain text, so the order is the training rows'.
        key = f"order of {_text(left)}"
        if first.ordered and rows.training:
            rows.memory[key] = first.levels
        if levels := rows.memory.get(key):
            return compare(
                rows.places(first, levels, _text(left)), rows.places(second, levels, _text(right))
            )
    return compare(rows.numbers(first, _text(left)), rows.numbers(second, _text(right)))
