"""Histories and options that are wrong, or untidy."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from examples import messages
from histories import days, kiosks

import tabmill
from tabmill import InputError


def train(data, **options):
    usual = {"time": "date", "entity": "kiosk", "horizon": 3, "learners": ["linear"]}
    return tabmill.train(data, target="sales", **usual | options)


def with_third_of_june_twice(tmp_path, second):
    lines = [
        f"{day},K{kiosk},{15 if day.day == 3 else 10 + kiosk + day.day % 7}"
        for kiosk in range(130)
        for day in days(14, date(2024, 6, 1))
    ]
    path = tmp_path / "sales.csv"
    path.write_text("\n".join(["date,kiosk,sales", *lines, f"2024-06-03,K129,{second}"]))
    return path


def test_two_values_for_one_period_name_the_entity_date_and_rows(tmp_path):
    with pytest.raises(InputError, match=r'Rows 1810 and 1822 of .*sales.csv.*"K129".*2024-06-03'):
        train(with_third_of_june_twice(tmp_path, 18))


def test_an_exact_repeat_is_dropped_and_counted(tmp_path):
    model = train(with_third_of_june_twice(tmp_path, 15))
    assert model.summary["rows_used"] == 130 * 14
    assert "Left out 1 row" in messages(model, "repeated_rows")


def test_a_forgotten_entity_column_is_suggested():
    with pytest.raises(InputError, match="name it with entity="):
        train(kiosks(), entity=None)


def test_blank_keys_and_blank_targets_do_not_move_the_origin():
    frame = kiosks(2, 60).with_columns(sales=pl.when(pl.int_range(120) != 30).then("sales"))
    blank = pl.DataFrame({"date": days(64)[60:], "kiosk": [None, None, "K0", "K1"], "sales": None})
    model = train(pl.concat([frame, blank]))
    assert model.summary["history"]["origin"] == str(days(60)[-1])
    assert "Left out 2 rows" in messages(model, "blank_key")
    assert "no value for 1 day " in messages(model, "gaps")
    assert np.isfinite(model.predict()).all()


def test_a_mistyped_year_is_refused():
    frame = kiosks(2, 60)
    frame[10, "date"] = date(2203, 1, 12)
    with pytest.raises(InputError, match="2203-01-12 in row 11"):
        train(frame)


def test_uneven_times_are_refused():
    seconds = np.random.default_rng(0).integers(0, 10**6, 500).tolist()
    times = [datetime(2024, 1, 1) + timedelta(seconds=second) for second in seconds]
    with pytest.raises(InputError, match="not evenly spaced"):
        train(pl.DataFrame({"date": times, "sales": seconds}), entity=None)


def test_a_history_shorter_than_the_horizon_is_refused():
    with pytest.raises(InputError, match="spans 20 days, too few to test a horizon of 30"):
        train(kiosks(2, 20), horizon=30)


def test_the_shortest_history_still_gives_a_forecast():
    assert np.isfinite(train(kiosks(1, 7), learners=None).predict()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holidays": "GB-ENGL"}, 'Closest: "GB-ENG"'),
        ({"learners": ["svm"]}, 'cannot use "svm"'),
        ({"holdout": 0.2}, "holdout= does not apply"),
        ({"known": ["kiosk"]}, '"kiosk" is named twice'),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        train(kiosks(), **options)


def test_newer_history_needs_the_target_and_no_conflicts():
    model = train(kiosks(2, 40))
    newer = kiosks(2, 45, seed=1)
    with pytest.raises(InputError, match='no column "sales"'):
        model.predict(history=newer.drop("sales"))
    with pytest.raises(InputError, match="different values for one day"):
        model.predict(history=pl.concat([newer, kiosks(2, 45)]))
