import json
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tabmill
from tabmill.core.errors import InputError
from tabmill.schema.clean import clean
from tabmill.tables.load import load_cells


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        ([1, None, 123456789012345], None),
        ([0.1234567890123456, 1e-12, 3.0], None),
        ([True, None, False], None),
        ([date(2021, 4, 3), None, date(1999, 1, 2)], None),
        ([datetime(2021, 4, 3, 9, 30), datetime(2021, 4, 4), None], None),
        (["007", "NA", " x "], None),
        (["9007199254740993", "9007199254740992", "2.5"], None),
        ([time(18, 0), time(0, 0), None], ["18:00:00", "00:00:00", None]),
        ([1.0000000001, "late", True], ["1.0000000001", "late", "true"]),
        ([date(2021, 4, 3), "soon", 5], ["2021-04-03", "soon", "5"]),
        ([4, "#DIV/0!", 6], [4, None, 6]),
    ],
)
def test_cells_of_a_workbook_survive(tmp_path, cells, wanted):
    rows = [("key", "cell"), *zip([7, 8, 9], cells, strict=True)]
    frame = load_cells(workbook(tmp_path / "book.xlsx", data=rows)).frame
    assert frame["cell"].to_list() == (wanted or cells)


def test_a_late_text_cell_is_reported_with_its_row(tmp_path):
    rows = [["Title"], [], [None, "n", "size"], *([None, n, 5] for n in range(1200))]
    path = workbook(tmp_path / "book.xlsx", data=[*rows, [None, 1200, "pending"]])
    [repair] = clean(load_cells(path), {}).repairs
    assert (repair.kind, repair.count) == ("unreadable", 1)
    assert repair.examples[0].replace(",", "").startswith('row 1204: "pending"')


def test_the_sheet_that_holds_the_table_is_found(tmp_path):
    path = workbook(
        tmp_path / "book.xlsx",
        Notes=[["Read me first"]],
        Blank=[],
        Loans=[["a", "risk"], *[[n, n % 2] for n in range(9)]],
        Shops=[["c", "d"], *[[n, n] for n in range(12)]],
    )
    cells = load_cells(path)
    assert cells.frame.columns == ["a", "risk"]
    assert '"Shops"' in cells.notices[0].message
    for options in ({"sheet": "shops"}, {"sheet": 4}, {"sheet": "4"}, {"expected": ["d"]}):
        cells = load_cells(path, **options)
        assert (cells.frame.columns, cells.notices) == (["c", "d"], ())
    with pytest.raises(InputError, match='Closest: "Loans"'):
        load_cells(path, sheet="Loan")
    with pytest.raises(InputError, match="is empty"):
        load_cells(path, sheet="Blank")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.json"])
def test_a_cut_off_file_is_refused(tmp_path, name):
    path, frame = tmp_path / name, pd.DataFrame({"a": range(50)})
    {".xlsx": frame.to_excel, ".parquet": frame.to_parquet, ".json": frame.to_json}[path.suffix](
        path
    )
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut off"):
        tabmill.read(path)


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "lines"])
def test_json_as_pandas_saves_it(tmp_path, orient):
    frame, path = pd.DataFrame({"a": [1.5, None], "b": ["x", "é"]}), tmp_path / "t.json"
    frame.to_json(path, orient=orient.replace("lines", "records"), lines=orient == "lines")
    assert load_cells(path).frame["a", "b"].rows() == [(1.5, "x"), (None, "é")]


def test_records_of_mixed_types_lose_nothing():
    records = [
        {"id": 2**70 + 1, "size": 4, "tags": ["a", "b"], "near": 2**53 + 1},
        {"id": 2**70, "size": "late", "tags": [], "near": 0.5, "extra": float("nan")},
        {"size": 2.5, "extra": True},
    ]
    wanted = {
        "id": [str(2**70 + 1), str(2**70), None],
        "size": ["4", "late", "2.5"],
        "tags": ["a|b", None, None],
        "near": [str(2**53 + 1), "0.5", None],
        "extra": [None, None, True],
    }
    for source in (records, json.dumps(records).encode()):
        assert load_cells(source).frame.to_dict(as_series=False) == wanted


@pytest.mark.parametrize(
    ("value", "dtypes"),
    [
        ("x", [object, "str", "string[python]", "category", pd.ArrowDtype(pa.string())]),
        (3, [object, float, "Int64", "Float32", "category", "int64[pyarrow]"]),
        (True, [object, "boolean", "bool[pyarrow]"]),
        (datetime(2021, 4, 3, 9), [object, "datetime64[s]", "datetime64[ns]"]),
    ],
)
def test_every_kind_of_missing_in_pandas_is_null(value, dtypes):
    for dtype in dtypes:
        gaps = [None, np.nan, pd.NA, pd.NaT] if dtype is object else [None]
        cells = load_cells(pd.DataFrame({0: pd.Series([value, *gaps], dtype=dtype)}))
        assert cells.frame["0"].to_list() == [value] + [None] * len(gaps), dtype
        assert cells.from_pandas


def test_time_zones_keep_the_hour_on_the_clock():
    stamps = pd.DataFrame({"at": pd.to_datetime(["2022-07-10 09:00", None])})["at"].dt
    assert load_cells({"at": stamps.tz_localize("Europe/Paris")}).frame["at"][0].hour == 9
    assert (
        load_cells({"at": stamps.tz_localize("+02:00")}).frame["at"][0]
        == "2022-07-10 09:00:00+02:00"
    )


def test_polars_and_parquet_columns_become_plain(tmp_path):
    frame = pl.DataFrame(
        {
            " x ": [float("nan"), 1.5],
            "*": pl.Series(["a", None], dtype=pl.Categorical),
            "tags": [["a", "b"], None],
            "price": [Decimal("1.250"), None],
        }
    )
    frame.write_parquet(tmp_path / "t[1].parquet")
    for source in (frame, frame.lazy(), tmp_path / "t[1].parquet"):
        assert load_cells(source).frame.to_dicts() == [
            {"x": None, "*": "a", "tags": "a|b", "price": 1.25},
            {"x": 1.5, "*": None, "tags": None, "price": None},
        ]


def test_arrays_and_dicts_of_lists_keep_a_row_of_nulls():
    wanted = {"x0": [1.0, None], "x1": [2.0, None]}
    for source in (np.array([[1, 2], [np.nan, np.nan]]), wanted):
        assert load_cells(source).frame.to_dict(as_series=False) == wanted


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros(3), "1 dimension"),
        ({"a": [1, 2], "b": [1]}, '"b" .* 1 cell'),
        ({"a": 1}, "put it in a list"),
        ([{"a": 1}, 5], "Record 2"),
        ([{"a": "\ud83d"}], "not valid text"),
        ([{"a": "x" * 1_000_001}], 'Row 1 of "a" .* limit'),
    ],
)
def test_what_is_no_table_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        tabmill.read(source)
