import json

import numpy as np
import pytest

import monoreg
from monoreg.registry import registry
from monoreg.results.container import FORMAT

from .saved_fits import FOLDER, answers


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.nc")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_fit_gives_its_recorded_answers(path):
    fit = monoreg.load(path)
    found = answers(fit)
    for question, recorded in json.loads(path.with_suffix(".json").read_text()).items():
        np.testing.assert_allclose(found[question], recorded, rtol=1e-7, err_msg=question)
    assert fit.model.formula in str(fit)


def test_every_built_in_prior_has_a_saved_fit_in_the_current_format():
    entries = registry().entries.values()
    built_in = {e.name for e in entries if e.kind == "prior" and e.distribution == "monoreg"}
    assert built_in
    assert built_in <= {path.stem for path in (FOLDER / f"format{FORMAT}").glob("*.nc")}
