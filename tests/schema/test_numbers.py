import numpy as np
import openpyxl
import polars as pl
import pytest
from columns import cleaned_column, column_file, read_column

import tabmill
from tabmill.schema.clean import clean
from tabmill.tables.load import load_cells

AGES = [str(age) for age in range(20, 60)] * 3


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200", "900", "(45.00)", "-$3.50", "$-4"], [1200, 900, -45, -3.5, -4]),
        (["$ (1,000.25)", "($7)", "USD 12", "5 $"], [-1000.25, -7, 12, 5]),
        (["$ -", "$ 1,200.00"], [0, 1200]),
        (["12%", "7.5 %", "30"], [12, 7.5, 30]),
        (["12%", "0.25", "0.5"], [0.12, 0.25, 0.5]),
        (["4,25,000", "80,000", "Rs. 1,20,00,000/-"], [425000, 80000, 12000000]),
        (["45,000 kms", "40 km", "1,00,000 KMS"], [45000, 40, 100000]),
        (["1 234,5", "2\xa0000", "3\u202f000,25", "7"], [1234.5, 2000, 3000.25, 7]),
        (["1'234.5", "12’000"], [1234.5, 12000]),
        (["1.234.567", "1.250", "3,5 €"], [1234567, 1250, 3.5]),
        (["0,417", "0.417"], [0.417, 0.417]),
        (["0,417", "0.417", "1,250", "1.250"], [0.417, 0.417, 1.25, 1.25]),
        (["45-", "−3", "–2.5", "+6", "-.3"], [-45, -3, -2.5, 6, -0.3]),
        (["１２３", "４.５", " 7 "], [123, 4.5, 7]),
        (["1e3", "2,5E-2", "1.5E+3"], [1000, 0.025, 1500]),
        (["$1.2M", "$300k", "$2 billion", "$5"], [1.2e6, 3e5, 2e9, 5]),
        (["50 m²", "72.5 m2"], [50, 72.5]),
        (["4", "NA", "6"], [4, None, 6]),
        (["4", "None", "#DIV/0!", "?", "-", " ", "null", "6"], [4, *[None] * 6, 6]),
        (["2", "inf", "5", "-Infinity", "1e999"], [2, None, 5, None, None]),
        (["4", "2.5", "late"], [4, 2.5, None]),
        (["1", "0", "yes", "No", "1"], [1, 0, 1, 0, 1]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, numbers):
    assert read_column(tmp_path, cells) == numbers


def test_a_late_decimal_is_kept(tmp_path):
    numbers = read_column(tmp_path, ["3"] * 150 + ["3.5"])
    assert (len(numbers), sum(numbers)) == (151, 453.5)


def test_a_late_word_in_a_sheet_is_reported_with_its_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [["amount", "shop"], *[[5, "a"]] * 1200, ["pending", "a"]]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    (repair,) = clean(load_cells(tmp_path / "book.xlsx")).repairs
    assert (repair.kind, repair.count) == ("unreadable", 1)
    assert repair.examples == ('row 1202: "pending" → missing',)


def test_a_semicolon_file_groups_with_points(tmp_path):
    assert read_column(tmp_path, ["1.250", "2.500,75"], separator=";") == [1250, 2500.75]


@pytest.mark.parametrize(
    ("first", "later", "numbers"),
    [
        (["12%", "7.5%"], ["0.25", "30", "0.5%"], [25, 30, 0.5]),
        (["0.12", "0.075"], ["25%"], [0.25]),
        (["1,5", "2,25"], ["1.125"], [1.125]),
        (["150,5", "920,25"], ["1.125"], [1125]),
    ],
)
def test_later_cells_are_read_on_the_first_ones_scale(first, later, numbers):
    plan = clean(load_cells({"x": first})).reading
    assert clean(load_cells({"x": later}), like=plan).table["x"].to_list() == numbers


def test_one_slip_does_not_turn_decimals_into_thousands(tmp_path):
    cells = [f"{1 + step / 8:.3f}" for step in range(60)] + ["2,5"]
    assert read_column(tmp_path, cells)[:2] == [1, 1.125]


def test_an_ambiguous_comma_gets_a_notice_that_names_the_cure(tmp_path):
    path = column_file(tmp_path, ["1,200", "3,450"], "load")
    with pytest.warns(tabmill.TabmillWarning, match='read as 1200.*"load": {"format": ","}'):
        assert tabmill.read(path)["load"].to_list() == [1200, 3450]
    assert read_column(tmp_path, ["1,200", "3,450"], format=",") == [1.2, 3.45]


