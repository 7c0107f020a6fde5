"""Forecasts from tabmill.train, on histories whose future is known."""

from datetime import UTC, date, datetime, timedelta

import holidays
import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import messages
from histories import WEEK, cut, days, kiosks, relative_error
from polars.testing import assert_frame_equal

import tabmill
from tabmill import InputError, TabmillWarning
from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.tables.load import load_cells

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")
PAST, FUTURE = cut(kiosks(), 7)


def train(data, **options):
    usual = {"target": "sales", "time": "date", "entity": "kiosk", "horizon": 7}
    return tabmill.train(data, **usual | options)


def quick(data, **options):
    return train(data, learners=["linear"], **options)


@pytest.fixture(scope="module")
def model():
    return train(PAST, metric="smape")


def test_with_no_data_it_forecasts_the_next_periods_of_every_entity(model):
    table = model.predict_table()
    assert_frame_equal(table.select("date", "kiosk"), FUTURE.drop("sales"))
    assert relative_error(table["prediction"], FUTURE["sales"]) < 0.06
    assert table["notes"].null_count() == table.height


def test_the_baseline_is_last_weeks_value_at_each_origin(model):
    history = model.summary["history"]
    first = date.fromisoformat(history["origins"][0])
    tested = PAST.with_columns(naive=pl.col("sales").shift(7)).filter(pl.col("date") > first)
    terms = 200 * (tested["sales"] - tested["naive"]).abs() / (tested["sales"] + tested["naive"])
    assert model.summary["baseline"] == pytest.approx(terms.mean())
    assert model.summary["score"] < model.summary["baseline"]
    assert [row["step"] for row in history["by_step"]] == [1, 2, 3, 4, 5, 6, 7]
    assert {row["entity"] for row in history["by_entity"]} == set(PAST["kiosk"])


def test_saved_alone_and_in_a_batch_it_predicts_alike(model, tmp_path):
    model.save(tmp_path / "sales.tabmill")
    loaded, expected = tabmill.load(tmp_path / "sales.tabmill"), model.predict(FUTURE)
    np.testing.assert_array_equal(loaded.predict(FUTURE), expected)
    records = FUTURE.with_columns(pl.col("date").cast(pl.String)).to_dicts()
    alone = [loaded.predict_one(record)["prediction"] for record in records]
    np.testing.assert_allclose(alone, expected, rtol=1e-9)


def test_contributions_add_up_under_readable_names(model):
    shares = model.explain(FUTURE)
    np.testing.assert_allclose(shares.sum_horizontal(), model.predict(FUTURE))
    assert "sales, usual level" in shares.columns


def test_the_order_of_rows_changes_nothing(model):
    shuffled = train(PAST.sample(fraction=1, shuffle=True, seed=3), metric="smape")
    np.testing.assert_array_equal(shuffled.predict(), model.predict())


def test_a_date_past_the_horizon_is_refused(model):
    with pytest.raises(InputError, match=r"2023-05-22\. The history ends at 2023-05-14.*history="):
        model.predict([{"date": "2023-05-22", "kiosk": "K0"}])


def test_new_short_and_silent_entities_get_a_forecast_and_a_note():
    last = PAST["date"].max()
    short = (pl.col("kiosk") == "K1") & (pl.col("date") <= last - timedelta(days=5))
    silent = (pl.col("kiosk") == "K2") & (pl.col("date") > last - timedelta(days=40))
    model = quick(PAST.filter(~short & ~silent))
    new = pl.DataFrame({"date": FUTURE["date"][2], "kiosk": ["K0", "K1", "K2", "K9"]})
    table = model.predict_table(new)
    assert relative_error(table["prediction"][:3], np.geomspace(10, 1000, 4)[:3]) < 0.2
    assert 10 < table["prediction"][3] < 1000
    assert table["notes"].to_list() == [
        None,
        'kiosk: "K1" has under 14 days of history, so its forecast is rough',
        'kiosk: "K2" has no value in the last 14 days, so its forecast is rough',
        'kiosk: "K9" has no history, so a typical entity\'s was used',
    ]
    assert model.predict_one(new.row(3, named=True))["notes"] == [table["notes"][3]]


def test_newer_history_moves_the_origin_for_that_call_only(model):
    before = model.predict()
    grown = kiosks(5, 700, seed=1).with_columns(pl.col("sales") * 3)
    recent, later = cut(grown.filter(pl.col("date") > PAST["date"].max()), 7)
    table = model.predict_table(history=recent)
    assert_frame_equal(table.select("date", "kiosk"), later.drop("sales"))
    assert relative_error(table["prediction"], later["sales"]) < 0.08
    assert table["notes"].null_count() == table.height
    np.testing.assert_array_equal(model.predict(), before)


