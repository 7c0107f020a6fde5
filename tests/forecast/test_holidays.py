from datetime import date, timedelta

import holidays
import numpy as np
import polars as pl
import pytest

import tabmill

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")


def forecaster(region, last):
    days = pl.date_range(last - timedelta(399), last, eager=True)
    sales = 50 + np.random.default_rng(2).normal(size=len(days))
    history = pl.DataFrame({"day": days, "sales": sales})
    options = {"time": "day", "horizon": 6, "holidays": region, "learners": "linear"}
    return tabmill.train(history, target="sales", **options)


@pytest.mark.parametrize("region", ["DE-Augsburg", "de_augsburg"])
def test_a_region_with_a_long_name_is_accepted(region):
    table = forecaster(region, date(2022, 12, 28)).predict_table()
    assert table["notes"].null_count() == 6


@pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")
def test_days_past_the_calendars_end_get_a_note():
    year = holidays.country_holidays("LK").end_year
    model = forecaster("LK", date(year, 12, 28))
    notes = model.predict_table()["notes"].to_list()
    assert notes[:3] == [None] * 3
    assert all(f"incomplete from {year + 1}" in note for note in notes[3:])
    assert model.predict_one({"day": date(year + 1, 1, 1)})["notes"] == [notes[3]]
