"""The hypothesis that some terms are flat on some ranges, and the evidence against it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from attrs import frozen

from monoreg.protocols import Ranges
from monoreg.results.result import Result

from .columns import WHOLE
from .evidence import Finding, prior_draws, prior_error, share
from .reruns import Estimate, reruns_of
from .significance import p_value

_FEW_DRAWS = 100
"""With fewer of either kind, counting gives the odds too roughly."""
_UNKNOWN = Estimate(math.nan, math.nan)


def flatness(result: Result, ranges: Mapping[int, Ranges]) -> Finding:
    """Whether each of some terms, whose priors are independent, is flat on its ranges."""
    flat = result.problem.is_flat(result.samples, ranges)
    before, error = _prior_probability(result, ranges)
    return Finding.of(flat, before)._replace(prior_mcse=error)


def _prior_probability(result: Result, ranges: Mapping[int, Ranges]) -> Estimate:
    probability, relative_error = 1.0, 0.0
    for term, stretches in ranges.items():
        prior, domain = result.problem.priors[term], result.model.terms[term].domain
        known = prior.prob_flat(domain, stretches)
        if known is None:
            known = share(prior.is_flat(domain, prior_draws(result.problem, term), stretches))
            relative_error += prior_error(known) / known  # terms share their random numbers
        probability *= float(known)
    return Estimate(probability, probability * relative_error)


@frozen(eq=False)
class Hypothesis:
    """Each figure is computed when it is first asked for."""

    result: Result
    ranges: Mapping[int, Ranges]
    cuts: Mapping[int, Ranges]
    """These ranges and those of other levels of `by`, so that one further run serves all. With
    none, the fit's own draws judge it."""

    @cached_property
    def _whole(self) -> dict[int, Ranges]:
        return {term: dict.fromkeys(own, WHOLE) for term, own in self.ranges.items()}

    @cached_property
    def _is_untested(self) -> bool:
        """Whether the data say nothing of it, which leaves its prior exactly as it was."""
        reruns = reruns_of(self.result)
        if not (reruns and self.cuts) or self.ranges == self._whole:
            return False
        return self.result.problem.prior_only or not reruns.informs(self.ranges)

    @cached_property
    def _judged(self) -> tuple[Result, Mapping[int, Ranges]]:
        """The fit in which no shape reaches out of the ranges, and the ranges there."""
        spans = [span for own in self.cuts.values() for span in own.values()]
        reruns = reruns_of(self.result)
        can_cut = self.ranges != self._whole and all(low < high for low, high in spans)
        if reruns and spans and can_cut and (apart := reruns.apart(self.cuts)):
            return apart, self._whole
        return self.result, self.ranges

    @cached_property
    def local(self) -> Finding:
        if self._is_untested:
            before, error = _prior_probability(self.result, self._whole)
            return Finding(before, before, 1.0, 0.0, "", prior_mcse=error)
        return flatness(*self._judged)

    @property
    def reported(self) -> Finding:
        """For the probabilities. It is `local`, but under a prior that defines its own."""
        priors = self.result.problem.priors
        if self.ranges != self._whole and all(priors[term].local_nulls for term in self.ranges):
            return flatness(self.result, self.ranges)
        return self.local

    @property
    def cost(self) -> float:
        """Of each draw that `log10_factor` needs beyond those in hand, in rough nanoseconds."""
        reruns = None if self.is_counted else reruns_of(self._judged[0])
        return reruns.draw_cost * max(len(self.result.imputed), 1) if reruns else 0.0

    @cached_property
    def is_counted(self) -> bool:
        """Whether the draws in hand give the Bayes factor well enough."""
        if self._is_untested or math.isnan(self.local.factor):
            return True
        probability, draws = self.local.probability, math.prod(self._judged[0].samples.shape)
        return min(probability, 1 - probability) * draws >= _FEW_DRAWS

    @property
    def counted(self) -> Estimate:
        """The decimal logarithm of the Bayes factor, from the draws in hand."""
        probability, _, factor, error, bound = self.local[:5]
        if bound or math.isnan(factor):
            return _UNKNOWN
        return Estimate(math.log10(factor), error / probability / (1 - probability) / math.log(10))

    def log10_factor(self, quick: bool = False) -> Estimate:
        if self.is_counted or not (odds := _log_odds(*self._judged, quick)):
            return self.counted
        log_factor = odds.value + math.log(self.local.prior / (1 - self.local.prior))
        return Estimate(log_factor / math.log(10), odds.error / math.log(10))

    @cached_property
    def p_value(self) -> float:
        if self._is_untested:
            return math.nan if self.result.problem.prior_only else 1.0
        result, ranges = self._judged
        return p_value(result, ranges) if ranges == self._whole else math.nan


def _log_odds(result: Result, ranges: Mapping[int, Ranges], quick: bool) -> Estimate | None:
    """Against being flat, from further runs."""
    reruns, flat = reruns_of(result), result.problem.is_flat(result.samples, ranges).ravel()
    if not reruns or result.problem.prior_only:
        return None
    if flat.mean() > 0.5:

        def missing() -> float:
            return len(flat) * (2 * _FEW_DRAWS / max(int(np.sum(~flat)), 1) - 1)

        for samples in reruns.more_draws(missing):
            flat = np.append(flat, result.problem.is_flat(samples, ranges))
        return None if flat.all() else Estimate.of_odds(flat)
    if any(span != WHOLE for own in ranges.values() for span in own.values()):
        return None
    if not result.imputed:
        return reruns.log_odds(ranges, quick)
    # The tables' probabilities of being flat are averaged.
    each = [odds for table in result.imputed if (odds := _log_odds(table, ranges, quick))]
    if len(each) < len(result.imputed):
        return None
    values, errors = np.transpose(each)
    log_flat = -np.logaddexp(0, values)
    total = np.logaddexp.reduce(log_flat)
    mean, error = total - math.log(len(each)), np.linalg.norm(np.exp(log_flat - total) * errors)
    return Estimate(float(np.log1p(-np.exp(mean)) - mean), float(error))
