"""The designs' options of `monoreg fit`."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

from monoreg.cli.fit import fit

from . import studies


@pytest.fixture
def summary(tmp_path):
    def run(table, formula, *options):
        table.to_csv(tmp_path / "data.csv", index=False)
        arguments = [str(tmp_path / "data.csv"), formula, "--seed", "1", "--json", *options]
        return json.loads(CliRunner().invoke(fit, arguments, catch_exceptions=False).stdout)

    return run


def test_weights_and_clusters(rng, summary):
    data = pd.DataFrame(studies.survey(rng, 1.0).data).assign(n=2)
    options = ["--sampling-weights", "w", "--cluster", "psu", "--frequency", "n"]
    found = summary(data, "y > 1 ~ mono(x)", *options)
    assert found["rows"]["used"] == 960
    assert found["design"]["clusters"] == 40
    assert [column["name"] for column in found["columns"]] == ["y", "x"]


def test_imputed_sets(rng, summary):
    data = studies.matched(rng, 1.0).data
    stack = pd.concat([data.assign(imp=1), data.assign(imp=2)])
    found = summary(
        stack, "y ~ mono(x) + strata(set)", "--imputation", "imp", "--attributable", "x"
    )
    assert (found["design"]["imputations"], found["design"]["strata"]["used"]) == (2, 120)
    assert "attributable" in json.dumps(found["answers"])
