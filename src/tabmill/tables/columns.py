"""Unnamed columns that are no data: empty ones, and the row numbers that pandas and R save."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import polars as pl

from tabmill.tables.cells import Cells
from tabmill.tables.layout import layout_notice
from tabmill.tables.names import is_unnamed
from tabmill.tables.rows import is_blank

ROWS_JUDGED = 1_000
RUNNING_SHARE = 0.8

_ROW_NUMBER = r"^\s*(0|[1-9]\d{0,7})(\.0)?\s*$"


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


def find_spare(first: Cells, later: Iterable[Cells], expected: Collection[str]) -> Spare:
    """`later` batches are read only while some unnamed column still seems empty."""
    names = first.frame.columns
    unnamed = [name for name in names if is_unnamed(name) and name not in expected]
    empty = [name for name in unnamed if is_blank(first.frame[name]).all()]
    for batch in later if empty else ():
        empty = [name for name in empty if is_blank(batch.frame[name]).all()]
        if not empty:
            break
    first_named = next((at for at, name in enumerate(names) if not is_unnamed(name)), 0)
    indexes = [name for name in unnamed if name in names[:first_named] or name.startswith("__")]
    return Spare(empty, [name for name in indexes if _counts_rows(first.frame[name])])


def _counts_rows(column: pl.Series) -> bool:
    """Whole numbers that are distinct, as after a shuffle, or run on, as after a concatenation."""
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return False
    text = column.head(ROWS_JUDGED).drop_nulls().cast(pl.String)
    if text.is_empty() or not text.str.contains(_ROW_NUMBER).all():
        return False
    numbers = text.str.strip_chars().cast(pl.Float64)
    running = (numbers.diff() == 1).sum()
    return max(numbers.n_unique(), running) >= RUNNING_SHARE * len(numbers)
