"""New levels, holidays whose dates are estimates, and series that are mostly zero."""

from datetime import date, timedelta

import holidays
import numpy as np
import polars as pl
import pytest
from examples import findings, messages
from histories import WEEK, cut, days, kiosks, relative_error
from saved import opened

import tabmill

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

DAILY = {"target": "sales", "time": "date", "entity": "kiosk", "horizon": 7, "threads": 1}


def shifted(before, after, since):
    """K1 is so many times its usual level, before and from `since` days before the history ends."""
    table = kiosks(4, 307)
    late = pl.col("date") > pl.col("date").max() - timedelta(7 + since)
    factor = pl.when(pl.col("kiosk") != "K1").then(1).when(late).then(after).otherwise(before)
    return cut(table.with_columns(pl.col("sales") * factor), 7)


@pytest.mark.parametrize(
    ("before", "after", "since"), [(1, 2, 6), (1, 0.4, 12), (1, 1.6, 60), (0, 1, 21)]
)
def test_a_forecast_follows_a_new_level(before, after, since):
    history, future = shifted(before, after, since)
    model = tabmill.train(history, **DAILY)
    scored = model.predict_table(future, interval=0.9)
    moved = scored.filter(kiosk="K1")
    assert relative_error(moved["prediction"], moved["sales"]) < 0.15
    assert moved["notes"].str.contains("new level").all()
    assert scored["notes"].count() == len(moved)
    assert '"K1"' in messages(model, "level_shift")


def test_a_series_that_has_just_begun_gets_its_level_and_bounds_that_hold_it():
    history = kiosks(3, 200)
    opened_late = pl.DataFrame(
        {"date": days(200), "kiosk": "new", "sales": [0.0] * 197 + [96, 82, 85]}
    )
    model = tabmill.train(pl.concat([history, opened_late]), **DAILY)
    plan = model.predict_table(interval=0.9).filter(kiosk="new")
    assert plan["prediction"].is_between(75, 100).all()
    assert ((plan["lower"] < 84) & (plan["upper"] > 92)).all()


def test_a_new_level_in_newer_history_is_followed_without_training():
    history, future = shifted(1, 2, 10)
    model = tabmill.train(cut(history, 20)[0], **DAILY)
    moved = model.predict_table(future, history=history).filter(kiosk="K1")
    assert relative_error(moved["prediction"], moved["sales"]) < 0.15


def test_growth_noise_and_a_busy_weekend_are_no_new_level():
    table = kiosks(12, 200, noise=0.3)
    growth = pl.when(pl.col("kiosk") == "K3").then(1.01 ** (pl.row_index() % 200)).otherwise(1)
    busy = pl.when((pl.col("kiosk") == "K5") & (pl.row_index() % 200 > 196)).then(4).otherwise(1)
    model = tabmill.train(table.with_columns(pl.col("sales") * growth * busy), **DAILY)
    assert not findings(model, "level_shift")


def test_a_lunar_holiday_is_known_while_its_date_is_an_estimate():
    calendar = holidays.country_holidays("ID", years=range(2017, 2040), language="en_US")
    feasts = [day for day in sorted(calendar) if "Eid al-Adha" in calendar[day]]
    coming = next(day for day in feasts if "estimated" in calendar[day])
    dates = days((coming - date(2019, 1, 1)).days, date(2019, 1, 1))
    rush = np.array([any(1 <= (feast - day).days <= 4 for feast in feasts) for day in dates])
    sales = 100 + 200 * rush + np.random.default_rng(0).normal(0, 5, len(dates))
    history, future = cut(pl.DataFrame({"date": dates, "kiosk": "K", "sales": sales}), 7)
    model = tabmill.train(history, holidays="ID", learners="lightgbm", **DAILY)
    assert model.predict(future)[-4:].mean() > 220


def test_a_metric_that_drives_forecasts_to_zero_says_so_and_the_cure_works():
    table = kiosks(20, 150)
    sold = np.random.default_rng(0).random(len(table)) < 0.1
    table = table.with_columns(sales=sold * 250 * np.resize(WEEK, len(table)))
    assert "--metric rmse" in messages(tabmill.train(table, metric="smape", **DAILY), "totals")
    assert tabmill.train(table, metric="rmse", **DAILY).predict().mean() == pytest.approx(
        25, rel=0.3
    )


def test_the_summary_has_the_models_row_and_no_row_of_the_history(tmp_path):
    model = tabmill.train(kiosks(), **DAILY)
    (own,) = [r for r in model.summary["leaderboard"] if r["name"] == "blend" or r["weight"] == 1]
    assert own["score"] == model.summary["score"]
    for each in (model, opened("history")):
        assert "samples" not in each.summary["history"]
        each.report(tmp_path / "report.html")
        assert "K0" in (tmp_path / "report.html").read_text()
