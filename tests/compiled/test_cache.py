"""The disk cache never runs old machine code, and never ends a run."""

import errno
import os
import subprocess
import sys

import numba
import pytest
from numba.core import event

from monoreg.compiled import cache

CALLER = "import parts\nfrom parts import *\n@jit\ndef answer():\n    return {}\n"
CALLEE = "@jit\ndef inner():\n    return {}\n"
REGISTERED = """
from numba.extending import overload
def inner(): ...
@overload(inner)
def _inner():
    return lambda: {}
"""
CLOSURE = """
def make(value):
    @jit
    def inner():
        return value
    return inner
inner = make({})
"""


def answer(project):
    """What a new run answers, and whether it had to compile."""
    function = project.start("caller").answer
    with event.install_recorder("numba:compile") as recorder:
        return function(), bool(recorder.buffer)


def in_process(project, code, **environment):
    return subprocess.Popen(
        [sys.executable, "-B", "-c", code],
        env=os.environ | {"NUMBA_CACHE_DIR": str(project.cache)} | environment,
        cwd=project.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.fixture
def cached(project):
    project.write(caller=CALLER.format("inner()"), parts=CALLEE.format(1))
    assert answer(project) == (1, True)
    return project


@pytest.mark.parametrize(
    ("use", "parts"),
    [
        ("inner()", CALLEE),
        ("parts.inner()", CALLEE),
        ("inner()", "import numba\n@numba.njit\ndef inner():\n    return {}\n"),
        ("inner()", "@jit\ndef inner(value={}):\n    return value\n"),
        ("inner()", "SIZE = {}\n" + CALLEE.format("SIZE")),
        ("inner()", CLOSURE),
        ("inner()", REGISTERED),
        ("SIZE", "SIZE = {}"),
        ("parts.SIZE", "SIZE = {}"),
        ("(lambda: SIZE)()", "SIZE = {}"),
        ("TABLES[0][1000]", "TABLES = (np.zeros(2000, int),)\nTABLES[0][1000] = {}"),
        ("Size.ONE.value", "import enum\nclass Size(enum.Enum):\n    ONE = {}"),
    ],
)
def test_code_follows_a_change_in_another_file(project, use, parts):
    project.write(caller=CALLER.format(use))
    for value, compiles in [(1, True), (2, True), (2, False), (1, False)]:
        project.write(parts=parts.format(value))
        assert answer(project) == (value, compiles)


def test_code_follows_a_change_in_the_fields_of_an_argument(project):
    project.write(caller="@jit\ndef first(pair):\n    return pair.a\n")
    for fields in ("ab", "ba"):
        project.write(parts="class Pair(NamedTuple):\n    {}: int\n    {}: int\n".format(*fields))
        assert project.start("caller").first(__import__("parts").Pair(a=1, b=2)) == 1


def test_a_constant_changed_in_a_session_does_not_reach_the_next(project):
    other = "@jit\ndef other():\n    return inner()\n"
    project.write(
        caller=CALLER.format("inner()") + other, parts="SIZE = 1\n" + CALLEE.format("SIZE")
    )
    caller = project.start("caller")
    assert caller.other() == 1
    caller.parts.SIZE = 2
    assert caller.answer() == 2
    assert answer(project)[0] == 1


def test_an_unrelated_edit_compiles_nothing(cached):
    cached.write(parts="@jit\ndef unrelated():\n    return 5\n" + CALLEE.format(1))
    assert answer(cached) == (1, False)


def test_compiling_is_announced_and_reading_the_cache_is_not(cached, caplog):
    assert "is compiling" in caplog.get_records("setup")[0].message
    assert answer(cached) == (1, False)
    assert not caplog.records


@pytest.mark.parametrize("ending", ["nbi", "nbc", "seal"])
@pytest.mark.parametrize("damage", ["emptied", "cut", "altered", "lost"])
def test_a_damaged_entry_is_replaced(cached, ending, damage):
    [path] = cached.files(f"*.{ending}")
    content = path.read_bytes()
    path.unlink()
    altered = content[:200] + bytes(40) + content[240:]
    damaged = {"emptied": b"", "cut": content[:100], "altered": altered}
    if damage != "lost":
        path.write_bytes(damaged[damage])
    assert answer(cached) == (1, ending != "seal" or damage == "lost")
    assert answer(cached) == (1, False)


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_failed_write_leaves_no_old_code(cached, monkeypatch, caplog, ending):
    def replace(source, target, replace=os.replace):
        if target.endswith(ending):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    cached.write(caller=CALLER.format("inner() + 1"))
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "replace", replace)
        assert answer(cached) == (2, True)
    assert "cannot save its compiled code (No space left on device)" in caplog.text
    assert answer(cached) == (2, True)
    assert answer(cached) == (2, False)


def test_compiling_needs_no_writable_folder(cached, monkeypatch, caplog):
    # A file in a folder's place stops even root.
    (blocked := cached.folder / "__pycache__").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(blocked / "below"))
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked / "below"))
    assert answer(cached) == (1, True)
    assert "Set NUMBA_CACHE_DIR" in caplog.text


def test_the_entries_unused_longest_make_room(cached, monkeypatch):
    size = sum(path.stat().st_size for path in cached.files("*.nb?"))
    monkeypatch.setattr(cache, "MOST_BYTES", 2.5 * size)
    (foreign := cached.files("*.nbi")[0].with_name("other.nbi")).touch()
    for value, compiles in [(2, True), (1, False), (3, True), (1, False), (2, True)]:
        cached.write(parts=CALLEE.format(value))
        assert answer(cached) == (value, compiles)
        assert len(cached.files("*.nbc")) == len(cached.files("*.seal")) == 2
    assert foreign.exists()


def test_bounds_checks_follow_the_environment(project):
    project.write(caller="@jit\ndef third(vector):\n    return vector[2]\n")
    code = "import caller, numpy; print(caller.third(numpy.arange(3)[:2]))"
    printed, errors = in_process(project, code, NUMBA_BOUNDSCHECK="0").communicate()
    assert printed == "2\n"
    assert errors.startswith("monoreg is compiling")
    assert "IndexError" in in_process(project, code, NUMBA_BOUNDSCHECK="1").communicate()[1]
    assert in_process(project, code, NUMBA_BOUNDSCHECK="0").communicate() == ("2\n", "")


def test_processes_that_compile_at_once_do_not_swap_their_code(project):
    project.write(caller="@jit\ndef twice(value):\n    return value + value\n")
    code = "import caller; print(sorted(map(caller.twice, {})))"
    orders = [1, 1.25], [1.25, 1]
    for _ in range(2):
        workers = [in_process(project, code.format(order)) for order in orders]
        assert [worker.communicate()[0] for worker in workers] == ["[2, 2.5]\n"] * 2
    assert len(project.files("*.nbi")) == 2
