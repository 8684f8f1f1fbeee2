"""The right side of a formula, in the notation of Wilkinson and Rogers, with lme4's bars."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from attrs import frozen

from monoreg.errors import InputError

from . import limits
from .factors import FactorSpec
from .specials import SPECIAL_TERMS
from .syntax import Token, called, shown, tree_of
from .tree import Outcome, ProductSpec, RandomSpec, TermSpec

_Products = dict[frozenset[str], tuple[FactorSpec, ...]]
"""By their factors' labels, in order of appearance. The empty product is the intercept."""
_INTERCEPT: _Products = {frozenset(): ()}
_BACKTICKS = "ut a column name with spaces or signs in backticks, as in `dose mg/kg`."


def read_terms(tokens: list[Token], outcome: Outcome) -> tuple[tuple[TermSpec, ...], list[str]]:
    """The terms, and those that a minus sign would remove but that were not there."""
    reader = _Reader(tokens, outcome)
    products = reader.sum(dict(_INTERCEPT), outermost=True)
    reader.expect("")
    if frozenset() not in products:
        raise InputError("A model always has an intercept. Remove the '0 +' or '- 1'.")
    return (*reader.specials, *_specs(products)), reader.absent


@frozen
class _Piece:
    """A column or a whole call, with its tree, or else a symbol or a number."""

    text: str
    tree: ast.expr | None = None


def _closing(tokens: list[Token], start: int) -> int:
    """The place after the bracket that closes the one at `start`."""
    depth = 0
    for end in range(start, len(tokens)):
        depth += (tokens[end].text == "(") - (tokens[end].text == ")")
        if not depth:
            return end + 1
    return len(tokens)


def _pieces(tokens: list[Token]) -> Iterator[_Piece]:
    start = 0
    while start < len(tokens):
        kind, text = tokens[start]
        end = _closing(tokens, start + 1) if kind == "function" else start + 1
        if kind in ("name", "function"):
            tree = tree_of(tokens[start:end])
            yield _Piece(ast.unparse(tree), tree)
        else:
            yield _Piece(text)
        start = end


