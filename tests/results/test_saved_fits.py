import json

import numpy as np
import pytest

import monoreg
from monoreg.registry import registry
from monoreg.results.container import FORMAT

from . import released_fits, saved_fits
from .saved_fits import FOLDER


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.nc")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_fit_gives_its_recorded_answers_also_when_saved_again(path, tmp_path):
    monoreg.load(path).save(tmp_path / "again.nc")
    fit = monoreg.load(tmp_path / "again.nc")
    found = (released_fits if path.parent == released_fits.FOLDER else saved_fits).answers(fit)
    for question, recorded in json.loads(path.with_suffix(".json").read_text()).items():
        if question == "names":
            assert found[question] == recorded
        else:
            np.testing.assert_allclose(found[question], recorded, rtol=1e-7, err_msg=question)
    assert fit.model.formula in str(fit)


def test_every_built_in_prior_has_a_saved_fit_in_the_current_format():
    entries = registry().entries.values()
    built_in = {e.name for e in entries if e.kind == "prior" and e.distribution == "monoreg"}
    assert built_in
    assert built_in <= {path.stem for path in (FOLDER / f"format{FORMAT}").glob("*.nc")}
