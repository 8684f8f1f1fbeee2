"""Discovery, through real distributions on the path."""

import ast
import json
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

import monoreg
import monoreg.registry
from monoreg.cli import main
from monoreg.likelihoods import Poisson
from monoreg.registry import Registry

PLUGINS = sorted((Path(__file__).parents[2] / "plugins").glob("*/pyproject.toml"))
PUBLIC = {"compiled", "errors", "priors.basis", "protocols", "settings", "testing"}
SOUND = """
    import attrs, monoreg
    from monoreg.likelihoods import Poisson

    MONOREG_PROTOCOL = 1

    @attrs.frozen
    class Counts(Poisson):
        spare: int = 3

    @monoreg.hookimpl
    def monoreg_likelihoods():
        return {"counts": Counts}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs modules as distributions, by name, and gives the registry that then finds them."""

    def install(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
            (metadata := tmp_path / f"{name}-1.dist-info").mkdir()
            (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            (metadata / "entry_points.txt").write_text(f"[monoreg]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(monoreg.registry, "_shared", None)
        return monoreg.registry.registry()

    yield install
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


def test_a_plugin_is_found_fitted_and_listed(install):
    install(extra=SOUND)
    table = {"y": [0, 1, 4, 7], "x": [0, 1, 2, 3]}
    fit = monoreg.fit("y ~ mono(x)", table, likelihood="counts", draws=5, seed=1)
    assert type(fit.model.likelihood).__name__ == "Counts"
    listed = json.loads(CliRunner().invoke(main, ["plugins", "--json"]).output)["components"]
    (entry,) = (entry for entry in listed if entry["name"] == "counts")
    assert (entry["distribution"], entry["options"]) == ("extra", {"spare": "3"})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"counts"', '"poisson"', "likelihood 'poisson', but monoreg has that name already"),
        ("PROTOCOL = 1", "PROTOCOL = 2", "'faulty' sets MONOREG_PROTOCOL = 2, but this monoreg"),
        ("MONOREG_PROTOCOL = 1", "", "MONOREG_PROTOCOL"),
        ("monoreg_likelihoods", "monoreg_liklihoods", "unknown hook 'monoreg_liklihoods'"),
        ("likelihoods()", "likelihoods(extra)", "has a faulty hook"),
        ("import attrs,", "import no_such_library, attrs,", "No module named 'no_such_library'"),
        ("MONOREG_PROTOCOL = 1", "def (", "SyntaxError"),
        ("return {", "return 1 / 0 or {", "ZeroDivisionError"),
        ("Counts}", "Counts, 'other': int}", "must be an attrs class that inherits from"),
        ("Counts}", "Counts()}", "must be an attrs class that inherits from"),
    ],
)
def test_a_faulty_plugin_is_refused_whole_and_the_rest_work(install, old, new, words):
    found = install(faulty=SOUND.replace(old, new), later=SOUND.replace('"counts"', '"tallies"'))
    assert list(found.failures) == ["faulty (faulty)"]
    assert words in found.failures["faulty (faulty)"]
    assert found.find("likelihood", "poisson") is Poisson
    assert found.entries["likelihood", "tallies"].distribution == "later"
    with pytest.raises(monoreg.InputError, match="These plugins failed to load: faulty"):
        found.find("likelihood", "counts")
    assert words in CliRunner().invoke(main, ["plugins"]).output


def test_a_name_that_two_plugins_offer_is_refused_to_the_second(install):
    found = install(first=SOUND, second=SOUND)
    assert "'counts', but first has that name already" in found.failures["second (second)"]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ({"likelihood": "poison"}, "Did you mean 'poisson'.* 'gaussian'"),
        ({"prior": "spline"}, "No prior is called 'spline'.* 'changepoints', 'increments'"),
        ({"moves": "hmc"}, "No move is called 'hmc'.* 'coefficients'"),
        ({"moves": "point_shift"}, "'point_shift' applies to no part of this model"),
    ],
)
def test_an_unknown_name_lists_the_alternatives(option, words):
    with pytest.raises(monoreg.InputError, match=words):
        monoreg.fit("y ~ mono(x)", {"y": [0, 1, 1], "x": [0, 1, 2]}, **option)


def test_built_ins_come_only_through_discovery():
    found = Registry()
    assert found.entries == {}
    found.discover()
    assert found.entries["prior", "ramps"].distribution == "monoreg"
    assert found.entries["move", "slice"].distribution == "monoreg-slice"
    assert found.failures == {}


def names_from_monoreg(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


@pytest.mark.parametrize("project", PLUGINS, ids=lambda path: path.parent.name)
def test_plugins_use_only_public_names(project):
    used = {name for path in project.parent.rglob("*.py") for name in names_from_monoreg(path)}
    paths = [name.split(".")[1:] for name in used if name.startswith("monoreg.")]
    assert paths
    for first, *rest in paths:
        modules = {".".join([first, *rest]), ".".join([first, *rest[:-1]])}
        assert first in monoreg.__all__ or modules & PUBLIC
        assert not any(name.startswith("_") for name in rest)


def test_the_guide_shows_the_slice_plugin_as_it_is():
    root = Path(__file__).parents[2]
    source = (root / "plugins/monoreg-slice/monoreg_slice/__init__.py").read_text()
    assert source in (root / "docs/how-to/plugins.md").read_text()
    assert len(source.splitlines()) < 60
