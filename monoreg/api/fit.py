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
    """What `monoreg.fit` returns. Print it for a summary.

    A question names a column and uses its raw units or labels, also under `mono(log(dose))`. Most
    answers are DataArrays of draws, (chain, draw, ...), and `by=g` adds the dimension `g`.

    To stay quick, the summary averages over many rows with `tolerance=0.1`, so its figures can
    differ from those of `standardize` by a tenth of a posterior standard deviation.
    """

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
        """The labelled draws, in the data's units. Every variable starts with (chain, draw).

        - `intercept`: the linear predictor at covariates of 0 and the low-risk end of each axis.
        - `beta`: the coefficients, along `coef`.
        - `sigma`, `dispersion`, `baseline` and the like: the likelihood's parameters.
        - `f_age`: a term on the link scale, plus the intercept at its rows' mean covariates. It is
          given at up to 21 values of one axis, 7 x 7 of two, or 4 x 4 x 4 of three. With more axes
          it is `f_joint`, at nine observed points. `predict` reaches any other value.
        - `f_age_times_z`: the effect of a unit of `z` along the axis.
        - `flat_age`: 1 where the axis has no effect.
        - `alpha_age` and the like: the prior's hyperparameters.
        - `s_day`: a smooth on the link scale, with mean 0 over the rows.
        - `smooth_sd`: each smooth's typical departure from a line.
        - `sd` and `correlation`: of the random effects, along `effect` and `pair`. An intercept is
          labelled `g`, and a slope `g:x`.
        - `effect_g` and `effect_g_x`: each group's effects, for up to 1,000 groups.

        Names are made into identifiers, so `dose mg/kg` gives `f_dose_mg_kg`, and gain a `_` if
        they are taken.
        """
        from monoreg.results.layout import posterior

        return posterior(self)

    @cached_property
    def tree(self) -> xr.DataTree:
        """`posterior`, `observed_data` and, for trials or entry times, `constant_data`, in ArviZ's
        layout. `obs` is the table's index if that has distinct integers or texts, or else 0, 1, ...
        """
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
        """`tree` as the installed ArviZ takes it, whether that is 0.23 or 1.x.

        The pointwise groups hold draws x rows numbers, so they are added only on request. A
        variable with one value in every draw moves to `sample_stats`, as ArviZ's density plots fail
        on it.
        """
        from monoreg.results.layout import to_arviz

        return to_arviz(
            self,
            log_likelihood=self.log_likelihood() if log_likelihood else None,
            posterior_predictive=self.posterior_predictive() if posterior_predictive else None,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a netCDF file that `monoreg.load` reads. It includes the data that were used.

        It replaces an earlier fit or an empty file, and nothing else, and keeps that file's
        permissions. A failure or Ctrl-C leaves the earlier file whole. What `load` would reject is
        refused, such as a likelihood or prior that is not registered.
        """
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

        It runs no script and loads nothing. It has observed against fitted values for any dose
        groups, and leaves out the "rise" plot where that would take long.

        Args:
            path: An existing file is replaced only if the name ends in `.html` or `.htm`.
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
    """Read a fit that `Fit.save` wrote. No code in the file is run.

    It names the cause if a file is damaged, foreign or newer, or needs a plugin that is missing. No
    answer depends on a move, so a missing one is loaded as its description.
    """
    from monoreg.results import storage

    fit = Fit(**asdict(storage.load(path), recurse=False))
    fit.warn_unless_converged()
    return fit