def test_only_the_tail_is_saved_and_it_is_enough():
    long = kiosks(2, 1500).with_columns(comment=pl.lit("the same"))
    model = quick(long)
    (history,) = model.scorer.sides
    assert len(history.panel.period) < long.height / 3
    assert "comment" not in history.describe()
    np.testing.assert_array_equal(model.predict(), model.predict(history=long))


@pytest.mark.parametrize("seed", range(3))
def test_values_after_a_rows_origin_change_none_of_its_features(seed):
    rng = np.random.default_rng(seed)
    frame = kiosks(3, 420, seed=seed).sample(fraction=0.9, seed=seed)
    frame = frame.with_columns(visitors=rng.normal(size=frame.height))
    scorer = quick(frame, holidays="US").scorer
    origin = days(420)[int(rng.integers(380, 410))]
    later = pl.col("date") > origin
    changed = frame.with_columns(pl.col("sales", "visitors") + 1000 * later)
    rows = pl.DataFrame({"date": origin + timedelta(days=7), "kiosk": ["K0", "K1", "K2", "new"]})

    def features(history, rows):
        side = scorer.sides[0].updated(load_cells(history))
        return scorer.reading.run(Table.of(rows), Context({"history": side})).frame()

    assert_frame_equal(features(frame, rows), features(changed, rows), check_exact=True)
    rows = rows.with_columns(date=origin + timedelta(days=10))
    assert not features(frame, rows).equals(features(changed, rows))


def test_the_backtest_finds_no_skill_in_a_random_walk():
    steps = np.random.default_rng(0).normal(size=(10, 150))
    frame = kiosks(10, 150).with_columns(sales=steps.cumsum(axis=1).ravel())
    summary = train(frame).summary
    best_possible = np.sqrt(np.arange(1, 8).mean())
    assert 0.85 * best_possible < summary["score"] < 1.3 * best_possible
    assert summary["interval"][0] < summary["score"] < summary["interval"][1]


@pytest.fixture(scope="module")
def visited():
    visitors = np.random.default_rng(0).uniform(50, 150, 560)
    return cut(
        kiosks(noise=0.01).with_columns(visitors=visitors, sales=pl.col("sales") * visitors), 7
    )


def test_a_column_that_varies_serves_only_as_a_lag(visited):
    past, future = visited
    model = quick(past)
    assert '--known "visitors"' in messages(model, "lags_only")
    np.testing.assert_array_equal(model.predict(future), model.predict(future.drop("visitors")))
    assert relative_error(model.predict(future), future["sales"]) > 0.15


def test_a_known_column_is_used_and_must_be_given(visited):
    past, future = visited
    model = train(past, known=["visitors"])
    assert relative_error(model.predict(future), future["sales"]) < 0.08
    with pytest.raises(InputError, match='future values of "visitors"'):
        model.predict()


def test_several_keys_traits_and_known_categories():
    frame = kiosks(6).with_columns(
        town=pl.col("kiosk").str.slice(1).cast(pl.Int64) // 3,
        till=pl.col("kiosk").str.slice(1).cast(pl.Int64) % 3,
        offer=np.random.default_rng(0).choice(["no offer", "half price"], 840, p=[0.8, 0.2]),
    )
    frame = frame.with_columns(pl.col("sales") * (1 + (pl.col("offer") == "half price")))
    past, future = cut(frame, 7)
    model = train(past, entity=["town", "till"], known=["offer"])
    needed = future.select("date", "town", "till", "offer")
    assert relative_error(model.predict(needed), future["sales"]) < 0.1
    assert not messages(model, "lags_only")
    keys = quick(past, entity=["town", "till"]).predict_table().select("town", "till")
    assert_frame_equal(keys, future.select("town", "till"))


def test_holidays_hold_for_dates_long_after_training():
    closed = holidays.country_holidays("GB", "ENG")
    frame = kiosks(3, 2666)
    quiet = pl.Series([day in closed for day in frame["date"]])
    frame = frame.with_columns(pl.col("sales") * (1 - 0.8 * quiet))
    model = train(frame.filter(pl.col("date").dt.year() < 2025), holidays="GB-ENG", horizon=2)
    good_friday = date(2030, 4, 19)
    recent = frame.filter(pl.col("date") < good_friday)
    ordinary = recent.filter(date=good_friday - timedelta(days=7))["sales"]
    predicted = model.predict(frame.filter(date=good_friday), history=recent)
    assert (predicted < 0.5 * ordinary.to_numpy()).all()


