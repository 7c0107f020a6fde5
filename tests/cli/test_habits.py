"""What analysts do without thinking, across reading, training and scoring."""

import warnings
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from columns import read_column
from examples import loans

import tabmill
from tabmill.cli import main

QUICK = {"learners": "linear", "folds": 2}
TRAIN = ["train", "--learners", "linear", "--folds", "2", "-o", "m.tabmill"]

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "rate": random.normal(2, 2, 90).round(3),
            "units": random.integers(1_000, 50_000, 90),
            "sent": [date(2021, 1, 1) + timedelta(int(day)) for day in random.integers(0, 700, 90)],
        }
    )
    cost = pl.col("rate") + pl.col("units") / 9e3 + pl.col("sent").dt.month() + random.random(90)
    return table.with_columns(cost=cost.round(3))


def save_in_german(table, path):
    def written(number):
        return f"{number:,}".translate(str.maketrans(",.", ".,"))

    numbers = {name: pl.Series(map(written, table[name])) for name in ("rate", "units", "cost")}
    table.with_columns(**numbers).write_csv(path, separator=";", date_format="%d/%m/%Y")


@pytest.mark.parametrize(("trained", "scored"), [("en.csv", "de.csv"), ("de.csv", "en.csv")])
def test_a_file_saved_in_another_locale_scores_the_same(orders, trained, scored):
    orders.write_csv("en.csv")
    save_in_german(orders, "de.csv")
    model = tabmill.train(trained, "cost", **QUICK)
    table, scores = model.predict_table(scored), model.evaluate(scored)
    assert scores["score"] == pytest.approx(model.evaluate(orders)["score"])
    assert ("own style was followed" in str(scores["findings"])) == (scored == "de.csv")
    assert table["prediction"].to_numpy() == pytest.approx(model.predict(orders))
    assert table["notes"].null_count() == orders.height
    assert tabmill.read(scored, like=model).drop("cost").equals(orders.drop("cost"))


def test_one_stray_cell_changes_no_other_row(orders):
    model = tabmill.train(orders, "cost", **QUICK)
    new = orders.head(5).with_columns(units=pl.Series(["1,200", "2,500", "3,5", "4,100", "7"]))
    new.write_csv("new.csv")
    assert tabmill.read("new.csv", like=model)["units"].to_list() == [1200, 2500, 3.5, 4100, 7]


def test_a_pandas_row_scores_as_its_line_in_the_file():
    loans().with_columns(pl.col("home").replace("own", "NA")).write_csv("loans.csv")
    model, records = tabmill.train("loans.csv", "risk", **QUICK), pd.read_csv("loans.csv")
    expected, records = model.predict_proba("loans.csv")[:, 0], records.to_dict("records")
    assert model.predict_proba(records)[:, 0] == pytest.approx(expected)
    assert [model.predict_one(row)["probabilities"]["bad"] for row in records] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("blank", ["", '""'])
def test_a_blank_in_a_table_of_one_column_keeps_its_row(blank):
    Path("one.csv").write_text(f"region\nNA\n{blank}\nEU\nAPAC\n{blank}\n")
    assert tabmill.read("one.csv")["region"].to_list() == ["NA", None, "EU", "APAC", None]


def test_a_cleaned_table_scores_as_its_source():
    random = np.random.default_rng(0)
    unit, hour = random.integers(0, 2, 150), random.integers(0, 10, 150)
    days = random.choice([None, 999, *range(12)], 150, p=[0.2, 0.2, *[0.05] * 12])
    pl.DataFrame(
        {
            "load": [f"{row % 17 + 1} {('kg', 'lb')[lb]}" for row, lb in enumerate(unit)],
            "seen": [f"2022-01-10T0{at}:00+0{row % 3 * 4}:00" for row, at in enumerate(hour)],
            "days": days.tolist(),
            "cost": 5 * unit + hour + 4 * (days == 999) + random.random(150),
        }
    ).write_csv("raw.csv")
    model, cleaned = tabmill.train("raw.csv", "cost", **QUICK), tabmill.read("raw.csv")
    assert {"load_unit", "seen_utc_offset", "days_was_999"} < set(cleaned.columns)
    assert main(["clean", "raw.csv", "-o", "clean.csv"]) == 0
    expected = pytest.approx(model.predict("raw.csv"))
    assert model.predict(cleaned) == expected
    assert model.predict("clean.csv") == expected
    assert [model.predict_one(row)["prediction"] for row in cleaned.to_dicts()] == expected


def test_a_history_saved_day_first_moves_the_origin_alike():
    days = pl.date_range(date(2021, 1, 1), date(2021, 4, 20), eager=True)
    table = pl.DataFrame({"day": days, "sales": 50 + np.random.default_rng(0).random(110) * 9})
    model = tabmill.train(table[:90], "sales", time="day", horizon=3)
    table[90:].write_csv("april.csv", date_format="%d/%m/%Y")
    assert model.predict_table(history="april.csv").equals(model.predict_table(history=table[90:]))


