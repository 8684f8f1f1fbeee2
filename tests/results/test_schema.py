import json
import re
from pathlib import Path

import attrs
import pytest

from monoreg.model import Model
from monoreg.registry import registry
from monoreg.results import container, format1, schema, storage

from .saved_fits import FOLDER

UNSTORED = {"response": {"rows"}, "samples": {"functions"}}


@pytest.mark.parametrize("kind", schema.KINDS)
def test_a_record_holds_every_field(kind):
    stored = set(schema.fields_of(kind).values()) | UNSTORED.get(kind, set())
    assert stored == set(attrs.fields_dict(schema.KINDS[kind][0]))


def test_every_field_of_a_model_is_stored_or_follows_from_the_encoder():
    others = {"formula", "data", "dropped", "likelihood", "terms", "design", "gaussian_terms"}
    assert set(attrs.fields_dict(Model)) == others | set(storage._MODEL_PARTS)


def test_the_manual_lists_every_kind_and_key():
    text = (
        (Path(__file__).parents[2] / "docs/reference/saved-fits.md")
        .read_text()
        .partition("## Records")[2]
    )
    rows = re.findall(r"^\| `([a-z ]+)` \| (`.*?`) \|", text, re.MULTILINE)
    listed = {kind: re.findall(r"`(\w+)`", keys) for kind, keys in rows if kind != "expression"}
    assert listed == {kind: list(schema.fields_of(kind)) for kind in schema.KINDS}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.nc")), ids=lambda path: path.stem)
def test_no_setting_of_a_saved_component_falls_to_a_later_default(path):
    number, text, _ = container.decode(path.read_bytes())
    header = json.loads(text)
    for kind, records in {"likelihood": [header["likelihood"]], "prior": header["priors"]}.items():
        for record in (each for each in records if each["distribution"] == "monoreg"):
            fields = attrs.fields(registry().find(kind, record["name"]))
            needed = {each.alias for each in fields if each.init and "absent" not in each.metadata}
            implicit = format1.IMPLICIT_SETTINGS.get(record["name"], {}) if number == 1 else {}
            assert needed <= {*record["settings"], *implicit}