@pytest.mark.parametrize(
    ("rule", "season"), [("h", 24), ("B", 5), ("W-SUN", 52), ("ME", 12), ("QS", 4), ("YE", 1)]
)
def test_one_series_with_a_trend_at_each_frequency(rule, season):
    count = max(5 * season, 60)
    step = np.arange(count)
    values = 100 + 40 * step / count + 20 * np.sin(2 * np.pi * step / season)
    frame = pd.DataFrame({"at": pd.date_range("1960-01-04", periods=count, freq=rule), "n": values})
    table = tabmill.train(frame[:-4], target="n", time="at", horizon=4).predict_table()
    assert table["at"].cast(pl.Datetime).to_list() == frame["at"][-4:].tolist()
    assert relative_error(table["prediction"], values[-4:]) < 0.02


def test_a_short_trend_is_carried_on():
    months = [f"{year}-{month:02}" for year in range(2020, 2024) for month in range(1, 13)]
    frame = pl.DataFrame({"month": months, "n": np.arange(48.0)})
    model = tabmill.train(frame, target="n", time="month", horizon=12)
    np.testing.assert_allclose(model.predict(), np.arange(48, 60), rtol=0.02)


def test_a_spent_budget_still_gives_a_forecast():
    model = train(PAST, budget=0.001)
    statuses = {row["name"]: row["status"] for row in model.summary["leaderboard"]}
    assert statuses["lightgbm"] == "cut short"
    assert relative_error(model.predict(), FUTURE["sales"]) < 0.08


def test_years_written_as_numbers():
    frame = pl.DataFrame({"year": range(1990, 2020), "n": np.arange(30) * 2.5 + 10})
    table = tabmill.train(frame[:-2], target="n", time="year", horizon=2).predict_table()
    assert table["year"].to_list() == [2018, 2019]
    assert relative_error(table["prediction"], frame["n"][-2:]) < 0.02


def test_hours_with_offsets_across_a_clock_change():
    instants = [datetime(2024, 3, 10, tzinfo=UTC) + timedelta(hours=n) for n in range(22 * 24)]
    local = pl.Series(instants).dt.convert_time_zone("Europe/Berlin")
    frame = pl.DataFrame({"at": local.dt.strftime("%Y-%m-%dT%H:%M%:z"), "load": local.dt.hour()})
    model = tabmill.train(frame, target="load", time="at", horizon=12, metric="mae")
    assert not messages(model, "gaps")
    table = model.predict_table()
    assert table["at"][0] == "2024-04-01T02:00:00+02:00"
    np.testing.assert_allclose(table["prediction"], np.arange(2, 14), atol=0.05)


def test_zeros_stay_zero_and_negative_values_are_forecast():
    idle = PAST.with_columns(pl.col("sales") * (pl.col("kiosk") != "K0"))
    table = quick(idle).predict_table(interval=0.9)
    assert table.filter(kiosk="K0")["prediction"].to_list() == [0] * 7
    assert table["lower"].min() == 0
    owing = quick(PAST.with_columns(-pl.col("sales")))
    assert relative_error(owing.predict(), -FUTURE["sales"]) < 0.06


def test_large_readings_keep_their_small_changes():
    frame = pl.DataFrame({"date": days(70), "sales": 5e9 + np.resize(WEEK, 70) * 10})
    np.testing.assert_allclose(quick(frame, entity=None).predict() - 5e9, WEEK * 10, atol=0.01)


def test_the_bounds_cover_small_and_large_entities_alike():
    past, future = cut(kiosks(60, 120, noise=0.3), 14)
    table = quick(past, horizon=14).predict_table(future, interval=0.9)
    for half in (table[:420], table[420:]):
        assert 0.92 < (half["sales"] <= half["upper"]).mean() < 0.995
        assert half["sales"].is_between(half["lower"], half["upper"]).mean() > 0.87


def test_the_bounds_widen_with_the_steps_ahead_and_cover_a_drift():
    steps = np.random.default_rng(1).normal(size=(100, 134))
    past, future = cut(kiosks(100, 134).with_columns(sales=100 + steps.cumsum(axis=1).ravel()), 14)
    table = quick(past, horizon=14).predict_table(future, interval=0.9)
    inside = pl.col("sales").is_between("lower", "upper").mean()
    by_day = table.group_by("date").agg(inside, width=(pl.col("upper") - pl.col("lower")).mean())
    assert by_day["sales"].min() > 0.8
    assert by_day["width"].max() > 2 * by_day["width"].min()


def test_a_date_within_the_history_is_noted(model):
    with pytest.warns(TabmillWarning):
        assert relative_error(model.predict(PAST[-3:]), PAST["sales"][-3:]) < 0.15
    assert "no true forecast" in model.predict_table(PAST[-3:])["notes"][0]
