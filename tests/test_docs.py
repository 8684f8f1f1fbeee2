"""The manual's examples run, top to bottom on each page, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

import monoreg

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("plugins/*/README.md")])
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def examples(text):
    """Each Python block, padded so that a traceback gives its line on the page."""
    for block in FENCE.finditer(text):
        indent, language, code = block.groups()
        if language == "python":
            lines = (line.removeprefix(indent) for line in code.splitlines())
            yield "\n" * text.count("\n", 0, block.start(3)) + "\n".join(lines)


def test_examples_are_found_with_their_lines():
    text = "Title\n```sh\nls\n```\n  ```python\n  x = 1\n  ```\n"
    assert list(examples(text)) == ["\n" * 5 + "x = 1"]


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in examples(page.read_text(encoding="utf-8")):
        exec(compile(code, str(page), "exec", dont_inherit=True), namespace)


def test_the_script_of_the_designs_runs():
    runpy.run_path(str(ROOT / "docs/how-to/designs.py"))


def test_the_reference_has_every_name_of_the_package():
    """Other modules are rendered whole. `hookimpl` is with the hooks, and moves have names."""
    text = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.md"))
    directives = " ".join(re.findall(r"^(?::::| +members:) (.*)", text, re.MULTILINE))
    assert set(dir(monoreg)) - set(re.findall(r"\w+", directives)) == {"hookimpl", "moves"}


@each_page
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
