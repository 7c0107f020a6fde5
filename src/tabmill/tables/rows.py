"""Rows of a file or a sheet that are no data: empty rows, the names again, totals and notes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabmill.errors import counted
from tabmill.tables.cells import Cells
from tabmill.tables.layout import Layout, layout_notice
from tabmill.tables.looks import Row, filled, holds_values, is_value, says_something
from tabmill.tables.names import trimmed
from tabmill.tables.stored import joined_columns

TAIL_ROWS = 30
"""How many rows a footer is judged on."""

MAX_FOOTNOTES = 5
ROUNDING = 0.99

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totaal|totale|sum|summe|gesamt(summe)?|合計|合计)"
    r"( general| général)?\W*(\(.*\))?",
    re.IGNORECASE,
)
_LAST_LINE = re.compile(r"\(?\d+ (rows?|records?)( affected| selected)?\)?\.?|```|\x1a")
"""What a database's shell, a chat or DOS puts after a table."""


def data_rows(batches: Iterable[Cells], layout: Layout) -> Iterator[Cells]:
    """Batches of text without the rows that are no data. Only a sole batch can be empty."""
    held = None
    for batch in batches:
        # In a table of one column, an empty row is a missing cell.
        if batch.frame.width > 1:
            batch = _without(batch, empty_rows(batch.frame))
        batch = _without_repeated_names(batch, layout.header)
        if held is not None and min(held.frame.height, batch.frame.height) > TAIL_ROWS:
            yield held
            held = None
        held = batch if held is None else joined([held, batch])
    if held is not None:
        yield _without_footer(held)


def row_numbers(cells: Cells) -> np.ndarray:
    rows = cells.source_rows
    return np.arange(rows, rows + cells.frame.height) if isinstance(rows, int) else rows


def joined(batches: Sequence[Cells]) -> Cells:
    first = batches[0]
    if len(batches) == 1:
        return first
    frame = pl.concat([batch.frame for batch in batches], how="vertical_relaxed", rechunk=False)
    rows = np.concatenate([row_numbers(batch) for batch in batches])
    notices = tuple(notice for batch in batches for notice in batch.notices)
    stored = joined_columns([batch.stored for batch in batches])
    return replace(first, frame=frame, source_rows=_compact(rows), notices=notices, stored=stored)


def rows_of(cells: Cells, kept: np.ndarray) -> Cells:
    """The rows of a mask, under the numbers that they have in the source."""
    frame = cells.frame.filter(pl.Series(kept))
    stored = {name: column.filter(pl.Series(kept)) for name, column in cells.stored.items()}
    return replace(
        cells, frame=frame, source_rows=_compact(row_numbers(cells)[kept]), stored=stored
    )


def _compact(rows: np.ndarray) -> np.ndarray | int:
    return int(rows[0]) if len(rows) and rows[-1] - rows[0] == len(rows) - 1 else rows


def is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def empty_rows(frame: pl.DataFrame) -> np.ndarray:
    return _rows_where(frame, range(frame.width), lambda _, column: is_blank(column))


def _rows_where(
    frame: pl.DataFrame, places: Iterable[int], test: Callable[[int, pl.Series], pl.Series]
) -> np.ndarray:
    """Rows that pass in each of some columns. The first column nearly always settles it."""
    found = None
    for place in places:
        column = frame.to_series(place).alias("")
        passed = test(place, column if found is None else column.gather(found))
        found = passed.arg_true() if found is None else found.filter(passed)
        if found.is_empty():
            break
    return np.empty(0, int) if found is None else found.to_numpy()


def _without(cells: Cells, indices: np.ndarray, notice: str | None = None) -> Cells:
    if not len(indices):
        return cells
    kept = np.ones(cells.frame.height, bool)
    kept[indices] = False
    notices = (*cells.notices, layout_notice(notice)) if notice else cells.notices
    return replace(rows_of(cells, kept), notices=notices)


def _without_repeated_names(cells: Cells, header: Row) -> Cells:
    named = [place for place, name in enumerate(header) if name]
    if len(named) < 2 or all(is_value(header[place]) for place in named):
        return cells
    found = _rows_where(
        cells.frame, named, lambda at, column: column.str.strip_chars("\ufeff \t") == header[at]
    )
    if not len(found):
        return cells
    notice = (
        f"Left out {counted(len(found), 'row')} of {cells.name} in which the column names come "
        f"again, from row {cells.row_number(found[0]):,}."
    )
    return _without(cells, found, notice)


def _without_footer(cells: Cells) -> Cells:
    tail = cells.frame.tail(TAIL_ROWS)
    if tail.height < 2:
        return cells
    rows = [[trimmed(cell) for cell in row] for row in tail.rows()]
    numbers = row_numbers(cells)[-tail.height :]
    end = len(rows) - _count_footnotes(rows, numbers)
    what = "notes"
    if _is_totals(rows[end - 1], rows[: end - 1]):
        what = "totals and notes" if end < len(rows) else "totals"
        end -= 1
    if end == len(rows):
        return cells
    dropped = np.arange(end - len(rows), 0) + cells.frame.height
    notice = (
        f"Left out {counted(len(dropped), 'row')} of {what} at the foot of {cells.name}, "
        f"from row {numbers[end]:,}."
    )
    return _without(cells, dropped, notice)


def _count_footnotes(rows: list[list[str]], numbers: np.ndarray) -> int:
    """Last rows that each hold one remark, in the first column of a table of several."""
    first = next((at for at, column in enumerate(zip(*rows, strict=True)) if any(column)), 0)
    count = 0
    for at in range(len(rows) - 1, max(len(rows) - 1 - MAX_FOOTNOTES, 0), -1):
        remark = rows[at][first]
        is_prose = " " in remark and not is_value(remark)
        if filled(rows[at]) > 1 or not (is_prose or _LAST_LINE.fullmatch(remark)):
            break
        is_set_apart = numbers[at] > numbers[at - 1] + 1
        is_foreign = holds_values([row[first] for row in rows[:at]])
        if filled(rows[at - 1]) > 1 and (
            is_set_apart or is_foreign or _LAST_LINE.fullmatch(remark)
        ):
            count = len(rows) - at
    return count


def _is_totals(row: Row, above: list[list[str]]) -> bool:
    """A label such as Total, and evidence that it is no record that happens to be called so."""
    words = [at for at, cell in enumerate(row) if says_something(cell) and not is_value(cell)]
    if len(words) != 1 or not above or not _TOTAL.fullmatch(row[words[0]]):
        return False
    columns = list(zip(*above, strict=True))
    if row[words[0]] in columns[words[0]]:
        return False
    return holds_values(columns[words[0]]) or any(
        _sums_up(cell, column) if cell else all(column)
        for cell, column in zip(row, columns, strict=True)
    )


def _sums_up(cell: str, column: Sequence[str]) -> bool:
    """Whether the cell is the sum of the column or, where that is only a tail, no less."""
    numbers = pl.Series([cell, *column]).str.replace_all(r"[^\d.,-]", "")
    for decimal, thousands in (".,", ",."):
        plain = numbers.str.replace_all(thousands, "", literal=True)
        values = plain.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
        total = abs(float(values[1:].sum()))
        if values[0] and total and len(column) > 1 and abs(values[0]) >= ROUNDING * total:
            return (
                len(column) >= TAIL_ROWS - 1 - MAX_FOOTNOTES or ROUNDING * abs(values[0]) <= total
            )
    return False
