"""The input's columns come out of `predict` as they went in."""

# Fixtures are imported, and then named as arguments.
# ruff: noqa: F811

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from sizes import predict, sizes  # noqa: F401

import tabmill
from tabmill.tables.load import load_cells

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

LONG = Decimal("12345678901234567890.25")
RICH = pl.DataFrame(
    {
        "size": pl.Series([Decimal("1.50"), Decimal("19.00")], dtype=pl.Decimal(6, 2)),
        "key": pl.Series([LONG, None], dtype=pl.Decimal(30, 2)),
        "^tags$": [["a|b", "c"], []],
        "place": [{"floor": 1, "doors": [1.5]}, None],
        "at": pl.Series([datetime(2022, 7, 1, 12), None]).dt.replace_time_zone("Asia/Tokyo"),
        "grade": pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])),
        "ratio": [float("nan"), None],
        "blob": [b"\xff\0", b""],
    }
)


def cells_of(path):
    return list(openpyxl.load_workbook(path).active.iter_cols(min_row=2, values_only=True))


def test_parquet_keeps_every_type_from_a_file_or_a_folder(predict, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("1", "2"):
        RICH.write_parquet(tmp_path / "in" / f"{name}.parquet")
    for source, expected in (("in/1.parquet", RICH), ("in", pl.concat([RICH, RICH]))):
        assert predict(tmp_path / source, "-o", tmp_path / "out.parquet") == 0
        assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet")[:, : RICH.width], expected)
        assert_frame_equal(
            predict.model.predict_table(tmp_path / source)[:, : RICH.width], expected
        )


def test_a_uuid_stays_one_in_parquet_and_is_spelled_out_elsewhere(predict, tmp_path):
    key = UUID(int=2**100 + 7)
    keys = pa.array([key.bytes, None], pa.uuid())
    table = pa.table({"size": [1, 19], "key": keys, "blob": [key.bytes, b""]})
    pq.write_table(table, source := tmp_path / "in.parquet", store_schema=False)
    for name in ("out.parquet", "out.csv"):
        assert predict(source, "-o", tmp_path / name) == 0
    assert pq.ParquetFile(tmp_path / "out.parquet").schema.column(1).logical_type.type == "UUID"
    assert (
        pq.read_table(tmp_path / "out.parquet").select([0, 1, 2]).to_pylist() == table.to_pylist()
    )
    assert pl.read_csv(tmp_path / "out.csv")["key"].to_list() == [str(key), None]


def test_frames_and_records_keep_their_types(predict):
    assert_frame_equal(predict.model.predict_table(RICH)[:, : RICH.width], RICH)
    at = datetime(2022, 7, 1, 12, tzinfo=UTC)
    records = [
        {"size": 1, "key": LONG, "tags": ["a"], "at": at},
        {"size": 2, "key": None, "tags": [], "at": None},
    ]
    for source in (records, pd.DataFrame(records)):
        assert predict.model.predict_table(source)[:, :4].to_dicts() == records


def test_a_decimal_keeps_its_digits_as_text_or_as_a_number(predict, tmp_path):
    RICH.write_parquet(source := tmp_path / "in.parquet")
    for name in ("out.csv", "out.xlsx"):
        assert predict(source, "-o", tmp_path / name) == 0
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith(f"1.50,{LONG},")
    assert cells_of(tmp_path / "out.xlsx")[:2] == [(1.5, 19), (str(LONG), None)]


def test_sqlite_keeps_digits_offsets_and_nesting(predict, tmp_path):
    RICH.write_parquet(source := tmp_path / "in.parquet")
    assert predict(source, "-o", f"sqlite:///{tmp_path}/t.db", "--output-table", "t") == 0
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
        row = connection.execute("SELECT * FROM t").fetchone()
    moment, nested = "2022-07-01 12:00:00.000000+09:00", '{"floor": 1, "doors": [1.5]}'
    assert row[:8] == (1.5, str(LONG), '["a|b", "c"]', nested, moment, "b", None, b"\xff\0")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["12.50", "-3", "n/a"], (12.5, -3, "n/a")),
        (["0.30000000000000004", "1e-05", ""], (0.1 + 0.2, 1e-5, None)),
        (["1,200.5", "3", "4"], (1200.5, 3, 4)),
        (["1.200", "3,5", "4"], (1200, 3.5, 4)),
        (["0731", "1200", "5"], None),
        (["4111111111111111", "1", "2"], None),
        (["+4420", "1", "2"], None),
        (["2.1", "2.10", "3"], None),
        (["12E3", "=1+1", "x"], None),
        (["1,200", "3", "4"], None),
    ],
    ids=str,
)
def test_a_csv_gives_a_workbook_numbers_where_nothing_is_lost(predict, tmp_path, typed, expected):
    pl.DataFrame({"size": [1, 2, 3], "other": typed}).write_csv(source := tmp_path / "in.csv")
    assert predict(source, "-o", tmp_path / "out.xlsx") == 0
    assert cells_of(tmp_path / "out.xlsx")[:2] == [(1, 2, 3), expected or tuple(typed)]


