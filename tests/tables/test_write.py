import gzip
import io
import os
import sys
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

from tabmill.core.errors import InputError
from tabmill.tables.atomic import refuse_overwriting, replacing
from tabmill.tables.load import load_cells
from tabmill.tables.write import check_destination, write

FRAME = pl.DataFrame({"*": ['é, "x"', "b", "c"], "p": [0.25, 0.5, 1e-9]})
READERS = {
    "t.csv": pd.read_csv,
    "t.CSV.GZ": lambda path: pd.read_csv(io.BytesIO(gzip.decompress(path.read_bytes()))),
    "t.tsv": pd.read_table,
    "t.parquet": pd.read_parquet,
    "t.XLSX": lambda path: pd.read_excel(path, engine="openpyxl"),
}


@pytest.mark.parametrize("name", READERS)
def test_what_is_written_reads_back_whole_or_from_batches(tmp_path, name):
    for frames in (FRAME, FRAME.iter_slices(1)):
        assert write(frames, tmp_path / name) == 3
        assert READERS[name](tmp_path / name).to_dict("list") == FRAME.to_dict(as_series=False)
    assert write(FRAME.clear(), tmp_path / name) == 0
    assert list(READERS[name](tmp_path / name)) == FRAME.columns
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", READERS)
def test_names_that_polars_takes_for_patterns_go_out_and_come_back(tmp_path, name):
    cells = {"^a$": "x", "^b$": [float("nan"), 1.5], "^c$": datetime(2021, 4, 3), "*": 1}
    write(pl.DataFrame(cells).iter_slices(1), tmp_path / name)
    for source in (tmp_path / name, pl.DataFrame(cells)):
        frame = load_cells(source).frame
        assert frame.columns == list(cells)
        assert frame.null_count().row(0) == (0, 1, 0, 0)


@pytest.mark.parametrize("name", READERS)
def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def interrupted():
        yield from FRAME.iter_slices(1)
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write(interrupted(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", READERS)
def test_a_full_disk_is_named(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    large = pl.select(n=pl.int_range(5_000).hash(0))
    for frames in (large, large.iter_slices(2_500)):
        with pytest.raises(InputError, match="disk is full"):
            write(frames, tmp_path / name)


def test_standard_output_is_utf8_in_any_locale(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    day, moment = datetime(2021, 4, 3), datetime(2021, 4, 3, 9, 30)
    write(pl.DataFrame({"é": [day], "at": [moment], "tags": [["a", "b"]]}), None)
    assert (
        sys.stdout.buffer.getvalue().decode() == "é,at,tags\n2021-04-03,2021-04-03 09:30:00,a|b\n"
    )


def test_text_stays_text_in_a_workbook(tmp_path):
    texts = ["=1+1", "{=A1}", "https://example.com", "007", "<r>&</r>"]
    frame = pl.DataFrame({"=A2": texts, "id": 2**53 + 1, "on": date(2021, 4, 3), "x": float("inf")})
    write(frame, tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    found = [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]]
    assert found == [(text, "s", None) for text in ["=A2", *texts]]
    assert [cell.value for cell in sheet[2][1:]] == [str(2**53 + 1), datetime(2021, 4, 3), "inf"]


def test_what_a_sheet_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="1,048,575 rows"):
        write(pl.select(n=pl.int_range(2**20)), tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r'Row 3 of "a" .* 32,767'):
        write(pl.DataFrame({"a": ["", "x" * 40_000]}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "message"),
    [("no/t.csv", "folder does not exist"), (".", "is a folder"), ("t.xls", r"End it in \.csv")],
)
def test_a_bad_destination_is_refused_early(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_destination(tmp_path / name)


def test_links_and_permissions_are_kept(tmp_path):
    private, link, usual = tmp_path / "private", tmp_path / "link", tmp_path / "usual"
    private.touch(0o600)
    usual.touch()
    link.symlink_to(private)
    for path in (link, tmp_path / "new"):
        with replacing(path) as temporary:
            temporary.write_text("new")
    assert (link.is_symlink(), private.read_text()) == (True, "new")
    assert private.stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "new").stat().st_mode == usual.stat().st_mode


def test_an_output_that_is_an_input_is_refused_by_any_path(tmp_path):
    data = tmp_path / "in" / "t.csv"
    data.parent.mkdir()
    data.write_text("a\n1\n")
    (tmp_path / "soft.csv").symlink_to(data)
    os.link(data, tmp_path / "hard.csv")
    for output in (f"{tmp_path}/in/../in/t.csv", tmp_path / "soft.csv", tmp_path / "hard.csv"):
        for source in (data, data.parent):
            with pytest.raises(InputError, match="also an input"):
                refuse_overwriting([None, output], [FRAME, None, "-", source])
    with pytest.raises(InputError, match="Two outputs"):
        refuse_overwriting([tmp_path / "out", tmp_path / "out"], [])
    refuse_overwriting([tmp_path / "out", "-", None], [data, "-"])
