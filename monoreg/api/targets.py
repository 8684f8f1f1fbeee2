"""Which of the kernel's targets serves a problem."""

from __future__ import annotations

from monoreg.kernel.target import Target, pooled_target
from monoreg.model.problem import Problem
from monoreg.model.weighting import as_read_by


def target_of(problem: Problem) -> Target:
    if problem.model.response.in_spells and not problem.prior_only:
        from monoreg.survival.target import time_target

        return time_target(problem)
    model = problem.model
    if model.response.in_sets and not problem.prior_only:
        from monoreg.designs.target import SetTarget

        return SetTarget(problem)
    response, rows = as_read_by(model.likelihood, model.response)
    return pooled_target(
        problem, None if response is model.response else model.design.take(rows), response
    )
