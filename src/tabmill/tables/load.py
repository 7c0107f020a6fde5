"""Loads a whole table, from any kind of source."""

from collections.abc import Collection
from typing import Any

from tabmill.tables.cells import Cells
from tabmill.tables.layout.spare_columns import find_spare_columns
from tabmill.tables.limits import too_deep
from tabmill.tables.rows import all_that_fit, concat_cells
from tabmill.tables.sources import ReadOptions, batches_of


def load_cells(
    source: Any,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    query: str | None = None,
    table: str | None = None,
    expected: Collection[str] = (),
    keep_index: bool = False,
    keep_empty: bool = False,
) -> Cells:
    """The cells of a file, a folder of parts, a database, a frame or a list of records.

    `sheet` and `header` count from 1, and a `header` of 0 says that there is none. `expected`
    holds names that the caller hopes to find; they settle which sheet and row hold the names.
    `keep_index` keeps an unnamed column that only numbers the rows, and the source's own types.
    `keep_empty` keeps the rows of empty cells that are not at the foot of a file.
    """
    if isinstance(source, Cells):
        return source
    return load_whole(
        source, ReadOptions(sheet, header, encoding, query, table, expected, keep_index, keep_empty)
    )


def load_whole(source: Any, reading: ReadOptions) -> Cells:
    try:
        batches = all_that_fit(batches_of(source, reading))
    except RecursionError as error:
        raise too_deep("The table") from error
    spare = find_spare_columns(batches[0], batches[1:], reading.expected, reading.as_stored)
    return spare.drop_from(concat_cells(batches))
