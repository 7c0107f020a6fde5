"""Unnamed columns that are no data: empty ones, stray cells, and a saved index."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import chain, takewhile

import polars as pl

from tabmill.tables.cells import Cells
from tabmill.tables.layout.header import layout_notice
from tabmill.tables.names import is_unnamed
from tabmill.tables.rows import is_blank

FAR_COLUMNS, MOST_STRAYS = 2, 3
ROWS_JUDGED = 1_000
RUNNING_SHARE = 0.8
WHOLE_SHARE = 0.95

_ROW_NUMBER = r"^(0|[1-9][0-9]{0,7})(\.0)?$"


@dataclass(frozen=True)
class SpareColumns:
    empty: list[str]
    counters: list[str]
    strays: list[str]
    """Columns far to the right of the table that hold only a few cells."""

    def drop_from(self, cells: Cells, tell: bool = True) -> Cells:
        if not (dropped := {*self.empty, *self.counters, *self.strays}):
            return cells
        notices = cells.notices
        if self.counters and tell:
            message = f"Left out an unnamed column of {cells.name} that only numbers the rows."
            notices = (*notices, layout_notice(message))
        if self.strays and tell:
            message = f"Left out stray cells far to the right of the table in {cells.name}."
            notices = (*notices, layout_notice(message))
        return replace(cells, frame=cells.frame.drop(dropped), notices=notices)


def find_spare_columns(
    first: Cells, later: Iterable[Cells], expected: Collection[str], keep_index: bool
) -> SpareColumns:
    """`later` batches are read only while some unnamed column still seems empty."""
    names = first.frame.columns
    unnamed = [name for name in names if is_unnamed(name) and name not in expected]
    counts = dict.fromkeys(unnamed, 0)
    far = _far_right(names, counts)
    for batch in chain([first], later):
        counts = {
            name: total
            for name, count in counts.items()
            if (total := count + int((~is_blank(batch.frame[name])).sum()))
            <= MOST_STRAYS * (name in far)
        }
        if not counts:
            break
    empty = [name for name, count in counts.items() if not count]
    strays = [name for name in _far_right(names, counts) if counts.get(name)]
    if keep_index:
        return SpareColumns(empty, [], strays)
    leading = set(takewhile(is_unnamed, names))
    counters = [
        name
        for name in unnamed
        if _counts_rows(first.frame[name], is_index=name in leading or name.startswith("__"))
    ]
    return SpareColumns(empty, counters, strays)


def _far_right(names: list[str], spare: Collection[str]) -> set[str]:
    """The last columns, if they are spare and so are some before them."""
    return set(list(takewhile(spare.__contains__, reversed(names)))[:-FAR_COLUMNS])


def _counts_rows(column: pl.Series, is_index: bool) -> bool:
    """Whole numbers that run on or, where an index is saved, are distinct as after a shuffle."""
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return False
    text = column.head(ROWS_JUDGED).drop_nulls().cast(pl.String).str.strip_chars()
    numbers = text.filter(text.str.contains(_ROW_NUMBER)).cast(pl.Float64)
    if numbers.is_empty() or len(numbers) < WHOLE_SHARE * len(text):
        return False
    running = 1 + (numbers.diff() == 1).sum()
    if is_index:
        return max(numbers.n_unique(), running) >= RUNNING_SHARE * len(numbers)
    return numbers[0] <= 1 and running == len(numbers) > 2