def test_mixed_units_become_a_column_under_a_free_name():
    table = tabmill.read(pl.DataFrame({"w": ["5 kg", "5 lb", "7 lbs", "2"], "w_unit": ["a"] * 4}))
    assert table["w"].to_list() == [5, 5, 7, 2]
    assert table["w_unit_2"].to_list() == ["kg", "lb", "lb", None]
    assert table["w_unit"].to_list() == ["a"] * 4


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "X"] * 10,
        ["0", "1", "2", "0", "1", "3+"] * 10,
        ["1Story", "2Story", "1.5Fin", "1Story", "SLvl"] * 10,
        ["2G", "3G", "4G", "5G"] * 10,
        ["1st", "2nd", "3rd", "4th"] * 10,
        ["18-29", "30-44", "45-60"] * 10,
        ["< 1 year", "2 years", "3 years", "10+ years"] * 10,
        [f"{row}{seat}" for row in range(1, 20) for seat in "ACDF"] * 3,
    ],
)
def test_labels_that_start_with_digits_stay_as_typed(tmp_path, cells):
    assert read_column(tmp_path, cells) == cells


@pytest.mark.parametrize(("code", "flag"), [("999", "x_was_999"), ("-200", "x_was_minus_200")])
def test_a_sentinel_becomes_missing_and_a_flag(tmp_path, code, flag):
    cleaned = cleaned_column(tmp_path, [code] * 10 + AGES)
    assert cleaned.table["x"].to_list() == [None] * 10 + list(map(float, AGES))
    assert cleaned.table[flag].to_list() == [True] * 10 + [False] * len(AGES)
    assert [(repair.kind, repair.count) for repair in cleaned.repairs] == [("sentinel", 10)]


def test_sentinels_at_both_ends(tmp_path):
    cleaned = cleaned_column(tmp_path, ["-99", "9999"] * 5 + AGES)
    assert list(cleaned.table)[:3] == ["x", "x_was_minus_99", "x_was_9999"]
    assert cleaned.table["x"].null_count() == 10


@pytest.mark.parametrize(
    "numbers",
    [
        [0] * 50 + list(range(1950, 2000)),
        [-1, 0, 1] * 20,
        [-2, -1, 0, 1, 2, 3, 4] * 20,
        [999] * 10 + list(range(0, 990, 7)),
        [199, 249, 299, 999] * 10,
        [-1] * 10 + list(range(30)) * 2,
    ],
)
def test_other_spikes_are_values(tmp_path, numbers):
    assert read_column(tmp_path, numbers) == numbers


def test_the_users_markers_replace_the_usual_ones(tmp_path):
    cells = ["999"] * 10 + AGES
    assert read_column(tmp_path, cells, missing=[])[0] == 999
    assert read_column(tmp_path, [*cells, "gone"], missing=[20, "Gone"])[9:12] == [999, None, 21]


def test_every_changed_cell_is_counted(tmp_path):
    cleaned = cleaned_column(tmp_path, ["$1,200", "$1,200", " ", "n/a", *AGES, "old"])
    assert sorted((repair.kind, repair.count) for repair in cleaned.repairs) == [
        ("missing", 1),
        ("missing", 1),
        ("number", 2),
        ("unreadable", 1),
    ]
    assert ('row 2: "$1,200" → 1200',) in [repair.examples for repair in cleaned.repairs]


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_many_distinct_amounts_come_back_exactly(marks):
    rng = np.random.default_rng(0)
    amounts = (rng.normal(size=25_000) * 10.0 ** rng.integers(0, 11, 25_000)).round(2)
    written = [f"{amount:,.2f} €".translate(str.maketrans(",.", marks)) for amount in amounts]
    assert tabmill.read(pl.DataFrame({"x": written}))["x"].to_list() == amounts.tolist()


def test_typed_numbers_are_not_copied():
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=1000)})
    assert np.shares_memory(clean(load_cells(frame)).table["x"].to_numpy(), frame["x"].to_numpy())


def test_references_of_which_over_a_fifth_are_no_numbers_stay_as_typed(tmp_path):
    cells = [
        f"{chr(65 + at % 23)}/{chr(65 + at % 7)} {at}" if at % 9 < 2 else str(1_000 + 37 * at)
        for at in range(180)
    ]
    assert read_column(tmp_path, cells) == cells
