"""A problem's chains, run side by side."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np

from monoreg.errors import InputError
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Rng

from . import buffers, tuning
from .chain import Chain
from .schedule import Schedule
from .target import Target

Report = Callable[[str, float | None], None]
"""Takes the name of the current phase, and the share of it that is done, if known."""

# How many sweeps a prior that discards states may spend on each one that it admits.
_MOST_DISCARDS = 2000


def _cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


class Ensemble:
    def __init__(
        self,
        problem: Problem,
        target: Target,
        schedule: Schedule,
        rngs: list[Rng],
        n_jobs: int | None,
        report: Report,
    ) -> None:
        self._stop, self._report = np.zeros(1, np.int64), report
        shared = buffers.shared_data(target)
        self.chains = [Chain(problem, target, schedule, rng, self._stop, shared) for rng in rngs]
        # Chains that call Python would only fight over the interpreter's lock.
        self._threads = 1 if self.chains[0].calls_python else min(len(rngs), n_jobs or _cores())
        self._discards = any(program.admits for program in problem.programs)

    @property
    def sweeps(self) -> list[int]:
        return [int(chain.status[0].sweeps) for chain in self.chains]

    def run(self, phase: str, draws: int, thinning: int, sweep_cost: float) -> list[Samples]:
        """Long runs go to worker threads, which leaves this one to report and to hear Ctrl-C."""
        sweeps = draws * thinning * len(self.chains)
        limit = draws * thinning * (_MOST_DISCARDS if self._discards else 1)
        worth_it = tuning.WORTH_A_THREAD if self._threads > 1 else tuning.WORTH_REPORTING
        if sweeps * sweep_cost < worth_it and not self._discards:
            batches = [chain.run(draws, thinning, limit) for chain in self.chains]
        else:
            done = sum(self.sweeps)
            with self._workers() as pool:
                futures = [pool.submit(chain.run, draws, thinning, limit) for chain in self.chains]
                while (waited := wait(futures, 0.1, FIRST_EXCEPTION)).not_done:
                    for future in waited.done:
                        future.result()
                    share = (sum(self.sweeps) - done) / sweeps
                    self._report(phase, None if self._discards else share)
                batches = [future.result() for future in futures]
        if any(batch.shape[1] < draws for batch in batches):
            raise InputError(
                f"The prior admitted fewer than 1 in {_MOST_DISCARDS:,} of a chain's states as "
                "draws. Choose settings under which its moves keep the constraint themselves."
            )
        return batches

    @contextmanager
    def _workers(self) -> Iterator[ThreadPoolExecutor]:
        self.chains[0].run(0, 1, 0)  # compiles here, where Ctrl-C can interrupt it
        with ThreadPoolExecutor(self._threads) as pool:
            try:
                yield pool
            except BaseException:
                self._stop[0] = 1
                raise