class _Reader:
    """Recursive descent. From loosest to tightest, the operators are + -, then * /, :, and **."""

    def __init__(self, tokens: list[Token], outcome: Outcome) -> None:
        self.text, self.outcome = shown(tokens), outcome
        self.pieces, self.at, self.depth = [*_pieces(tokens), _Piece("")], 0, 0
        self.specials: list[TermSpec] = []
        self.absent: list[str] = []

    @property
    def next(self) -> _Piece:
        return self.pieces[self.at]

    def accept(self, *symbols: str) -> str | None:
        if self.next.text not in symbols:
            return None
        self.at += 1
        return self.pieces[self.at - 1].text

    def expect(self, symbol: str) -> None:
        if self.accept(symbol) is None:
            raise self.unreadable()

    def unreadable(self) -> InputError:
        if self.next.text == "|":
            return InputError(
                f"{self.text!r} has a | out of place. Add random effects to the other terms, in "
                "brackets of their own, as in + (1 | g)."
            )
        if self.next.tree:
            return InputError(f"{self.text!r} lacks a + between two terms. P{_BACKTICKS}")
        return InputError(
            f"{self.text!r} cannot be read. Join terms with + - * : or /, put arithmetic inside "
            f"I(), and p{_BACKTICKS}"
        )

    def sum(self, products: _Products, outermost: bool = False) -> _Products:
        sign = self.accept("+", "-") or "+"
        while True:
            while self.accept("+"):
                pass
            start = self.at
            if self.accept("0"):
                sign, summand = "+" if sign == "-" else "-", _INTERCEPT
            else:
                summand = {} if outermost and sign == "+" and self.special() else self.product()
            if sign == "+":
                products = _collected([*products.values(), *summand.values()])
            else:
                if any(summand) and products.keys().isdisjoint(summand):
                    self.absent.append(self.written(start))
                products = {key: each for key, each in products.items() if key not in summand}
            if not (sign := self.accept("+", "-") or ""):
                return products

    def special(self) -> bool:
        """Read a term that can only be added, if one comes next."""
        start, tree = self.at, self.next.tree
        if tree and (name := called(tree)) in SPECIAL_TERMS:
            self.specials.append(SPECIAL_TERMS[name](tree, self.outcome))
            self.at += 1
        elif self.has_bar():
            self.specials += self.random_effects()
        else:
            return False
        if self.next.text in ("*", "/", ":", "**", "^"):
            raise _only_added(self.written(start))
        return True

    def written(self, start: int) -> str:
        text = " ".join(piece.text for piece in self.pieces[start : self.at])
        for spaced in ("( ", " )", " : ", " / "):
            text = text.replace(spaced, spaced.strip())
        return text.replace("| |", "||")

    def has_bar(self) -> bool:
        """Whether a bracket comes next that holds a | of its own."""
        depth = 0
        for piece in self.pieces[self.at :]:
            depth += (piece.text == "(") - (piece.text == ")")
            if depth <= 0 or (depth == 1 and piece.text == "|"):
                break
        return depth == 1 and piece.text == "|"

    def random_effects(self) -> list[RandomSpec]:
        start = self.at
        self.expect("(")
        effects = self.sum(dict(_INTERCEPT))
        self.expect("|")
        correlated = not self.accept("|")
        groupings = self.sum({})
        self.expect(")")
        label, factors = self.written(start), [f for each in groupings.values() for f in each]
        if not effects:
            raise InputError(f"{label!r} has no effect. Write (1 | g) or (1 + x | g).")
        if not factors or frozenset() in groupings or {f.kind for f in factors} - {"plain", "C"}:
            raise InputError(f"{label!r} needs a grouping after the |, such as g, a:b or a/b.")
        return [
            RandomSpec(label, grouping, frozenset() in effects, _specs(effects), correlated)
            for grouping in groupings.values()
        ]

    def product(self) -> _Products:
        left = self.interaction()
        while operator := self.accept("*", "/"):
            right = self.interaction()
            if operator == "*":
                left = _collected([*left.values(), *right.values(), *_crossed(left, right)])
            else:
                parent = _collected([sum(left.values(), ())])
                left = _collected([*left.values(), *_crossed(parent, right)])
        return left

    def interaction(self) -> _Products:
        left = self.power()
        while self.accept(":"):
            left = _collected(_crossed(left, self.power()))
        return left

    def power(self) -> _Products:
        start = self.at
        base = result = self.atom()
        operands = [each for each in self.pieces[start : self.at] if each.tree or each.text == "1"]
        if self.accept("**", "^"):
            exponent = self.next.text
            # x**2 would silently mean x.
            if len(operands) < 2 or not exponent.isdecimal() or not float(exponent):
                raise self.unreadable()
            self.at += 1
            _refuse_high_order(float(exponent))
            for _ in range(int(exponent) - 1):
                result = _collected(_crossed(result, base))
        return result

    def atom(self) -> _Products:
        piece = self.next
        if self.accept("1"):
            return _INTERCEPT
        if self.accept("("):
            self.depth += 1
            limits.at_most(limits.NESTING, self.depth, "The formula", "nested parts", "Use fewer.")
            inner = self.sum({})
            self.expect(")")
            self.depth -= 1
            return inner
        if piece.tree is None:
            raise self.unreadable()
        if called(piece.tree) in SPECIAL_TERMS:
            raise _only_added(piece.text)
        self.at += 1
        return _collected([(FactorSpec.of(piece.tree),)])


def _only_added(text: str) -> InputError:
    advice = {
        "mono": " For one curve per group, write mono(x, by=g); for a surface, mono(x, z); for a "
        "curve that multiplies z, mono(x, times=z); for a falling one, mono(dec(x)).",
        "s": " For one curve per group, write s(x, by=g).",
    }.get(text.partition("(")[0], "")
    return InputError(f"{text!r} can only be added to the other terms.{advice}")


def _crossed(left: _Products, right: _Products) -> Iterator[tuple[FactorSpec, ...]]:
    return (first + second for first in left.values() for second in right.values())


def _collected(products: Iterable[tuple[FactorSpec, ...]]) -> _Products:
    """Each product once, and each factor once within it."""
    collected: _Products = {}
    for product in products:
        factors = {factor.label: factor for factor in product}
        collected.setdefault(frozenset(factors), tuple(factors.values()))
        _refuse_high_order(len(factors))
        if len(collected) > limits.COVARIATES + 1:
            raise InputError(
                f"The formula expands to too many terms; the limit is {limits.COVARIATES:,}."
            )
    return collected


def _refuse_high_order(order: float) -> None:
    limits.at_most(limits.INTERACTION_ORDER, order, "An interaction", "factors", "Use fewer.")


def _specs(products: _Products) -> tuple[ProductSpec, ...]:
    """Main effects first, and without the intercept."""
    return tuple(ProductSpec(each) for each in sorted(products.values(), key=len) if each)
