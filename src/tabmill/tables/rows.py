"""Picking and joining rows, which keep the numbers that they have in the source."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabmill.tables.cells import Cells
from tabmill.tables.limits import check_fits, memory_of
from tabmill.tables.source_types import joined_columns


def row_numbers(cells: Cells) -> np.ndarray:
    rows = cells.source_rows
    return np.arange(rows, rows + cells.frame.height) if isinstance(rows, int) else rows


def concat_cells(batches: Sequence[Cells]) -> Cells:
    first = batches[0]
    if len(batches) == 1:
        return first
    frame = pl.concat([batch.frame for batch in batches], how="vertical_relaxed", rechunk=False)
    rows = np.concatenate([row_numbers(batch) for batch in batches])
    notices = tuple(notice for batch in batches for notice in batch.notices)
    stored = joined_columns([batch.stored for batch in batches])
    return replace(first, frame=frame, source_rows=_compact(rows), notices=notices, stored=stored)


def all_that_fit(batches: Iterable[Cells]) -> list[Cells]:
    """Every batch, or a refusal as soon as they outgrow the memory."""
    held: list[Cells] = []
    size = 0.0
    for cells in batches:
        if held:
            size += memory_of(held[-1].frame)
            check_fits(size, cells.name, "Use fewer rows, or allow more memory.")
        held.append(cells)
    return held


def rows_of(cells: Cells, kept: np.ndarray) -> Cells:
    """The rows of a mask, under the numbers that they have in the source."""
    frame = cells.frame.filter(pl.Series(kept))
    stored = {name: column.filter(pl.Series(kept)) for name, column in cells.stored.items()}
    return replace(
        cells, frame=frame, source_rows=_compact(row_numbers(cells)[kept]), stored=stored
    )


def with_empty_rows(cells: Cells, numbers: np.ndarray) -> Cells:
    """The rows, and empty ones of these numbers in their places."""
    if not len(numbers):
        return cells
    rows = np.concatenate([row_numbers(cells), numbers])
    order = np.argsort(rows)
    frame = pl.concat([cells.frame, cells.frame.clear(len(numbers))])[order]
    return replace(cells, frame=frame, source_rows=_compact(rows[order]))


def _compact(rows: np.ndarray) -> np.ndarray | int:
    return int(rows[0]) if len(rows) and rows[-1] - rows[0] == len(rows) - 1 else rows


def is_blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def empty_rows(frame: pl.DataFrame) -> np.ndarray:
    return rows_where(frame, range(frame.width), lambda _, column: is_blank(column))


def rows_where(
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
