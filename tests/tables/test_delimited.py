import csv
import gzip
import io
import random
import sys

import pytest

import tabmill
from tabmill.core.errors import InputError
from tabmill.tables.csv import read as delimited
from tabmill.tables.limits import MAX_CELL_LENGTH, MAX_COLUMNS
from tabmill.tables.load import load_cells

ROWS = [("Lee, Ann", "31", "007"), ('3" pipe', None, "NA"), ("two\nlines", "2.50", "é")]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_every_dialect_gives_the_cells_as_typed(separator, line_end, quoting):
    text = saved([("name", "age", "code"), *ROWS], delimiter=separator, quoting=quoting)
    frame = load_cells(text.replace("\r\n", line_end).encode("utf-8-sig")).frame
    assert frame.columns == ["name", "age", "code"]
    assert frame.rows() == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('a,b\n1,pipe 3" wide\n2,nut\n', [("1", 'pipe 3" wide'), ("2", "nut")]),
        ('a,b\n1,3" pipe\n2,nut\n3,4" pipe\n', [("1", '3" pipe'), ("2", "nut"), ("3", '4" pipe')]),
        ('a,b\n1,"Big" Joe "Jr"\n2,x\n', [("1", '"Big" Joe "Jr"'), ("2", "x")]),
        ('a,b\n1,"open\n2,nut\n3,"bolt"\n', [("1", '"open'), ("2", "nut"), ("3", "bolt")]),
        ('a,b\n1,"say \\"hi\\", then go"\n', [("1", 'say "hi", then go')]),
        ('a,b\n"x, y" ,2\n', [("x, y", "2")]),
        ("a,b\n1,2,\n3,4,\n", [("1", "2"), ("3", "4")]),
        ("a,b,\n1,2,\n3,4,,,\n", [("1", "2"), ("3", "4")]),
        ("a,b\n1\n3,4", [("1", None), ("3", "4")]),
        ('a, b\n1, "x, y"\n2, z\n', [("1", "x, y"), ("2", "z")]),
        ("a, b\n1, x\n2, \n3, y\n4, y\n", [("1", "x"), ("2", None), ("3", "y"), ("4", "y")]),
        ("a,b\n1, x \n2, \n", [("1", " x "), ("2", " ")]),
        ("sep=;\na;b\n1,5,6;2\n", [("1,5,6", "2")]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [("1,5", "2,5"), ("3,5", "4,5")]),
        ("a,b\n1,x|y|z\n2,x|y|w\n", [("1", "x|y|z"), ("2", "x|y|w")]),
        ("a,b\nx^,1\n", [("x^", "1")]),
        ('a,b\n"",1\n', [(None, "1")]),
        ("a,b\r\r\n1,2\r\r\n", [("1", "2")]),
        ("a,b\n", []),
    ],
)
def test_awkward_text(text, rows):
    frame = load_cells(text.encode()).frame
    assert frame.columns == ["a", "b"]
    assert frame.rows() == rows


def test_columns_aligned_by_spaces():
    frame = load_cells(b'mpg  cyl  name\n18.0   8  "chevy nova"\n 9.5   4  ford\n').frame
    assert frame.rows() == [("18.0", "8", "chevy nova"), ("9.5", "4", "ford")]


def test_one_column_whose_cells_hold_commas():
    assert load_cells(b"price\n1,5\n2,5\n", expected=["Price"]).frame.rows() == [("1,5",), ("2,5",)]
    assert load_cells(b"price\n1,5\n2\n3,5\n").frame.shape == (3, 1)
    assert load_cells(b"city\nSan Luis Obispo\nRome\n").frame.shape == (2, 1)


@pytest.mark.parametrize("seed", range(12))
def test_random_cells_survive_any_block_boundary(seed, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 700)
    chance = random.Random(seed)
    marks = ["a", "é", " ", ",", ";", '"', "\n", "\r\n", "\\", *["\r"] * (seed % 2)]
    rows = [
        (str(n), *("".join(chance.choices(marks, k=chance.randrange(6))) or None for _ in "ab"))
        for n in range(400)
    ]
    encoding = "utf-16" if seed % 3 == 0 else None
    data = saved([("n", "a", "b"), *rows]).encode(encoding or "utf-8")
    cells = load_cells(data, encoding=encoding)
    assert cells.frame.rows() == rows
    assert cells.row_number(399) == 401


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("a;b\n1.250;2\n", True),
        ("a;b\n1.250;2,5\n3.5;1\n", True),
        ("a;b\n93.994;1.1\n", False),
        ("a,b\n1.250,2\n", False),
        ("a\tb\n1.250\t2\n", None),
    ],
)
def test_what_the_dialect_suggests_of_the_decimal_mark(text, hint):
    assert load_cells(text.encode()).decimal_comma is hint


def test_gzip_standard_input_and_names_like_patterns(tmp_path, monkeypatch):
    data = gzip.compress(b"a,b\n1,x\n2,y\n")
    path = tmp_path / "q[1] *.CSV.GZ"
    path.write_bytes(data)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    for source in (path, str(path), "-", io.BytesIO(data)):
        assert tabmill.read(source).rows() == [(1, "x"), (2, "y")]


def test_another_encoding_is_named_not_guessed():
    data = ("a,b\n" + "1,x\n" * 300 + "2,Zoë\n").encode("cp1252")
    with pytest.raises(InputError, match=r"Line 302 .*encoding="):
        tabmill.read(data)
    with pytest.raises(InputError, match=r"Line 302 .*encoding="):
        tabmill.read(data, encoding="ascii")
    assert load_cells(data, encoding="cp1252").frame["b"][-1] == "Zoë"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n\r\n", "is empty"),
        (b'a,b\n"x\ny",2\n3,4,5\n', r'Line 4 .* "5" belongs to none'),
        (b'a,b\n1,2\n3,"cut of', "Line 3 .* opens a quote"),
        ("a,b\n1,2\n".encode("utf-16"), "Line 1 .*encoding="),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding="),
        (gzip.compress(b"a,b\n" * 99)[:-12], "damaged, cut off"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"a,b\n1," + b"x" * (MAX_CELL_LENGTH + 1), "Line 2 .* limit"),
        (b'a,b\n1,"' + b"xxxxxxx\n" * (MAX_CELL_LENGTH // 7) + b'"\n', "Line 2 .* limit"),
        (b"a," * MAX_COLUMNS + b"a\n", "60,001 columns"),
    ],
    ids=range(11),
)
def test_bad_text_is_refused_with_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        tabmill.read(data)


def test_bad_sources_and_options(tmp_path):
    (tmp_path / "loans.csv").write_text("a,b\n1,2\n")
    for source, options, message in [
        (tmp_path / "laons.csv", {}, 'no file .* Closest: "loans.csv"'),
        (tmp_path / "*.csv", {}, "no file"),
        (tmp_path / "loans.csv", {"encoding": "hex"}, "no encoding"),
        (tmp_path / "loans.csv", {"header": 9}, "Row 9 .* is empty"),
        (tmp_path / "loans.csv", {"header": -1}, "counting from 1"),
        (tmp_path / "loans.csv", {"query": "select 1"}, "is a file"),
        (31, {}, "type int"),
    ]:
        with pytest.raises(InputError, match=message):
            tabmill.read(source, **options)
