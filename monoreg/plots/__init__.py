"""Pictures of a fit. They use no global state of matplotlib's, and need no display."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from monoreg.analysis.columns import axis_columns
from monoreg.analysis.spans import curve_columns
from monoreg.errors import InputError, listing, suggestion
from monoreg.results.result import Result

from .canvas import Panel, draw
from .curves import curves
from .displays import changepoints, displays
from .draws import coefficients, effects, traces
from .rises import rises
from .risks import risks
from .surfaces import surfaces

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULT_SURFACES = 12
KINDS: dict[str, Callable[..., list[Panel]]] = {
    "curve": curves,
    "surface": surfaces,
    "rise": rises,
    "risk": risks,
    "trace": traces,
    "coefficients": coefficients,
    "effects": effects,
    "displays": displays,
    "changepoints": changepoints,
}


def plot(
    result: Result,
    axis: str | Sequence[str] | None = None,
    kind: str | None = None,
    *,
    ax: Any = None,
    checks: bool = True,
    **options: Any,
) -> Figure:
    """Draw a fit, and return the matplotlib figure.

    Args:
        axis: A column, or several. By default, every axis and smooth of the model.
        kind: "curve", "surface", "rise", "risk", "trace", "coefficients", "effects", "displays"
            or "changepoints". By default: the surface, for a pair of axes; the coefficients, for
            a model with no axis or smooth; or else the curves, and the surface of each term that
            has two axes, unless that makes over 12 surfaces.
        ax: matplotlib axes to draw on, one per panel. By default a new figure is made.
        checks: Whether the figure states the findings of `check()`.
        options: Those of the kind, such as `level=0.9`, `scale="effect"` or `horizon=10`.

    The kinds, each with its options:

    - "curve": the median and a band, with the data. `level`, `scale`, `reference`, `horizon`,
      `start`, `benchmark`, `data`, `tails`, `log_x`, `log_y`.
    - "surface": the median over two axes, with the rows as dots. The same options but for `level`
      and `benchmark`, and `most_axes=4`, the largest term whose pairs are drawn.
    - "rise": the probability of any rise in each stretch, beside its prior. `breaks`, `log_x`.
    - "risk": for `Surv`, `risk_curve` for the study as it is, or at each value `at` of the named
      column. `at`, `horizons`, `start`, `competing`, `level`.
    - "trace": each chain's path. `most=9` panels. If the chains have not converged, they are those
      on which the chains agree least.
    - "coefficients": each covariate's ratio or difference. `level`, `scale="link"`.
    - "effects": each group's random effects in order of size, or 200 that span them. `level`.
    - "displays" and "changepoints": the options of `Fit.displays` and `Fit.changepoint_positions`.

    `scale="response"` draws `standardize`. `scale="effect"`, or a `reference`, draws `contrast`,
    and is the default for matched sets and for hazards without a `horizon`. An effect's surface has
    the term's other axes at their medians. `mono(x, times=z)` shows the effect of z along x, unless
    `horizon`, `scale="response"` or a `reference` for x asks for the curve of x itself. `benchmark`
    marks the median and the one-sided 95% limits of a dose; True stands for the dose of 10% extra
    risk.

    Points are the data, pooled by value or in 12 bins, with the error bars of `fitted_table`. With
    other columns in the model they are adjusted: each departs from the curve as its rows depart
    from their fitted values. `data=False` leaves out points, rugs and histograms. Over 6 curves in
    a panel have no bands or points, and of over 20 only the extremes are named. A figure has at
    most 50 panels.

    Where the outer 0.5% of the data reach far beyond the rest, the figure stops short and says so,
    unless `tails=True`. A skewed axis gets a log scale, which is linear near a dose of 0, unless
    `log_x=False`. Labels are drawn as written; for a script that the default font lacks, set
    `matplotlib.rcParams["font.family"]`.
    """
    columns: list[Any] = (
        [] if axis is None else list(axis) if isinstance(axis, list | tuple) else [axis]
    )
    if kind is None and not (columns or options) and curve_columns(result.model):
        panels = curves(result, [])
        if any(len(term.axes) == 2 for term in result.model.terms):
            maps = surfaces(result, [], most_axes=2)
            panels += maps if len(maps) <= _DEFAULT_SURFACES else []
        return draw(result, panels, ax, checks)

    kind, known = _kind(result, columns, kind), options_of(result, columns, kind)
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"kind={kind!r} has no option {listing(map(repr, unknown))}. "
            f"{suggestion(unknown[0], [*known, 'ax', 'checks'])}"
        )
    return draw(result, KINDS[kind](result, columns, **options), ax, checks)


def options_of(result: Result, columns: Sequence[str], kind: str | None) -> list[str]:
    """Those that `plot` takes with these arguments."""
    return [*inspect.signature(KINDS[_kind(result, columns, kind)]).parameters][2:]


def _kind(result: Result, columns: Sequence[str], kind: str | None) -> str:
    if kind is None:
        if len(columns) == 2 and all(name in axis_columns(result.model) for name in columns):
            return "surface"
        return "curve" if columns or curve_columns(result.model) else "coefficients"
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"No kind of plot is called {kind!r}. {suggestion(str(kind), KINDS)}")
    return kind
