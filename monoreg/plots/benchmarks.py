"""A benchmark dose, or another dose that a question found, as lines on its curve."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from monoreg.analysis.doses import benchmark_dose
from monoreg.analysis.intervals import BENCHMARK_LEVEL, summarize
from monoreg.analysis.numerals import number
from monoreg.analysis.spans import axis_of
from monoreg.errors import InputError
from monoreg.protocols import Array
from monoreg.results.result import Result


class Doses(NamedTuple):
    column: str
    caption: str
    names: tuple[str, str, str]
    values: Array
    """Raw, in the shape (levels of `by`, 3): the estimate, and its lower and upper limit."""
    texts: list[list[str]]

    @classmethod
    def of(cls, result: Result, column: str | None, answer: Any) -> Doses:
        """True stands for the default benchmark dose of the column."""
        if answer is True:
            answer = benchmark_dose(result, column)
        if not is_dose(answer):
            raise InputError(
                "benchmark= takes the answer of benchmark_dose(), effective_dose() or threshold(), "
                "or True for the default benchmark dose."
            )
        column = answer.attrs["column"]
        axis, cells = axis_of(result.model, column), summarize(answer, BENCHMARK_LEVEL).iloc[:, :3]
        values = cells.map(lambda dose: axis.levels.index(dose) if dose in axis.levels else dose)
        texts = cells.map(lambda dose: dose if dose in axis.levels else _text(dose))
        names = ("BMD", "BMDL", "BMDU")
        if answer.name != "benchmark dose":
            names = (str(answer.name), "5% limit", "95% limit")
        caption = answer.attrs["long_name"].partition(", ")[0]
        return cls(column, caption, names, values.to_numpy(float), texts.to_numpy().tolist())

    def draw(
        self, ax: Axes, group: int, curve: Callable[[Array], Any] | None, span: Array, colour: Any
    ) -> dict[str, Any]:
        """Lines from any curve to both axes, once those are set. It returns their legend."""
        doses, (left, _), (foot, top) = self.values[group], ax.get_xlim(), ax.get_ylim()
        is_drawn = (doses >= span[0]) & (doses <= span[1])
        height = curve(np.clip(doses[0], *span)) if curve else top
        style: dict[str, Any] = {"color": colour, "linewidth": 1, "scalex": False, "scaley": False}
        if curve and is_drawn[0]:
            ax.plot([left, doses[is_drawn].max()], [height, height], alpha=0.6, **style)
        legend = {}
        for place, dashes in enumerate(("-", "--", ":")):
            x = [doses[place] if is_drawn[place] else np.nan] * 2
            [line] = ax.plot(x, [foot, height], linestyle=dashes, gid=self.names[place], **style)
            legend[f"{self.names[place]} {self.texts[group][place]}"] = line
        return legend


def is_dose(answer: Any) -> bool:
    return "data_low" in getattr(answer, "coords", ()) and "column" in answer.attrs


def _text(dose: float) -> str:
    return number(dose) if np.isfinite(dose) else "not reached"