def test_typed_text_stays_text_in_a_workbook(predict, tmp_path):
    pl.DataFrame({"size": [1], "code": ["12"]}).write_parquet(source := tmp_path / "in.parquet")
    assert predict(source, "-o", tmp_path / "out.xlsx") == 0
    assert cells_of(tmp_path / "out.xlsx")[1] == ("12",)


@pytest.mark.parametrize("name", ["=size", "-size", "@size"])
def test_our_text_is_no_formula_and_the_users_is_untouched(name):
    model = tabmill.train(sizes(name), target="y", learners="linear")
    table = model.predict_table({name: ["19", "=big"]}, reasons=1)
    assert table.to_series().to_list() == ["19", "=big"]
    assert table["reason_1"][0].startswith(f"'{name} = 19")
    assert table["notes"][1].startswith(f"'{name}: ")


def test_parquet_types_that_polars_only_carries_are_read_and_kept(predict, tmp_path, capfd):
    months = pd.DataFrame({"month": pd.PeriodIndex(["2023-11", None], freq="M")})
    moments = [datetime(2023, 1, 1, 20, tzinfo=UTC), None]
    table = pa.table(
        {
            "size": [1, 2],
            "month": pa.Table.from_pandas(months)["month"],
            "doc": pa.array(['{"a": 1}', None], pa.json_()),
            "at": pa.array(moments, pa.timestamp("us", "-03:30")),
        }
    )
    pq.write_table(table, source := tmp_path / "in.parquet")
    assert load_cells(source).frame.row(0) == (
        1,
        "2023-11",
        '{"a": 1}',
        "2023-01-01 16:30:00-03:30",
    )
    assert tabmill.read(source).height == 2
    for name in ("out.parquet", "out.csv", "out.xlsx"):
        assert predict(source, "-o", tmp_path / name) == 0
    assert predict(source, "-o", f"sqlite:///{tmp_path}/t.db", "--output-table", "t") == 0
    written = pq.read_table(tmp_path / "out.parquet")
    assert all(written[name].equals(table[name]) for name in ("month", "at"))
    assert written["doc"].to_pylist() == ['{"a": 1}', None]
    assert "panicked" not in capfd.readouterr().err
    pq.write_table(table.select(["doc"]), source, store_schema=False)
    assert load_cells(source).frame["doc"].to_list() == ['{"a": 1}', None]


def test_dates_of_a_csv_can_be_appended_to_sqlite(predict, tmp_path):
    pl.DataFrame({"size": [1], "on": [date(2020, 2, 3)]}).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("size,on\n2.5,2020-02-04\n")
    output = ("-o", f"sqlite:///{tmp_path}/t.db", "--output-table", "t", "--if-exists", "append")
    assert [predict(tmp_path / name, *output) for name in ("a.parquet", "b.csv")] == [0, 0]
    rows = load_cells(tmp_path / "t.db", table="t").frame[:, :2].rows()
    assert rows == [(1, "2020-02-03"), (2.5, "2020-02-04")]


@pytest.mark.parametrize("orient", ["records", "split", "columns"])
def test_lists_and_mappings_of_a_json_file_keep_their_types(orient, predict, tmp_path):
    given = {"size": [1, 2], "tags": [["a|b", "c"], []], "place": [{"floor": 1}, {"floor": 2}]}
    pd.DataFrame(given).to_json(tmp_path / "in.json", orient=orient)
    assert predict(tmp_path / "in.json", "-o", tmp_path / "out.parquet") == 0
    assert pl.read_parquet(tmp_path / "out.parquet")[:, :3].to_dict(as_series=False) == given
