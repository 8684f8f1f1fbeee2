"""Compiling, caching and interrupting, each in processes of its own."""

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


def write_caller_and_callee(folder, value):
    header = "from monoreg.compiled import jit\n"
    (folder / "callee.py").write_text(f"{header}@jit\ndef inner():\n    return {value}\n")
    if not (folder / "caller.py").exists():
        source = f"{header}from callee import inner\n@jit\ndef outer():\n    return inner()\n"
        (folder / "caller.py").write_text(source)


def test_a_cached_function_follows_a_change_in_its_callee(tmp_path):
    for value in (1, 2):
        write_caller_and_callee(tmp_path, value)
        assert output(start("import caller; print(caller.outer())", tmp_path)) == f"{value}\n"


@pytest.mark.parametrize("use", ["SIZE", "sizes.SIZE"])
def test_a_cached_function_follows_a_change_in_an_imported_constant(tmp_path, use):
    imports = "import sizes\nfrom monoreg.compiled import jit\nfrom sizes import SIZE\n"
    (tmp_path / "user.py").write_text(f"{imports}@jit\ndef size():\n    return {use}\n")
    for value in (1, 2):
        (tmp_path / "sizes.py").write_text(f"SIZE = {value}\n")
        assert output(start("import user; print(user.size())", tmp_path)) == f"{value}\n"


def test_compiling_needs_no_writable_folder(tmp_path):
    write_caller_and_callee(tmp_path, 7)
    # A file in a folder's place stops even root.
    (blocked := tmp_path / "__pycache__").touch()
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], blocked / "below")
    assert output(start("import caller; print(caller.outer())", tmp_path, **places)) == "7\n"


@pytest.mark.parametrize("prior", ["ramps", "increments"])
def test_the_same_code_runs_without_the_compiler(prior):
    options = f"prior={prior!r}, chains=1, draws=20, max_sweeps=100"
    assert -8 < float(output(start(FIT.format(options), NUMBA_DISABLE_JIT=1))) < -6.5


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_the_chains():
    code = """
import signal, threading, monoreg
from monoreg.kernel.sampler import Sampler
signal.signal(signal.SIGINT, signal.default_int_handler)
problem = monoreg.prepare("prop(r, m) ~ mono(age)", monoreg.datasets.downs())
def report(phase, done):
    if phase == "Sampling":
        print(phase, flush=True)
sampler = Sampler(problem, seed=1, report=report)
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
