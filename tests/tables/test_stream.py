import gzip

import polars as pl
import pytest

from tabmill.core.errors import InputError
from tabmill.tables import parquet
from tabmill.tables.csv import read as delimited
from tabmill.tables.files import parts
from tabmill.tables.load import load_cells
from tabmill.tables.stream import estimate, stream


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 4_000)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)


def assert_streams_as_it_loads(source):
    whole, batches = load_cells(source), list(stream(source))
    assert len(batches) > 1
    assert pl.concat(batch.frame for batch in batches).equals(whole.frame)
    numbers = [batch.row_number(at) for batch in batches for at in range(batch.frame.height)]
    assert numbers == [whole.row_number(at) for at in range(whole.frame.height)]
    assert {n for batch in batches for n in batch.notices} == set(whole.notices)
    return whole


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_messy_file_streams_as_it_loads(tmp_path, pack):
    lines = [f'{n},"a\nb",{n % 7},,' for n in range(2_000)]
    lines[900] += "late"
    lines[1_200] = '1200,3" pipe,1,,\n'
    text = "Title\n\n,note,size,,\n" + "\n".join(lines) + "\nTotal,,5995,,\n" + "\n" * 9_000
    (tmp_path / "t.csv").write_bytes(pack(text.encode()))
    whole = assert_streams_as_it_loads(tmp_path / "t.csv")
    assert whole.frame.columns == ["note", "size", "Unnamed: 4"]
    assert (whole.frame.height, whole.row_number(1_999), len(whole.notices)) == (2_000, 2_004, 3)


def test_parquet_streams_as_it_loads(tmp_path):
    frame = pl.DataFrame({"n": range(3_500)})
    frame.write_parquet(tmp_path / "t.parquet")
    assert assert_streams_as_it_loads(tmp_path / "t.parquet").frame.equals(frame)


def test_a_folder_is_its_parts_in_order(tmp_path):
    for number, text in [(10, "b,a\nz,3\n"), (2, "a,b\n2,y\n"), (1, "a,b\n1,x\n"), (3, "")]:
        (tmp_path / f"part-{number}.csv").write_text(text)
    (tmp_path / "_SUCCESS").write_text("done")
    assert [part.stem for part in parts(tmp_path)] == ["part-1", "part-2", "part-10"]
    assert assert_streams_as_it_loads(tmp_path).frame.rows() == [("1", "x"), ("2", "y"), ("3", "z")]
    (tmp_path / "shops.csv").write_text("a,town\n1,Ely\n")
    with pytest.raises(InputError, match=r'shops\.csv .* "b", "town"'):
        load_cells(tmp_path)


def test_partition_columns_come_from_the_folders(tmp_path):
    frame = pl.DataFrame({"n": [1, 2], "town": ["Ely", "St Ives"]})
    frame.to_pandas().to_parquet(tmp_path, partition_cols=["town"], index=False)
    assert load_cells(tmp_path).frame.equals(frame)
    assert load_cells(parts(tmp_path)[1], expected=["town"]).frame.equals(frame[1:])


def test_other_sources_are_one_batch():
    assert [batch.frame.shape for batch in stream([{"a": 1}])] == [(1, 1)]
    assert estimate([{"a": 1}]) is None


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_the_estimate_is_near(tmp_path, name, monkeypatch):
    monkeypatch.setattr("tabmill.tables.stream.SAMPLE_BYTES", 2**20)
    rows = 150_000
    frame = pl.select(a=pl.int_range(rows).shuffle(0), b=pl.int_range(rows).hash(0))
    text = frame.write_csv().encode()
    (tmp_path / "t.csv").write_bytes(text)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text, 1))
    frame.write_parquet(tmp_path / "t.parquet")
    found, memory = estimate(tmp_path / name)
    assert found == pytest.approx(rows, rel=0.3)
    assert 16 * rows <= memory <= 80 * rows
