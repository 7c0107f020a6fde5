"""One door for every source of a table."""

from collections.abc import Collection
from typing import Any

from tabmill.tables.cells import Cells
from tabmill.tables.columns import find_spare
from tabmill.tables.rows import joined
from tabmill.tables.sources import Reading, batches_of


def load(
    source: Any,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    query: str | None = None,
    table: str | None = None,
    expected: Collection[str] = (),
    keep_index: bool = False,
) -> Cells:
    """The cells of a file, a folder of parts, a database, a frame or a list of records.

    `sheet` and `header` count from 1, and a `header` of 0 says that there is none. `expected`
    holds names that the caller hopes to find; they settle which sheet and row hold the names.
    `keep_index` keeps an unnamed column that only numbers the rows, and the source's own types.
    """
    if isinstance(source, Cells):
        return source
    reading = Reading(
        sheet, header, encoding, query, table, expected, whole=True, as_stored=keep_index
    )
    batches = list(batches_of(source, reading))
    return find_spare(batches[0], batches[1:], expected, keep_index).drop_from(joined(batches))
