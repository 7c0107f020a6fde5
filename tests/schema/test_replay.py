"""Whatever the cells, a reading plan gives a row the same values in a batch and alone."""

import random
from datetime import date, datetime, time

import polars as pl
import pytest

from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.schema.clean import clean
from tabmill.schema.runtime.inputs import record_notes, row_notes
from tabmill.tables.load import load_cells

TRAINING = {
    "plain": ["1", "2.5", "30"],
    "flag": ["0", "1", "1"],
    "share": ["0.25", "12%", "0.5"],
    "rate": ["12%", "7.5%"],
    "european": ["1.250", "2.500,75", "3 €"],
    "weight": ["5 kg", "5 lb", "7 m2"],
    "coded": ["999", "999", "999", "1", "2", "3"],
    "iso": ["2021-04-03", "2021-04-25"],
    "day_first": ["03/04/2021", "25/04/2021"],
    "zoned": ["2022-01-10T09:00+01:00", "2022-07-10T09:00+02:00"],
    "clock": ["18:00", "09:30"],
    "truth": ["true", "False"],
    "level": ["good", "G", "bad", "NA", "1"],
    "zip": ["00731", "10001"],
    "tags": ["a|b", "b|c", "c"],
    "id": ["a1", "b2", "c3"],
    "prose": [f"one of the {n} sentences that are long enough to be prose" for n in range(3)],
}
SEEDS = [
    *(cell for cells in TRAINING.values() for cell in cells),
    *("$1,200.50", "(45.00)", "1 234,5", "1e5", "1_000", "inf", "nan", "-0", "0x10", "12.0"),
    *("1234567890.1234567", "1.2M", "４５", "٣", "n/a", " ", "44289", "3 Apr 21", "731"),
    *(
        "4/3/21 6:30 PM",
        "20210403T101112",
        "2021-04-03 23:59:59.123456789 -0530",
        "Good.",
        "9999-12-31",
        "$ -",
    ),
]
EDITS = "0123456789" * 3 + ",.-/: eE%$()kKmM\xa0\0é+'"
TYPED = [
    [1, 731, 999, 20210403, -5, None],
    [1.0, 0.25, 999.0, 44289.5, float("inf"), None],
    [True, False, None],
    [date(2021, 4, 3), None],
    [datetime(2021, 4, 3, 10, 30), None],
    [time(6, 30), None],
]


@pytest.fixture(scope="module")
def cleaned():
    return clean(load_cells(pl.DataFrame({name: (c * 6)[:6] for name, c in TRAINING.items()})))


def mistyped(seed):
    rng, cells = random.Random(seed), [None, *SEEDS]
    for text in SEEDS * 4:
        for _ in range(rng.randint(1, 2)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(EDITS) + text[at + rng.randint(0, 1) :]
        cells.append(text)
    return cells


@pytest.mark.parametrize("cells", [*map(mistyped, range(4)), *TYPED, [None], []])
def test_a_batch_equals_its_records(cleaned, cells):
    series = pl.Series(cells)
    for op in cleaned.reading.ops:
        batch = Context()
        rows = zip(*(column.to_list() for column in op.apply([series], batch)), strict=True)
        notes = row_notes(batch.notes, len(cells))
        for cell, row, note in zip(cells, rows, notes, strict=True):
            alone = Context()
            assert (op.source, cell, tuple(op.apply_one([cell], alone))) == (op.source, cell, row)
            assert ("; ".join(record_notes(alone.notes)) or None) == note


def test_the_plan_gives_the_cleaned_table_again(cleaned):
    cells = Table.of(pl.DataFrame({name: (c * 6)[:6] for name, c in TRAINING.items()}))
    assert cleaned.reading.run(cells).frame().equals(cleaned.table.frame())
