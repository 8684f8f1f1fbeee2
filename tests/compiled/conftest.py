import runpy
import sys

import numba
import pytest

from monoreg.compiled import building

HEADER = "import numpy as np\nfrom typing import NamedTuple\nfrom monoreg.compiled import jit\n"


class Project:
    """Modules in a folder of their own, with a cache of their own."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.cache, self._monkeypatch = folder, folder / "cache", monkeypatch
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(self.cache))

    def write(self, **modules):
        for name, source in modules.items():
            (self.folder / f"{name}.py").write_text(HEADER + source)

    def start(self, name):
        """Import a module as a new process would: with nothing but the disk to go by."""
        self.forget()
        return __import__(name)

    def run_script(self, name):
        return runpy.run_path(self.folder / f"{name}.py", run_name="__main__")

    def forget(self):
        self._monkeypatch.setattr(building, "_dispatchers", {})
        building._say_once.cache_clear()
        for path in self.folder.glob("*.py"):
            sys.modules.pop(path.stem, None)

    def files(self, pattern):
        return sorted(self.cache.rglob(pattern))


@pytest.fixture
def project(tmp_path, monkeypatch):
    yield (project := Project(tmp_path, monkeypatch))
    project.forget()
