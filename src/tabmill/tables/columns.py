"""Unnamed columns that are no data: empty ones, and the row numbers that pandas and R save."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import takewhile

import polars as pl

from tabmill.tables.cells import Cells
from tabmill.tables.layout import layout_notice
from tabmill.tables.names import is_unnamed
from tabmill.tables.rows import is_blank

ROWS_JUDGED = 1_000
RUNNING_SHARE = 0.8
WHOLE_SHARE = 0.95

_ROW_NUMBER = r"^(0|[1-9][0-9]{0,7})(\.0)?$"


@dataclass(frozen=True)
class Spare:
    empty: list[str]
    counters: list[str]

    def drop_from(self, cells: Cells, tell: bool = True) -> Cells:
        if not self.empty and not self.counters:
            return cells
        notices = cells.notices
        if self.counters and tell:
            message = f"Left out an unnamed column of {cells.name} that only numbers the rows."
            notices = (*notices, layout_notice(message))
        return replace(cells, frame=cells.frame.drop(self.empty + self.counters), notices=notices)


def find_spare(
    first: Cells, later: Iterable[Cells], expected: Collection[str], keep_index: bool
) -> Spare:
    """`later` batches are read only while some unnamed column still seems empty."""
    names = first.frame.columns
    unnamed = [name for name in names if is_unnamed(name) and name not in expected]
    empty = [name for name in unnamed if is_blank(first.frame[name]).all()]
    for batch in later if empty else ():
        empty = [name for name in empty if is_blank(batch.frame[name]).all()]
        if not empty:
            break
    if keep_index:
        return Spare(empty, [])
    leading = set(takewhile(is_unnamed, names))
    counters = [
        name
        for name in unnamed
        if _counts_rows(first.frame[name], is_index=name in leading or name.startswith("__"))
    ]
    return Spare(empty, counters)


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
