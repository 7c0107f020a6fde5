"""The saved models in model/fixtures, and what each must predict."""

import json
import math
from pathlib import Path

import tabmill

FOLDER = Path(__file__).parent / "model" / "fixtures"
NAMES = sorted(path.stem for path in FOLDER.glob("*.tabmill"))


def path_of(name):
    return FOLDER / f"{name}.tabmill"


def opened(name):
    return tabmill.load(path_of(name))


def case_of(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def replies_in(table, classes=()):
    """The rows of `predict_table` in the form of `predict_one`, with the notes as one text."""
    return [
        {
            "prediction": row["prediction"],
            "probabilities": {label: row[f"probability_{label}"] for label in classes},
            "notes": row["notes"] or "",
        }
        for row in table.iter_rows(named=True)
    ]


def assert_alike(replies, expected, tolerance=1e-9):
    for reply, wanted in zip(replies, expected, strict=True):
        assert list(map(str, reply["probabilities"])) == list(map(str, wanted["probabilities"]))
        values = [[one["prediction"], *one["probabilities"].values()] for one in (reply, wanted)]
        for a, b in zip(*values, strict=True):
            assert a == b or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance), values
