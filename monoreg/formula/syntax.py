"""Formula text to tokens, and tokens to Python syntax trees. Nothing here runs any code."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from monoreg.errors import InputError

from . import limits

_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""(?P<name>{_NAME}|`[^`]+`)|(?P<text>"[^"]*"|'[^']*')"""
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"|(?P<symbol>%in%|%%|\*\*|//|[=!<>]=|[-+*/%^:~<>=!&|,()\[\]])|(?P<brace>[{}])|(?P<other>\S)"
)
_CONSTANTS = {"True": "True", "TRUE": "True", "False": "False", "FALSE": "False"}
_AS_PYTHON = {"^": "**", "&": "and", "|": "or", "!": "not", "%in%": "in", "%%": "%"}
_WORDS = ("and", "or", "not", "in")


class Token(NamedTuple):
    kind: str
    """"name", "function", "text", "number" or "symbol"."""
    text: str


def spelled(column: str) -> str:
    """A column's name as a formula must write it."""
    bare = re.fullmatch(_NAME, column) and column not in _CONSTANTS and column != "not"
    return column if bare else f"`{column}`"


def tokenize(text: str) -> list[Token]:
    limits.at_most(limits.FORMULA_LENGTH, len(text), "The formula", "characters", "Shorten it.")
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        kind, word = str(match.lastgroup), match.group()
        if kind == "other":
            raise InputError(_about_stray(word, text))
        if kind == "brace":
            tokens += (
                [Token("function", "I"), Token("symbol", "(")]
                if word == "{"
                else [Token("symbol", ")")]
            )
            continue
        after_operand = bool(tokens) and (tokens[-1].kind != "symbol" or tokens[-1].text in ")]")
        after_not = bool(tokens) and tokens[-1].text == "not"
        if word == "not" or (word in _WORDS and (after_operand or after_not)):
            kind = "symbol"
        elif word in _CONSTANTS:
            kind, word = "number", _CONSTANTS[word]
        elif kind == "name" and text[match.end() :].lstrip().startswith("("):
            kind = "function"
        tokens.append(Token(kind, word))
    if excess := sum((token.text == "(") - (token.text == ")") for token in tokens):
        lacking = ")" if excess > 0 else "("
        raise InputError(f"The brackets of {shown(tokens)!r} do not match: it lacks a {lacking}.")
    return tokens


def _about_stray(character: str, text: str) -> str:
    if character in "`'\"":
        return f"{text!r} opens a {character} that it never closes."
    if character == ".":
        return (
            f"{text!r} has a stray '.'. Name each column; methods and attributes are not allowed."
        )
    return (
        f"{text!r} cannot hold {character!r}. Put a column name with spaces or signs in "
        "backticks, as in `dose mg/kg`."
    )


def tree_of(tokens: Sequence[Token]) -> ast.expr:
    """The tokens as one expression. Names keep their spelling, which need not be Python's."""
    # Placeholders let any column name through Python's parser unchanged.
    source = " ".join(_as_python(token, index) for index, token in enumerate(tokens))
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{shown(tokens)!r} cannot be read. {_advice(tokens)}") from None
    stack: list[tuple[ast.AST, int]] = [(tree, 0)]
    while stack:
        node, depth = stack.pop()
        limits.at_most(limits.NESTING, depth, "An expression", "nested parts", "Make it a column.")
        if isinstance(node, ast.Name):
            token = tokens[int(node.id[1:])]
            node.id = spelled(token.text.strip("`")) if token.kind == "name" else token.text
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = tokens[int(node.arg[1:])].text
        stack += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
    return tree


def _advice(tokens: Sequence[Token]) -> str:
    words = [token.text for token in tokens]
    if ":" in words and words[0] in ("mono", "s"):
        return "A surface is mono(x, z), and by= takes one column: join two in the table."
    if "=" in words and "(" not in words:
        return "A comparison is written ==."
    return (
        "Check its brackets and commas, and put a column name with spaces or signs in backticks, "
        "as in `dose mg/kg`."
    )


def _as_python(token: Token, index: int) -> str:
    if token.kind in ("name", "function"):
        return f"_{index}"
    return (
        repr(token.text[1:-1]) if token.kind == "text" else _AS_PYTHON.get(token.text, token.text)
    )


def shown(tokens: Sequence[Token]) -> str:
    text = re.sub(r" (?=[(),\]])|(?<=[(\[]) ", "", " ".join(token.text for token in tokens))
    return text if len(text) <= 200 else text[:200] + "..."


def called(node: ast.AST) -> str | None:
    """The name of the function that a node calls."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def arguments(
    call: ast.expr, usage: str, counts: range, *options: str
) -> tuple[list[ast.expr], dict[str, ast.expr]]:
    """A call's positional and named arguments, if they fit its usage."""
    assert isinstance(call, ast.Call)
    named = {str(keyword.arg): keyword.value for keyword in call.keywords}
    repeated = len(named) < len(call.keywords)
    if len(call.args) not in counts or repeated or not named.keys() <= set(options):
        raise InputError(f"{ast.unparse(call)!r} has the wrong arguments. Write {usage}.")
    return call.args, named
