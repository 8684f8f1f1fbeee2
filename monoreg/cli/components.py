"""Components as the command line writes them: `ramps`, or `increments(prob_null=0.3)`."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any

import attrs

from monoreg.errors import InputError, suggestion
from monoreg.intercepts import INTERCEPTS
from monoreg.registry import Kind, registry

_CALL = re.compile(r"\s*(?P<name>[^()\s]+)\s*(?P<arguments>\(.*\))?\s*", re.DOTALL)


def component(kind: Kind, text: str) -> Any:
    name, positional, named = _parsed(text)
    return _built(registry().find(kind, name), text, positional, named)


def intercept(text: str) -> Any:
    name, positional, named = _parsed(text)
    if name.lower() not in INTERCEPTS:
        raise InputError(f"--intercept is normal(mean, sd) or loggamma(shape, rate), not {text!r}.")
    return _built(INTERCEPTS[name.lower()], text, positional, named)


def priors(texts: Sequence[str]) -> Any:
    """One prior for every term, or a dict from `TERM=PRIOR` pairs."""
    by_term = {term: component("prior", text) for term, text in map(_split_term, texts)}
    if len(by_term) < len(texts) or (len(texts) > 1 and "" in by_term):
        raise InputError("Give --prior once, or once per term, as in --prior dose=increments.")
    return by_term.get("", by_term)


def _split_term(text: str) -> tuple[str, str]:
    depth = 0
    for index, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if character == "=" and not depth:
            return text[:index].strip(), text[index + 1 :]
    return "", text


def _parsed(text: str) -> tuple[str, list[Any], dict[str, Any]]:
    try:
        if (match := _CALL.fullmatch(text)) is not None:
            call = ast.parse(f"_{match['arguments'] or '()'}", mode="eval").body
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
                named = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
                return match["name"], [_value(node) for node in call.args], named
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise InputError(f"{text!r} cannot be read. Write a name, or name(setting=value, ...).")


def _value(node: ast.expr) -> Any:
    """A literal. A bare word is text, which saves quoting in a shell."""
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    return ast.literal_eval(node)


def _built(owner: type, text: str, positional: list[Any], named: dict[str, Any]) -> Any:
    known = [str(field.alias) for field in attrs.fields(owner) if field.init]
    for name in (name for name in named if name not in known):
        hint = suggestion(name, known) if known else "It has none."
        raise InputError(f"{owner.__name__} has no setting {name!r}. {hint}")
    try:
        return owner(*positional, **named)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{text!r} has the wrong settings: {error}") from None
