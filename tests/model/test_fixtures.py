"""Files saved by earlier versions still open, and still predict what they did."""

import json
import zipfile

import numpy as np
import pytest
from saved import NAMES, assert_alike, case_of, opened, path_of, replies_in

from tabmill.core.records import REGISTRY

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

ACROSS_MACHINES = 1e-6
ONLY_IN_CHECKPOINTS = {"Fitted"}


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_model_predicts_what_it_did(name):
    model, case = opened(name), case_of(name)
    records, related = case["records"], list(case["related"].values())
    replies = [model.predict_one(record, related=related) for record in records]
    assert_alike(replies, case["expected"], ACROSS_MACHINES)
    noted = [len(reply["notes"]) for reply in case["expected"]]
    assert [len(reply["notes"]) for reply in replies] == noted

    interval = 0.8 if "bounds" in case else None
    table = model.predict_table(records, related=related, interval=interval, reasons=1)
    assert_alike(replies_in(table, model.scorer.target.classes), replies)
    if interval:
        assert np.allclose(table.select("lower", "upper"), case["bounds"], rtol=ACROSS_MACHINES)


def test_every_type_of_record_is_in_a_fixture_and_in_the_manual():
    held = set()
    for name in NAMES:
        opened(name)
        with zipfile.ZipFile(path_of(name)) as archive:
            held |= {entry["type"] for entry in json.loads(archive.read("model.json"))["records"]}
    ours = {tag for tag, record in REGISTRY.items() if record.__module__.startswith("tabmill.")}
    assert ours - ONLY_IN_CHECKPOINTS == held
    manual = (path_of("").parents[3] / "docs" / "file-format.md").read_text()
    assert {name for name in held if f"`{name}`" not in manual} == set()
