"""A parsed formula: an outcome and a list of terms, as written and before any table is seen."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

from attrs import field, frozen

from monoreg.protocols.response import OutcomeKind

from .expressions import Expression
from .factors import FactorSpec

Kind = TypeVar("Kind")


@frozen(eq=False)
class Outcome:
    kind: OutcomeKind
    label: str
    parts: Mapping[str, Expression]
    """By the names of `Response`'s fields."""
    fills: Mapping[str, str]
    """The label or number that the gaps of a column stand for."""

    @property
    def ending_columns(self) -> set[str]:
        """Those that alone say when follow-up ended, once its entry is known."""
        entry = self.parts["entry"].columns if "entry" in self.parts else ()
        ends = (self.parts[name] for name in ("earliest", "exit") if name in self.parts)
        own = (set(end.columns).difference(entry) for end in ends)
        return {names.pop() for names in own if len(names) == 1}


@frozen(eq=False)
class AxisSpec:
    label: str
    column: str
    expression: Expression | None
    """Of one column. For a clock it is the origin, which `clock()` lacks."""
    wrappers: frozenset[str]
    """Any of "dec", "free", "rank" and "clock", and one of `SHAPES`."""
    per: float | None = None
    range: tuple[float, float] | None = None


@frozen(eq=False)
class MonoSpec:
    label: str
    axes: tuple[AxisSpec, ...]
    by: FactorSpec | None = None
    times: FactorSpec | None = None

    @property
    def expressions(self) -> list[Expression]:
        axes = [axis.expression for axis in self.axes if axis.expression]
        return axes + [factor.expression for factor in (self.by, self.times) if factor]


@frozen(eq=False)
class ProductSpec:
    """A covariate, or an interaction of several."""

    factors: tuple[FactorSpec, ...]

    @property
    def expressions(self) -> list[Expression]:
        return [factor.expression for factor in self.factors]


@frozen(eq=False)
class SmoothSpec:
    label: str
    expression: Expression
    by: FactorSpec | None = None
    period: float | None = None
    size: int | None = None
    """`k`, the number of basis functions."""

    @property
    def expressions(self) -> list[Expression]:
        return [self.expression, *([self.by.expression] if self.by else [])]


@frozen(eq=False)
class RandomSpec:
    """The random effects of one grouping. `(1 | a/b)` gives two, for a and for a:b."""

    label: str
    grouping: tuple[FactorSpec, ...]
    intercept: bool
    slopes: tuple[ProductSpec, ...]
    correlated: bool

    @property
    def name(self) -> str:
        return ":".join(factor.expression.text for factor in self.grouping)

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        return columns_of(factor.expression for factor in self.grouping)

    @property
    def slope_expressions(self) -> list[Expression]:
        return [expression for slope in self.slopes for expression in slope.expressions]

    @property
    def expressions(self) -> list[Expression]:
        return self.slope_expressions + [factor.expression for factor in self.grouping]


@frozen(eq=False)
class OffsetSpec:
    expression: Expression

    @property
    def expressions(self) -> list[Expression]:
        return [self.expression]


@frozen(eq=False)
class StrataSpec:
    label: str
    grouping: tuple[FactorSpec, ...]

    @property
    def name(self) -> str:
        return ":".join(each.text for each in self.expressions)

    @property
    def expressions(self) -> list[Expression]:
        return [factor.expression for factor in self.grouping]


TermSpec = MonoSpec | ProductSpec | SmoothSpec | RandomSpec | OffsetSpec | StrataSpec


def columns_of(expressions: Iterable[Expression]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in expressions for name in each.columns))


@frozen(eq=False)
class Formula:
    outcome: Outcome
    terms: tuple[TermSpec, ...]
    design_columns: Mapping[str, str] = field(factory=dict)
    """By the option of `fit` that names them, such as "frequency"; and "imputation"."""

    def terms_of(self, kind: type[Kind]) -> tuple[Kind, ...]:
        return tuple(term for term in self.terms if isinstance(term, kind))

    @property
    def monos(self) -> tuple[MonoSpec, ...]:
        return self.terms_of(MonoSpec)

    @property
    def strata(self) -> StrataSpec | None:
        """Several strata() are crossed into one."""
        if not (specs := self.terms_of(StrataSpec)):
            return None
        grouping = tuple(factor for spec in specs for factor in spec.grouping)
        return StrataSpec(" + ".join(spec.label for spec in specs), grouping)

    @property
    def has_sets(self) -> bool:
        """Whether the likelihood is conditional on the events in each stratum."""
        return self.strata is not None and self.outcome.kind != "surv"

    @property
    def offsets(self) -> tuple[Expression, ...]:
        return tuple(term.expression for term in self.terms_of(OffsetSpec))

    @property
    def axes(self) -> list[AxisSpec]:
        return [axis for mono in self.monos for axis in mono.axes]

    def predictors(self, offsets: bool = True, groupings: bool = True) -> tuple[str, ...]:
        """The columns of the right side, those of the axes first."""
        expressions = [axis.expression for axis in self.axes if axis.expression]
        for term in self.terms:
            if isinstance(term, RandomSpec) and not groupings:
                expressions += term.slope_expressions
            elif isinstance(term, StrataSpec) and self.has_sets:
                continue
            elif offsets or not isinstance(term, OffsetSpec):
                expressions += term.expressions
        return columns_of(expressions)

    @property
    def columns(self) -> tuple[str, ...]:
        names = [*columns_of(self.outcome.parts.values()), *self.predictors()]
        names += columns_of(self.strata.expressions if self.strata else ())
        return tuple(dict.fromkeys([*names, *self.design_columns.values()]))

    @property
    def subjects(self) -> tuple[str, ...]:
        """The names that a question can use. That of `clock()` need not be a column's."""
        return tuple(dict.fromkeys([*self.columns, *(axis.column for axis in self.axes)]))

    @property
    def date_columns(self) -> set[str]:
        """Those that only smooths read, and that can therefore hold dates."""
        smooths = [term for term in self.terms_of(SmoothSpec) if term.expression.is_column]
        others = Formula(self.outcome, tuple(term for term in self.terms if term not in smooths))
        return {term.expression.text for term in smooths} - set(others.columns)

    @property
    def open_columns(self) -> set[str]:
        """Those of an interval's ends alone, where a gap or an infinity is an open end."""
        parts = self.outcome.parts
        if "earliest" not in parts:
            return set()
        ends = columns_of(parts[name] for name in ("earliest", "exit"))
        return set(ends) - {
            *self.predictors(),
            *(parts["entry"].columns if "entry" in parts else ()),
        }

    @property
    def columns_beside_event(self) -> set[str]:
        parts = (part for name, part in self.outcome.parts.items() if name != "y")
        return {*self.predictors(), *columns_of(parts)}
