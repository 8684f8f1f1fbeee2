"""A fitted model, and the questions that can be put to it."""

from __future__ import annotations

from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from attrs import asdict, frozen

from monoreg.analysis.attributable import attributable
from monoreg.analysis.checks import check
from monoreg.analysis.displays import changepoint_counts, changepoint_positions, displays
from monoreg.analysis.doses import benchmark_dose, effective_dose, threshold
from monoreg.analysis.effects import contrast, risk_curve, standardize
from monoreg.analysis.interaction import interaction
from monoreg.analysis.pointwise import log_likelihood, posterior_predictive
from monoreg.analysis.prediction import predict, predict_table
from monoreg.analysis.tabulation import fitted_table, table
from monoreg.analysis.trend import trend
from monoreg.analysis.turning import turn, turning_point
from monoreg.results.result import Result
from monoreg.survival.baselines import baseline_cumulative_hazard

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from .reruns import Reruns


@frozen(eq=False, repr=False)
class Fit(Result):
    """What `monoreg.fit` returns. Print it for a summary."""

    # Each of these takes the result first, so it serves as a method.
    predict = predict
    predict_table = predict_table
    trend = trend
    interaction = interaction
    contrast = contrast
    table = table
    fitted_table = fitted_table
    standardize = standardize
    attributable = attributable
    risk_curve = risk_curve
    benchmark_dose = benchmark_dose
    effective_dose = effective_dose
    threshold = threshold
    turning_point = turning_point
    turn = turn
    check = check
    log_likelihood = log_likelihood
    posterior_predictive = posterior_predictive
    baseline_cumulative_hazard = baseline_cumulative_hazard
    displays = displays
    changepoint_counts = changepoint_counts
    changepoint_positions = changepoint_positions

    # The rest import their modules when called, since those take long to load.

    @cached_property
    def posterior(self) -> xr.Dataset:
        """The labelled draws. "beta" is (chain, draw, coef), in the data's units."""
        from monoreg.results.layout import posterior

        return posterior(self)

    @cached_property
    def tree(self) -> xr.DataTree:
        """The posterior and the data, in ArviZ's layout."""
        from monoreg.results.layout import tree

        return tree(self)

    @cached_property
    def reruns(self) -> Reruns:
        """The further runs that some questions make, kept so that none is made twice."""
        from .reruns import Reruns

        return Reruns(self)

    def effects(self) -> xr.Dataset:
        """Each group's random effects in the data's units, however many groups there are."""
        from monoreg.results.layout import effects

        return effects(self)

    def to_arviz(self, *, log_likelihood: bool = False, posterior_predictive: bool = False) -> Any:
        """`tree` as the installed ArviZ takes it, with the pointwise groups that are asked for."""
        from monoreg.results.layout import to_arviz

        return to_arviz(
            self,
            log_likelihood=self.log_likelihood() if log_likelihood else None,
            posterior_predictive=self.posterior_predictive() if posterior_predictive else None,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a netCDF file that `monoreg.load` reads. It includes the data that were used."""
        from monoreg.results.storage import save

        save(self, path)

    def plot(self, axis: Any = None, kind: Any = None, **options: Any) -> Figure:
        """Draw the fit. See `monoreg.plots.plot`."""
        from monoreg.plots import plot

        return plot(self, axis, kind, **options)

    def report(
        self, path: str | PathLike[str], *, reference: Any = None, answers: Any = ()
    ) -> None:
        """Write a self-contained HTML page with the summary and the pictures.

        Args:
            reference: What the curves are compared with: a value, or a dict of them by column.
            answers: What questions returned, to be shown too. Doses are marked on their curves.
        """
        from monoreg.plots.report import report

        report(self, path, reference, answers)

    def __repr__(self) -> str:
        from monoreg.analysis.summary import summary_text

        return summary_text(self)

    def _repr_html_(self) -> str:
        from monoreg.plots.report import notebook_html

        return notebook_html(self)


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. No code in the file is run."""
    from monoreg.results import storage

    fit = Fit(**asdict(storage.load(path), recurse=False))
    fit.warn_unless_converged()
    return fit
