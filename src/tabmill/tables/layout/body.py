"""Leaves out the rows that are no data: empty rows, the names again, totals and notes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.display import first_few
from tabmill.core.errors import counted
from tabmill.tables.cells import Cells
from tabmill.tables.layout.figures import judged_columns
from tabmill.tables.layout.footer import TAIL_ROWS, find_footer
from tabmill.tables.layout.header import Layout, layout_notice
from tabmill.tables.layout.row_types import Row, is_value
from tabmill.tables.layout.totals import (
    EDGE_ROWS,
    find_totals,
    may_hold_late_totals,
    may_hold_totals,
)
from tabmill.tables.limits import fits
from tabmill.tables.rows import (
    concat_cells,
    empty_rows,
    row_numbers,
    rows_of,
    rows_where,
    with_empty_rows,
)

SEARCH_BYTES_A_CELL = 120
ROWS_NAMED = 5


class Rereading(NamedTuple):
    """Other looks at a table that is read a batch at a time."""

    batches: Callable[[], Iterable[Cells]]
    """From the start, for totals to be checked against all rows."""

    foot: Callable[[], Cells | None]
    """The last rows, which may be the only sign of subtotals far above."""


def data_rows(
    batches: Iterable[Cells],
    layout: Layout,
    again: Rereading | None,
    keep_empty: bool = False,
) -> Iterator[Cells]:
    """Batches of text without the rows that are no data. Only a sole batch can be empty.

    Without `again`, they are all held at once, and no total is passed before a sign of one shows.
    `keep_empty` keeps the empty rows that have data somewhere below them.
    """
    empty: list[np.ndarray] = []
    totals: np.ndarray | None = None
    filled: Iterable[tuple[Cells, bool]] = _filled(batches, layout, empty)
    if again is None:
        filled = list(filled)
        signs = (_is_worth_a_search(c, at == 0, is_last) for at, (c, is_last) in enumerate(filled))
        totals = _totals(cells for cells, _ in filled) if any(signs) else np.empty(0, int)
    is_told = False
    for number, (cells, is_last) in enumerate(filled):
        if again and totals is None:
            totals = _totals_if_suspected(cells, number == 0, is_last, again, layout)
        if totals is not None and len(totals):
            if not is_told and totals[0] <= row_numbers(cells)[-1]:
                cells, is_told = _with_notice_of(totals, cells, is_last), True
            cells = _without(cells, np.flatnonzero(np.isin(row_numbers(cells), totals)))
        if is_last:
            cells = _without_footer(cells)
        if keep_empty and empty and cells.frame.height:
            numbers = np.concatenate(empty)
            is_above = numbers < cells.row_number(cells.frame.height - 1)
            cells, empty[:] = with_empty_rows(cells, numbers[is_above]), [numbers[~is_above]]
        elif not keep_empty:
            empty.clear()
        yield cells


def _filled(
    batches: Iterable[Cells], layout: Layout, empty: list[np.ndarray]
) -> Iterator[tuple[Cells, bool]]:
    """Batches that each hold a footer's worth of rows, and whether each is the last.

    The numbers of the empty rows are added to `empty`.
    """
    held = None
    for batch in batches:
        # In a table of one column, an empty row is a missing cell.
        if batch.frame.width > 1 and len(found := empty_rows(batch.frame)):
            empty.append(row_numbers(batch)[found])
            batch = _without(batch, found)
        batch = _without_repeated_names(batch, layout.header)
        if held is not None and min(held.frame.height, batch.frame.height) > TAIL_ROWS:
            yield held, False
            held = None
        held = batch if held is None else concat_cells([held, batch])
    if held is not None:
        yield held, True


def _judged(cells: Cells) -> Cells:
    columns = [cells.frame.get_column(name) for name in judged_columns(cells.frame)]
    return replace(cells, frame=pl.DataFrame(columns))


def _is_worth_a_search(cells: Cells, is_first: bool, is_last: bool) -> bool:
    if cells.frame.width < 2 or cells.frame.height < 3:
        return False
    frame, comma = _judged(cells).frame, cells.decimal_comma
    return (
        (is_first and is_last and frame.height <= 2 * EDGE_ROWS)
        or (is_first and may_hold_totals(frame.head(EDGE_ROWS), comma))
        or may_hold_late_totals(frame, comma)
        or (is_last and may_hold_totals(frame.tail(EDGE_ROWS)[::-1], comma))
    )


def _totals_if_suspected(
    cells: Cells, is_first: bool, is_last: bool, again: Rereading, layout: Layout
) -> np.ndarray | None:
    """The totals of the whole table, if this batch shows a sign of them."""
    is_suspected = _is_worth_a_search(cells, is_first, is_last)
    if is_first and is_last:
        return _totals([cells]) if is_suspected else None
    if is_first and not is_suspected and (foot := again.foot()):
        is_suspected = _is_worth_a_search(next(_filled([foot], layout, []))[0], False, True)
    if not is_suspected:
        return None
    return _totals(batch for batch, _ in _filled(again.batches(), layout, []))


def _totals(batches: Iterable[Cells]) -> np.ndarray:
    """The numbers of the rows that are totals, or none if the search would not fit in memory."""
    pieces, size = [], 0
    for cells in map(_judged, batches):
        pieces.append(cells)
        size += SEARCH_BYTES_A_CELL * cells.frame.height * cells.frame.width
        if not fits(size):
            return np.empty(0, int)
    whole = concat_cells(pieces)
    return row_numbers(whole)[find_totals(whole.frame, whole.decimal_comma)]


def _with_notice_of(totals: np.ndarray, cells: Cells, is_last: bool) -> Cells:
    if not len(totals):
        return cells
    if len(passed := totals[totals < cells.row_number(0)]):
        message = (
            f"Kept {counted(len(passed), 'row')} of subtotals in {cells.name}, from row "
            f"{passed[0]:,}, that showed only further down. Remove them from it."
        )
        cells = replace(cells, notices=(*cells.notices, layout_notice(message)))
        return _with_notice_of(totals[len(passed) :], cells, is_last)
    is_at_foot = is_last and len(totals) == 1 and totals[0] == row_numbers(cells)[-1]
    rows = first_few([f"{row:,}" for row in totals[:ROWS_NAMED]], len(totals))
    where = "at the foot of" if is_at_foot else "in"
    message = (
        f"Left out {counted(len(totals), 'row')} of totals {where} {cells.name}, whose numbers "
        f"are the sums of other rows: {'row' if len(totals) == 1 else 'rows'} {rows}."
    )
    return replace(cells, notices=(*cells.notices, layout_notice(message)))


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
    found = rows_where(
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
    numbers = row_numbers(cells)[-tail.height :]
    count, what = find_footer(tail, numbers)
    if not count:
        return cells
    notice = (
        f"Left out {counted(count, 'row')} of {what} at the foot of {cells.name}, "
        f"from row {numbers[-count]:,}."
    )
    return _without(cells, np.arange(-count, 0) + cells.frame.height, notice)
