"""Which of the kernel's targets serves a problem."""

from __future__ import annotations

from monoreg.kernel.target import Target, pooled_target
from monoreg.model.problem import Problem


def target_of(problem: Problem) -> Target:
    if problem.model.response.clocked and not problem.prior_only:
        from monoreg.survival.target import clock_target

        return clock_target(problem)
    return pooled_target(problem)
