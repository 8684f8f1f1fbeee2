"""Which columns a formula takes as labels, so that a file's 250.1 and 250.10 must stay apart."""

from __future__ import annotations

from itertools import takewhile

from .syntax import tokenize

_BEFORE_LABELS = {("C", "("), ("ordered", "("), ("by", "=")}
_EQUALITY = ("==", "!=", "in", "%in%")
_FILLER = ("[", "(", "c", "not")


def coded_columns(text: str) -> tuple[str, ...]:
    """Those that a formula or condition makes categories or groups, or compares with text."""
    tokens = tokenize(text)
    words = ["", "", *(token.text for token in tokens), ""]
    names = [
        token.text
        for token, *before, after in zip(tokens, words, words[1:], words[3:], strict=False)
        if token.kind == "name" and tuple(before) in _BEFORE_LABELS and after in (",", ")")
    ]
    for start in (at for at, token in enumerate(tokens) if token == ("function", "strata")):
        inside = list(takewhile(lambda token: token.text != ")", tokens[start + 2 :]))
        if all(token.kind == "name" or token.text == "," for token in inside):
            names += [token.text for token in inside if token.kind == "name"]
    for start in (at for at, token in enumerate(tokens) if token.text == "|"):
        groups = list(takewhile(lambda token: token.text != ")", tokens[start + 1 :]))
        if all(token.kind == "name" or token.text in (":", "/") for token in groups):
            names += [token.text for token in groups if token.kind == "name"]
    bare = [token for token in tokens if token.text not in _FILLER or token.kind == "name"]
    for left, sign, right in zip(bare, bare[1:], bare[2:], strict=False):
        if sign.text in _EQUALITY and {left.kind, right.kind} == {"name", "text"}:
            names.append(left.text if left.kind == "name" else right.text)
    return tuple(dict.fromkeys(name.strip("`") for name in names))
