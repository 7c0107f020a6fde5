"""Scoring says what it doubts, and says the same through every interface."""

import datetime as dt
import warnings

import numpy as np
import polars as pl
import pytest
from columns import write_csv
from examples import loans

import tabmill

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

USUAL = {"amount": 3_000, "age": 40, "home": "own", "noise": 0}


@pytest.fixture(scope="module")
def model():
    return tabmill.train(loans(), "risk", learners="linear")


def said(call, *arguments):
    with warnings.catch_warnings(record=True, action="always") as seen:
        call(*arguments)
    return [str(warning.message) for warning in seen]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"age": -61}, "training range, 19 to 74"),
        ({"age": "610"}, "training range, 19 to 74"),
        ({"age": "6 months"}, "6 months"),
        (dict.fromkeys(USUAL), "4 of the 4"),
    ],
)
def test_a_doubt_is_a_note_on_its_row(model, cells, words):
    notes = model.predict_table([USUAL, USUAL | cells])["notes"].to_list()
    assert notes[0] is None
    assert words in notes[1]
    assert words in " ".join(model.predict_one(USUAL | cells)["notes"])


def test_new_rows_like_the_old_get_hardly_any_notes(model):
    assert model.predict_table(loans(5_000, seed=1))["notes"].count() <= 5


def test_every_call_gives_the_same_notices(model, tmp_path):
    path = tmp_path / "new.csv"
    rows = "".join(f"{1_000 + n},5;{30 + n};own;0,5\n" for n in range(9))
    path.write_text(f"amount;age;home;noise\n{rows}5,5;old;own;0\n\nExported by the loans desk\n")
    notices = said(model.predict, path)
    assert all(words in notices[0] for words in ("at the foot", "own style", "unreadable"))
    assert said(model.predict_table, path) == said(model.predict_proba, path) == notices


def test_a_bound_is_scored_on_its_own_side():
    rng = np.random.default_rng(0)
    level = rng.lognormal(1.5, 2, 1_000)
    lab = ["<0.5" if own < 0.5 else ">90" if own > 90 else f"{own:.1f}" for own in level]
    table = pl.DataFrame({"lab": lab, "y": np.log(level) + rng.logistic(size=1_000) > 1.5})
    scored = tabmill.train(table, "y", learners="linear").predict_table({"lab": ["<0.5", ">90"]})
    assert scored["prediction"].to_list() == [False, True]
    assert not scored["notes"].count()


def test_one_file_has_one_order_of_day_and_month(tmp_path):
    days = [dt.date(2021, 1, 1) + dt.timedelta(count) for count in range(365)]
    columns = {"day": [f"{day:%d/%m/%Y}" for day in days], "y": np.arange(365) + 0.5}
    model = tabmill.train(write_csv(tmp_path / "t.csv", columns), "y", learners="linear")
    american = ["04/25/2021", "04/26/2021", "04/27/2021", "04/11/2021"]
    predicted = model.predict(write_csv(tmp_path / "us.csv", {"day": american}))
    assert predicted == pytest.approx([114, 115, 116, 100], abs=5)


def test_the_date_that_means_never_is_alike_as_text_and_typed():
    never, count = dt.date(9999, 12, 31), np.arange(300)
    ends = [dt.date(2020, 1, 1) + dt.timedelta(int(n)) if n % 3 else never for n in count]
    table = pl.DataFrame({"ends": ends, "y": 20 * (count % 3 == 0) + np.sin(count)})
    model = tabmill.train(table, "y", learners="linear")
    text, typed = (model.predict_one({"ends": cell}) for cell in ("9999-12-31", never))
    assert text == typed
    assert text["prediction"] == pytest.approx(20, abs=1)
