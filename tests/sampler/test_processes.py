"""Whole fits in processes of their own: from the cache, uncompiled, and interrupted."""

import os
import signal
import subprocess
import sys

import pytest

FIT = """
import monoreg
fit = monoreg.fit("prop(r, m) ~ mono(age)", monoreg.datasets.downs(), seed=1, {})
print(fit.samples.coefficients.mean())
"""
COMPILES_NOTHING = """
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    exec({!r})
assert not recorder.buffer, recorder.buffer[0][1].data
"""


def start(code, cwd=None, **environment):
    return subprocess.Popen(
        [sys.executable, "-B", "-c", code],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output(process):
    printed, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return printed


def test_a_second_process_compiles_nothing():
    first = output(start(FIT.format("")))
    assert output(start(COMPILES_NOTHING.format(FIT.format("")))) == first


@pytest.mark.slow
def test_workers_can_share_a_cold_cache(tmp_path):
    workers = [start(FIT.format(""), NUMBA_CACHE_DIR=tmp_path) for _ in range(3)]
    printed = {output(worker) for worker in workers}
    printed.add(output(start(COMPILES_NOTHING.format(FIT.format("")), NUMBA_CACHE_DIR=tmp_path)))
    assert len(printed) == 1


@pytest.mark.parametrize("prior", ["ramps", "increments"])
def test_the_same_code_runs_without_the_compiler(prior):
    options = f"prior={prior!r}, chains=1, draws=20, max_sweeps=100"
    assert -8 < float(output(start(FIT.format(options), NUMBA_DISABLE_JIT=1))) < -6.5


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_the_chains():
    code = """
import signal, threading, monoreg
from monoreg.api.targets import target_of
from monoreg.kernel.sampler import Sampler
signal.signal(signal.SIGINT, signal.default_int_handler)
problem = monoreg.prepare("prop(r, m) ~ mono(age)", monoreg.datasets.downs())
def report(phase, done):
    if phase == "Sampling":
        print(phase, flush=True)
sampler = Sampler(problem, target_of(problem), seed=1, report=report)
sampler.warm_up(lambda: 1000)
sampler.thinning = 10**12
try:
    sampler.sample(10)
except KeyboardInterrupt:
    print("threads:", threading.active_count())
"""
    process = start(code)
    try:
        assert process.stdout.readline() == "Sampling\n"
        process.send_signal(signal.SIGINT)
        assert output(process).endswith("threads: 1\n")
    finally:
        process.kill()
