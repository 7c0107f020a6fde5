import csv
import io
import random

import numpy as np
import polars as pl
import pytest

from tabmill.tables.csv import read as delimited
from tabmill.tables.load import load_cells
from tabmill.tables.stream import stream

NAMES = ["area", "product", "units", "takings"]
AREAS = ["Coast", "Hills", "Moor", "Vale"]


def text_of(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode()


def word(chance):
    return "".join(chance.choices("abcdefghij", k=6))


def groups(seed=0, sizes=(5, 1, 7, 3)):
    chance = random.Random(seed)
    return [
        [[area, word(chance), chance.randint(1, 9), chance.uniform(50, 4000)] for _ in range(size)]
        for area, size in zip(AREAS, sizes, strict=False)
    ]


def total(rows, *labels):
    return [*labels, sum(row[2] for row in rows), sum(row[3] for row in rows)]


def below(blocks):
    rows = [row for b in blocks for row in (*b, total(b, f"{b[0][0]} Ergebnis", ""))]
    return [*rows, total(flat(blocks), "Alles", "")]


def above(blocks):
    rows = [row for b in blocks for row in (total(b, b[0][0], ""), *b)]
    return [total(flat(blocks), "", ""), *rows]


def pivot(blocks):
    return [*above(blocks)[1:], total(flat(blocks), "総計", "")]


def total_on_top(blocks):
    return [total(flat(blocks), "Yhteensä", ""), *flat(blocks)]


def without_a_blank(blocks):
    return [row for b in blocks for row in (*b, total(b, b[0][0], "tous"))]


def nested(blocks):
    halves = blocks[:2], blocks[2:]
    return [*(row for half in halves for row in below(half)), total(flat(blocks), "", "")]


def none_for_one_row(blocks):
    return [row for b in blocks for row in (*b, *[total(b, "Σ", "")] * (len(b) > 1))]


def with_a_mean(blocks):
    rows = flat(blocks)
    sums = total(rows, "Razem", "")
    return [*rows, sums, ["Średnia", "", round(sums[2] / len(rows), 2), sums[3] / len(rows)]]


def flat(blocks):
    return [row for block in blocks for row in block]


def in_euros(amount):
    return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))


def written(rows, write):
    return [[*row[:3], write(row[3])] for row in rows]


@pytest.mark.parametrize(
    "write", ["{:.2f}".format, "${:,.0f}".format, "({:,.1f})".format, in_euros]
)
@pytest.mark.parametrize(
    "arrange",
    [below, above, pivot, total_on_top, without_a_blank, nested, none_for_one_row, with_a_mean],
)
def test_totals_are_found_by_their_sums(arrange, write):
    for seed in range(3):
        blocks = groups(seed)
        cells = load_cells(text_of([NAMES, *written(arrange(blocks), write)]))
        assert cells.frame["product"].to_list() == [row[1] for row in flat(blocks)]
        assert "of totals" in cells.notices[0].message


def test_one_column_of_numbers_is_enough():
    rows = [[row[1] or row[0], f"{row[3]:.2f}"] for row in below(groups())]
    cells = load_cells(text_of([["what", "takings"], *rows]))
    assert cells.frame["what"].to_list() == [row[1] for row in flat(groups())]
    assert "5 rows of totals" in cells.notices[0].message
    assert "rows 7, 9, 17, 21" in cells.notices[0].message


def test_a_total_beside_a_rate_and_a_key():
    rows = [
        [f"2024-05-{day:02}", 2024, 31 * day % 97 + 0.25, f"{day % 7}.5%"] for day in range(1, 21)
    ]
    foot = ["Mai 2024", 2024, sum(row[2] for row in rows), "2.9%"]
    assert load_cells(text_of([["day", "year", "sold", "rate"], *rows, foot])).frame.height == 20


@pytest.mark.parametrize(
    "rows",
    [
        [["ann", 2], ["bob", 3], ["cy", 5], ["di", 10], ["ed", 20]],
        [["ann", 100], ["bob", 200], ["cy", 300]],
        [[name, 7.35] for name in ("ann", "bob", "cy", "di")],
        [["ann", 120.55], ["bob", 80.27], ["cy", 200.82], ["di", 14.1], ["ed", 33.9]],
        [
            ["2024-01-03", 120.55],
            ["2024-01-09", 80.27],
            ["2024-01-11", 5.01],
            ["2024-02-01", 205.83],
        ],
        [["till1", 812.55], ["till2", 80.27], ["till3", 95.01], ["till4", 987.83]],
    ],
)
def test_records_that_happen_to_add_up_stay(rows):
    cells = load_cells(text_of([["who", "paid"], *rows]))
    assert (cells.frame.height, cells.notices) == (len(rows), ())


def test_tables_of_small_numbers_with_gaps_keep_every_row():
    chance = random.Random(0)
    for _ in range(150):
        most, width = chance.choice([1, 3, 10, 100]), chance.randint(1, 3)
        rows = [
            [word(chance), chance.choice(["", "new", "old", "old"])]
            + [chance.randint(0, most) for _ in range(width)]
            for _ in range(chance.choice([4, 8, 30, 200]))
        ]
        names = ["who", "state", *"xyz"[:width]]
        assert load_cells(text_of([names, *rows])).frame.height == len(rows), rows


@pytest.mark.parametrize("arrange", [below, above, pivot, total_on_top, with_a_mean])
@pytest.mark.parametrize("sizes", [(300, 1_500, 900, 40), (1_200, 1_100, 1_300)])
def test_totals_of_a_long_file_go_in_batches_too(arrange, sizes, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 16_000)
    blocks, path = groups(sizes=sizes), tmp_path / "long.csv"
    path.write_bytes(text_of([NAMES, *written(arrange(blocks), "{:.2f}".format)]))
    batches = list(stream(path))
    assert len(batches) > 2
    for frame in (load_cells(path).frame, pl.concat(batch.frame for batch in batches)):
        assert frame["product"].to_list() == [row[1] for row in flat(blocks)]


def test_a_total_of_a_table_without_labels():
    rows = [row[2:] for row in written(flat(groups()), lambda amount: round(amount, 2))]
    foot = [round(sum(column), 2) for column in zip(*rows, strict=True)]
    assert load_cells(text_of([NAMES[2:], *rows, foot])).frame.height == len(rows)


def test_subtotals_that_show_only_at_the_foot_of_a_long_file_all_go(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 16_000)
    amounts = np.random.default_rng(0).integers(100, 90_000, (3, 2_000)) / 100
    rows = []
    for shop, own in zip("abc", amounts, strict=True):
        rows += [*([shop, f"{amount:.2f}"] for amount in own), [f"all {shop}", f"{own.sum():.2f}"]]
    (path := tmp_path / "long.csv").write_bytes(text_of([["shop", "amount"], *rows]))
    batches = [batch.frame for batch in stream(path)]
    assert len(batches) > 2
    for frame in (load_cells(path).frame, pl.concat(batches)):
        assert frame["shop"].to_list() == [shop for shop in "abc" for _ in range(2_000)]
