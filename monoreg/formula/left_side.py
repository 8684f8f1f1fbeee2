"""The left side of a formula."""

from __future__ import annotations

import ast
import copy
from typing import Any

from monoreg.errors import InputError

from .expressions import Expression, literal
from .labels import label_of
from .syntax import arguments, called
from .tree import Outcome

_OUTCOMES = {
    "prop": ("prop", "prop(cases, trials)", [["y", "trials"]]),
    "means": ("means", "means(mean, sd, n)", [["y", "sd", "n"]]),
    "estimate": ("estimate", "estimate(y, se)", [["y", "se"]]),
    "Surv": (
        "surv",
        "Surv(time, event) or Surv(entry, exit, event)",
        [["exit", "y"], ["entry", "exit", "y"]],
    ),
    "Interval": (
        "surv",
        "Interval(left, right) or Interval(entry, left, right)",
        [["earliest", "exit"], ["entry", "earliest", "exit"]],
    ),
}
"""By function: the response's kind, the usage, and the parts for each number of arguments."""


def read_outcome(tree: ast.expr) -> Outcome:
    nodes, names = [tree], ["y"]
    kind: Any = "value"
    if (name := called(tree)) in _OUTCOMES:
        kind, usage, forms = _OUTCOMES[name]
        nodes = arguments(tree, usage, range(len(forms[0]), len(forms[-1]) + 1))[0]
        names = forms[len(nodes) - len(forms[0])]
    trees, unfill = dict(zip(names, nodes, strict=True)), _Unfill()
    if "y" in trees:
        trees["y"] = unfill.visit(copy.deepcopy(trees["y"]))
    parts = {name: Expression.of(node) for name, node in trees.items()}
    if "y" not in parts:  # an interval's right end says whether there was an event
        parts["y"] = parts["exit"]
    label = parts["y"].text if kind in ("value", "means", "estimate") else ast.unparse(tree)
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
