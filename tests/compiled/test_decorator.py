"""How `jit` functions are called, sent to workers, and refused."""

import pickle
import subprocess
import sys

import cloudpickle
import numba
import numpy as np
import pytest
from numba.core import event

from monoreg.compiled import as_matrix, as_records, dot, is_compiled, jit, record
from monoreg.compiled.pointers import CALLBACK, call_back
from monoreg.errors import PluginError
from monoreg.kernel.pinned import Pinned
from monoreg.protocols import Points

SCRIPT = """
from monoreg.likelihoods.slicing import slice_sampler
SPREAD = 2.0
@jit
def log_density(x, mean):
    return -0.5 * ((x - mean) / SPREAD) ** 2
@jit
def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)
step = slice_sampler(log_density)
"""
WORKER = """
import pickle, sys, numpy as np
from monoreg.compiled import is_compiled
for _ in range(2):
    step, factorial, dot = functions = pickle.load(sys.stdin.buffer)
    assert all(map(is_compiled, functions))
    print(step(0.0, 1.0, 3.0, np.random.default_rng(1)), factorial(5), dot(np.ones(2), np.ones(2)))
"""
PAIR = record("low", "high")


@jit
def scaled(values, factor=2):
    return values[0] * factor


@jit
def through_pointer(address, value):
    return call_back(address, (value,))


def test_each_kind_of_argument_gets_its_own_code():
    frozen = np.array([4.5])
    frozen.flags.writeable = False
    arguments = np.array([1]), np.array([1.25]), np.arange(4.0)[::-1], frozen, (3, 0.5), (0.75,)
    assert [scaled(values) for values in arguments] == [2, 2.5, 6, 9, 6, 1.5]
    assert scaled(factor=0.5, values=np.array([1])) == 0.5


def test_numbas_own_functions_can_call_ours():
    assert numba.njit(lambda values: scaled(values, factor=3))(np.ones(1)) == 3


def test_views_share_their_vectors_memory():
    @jit
    def write(vector):
        as_matrix(vector, 2, 3)[1, 0] = 1.0
        as_records(vector, PAIR)[2].high = 2.0
        return as_matrix(vector, 2, 3).shape, len(as_records(vector, PAIR))

    for function in (write, write.py_func):
        assert function(vector := np.zeros(8)) == ((2, 3), 4)
        assert vector.tolist() == [0, 0, 0, 1, 0, 2, 0, 0]


@pytest.mark.parametrize("decorate", [jit, numba.njit])
def test_a_pointer_passes_on_results_and_exceptions(decorate):
    def halve(value):
        if value < 0:
            raise ValueError("negative")
        return value / 2

    address = CALLBACK.address(decorate(halve))
    assert through_pointer(address, 3) == 1.5
    with pytest.raises(ValueError, match="negative"):
        through_pointer(address, -1)
    with pytest.raises(TypeError, match="must return float64, not int64"):
        CALLBACK.address(decorate(lambda value: value))


def test_functions_of_a_script_and_closures_reach_a_worker(project):
    project.write(script=SCRIPT)
    script = project.run_script("script")
    functions = script["step"], script["factorial"], dot
    sent = pickle.dumps(functions) + cloudpickle.dumps(functions)
    worker = subprocess.run([sys.executable, "-c", WORKER], input=sent, capture_output=True)
    draw = script["step"](0.0, 1.0, 3.0, np.random.default_rng(1))
    assert worker.stdout.decode().splitlines() == [f"{draw} 120 2.0"] * 2, worker.stderr


def test_a_function_without_a_file_compiles_and_pickles():
    exec("def cell(x):\n    return x + 1", notebook := {"__name__": "__main__"})
    copy = pickle.loads(pickle.dumps(jit(notebook["cell"])))
    assert is_compiled(copy)
    assert copy(1) == 2


def test_an_importable_function_is_sent_by_name():
    assert pickle.loads(pickle.dumps(dot)) is dot


@pytest.mark.parametrize(
    "result", ["np.zeros(2)[0]", "(vector + 1)[0]", "vector.copy()[0]", "[1.0][0]", "vector[1:]"]
)
def test_allocating_without_leave_names_the_function_and_the_remedy(project, result):
    source = (
        "@jit{}\ndef inner(vector):\n    return {}\n@jit\ndef outer(vector):\n    inner(vector)"
    )
    project.write(parts=source.format("", result))
    with pytest.raises(PluginError, match=r"`inner` .*parts.py, line 4\).*allocates=True"):
        project.start("parts").outer(np.ones(2))
    project.write(parts=source.format("(allocates=True)", result))
    assert project.start("parts").outer(np.ones(2)) is None


def test_other_mistakes_keep_numbas_message():
    with pytest.raises(numba.TypingError, match="no_such_field"):
        jit(lambda value: value.no_such_field)(1.0)


def test_only_private_helpers_with_one_caller_are_merged(project, monkeypatch):
    helpers = {"_once": "", "_twice": "", "public": "", "_reordered": "(vectorise=True)"}
    source = "".join(f"@jit{how}\ndef {name}():\n    return 1\n" for name, how in helpers.items())
    source += (
        "@jit\ndef outer():\n    return _once() + _twice() + _twice() + public() + _reordered()"
    )
    project.write(parts="__name__ = 'monoreg.parts'\n" + source)
    parts = project.start("parts")
    monkeypatch.setitem(sys.modules, "monoreg.parts", parts)
    with event.install_recorder("numba:compile") as recorder:
        assert parts.outer() == 5
    built = {heard.data["dispatcher"].__name__ for _, heard in recorder.buffer}
    assert built == {"outer", "_twice", "public", "_reordered"}


def test_compiled_code_reads_pinned_tuples_in_place():
    items = [Points(np.full((1, 2), value), np.zeros((1, 2))) for value in (1.0, 2.0, 3.0)]
    pinned = Pinned(items, items[0])
    items[2].values[0, 1] = 7.0
    read = jit(lambda pinned, index: pinned[index].values[0, 1])
    assert [read(pinned, index) for index in range(3)] == [1, 2, 7]
