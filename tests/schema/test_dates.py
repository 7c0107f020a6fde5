from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from columns import column_file, read_column

import tabmill

APRIL_3 = date(2021, 4, 3)


def test_layouts_mix_in_one_column(tmp_path):
    days = read_column(tmp_path, ["2021-04-03", "04/25/2021", "04-03-2021"])
    assert days == [APRIL_3, date(2021, 4, 25), APRIL_3]


@pytest.mark.parametrize(
    "text",
    [
        *("3 Apr 2021", "April 3rd, 2021", "03-APR-21", "03Apr2021", "Sat, 3 April 2021"),
        *("2021/4/3", "2021.04.03", " 2021-04-03 ", "2021-04-03 00:00:00", "20210403T000000"),
        *("2021年4月3日", "3\xa0Apr\xa02021", "2021-04-03T00:00:00.000Z"),
    ],
)
def test_unambiguous_layouts(tmp_path, text):
    assert read_column(tmp_path, [text, text, "NA"]) == [APRIL_3, APRIL_3, None]


def test_one_late_day_settles_the_order_for_the_column(tmp_path):
    assert read_column(tmp_path, ["03/04/2021"] * 500 + ["25/04/2021"])[0] == APRIL_3
    assert read_column(tmp_path, ["03.04.21", "25.04.68"]) == [APRIL_3, date(1968, 4, 25)]


def test_each_separator_may_have_its_own_order(tmp_path):
    cells = ["03/04/2021", "04-03-2021", "25/04/2021", "04-25-2021"]
    assert read_column(tmp_path, cells)[:2] == [APRIL_3, APRIL_3]


def test_an_unsettled_order_gets_a_notice_that_names_the_cure(tmp_path):
    cells = ["03/04/2021", "05/06/2021"]
    with pytest.warns(tabmill.TabmillWarning, match='month first.*"format": "%d/%m/%Y"'):
        assert tabmill.read(column_file(tmp_path, cells))["x"][0] == date(2021, 3, 4)
    assert read_column(tmp_path, cells, format="%d/%m/%Y")[0] == APRIL_3


def test_two_digit_years_may_come_first(tmp_path):
    path = column_file(tmp_path, [f"21-04-{day:02d}" for day in range(3, 28)])
    with pytest.warns(tabmill.TabmillWarning, match="read year first"):
        assert tabmill.read(path)["x"][0] == APRIL_3


def test_a_date_that_means_never_is_missing_however_common(tmp_path):
    cells = ["9999-12-31", "0000-00-00", "12/31/9999", "2021-04-03"]
    assert read_column(tmp_path, cells) == [None, None, None, APRIL_3]


def test_offsets_are_kept_beside_the_instant(tmp_path):
    path = column_file(tmp_path, ["2022-01-10T09:00+01:00", "2022-07-10T09:00+02:00"])
    table = tabmill.read(path)
    assert table["x"].to_list() == [datetime(2022, 1, 10, 8), datetime(2022, 7, 10, 7)]
    assert table["x_utc_offset"].to_list() == [60, 120]
    local = pl.Series([datetime(2022, 1, 10, 9), datetime(2022, 7, 10, 9)])
    zoned = pl.DataFrame({"x": local.dt.replace_time_zone("Europe/Paris")})
    assert tabmill.read(zoned).equals(table.drop("other"))


def test_an_impossible_date_is_missing(tmp_path):
    cells = ["2021-04-03"] * 20 + ["2021-02-30", "0000-00-00", "soon", "2021-04-03 25:00"]
    assert read_column(tmp_path, cells) == [APRIL_3] * 20 + [None] * 4


@pytest.mark.parametrize("number", ["44289", "20210403", "1617408000", "1617408000000"])
def test_numbers_are_dates_only_where_that_is_known(tmp_path, number):
    assert read_column(tmp_path, [number] * 3, "start_date") == [APRIL_3] * 3
    assert read_column(tmp_path, [number] * 3, kind="date") == [APRIL_3] * 3
    assert read_column(tmp_path, [number] * 3, "paid_to_date") == [int(number)] * 3


def test_days_that_a_spreadsheet_counted_are_dates_among_dates_of_their_period(tmp_path):
    days = [date(2024, 1, 1) + timedelta(3 * step) for step in range(120)]
    counted = [str((day - date(1899, 12, 30)).days) for day in days]
    cells = [f"{day:%d/%m/%Y}" if at % 6 == 0 else counted[at] for at, day in enumerate(days)]
    assert read_column(tmp_path, cells, "applied") == days
    pay = [cell if "/" in cell else str(30_000 + 251 * at) for at, cell in enumerate(cells)]
    assert read_column(tmp_path, pay, "applied")[1] == 30_251


def test_a_column_that_proves_both_orders_says_so(tmp_path):
    cells = [f"{day}/03/2021" for day in range(1, 29)] + [f"04/{day}/2021" for day in (20, 21, 22)]
    with pytest.warns(tabmill.TabmillWarning, match="ambiguous, and its dates were read day first"):
        tabmill.read(column_file(tmp_path, cells))


def test_times_of_day_become_hours(tmp_path):
    assert read_column(tmp_path, ["18.00.00", "09.30.00", "00.00.00"]) == [18, 9.5, 0]
    assert read_column(tmp_path, ["6:30 PM", "12:15 am", "7 am", "23:45"]) == [18.5, 0.25, 7, 23.75]
    typed = {"a": [time(18, 30)], "b": [timedelta(minutes=90)], "c": [datetime(1899, 12, 31, 6)]}
    assert tabmill.read(pl.DataFrame(typed)).row(0) == (18.5, 1.5, 6)


def test_versions_are_no_dates(tmp_path):
    cells = ["1.2.10", "2.1.11", "1.10.12"] * 3
    assert read_column(tmp_path, cells) == cells


@pytest.mark.parametrize(
    "layout",
    ["%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%m/%d/%y %H:%M:%S"],
)
def test_many_distinct_moments_agree_with_strptime(layout):
    steps = np.random.default_rng(0).integers(0, 50 * 365 * 86_400 * 10**6, 3_000).tolist()
    written = [(datetime(1975, 1, 1) + timedelta(microseconds=n)).strftime(layout) for n in steps]
    expected = [datetime.strptime(text, layout) for text in written]
    assert tabmill.read(pl.DataFrame({"x": written}))["x"].to_list() == expected
