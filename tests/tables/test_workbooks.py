import io
import zipfile
from datetime import date, time, timedelta

import openpyxl
import pytest
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from tabmill.core.errors import InputError
from tabmill.tables.load import load_cells

ROWS = [["site", "load"], *([f"s{n % 3}", 5 + n % 4] for n in range(9))]


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book, old=b"", new=b""):
    first, second = io.BytesIO(), io.BytesIO()
    book.save(first)
    with zipfile.ZipFile(first) as source, zipfile.ZipFile(second, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return second.getvalue()


def test_merged_cells_fill_their_rows_but_not_other_columns():
    rows = [["Depots"], ["depot", "van", "note", "km"], ["Ely", "a", "sold", None]]
    rows += [[None, "b", None, 7], [], [None, "c", None, 4], ["Rye", "d", "new", 9], [None, "e"]]
    book = book_of([[None, *row] for row in rows])
    for cells in ("B1:E1", "B3:B6", "D3:E3"):
        book.active.merge_cells(cells)
    frame = load_cells(saved(book)).frame
    assert frame["depot"].to_list() == ["Ely", "Ely", "Ely", "Rye", None]
    assert frame["km"].to_list() == [None, 7, 4, 9, None]


def test_subtotals_inside_merged_cells():
    rows = [["depot", "van", "km"], ["Ely", "a", 70.5], [None, "b", 41.2], [None, None, 111.7]]
    book = book_of([*rows, ["Rye", "c", 18.9], [None, "d", 55.4], [None, None, 74.3]])
    book.active.merge_cells("A2:A4")
    book.active.merge_cells("A5:A7")
    frame = load_cells(saved(book)).frame
    assert frame["depot", "van"].rows() == [("Ely", "a"), ("Ely", "b"), ("Rye", "c"), ("Rye", "d")]


@pytest.mark.parametrize("mac", [False, True])
@pytest.mark.parametrize("hours", [[0.5, 24, 1500.25, -2], [48, 72, 24, 120]])
def test_durations_times_and_early_dates(hours, mac):
    rows = [[timedelta(hours=h), time(6, 15), date(1905, 3, 2)] for h in hours]
    book = book_of([[None, *row] for row in [["spent", "at", "built"], *rows]])
    if mac:
        book.epoch = CALENDAR_MAC_1904
    assert load_cells(saved(book)).frame.rows() == [(row[0], "06:15:00", row[2]) for row in rows]


def test_a_total_of_durations():
    spent = [timedelta(minutes=minutes) for minutes in (455, 512, 431, 498, 377)]
    rows = [
        ["who", "spent"],
        *zip("abcde", spent, strict=True),
        ["Viikko", sum(spent, timedelta())],
    ]
    assert load_cells(saved(book_of(rows))).frame["spent"].to_list() == spent


def test_a_formula_without_a_result_gets_a_notice():
    book = book_of([*ROWS, ["s1", "=B2*2"], ["s2", 8]])
    cells = load_cells(saved(book))
    assert cells.frame["load"].to_list()[-2:] == [None, 8]
    assert "1 formula, from cell B11" in cells.notices[0].message
    assert not load_cells(saved(book, b'<c r="B11">', b'<c r="B11" t="str">')).notices


@pytest.mark.parametrize("error", [b"#SPILL!", b"#CALC!", b"#GETTING_DATA"])
def test_newer_errors_are_empty_cells(error):
    frame = load_cells(saved(book_of([*ROWS, ["s1", "#REF!"]]), b"#REF!", error)).frame
    assert frame["load"].to_list() == [*(row[1] for row in ROWS[1:]), None]


@pytest.mark.parametrize("place", ["XFD1048576", "A900000", "XFD4", "B60", "K5", "K11", "H300"])
def test_a_stray_cell_is_left_out(place):
    book = book_of(ROWS)
    book.active[place] = "x"
    cells = load_cells(saved(book))
    assert [cells.frame.columns, *map(list, cells.frame.rows())] == ROWS
    assert "stray cell" in cells.notices[0].message


def test_a_used_range_past_the_limit_is_refused():
    book = book_of(ROWS)
    for row in range(900_000, 900_020):
        book.active.cell(row, 9_000, 1)
    with pytest.raises(InputError, match=r"900,019 rows and 9,000 columns.*100,000,000"):
        load_cells(saved(book))


def test_a_cell_past_the_limit_is_refused():
    with pytest.raises(InputError, match="1,000,000 characters"):
        load_cells(saved(book_of([*ROWS, ["long", 1]]), b">long<", b">" + b"x" * 1_000_001 + b"<"))


def test_merged_cells_of_the_older_format_fill_their_rows():
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("vans")
    for row, cells in enumerate([["van", "km"], ["a", 3], ["b", 7], ["c", 5], ["d", 9]], 1):
        for column, cell in enumerate(cells, 2):
            sheet.write(row, column, cell)
    sheet.write(1, 1, "depot")
    sheet.write_merge(2, 4, 1, 1, "Ely")
    sheet.write(5, 1, "Rye")
    book.save(content)
    assert load_cells(content.getvalue()).frame["depot"].to_list() == ["Ely", "Ely", "Ely", "Rye"]
