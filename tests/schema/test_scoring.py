"""New rows are read as the training rows were, however they arrive."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from columns import write_csv

import tabmill

ROWS = 240
RECORD = {
    "Age": "31",
    "amount": "1200",
    "grade": "1",
    "opened": "2021-04-03",
    "closed": "25/04/2021",
    "region": "NA",
    "zip": "00731",
    "calls": "999",
}

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rng = np.random.default_rng(0)
    age, amount, days, later = (rng.integers(20, top, ROWS) for top in (70, 3000, 700, 700))
    grade, region, place = rng.integers(0, 3, (3, ROWS))
    calls = np.where(rng.random(ROWS) < 0.3, 999, rng.integers(0, 9, ROWS))
    parts = np.array([age, amount, days, later, grade, region, place, calls], float)
    cells = {
        "": range(ROWS),
        "Age": age,
        "amount": [f"${value:,}" for value in amount],
        "grade": np.array(["1", "2", "X"])[grade],
        "opened": [date(2020, 6, 1) + timedelta(int(n)) for n in days],
        "closed": [f"{date(2020, 6, 1) + timedelta(int(n)):%d/%m/%Y}" for n in later],
        "region": np.array(["NA", "EU", "APAC"])[region],
        "zip": np.array(["00731", "02100", "94110"])[place],
        "calls": calls,
        "y": (parts.T / parts.std(axis=1)).sum(axis=1) + rng.normal(size=ROWS),
    }
    return write_csv(tmp_path_factory.mktemp("scoring") / "train.csv", cells)


@pytest.fixture(scope="module")
def model(path):
    return tabmill.train(path, target="y", learners=["linear"])


def scored(model, **changes):
    """The prediction and notes of the changed record, which a batch must agree with."""
    record = RECORD | changes
    alone, batch = model.predict_one(record), model.predict_table([record])
    assert batch["prediction"][0] == pytest.approx(alone["prediction"], abs=1e-9)
    assert batch["notes"][0] == ("; ".join(alone["notes"]) or None)
    return alone["prediction"], alone["notes"]


def test_columns_may_be_reordered_added_or_in_another_case(model, path):
    frame = pl.read_csv(path, infer_schema=False)
    changed = frame.select(reversed(frame.columns)).with_columns(extra=1)
    changed = changed.rename({"Age": " age", "amount": "AMOUNT"})
    np.testing.assert_array_equal(model.predict(changed), model.predict(path))


def test_a_missing_column_is_named_with_the_closest(model):
    record = {name.replace("amount", "amnt"): cell for name, cell in RECORD.items()}
    with pytest.raises(tabmill.InputError, match=r'no column "amount".*Closest: "amnt"'):
        model.predict([record])


@pytest.mark.parametrize(
    "change",
    [
        {"Age": "$31"},
        {"Age": np.int8(31)},
        {"amount": "$1,200"},
        {"amount": "1,200"},
        {"amount": 1200.0},
        {"grade": 1.0},
        {"grade": "1.0"},
        {"opened": "2021-04-03 00:00:00"},
        {"opened": pd.Timestamp("2021-04-03")},
        {"opened": np.datetime64("2021-04-03")},
        {"opened": 44289},
        {"closed": "2021-04-25"},
        {"region": " na."},
    ],
    ids=str,
)
def test_another_way_of_writing_a_cell_changes_nothing(model, change):
    assert scored(model, **change) == (scored(model)[0], [])


def test_whole_numbers_in_training_do_not_round_later_ones(model):
    assert scored(model)[0] < scored(model, Age="31.9")[0] < scored(model, Age="32")[0]


def test_the_saved_order_reads_an_ambiguous_date(model):
    assert scored(model, closed="03/04/2021") == scored(model, closed="2021-04-03")
    assert "could be day first" in scored(model, opened="03/04/2021")[1][0]


def test_the_saved_decimal_mark_reads_a_later_file(tmp_path):
    sizes = [f"{n},5" for n in range(38)] + ["1.250", "2.500,75"]
    cells = {"size": sizes, "y": np.random.default_rng(0).normal(size=40) + np.arange(40)}
    model = tabmill.train(write_csv(tmp_path / "a.csv", cells, ";"), "y", learners=["linear"])
    later = write_csv(tmp_path / "b.csv", {"size": ["1.250"]})
    assert tabmill.read(later, like=model)["size"].to_list() == [1250]


@pytest.mark.parametrize("missing", ["", " ", "NA", float("nan"), pd.NA, pd.NaT], ids=repr)
def test_every_way_of_being_missing_is_alike(model, missing):
    assert scored(model, Age=missing, opened=missing) == scored(model, Age=None, opened=None)


@pytest.mark.parametrize("dtype", ["object", "string", "category", "string[pyarrow]"])
def test_missing_cells_are_alike_in_every_pandas_type(model, dtype):
    frame = pd.DataFrame([RECORD] * 4)
    frame["grade"] = pd.Series(["1", None, np.nan, pd.NA], dtype=dtype)
    np.testing.assert_allclose(model.predict(frame)[1:], scored(model, grade=None)[0], atol=1e-9)


def test_a_bad_cell_gets_a_note_and_harms_no_other_row(model):
    changes = [{"region": "Mars"}, {"Age": "inf"}, {"Age": "unknown"}, {"amount": "€5"}, {}]
    table = model.predict_table([RECORD | change for change in changes])
    assert table["notes"].to_list() == [
        'region: "Mars" was not seen in training',
        'Age: "inf" is not a finite number',
        'Age: "unknown" is not a number',
        'amount: "€5" is not a number in "$"',
        None,
    ]
    assert table["prediction"].is_finite().all()
    assert table["prediction"][-1] == pytest.approx(scored(model)[0], abs=1e-9)


def test_a_mostly_unreadable_column_is_refused(model):
    assert len(model.predict([RECORD | {"Age": "old"}] * 19)) == 19
    with pytest.raises(tabmill.InputError, match='20 of the 39 cells of "Age"'):
        model.predict([RECORD | {"Age": "old"}] * 20 + [RECORD] * 19)


def test_a_row_alone_equals_the_row_in_its_file(model, path):
    records = pl.read_csv(path, infer_schema=False).to_dicts()
    alone = [model.predict_one(record)["prediction"] for record in records]
    np.testing.assert_allclose(alone, model.predict(path), rtol=0, atol=1e-9)


@pytest.mark.parametrize("read", [pd.read_csv, tabmill.read])
def test_a_frame_read_from_the_file_scores_as_the_file(model, path, read):
    np.testing.assert_array_equal(model.predict(read(path)), model.predict(path))


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["True", "False"], [False, True]),
        (["0", "2", "3"], [0, 2, 3]),
        (["01", "02"], ["01", "02"]),
    ],
)
def test_predictions_have_the_targets_type_after_saving(tmp_path, cells, classes):
    codes = np.arange(90) % len(cells)
    x = codes + np.random.default_rng(0).normal(0, 0.4, 90)
    path = write_csv(tmp_path / "train.csv", {"x": x, "y": ["", *np.array(cells)[codes][1:]]})
    model = tabmill.train(path, target="y", learners=["linear"])
    model.save(tmp_path / "model.tabmill")
    predicted = tabmill.load(tmp_path / "model.tabmill").predict(path)
    assert repr(sorted(set(predicted.tolist()))) == repr(classes)
    assert model.summary["rows_used"] == 89