def test_a_saved_index_survives_predict_and_is_no_feature():
    loans().to_pandas().to_csv("loans.csv")
    loans().to_pandas().iloc[[5, 2, 90]].to_csv("new.csv")
    model = tabmill.train("loans.csv", "risk", output="m.tabmill", **QUICK)
    assert "Unnamed: 0" not in model.summary["columns"]
    assert main(["predict", "m.tabmill", "new.csv", "-o", "out.csv"]) == 0
    assert pl.read_csv("out.csv").to_series(0).to_list() == [5, 2, 90]
    assert model.predict_table("new.csv").to_series(0).to_list() == ["5", "2", "90"]


def test_a_kept_identifier_is_a_number():
    table = loans(200).with_row_index("id", 1)
    table = table.with_columns(risk=pl.col("id") + np.random.default_rng(0).normal(0, 30, 200))
    summary = tabmill.train(table, "risk", keep="id", **QUICK).summary
    assert summary["columns"]["id"] == {"kind": "number", "used": True, "reason": None}
    assert summary["score"] < 0.6 * summary["baseline"]


def test_a_row_counter_is_a_forecast_s_time():
    table = pl.DataFrame({"t": range(1, 81), "sales": 50 + np.random.default_rng(0).random(80)})
    model = tabmill.train(table, "sales", time="t", horizon=3)
    assert model.predict_table()["t"].cast(pl.Int64).to_list() == [81, 82, 83]


def test_test_rows_that_were_trained_on_do_not_count():
    table, fresh = loans(200), loans(60, seed=5)
    summary = tabmill.train(table, "risk", test=pl.concat([table[:90], fresh]), **QUICK).summary
    assert summary["test_rows"] == 60
    assert any("90 test rows" in finding["message"] for finding in summary["findings"])
    with pytest.raises(tabmill.InputError, match="also in the training data"):
        tabmill.train(table, "risk", test=table, **QUICK)


def test_a_column_named_like_the_base_keeps_contributions_whole():
    table = loans().rename({"amount": "tabmill_base"})
    model = tabmill.train(table, "risk", positive="bad", **QUICK)
    total = model.explain(table).to_numpy().sum(axis=1)
    assert total == pytest.approx(model.predict_proba(table)[:, 0], abs=1e-6)


def test_pandas_labels_name_columns(orders):
    frame = loans().select("amount", "age", "risk").to_pandas().set_axis([0, 1, 2], axis=1)
    model = tabmill.train(frame, 2, drop=frame.columns[1:2], **QUICK)
    assert [facts["used"] for facts in model.summary["columns"].values()] == [True, False]
    dated = tabmill.train(orders.to_pandas().set_index("sent"), "cost", time="sent", **QUICK)
    assert "forward in time" in dated.summary["validation"]


def test_no_records_and_the_largest_numbers_are_scored(orders):
    model = tabmill.train(orders, "cost", **QUICK)
    assert model.predict([]).shape == (0,)
    record = orders.row(0, named=True) | {"rate": 1e308}
    with warnings.catch_warnings(action="ignore"):
        assert model.predict_one(record)["prediction"] == pytest.approx(model.predict([record])[0])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"output": 3}, "Give a file's path"),
        ({"budget": 0}, "Give a number above 0."),
        ({"folds": 1}, "Give a whole number of at least 2."),
        ({"drop": "RISK"}, "both target= and drop="),
        ({"weight": np.ones(3)}, "Give a column's name"),
        ({"kind": ["home=date"]}, 'No cell of "home" can be read as a date'),
    ],
)
def test_wrong_options_are_explained_in_plain_words(options, words):
    with pytest.raises(tabmill.InputError, match=words):
        tabmill.train(loans(), "risk", **options)


def test_the_next_command_names_the_tables_that_it_needs(orders, capsys):
    orders.with_row_index("id").drop("rate").write_csv("orders.csv")
    items = orders.with_row_index("id").select("id", "rate")
    pl.concat([items, items.with_columns(pl.col("rate") + 1)]).write_csv("items.csv")
    assert main([*TRAIN, "orders.csv", "--target", "cost", "--related", "items.csv:id"]) == 0
    assert "predict m.tabmill NEW_DATA --related NEW_ITEMS -o" in capsys.readouterr().out


def test_a_related_table_in_another_locale_scores_the_same(orders):
    table = orders.with_row_index("id")
    items = table.select("id", "rate", "units")
    items.write_csv("en.csv")
    items.write_csv("de.csv", separator=";", decimal_comma=True)
    model = tabmill.train(table.select("id", "cost"), "cost", related="en.csv:id", **QUICK)
    assert model.predict(table, related=["de.csv"]) == pytest.approx(model.predict(table))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("Jan-21", date(2021, 1, 1)),
        ("Dec-85", date(1985, 12, 1)),
        ("Sat Apr  3 09:30:00 2021", datetime(2021, 4, 3, 9, 30)),
        ("Sat Apr 03 09:30:00 +0000 2021", datetime(2021, 4, 3, 9, 30)),
        ("3. März 2021", date(2021, 3, 3)),
        ("1er août 2021", date(2021, 8, 1)),
        ("14 juil. 2021", date(2021, 7, 14)),
        ("3 de enero de 2021", date(2021, 1, 3)),
        ("03-dic-21", date(2021, 12, 3)),
        ("SET-1001", "SET-1001"),
        ("Gen-10", "Gen-10"),
    ],
)
def test_months_by_name(cell, value):
    assert read_column(Path(), [cell] * 3) == [value] * 3
