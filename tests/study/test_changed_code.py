"""A study is not resumed once code that it imports has changed."""

import importlib
import sys
from pathlib import Path

import pytest

from monoreg import InputError, study
from monoreg.registry import Registry

from .toys import constant, line

PLUGIN = """
import attrs, monoreg
from monoreg.priors import Increments
from . import numbers

MONOREG_PROTOCOL = 1

@attrs.frozen
class Mine(Increments):
    pass

@monoreg.hookimpl
def monoreg_priors():
    return {"mine": Mine}
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of installed packages, beside one for the user's own modules."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    for each in (tmp_path, folder):
        monkeypatch.syspath_prepend(each)
    found = Registry()
    found.discover()
    monkeypatch.setattr("monoreg.registry._shared", found)
    yield folder
    for name in [name for name in sys.modules if name.startswith("mine")]:
        del sys.modules[name]


def install(site, version, number=1, source=PLUGIN):
    files = {
        "mine/__init__.py": source,
        "mine/numbers.py": f"NUMBER = {number}",
        "mine-1.dist-info/METADATA": f"Name: mine\nVersion: {version}\n",
        "mine-1.dist-info/top_level.txt": "mine\n",
    }
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    importlib.invalidate_caches()
    return importlib.import_module("mine")


def run(site, method=constant):
    scenarios = {"flat": study.Scenario(line, "")}
    return study.run(scenarios, {"a": method}, 2, path=site.parent / "a.study", n_jobs=1)


@pytest.mark.parametrize("change", [{"version": 2}, {"version": 1, "number": 2}])
def test_a_plugins_version_and_each_of_its_files_count(site, change):
    sys.modules["monoreg.registry"].registry().register(install(site, 1), "mine")
    run(site)
    assert run(site).finished == 2
    install(site, **change)
    with pytest.raises(InputError, match="What changed: the plugin of the prior 'mine'"):
        run(site)


def test_a_new_plugin_does_not_count(site):
    run(site)
    sys.modules["monoreg.registry"].registry().register(install(site, 1), "mine")
    assert run(site).finished == 2


def test_a_librarys_version_counts(site):
    mine = install(site, 1, source="")
    run(site, method := lambda data, task: mine and constant(data, task))
    install(site, 2, source="")
    with pytest.raises(InputError, match="What changed: the code of mine"):
        run(site, method)


@pytest.mark.parametrize(
    "source",
    [
        "import mine_a\ndef method(data, task): return mine_a.estimate()",
        "from mine_a import estimate\ndef method(data, task): return estimate()",
        "def method(data, task):\n  import mine_a\n  return mine_a.estimate()",
    ],
)
def test_the_users_modules_count_however_they_are_imported(site, source):
    Path(site.parent, "mine_b.py").write_text("P = 0.5")
    Path(site.parent, "mine_a.py").write_text(
        "from monoreg import study\nfrom mine_b import P\n"
        "def estimate(): return study.Estimate(p_flat=P)"
    )
    exec(source, namespace := {})
    run(site, namespace["method"])
    assert run(site, namespace["method"]).failed == 0
    Path(site.parent, "mine_b.py").write_text("P = 0.01")
    with pytest.raises(InputError, match="What changed: the code of mine_b"):
        run(site, namespace["method"])
