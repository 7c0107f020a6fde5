"""The Lags step: earlier values by the calendar, within each entity."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from histories import START, days, kiosks
from polars.testing import assert_frame_equal

from tabmill import InputError, TabmillWarning, steps
from tabmill.plan.context import Context
from tabmill.scoring.file import pack, unpack


def test_a_gap_in_time_gives_a_missing_lag():
    frame = pl.DataFrame({"day": [date(2024, 6, n) for n in (1, 2, 4)], "sales": [10, 20, 40]})
    lagged = steps.Lags(lags=[1, 2]).fit_transform(frame)
    assert lagged["sales_lag_1"].to_list() == [None, 10, None]
    assert lagged["sales_lag_2"].to_list() == [None, None, 20]


def test_an_entity_never_sees_the_values_of_another():
    frame = pl.DataFrame(
        {
            "day": days(90) + days(90)[-5:],
            "kiosk": ["A"] * 90 + ["B"] * 5,
            "sales": [1000.0] * 90 + [1.0, 2.0, 3.0, 4.0, 5.0],
        }
    ).sample(fraction=1, shuffle=True, seed=0)
    step = steps.Lags(entity="kiosk", lags=[1, 7], windows=[28], statistics=["mean", "max"])
    short = step.fit_transform(frame).filter(kiosk="B").sort("day")
    assert short["sales_lag_1"].to_list() == [None, 1, 2, 3, 4]
    assert short["sales_lag_7"].null_count() == 5
    assert short["sales_mean_28"].to_list() == [None, 1, 1.5, 2, 2.5]
    assert short["sales_max_28"].to_list() == [None, 1, 2, 3, 4]


@pytest.mark.parametrize("statistic", ["mean", "median", "sum", "std", "min", "max"])
def test_windows_equal_those_of_pandas_on_a_full_calendar(statistic):
    frame = kiosks(3, 60).sample(fraction=0.8, shuffle=True, seed=1).to_pandas()
    step = steps.Lags(entity="kiosk", lags=[], windows=7, statistics=statistic, horizon=3)
    lagged = step.fit_transform(frame)
    for _, own in lagged.groupby("kiosk"):
        own = own.set_index("date")
        rolling = own["sales"].sort_index().asfreq("D").shift(3).rolling(7, min_periods=1)
        np.testing.assert_allclose(own[f"sales_{statistic}_7"], rolling.agg(statistic)[own.index])


@pytest.mark.parametrize("seed", range(5))
def test_values_after_a_rows_cut_off_change_none_of_its_lags(seed):
    rng = np.random.default_rng(seed)
    frame = kiosks(3, 50, seed=seed).sample(fraction=0.8, shuffle=True, seed=seed)
    horizon, cut_off = int(rng.integers(1, 8)), START + timedelta(days=int(rng.integers(10, 40)))
    changed = frame.with_columns(sales=pl.col("sales") + 99 * (pl.col("date") > cut_off))
    step = steps.Lags(entity="kiosk", windows=[3, 14], statistics=["std", "sum"], horizon=horizon)
    before, after = (step.fit_transform(one).drop("sales") for one in (frame, changed))
    safe = pl.col("date") <= cut_off + timedelta(days=horizon)
    assert_frame_equal(before.filter(safe), after.filter(safe), check_exact=True)
    assert not before.filter(~safe).equals(after.filter(~safe))


@pytest.mark.parametrize("start", [datetime(2024, 3, 28), datetime(2024, 10, 24)])
def test_a_clock_change_leaves_no_gap_and_keeps_the_hour(start):
    instants = [start.replace(tzinfo=UTC) + timedelta(hours=hour) for hour in range(24 * 7)]
    frame = pl.DataFrame({"at": pl.Series(instants).dt.convert_time_zone("Europe/Berlin")})
    frame = frame.with_columns(load=pl.col("at").dt.hour())
    lagged = steps.Lags(lags=[1, 24]).fit_transform(frame)
    assert lagged["load_lag_1"].to_list() == [None, *frame["load"][:-1]]
    assert lagged.filter(load=8)["load_lag_24"].to_list() == [None] + [8] * 6


def test_the_hour_that_a_local_clock_repeats_is_no_conflict():
    local = pd.date_range("2024-10-25", periods=100, freq="h", tz="Europe/Berlin").tz_localize(None)
    with pytest.warns(TabmillWarning, match="1 row .* clocks go back"):
        lagged = steps.Lags(lags=24).fit_transform(pd.DataFrame({"at": local, "n": range(100)}))
    assert lagged["n_lag_24"].iloc[-1] == 75


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ("15min", "every 15-minute period"),
        ("h", "hourly"),
        ("6h", "every 6-hour period"),
        ("D", "daily"),
        ("B", "every business day"),
        ("W-WED", "weekly"),
        ("4W", "every 4-week period"),
        ("MS", "monthly"),
        ("ME", "monthly"),
        ("BME", "monthly"),
        ("QE", "quarterly"),
        ("YS", "yearly"),
    ],
)
def test_the_frequency_is_inferred_despite_gaps(rule, name):
    frame = pd.DataFrame({"at": pd.date_range("1990-01-01", periods=40, freq=rule), "n": range(40)})
    step = steps.Lags()
    lagged = step.fit_transform(frame.drop(index=[5, 20, 21]))
    assert step.learned_["frequency"].to_list() == [name]
    assert lagged.index[lagged["n_lag_1"] != lagged["n"] - 1].tolist() == [0, 6, 22]


def test_new_rows_look_only_into_what_fit_saw():
    frame = kiosks(2, 30)
    step = steps.Lags([], entity="kiosk", target=True).fit(frame.drop("sales"), frame["sales"])
    new = pl.DataFrame(
        {"date": [*days(32)[-2:], days(31)[-1], None], "kiosk": ["K1", "K1", "X", "K1"]}
    )
    expected = [frame["sales"][-1], None, None, None]
    assert step.transform(new)["target_lag_1"].to_list() == expected
    (op,) = step.plan_.ops
    assert [op.apply_one(row, Context())[0] for row in new.rows()] == expected


def test_a_saved_plan_gives_the_same_lags(tmp_path):
    frame = kiosks(2, 30)
    step = steps.Lags(entity="kiosk", windows=5).fit(frame)
    (tmp_path / "plan").write_bytes(pack(step.plan_))
    (op,) = unpack(tmp_path / "plan").ops
    made = op.apply([frame["date"], frame["kiosk"]], Context())
    np.testing.assert_array_equal(made, step.transform(frame).select(op.outputs).to_numpy())


def test_a_lag_inside_the_horizon_is_refused():
    with pytest.raises(InputError, match="a lag of 1 is not yet known 7 periods ahead"):
        steps.Lags(entity="kiosk", lags=[1, 7], horizon=7).fit(kiosks())
