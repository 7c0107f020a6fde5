"""What a parser strips or cannot read stays in the table, and evidence decides what cells are."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from columns import column_file, write_csv

import tabmill

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

AMOUNTS = [f"{value:.2f}" for value in np.random.default_rng(0).uniform(5, 900, 80)]
MARCH = [f"2023-03-{day:02}" for day in range(1, 29)]


def read(folder, cells, name="x", separator=","):
    return tabmill.read(column_file(folder, cells, name, separator)).drop("other")


@pytest.mark.parametrize(
    ("cells", "rest"),
    [
        (["50.90 CR", "50.90", "50.90 DR"], AMOUNTS),
        (["<0.5", "0.5", ">0.5", "~0.5"], AMOUNTS),
        (["ask", "refused", ""], AMOUNTS),
        (["5 kg", "5 lb", "5"], AMOUNTS),
        (["inf", "-inf", ""], AMOUNTS),
        (["pending", "never", "9999-12-31 00:00", ""], MARCH * 2),
        (["abandoned", "no answer", ""], [f"{hour}h {hour + 9}m" for hour in range(40)]),
    ],
)
def test_cells_that_say_different_things_read_differently(cells, rest, tmp_path):
    table = read(tmp_path, cells * 3 + rest)
    assert table["x"].dtype != pl.String
    assert len(set(table.head(len(cells)).rows())) >= len(cells) - ("never" in cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["2.1", "2.10", "2.2", "2.9", "3.0", "3.11"] * 8,
        ["250.1", "038.9", "401.9", "428"] * 8,
        ["12E3", "1E5", "4E2", "40E1", "7E1", "2E4"] * 8,
        [str(200 + 7 * n % 600) for n in range(900)] + [f"V{10 + n % 40}" for n in range(60)],
        ["a0B5e00000XyZab", "a0B5e00000XyZaB", "a0B5e00000Xyzab", "a0B5e00000kLmNo"] * 10,
        ["M", "F", "Missing"] * 10,
    ],
)
def test_codes_keep_their_spelling(cells, tmp_path):
    assert read(tmp_path, cells)["x"].to_list() == cells


@pytest.mark.parametrize(
    "words", [["Weighed separately"] * 30 + [f"See note {n}" for n in range(50)], ["mq"] * 110]
)
def test_a_column_that_is_partly_words_is_a_number(words, tmp_path):
    table = read(tmp_path, AMOUNTS + words)
    assert table["x"].drop_nulls().to_list() == list(map(float, AMOUNTS))
    assert table["x_text"].drop_nulls().to_list() == words


@pytest.mark.parametrize(
    ("cells", "rest", "numbers"),
    [
        (["1.5m", "800k"], [f"{n}k" for n in range(100, 900, 30)], [1.5e6, 8e5]),
        (['="12.5"'], [f'="{amount}"' for amount in AMOUNTS], [12.5]),
        (["2h 30m", "19h", "45m"], [f"{n}h {n + 5}m" for n in range(40)], [2.5, 19, 0.75]),
        (["1 days 01:30:00"], [f"0 days 02:{n:02}:00" for n in range(40)], [25.5]),
        (["30:00", "1:00:00"], [f"{n:02}:{n + 7:02}" for n in range(2, 50)], [0.5, 1]),
        (["98", "99"] * 5, list("12345") * 16, [None] * 10),
        (["-500"] * 6, [str(37 * n) for n in range(240)], [-500] * 6),
        (["-1"] * 8, ["1", "2"] * 40, [-1] * 8),
        (["-10"] * 12, ["0"] * 50 + ["5"] * 12, [-10] * 12),
    ],
)
def test_numbers(cells, rest, numbers, tmp_path):
    assert read(tmp_path, cells + rest)["x"].to_list()[: len(cells)] == numbers


FIRSTS = [f"01/{month:02}/{year}" for year in (2022, 2023) for month in range(1, 13)]
MONTHS = [f"{month:02}.{year}" for year in (2019, 2020) for month in range(1, 13)]


@pytest.mark.parametrize(
    ("name", "cells", "second"),
    [
        ("x", FIRSTS * 2, dt.date(2022, 2, 1)),
        ("x", MONTHS * 2, dt.date(2019, 2, 1)),
        ("x", ["2021-Q1", "2021Q2", "Q3 2021", "q4-2021"] * 3, dt.date(2021, 4, 1)),
        ("x", [f"201502{day:02}120000" for day in range(1, 29)], dt.datetime(2015, 2, 2, 12)),
        ("born", [f"07/19/{year}" for year in range(37, 99)], dt.date(1938, 7, 19)),
        ("x", ["1900-01-01", "1753-01-01"] * 5 + MARCH, None),
    ],
)
def test_dates(name, cells, second, tmp_path):
    assert read(tmp_path, cells, name, ";")[name][1] == second


def test_days_without_a_year_are_not_spread_over_decades(tmp_path):
    cells = [f"{month}-{day:02}" for month in ("Mar", "Apr") for day in range(1, 31)]
    assert read(tmp_path, cells)["x"].to_list() == cells


def test_an_epoch_agrees_with_a_column_of_years(tmp_path):
    dates = [dt.date(2000, 6, 1) + dt.timedelta(days) for days in range(0, 900, 9)]
    columns = {
        "start_date": [(date - dt.date(1960, 1, 1)).days for date in dates],
        "start_year": [date.year for date in dates],
    }
    assert tabmill.read(write_csv(tmp_path / "t.csv", columns))["start_date"].to_list() == dates


def test_milliseconds_near_1970_have_the_unit_of_their_column(tmp_path):
    dates = [dt.date(1969, 6, 1) + dt.timedelta(days) for days in range(0, 12_000, 100)]
    cells = [(date - dt.date(1970, 1, 1)).days * 86_400_000 for date in dates]
    assert read(tmp_path, cells, "start_date")["start_date"].to_list() == dates
