"""Workbooks. Cells are read as text, so none is lost, and typed where a whole column agrees."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import fastexcel
import numpy as np
import polars as pl
from python_calamine import CalamineError

from tabmill.core.errors import InputError, counted, listed, quoted, suggestion
from tabmill.tables.cells import Cells
from tabmill.tables.excel.archive import SheetFacts, check_size, inspect_sheets
from tabmill.tables.excel.durations import as_durations, has_early_dates, with_elapsed, with_times
from tabmill.tables.files import File
from tabmill.tables.layout.body import data_rows
from tabmill.tables.layout.header import HEAD_ROWS, find_layout, layout_notice, matches
from tabmill.tables.limits import check_cells
from tabmill.tables.names import nameless, trim
from tabmill.tables.rows import empty_rows

COMPARABLE_SHARE = 0.5
"""An earlier sheet is preferred to the largest if it is at least this large beside it."""

RIVAL_SHARE = 0.05

_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?(e-[0-9]+)?$"
_WHOLE = r"^(0|-?[1-9][0-9]{0,17})$"
_MOMENT = r"^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?$"
_MIDNIGHT = r"^(\d{4}-\d\d-\d\d) 00:00:00$"
_UNREADABLE = (
    fastexcel.FastExcelError,
    CalamineError,
    BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    ParseError,
)


def read_excel(
    file: File,
    sheet: str | int | None,
    header: int | None,
    expected: Collection[str],
    keep_empty: bool = False,
) -> Iterator[Cells]:
    try:
        book, names, facts = _opened(file, sheet)
        name, text, rivals = _choose(book, names, expected, file)
        grid, first_column, durations = _grid(book, name, text)
    except _UNREADABLE as error:
        raise InputError(
            f"{file.name} cannot be opened as a workbook. If it is a zip archive, unpack it; if it "
            "has a password, remove that; if it is damaged or cut off, save or copy it again."
        ) from error
    layout = find_layout(grid.head(HEAD_ROWS + (header or 0)).rows(), file.name, header, expected)
    known = facts.get(name, SheetFacts())
    notices = (*map(layout_notice, _remarks(file, name, rivals, known)), *layout.notices)
    merged = [
        (at - first_column, *rows) for at, *rows in known.merged if rows[0] >= layout.rows_above
    ]
    body = _with_merged_filled(grid, merged).slice(layout.rows_above)
    body.columns = layout.names
    check_cells(body, file.name, layout.rows_above + 1)
    whole = [Cells(body, file.name, layout.rows_above + 1, False, False, notices)]
    [cells] = data_rows(whole, layout, None, keep_empty)
    typed = {
        label: as_durations(column) if at in durations else _typed(column)
        for at, (label, column) in enumerate(nameless(cells.frame).items())
    }
    return iter([replace(cells, frame=pl.DataFrame(typed))])


def _opened(
    file: File, sheet: str | int | None
) -> tuple[fastexcel.ExcelReader, list[str], dict[str, SheetFacts]]:
    """The workbook, the sheets to choose from, and their facts."""
    # Given a path, fastexcel would go by its extension.
    content = file.whole()
    check_size(content, file.name)
    book = fastexcel.read_excel(content)
    names = book.sheet_names if sheet is None else [_sheet_named(book, sheet, file)]
    repaired, facts = inspect_sheets(content, names, file.name)
    return fastexcel.read_excel(repaired) if repaired else book, names, facts


def _remarks(file: File, name: str, rivals: list[str], facts: SheetFacts) -> Iterator[str]:
    if rivals:
        yield (
            f"Read the sheet {quoted(name)} of {file.name}. "
            f"To read {listed(rivals)} instead, pass --sheet."
        )
    if facts.strays:
        yield (
            f"Left out {counted(len(facts.strays), 'stray cell')} far outside the table in "
            f"{file.name}: {', '.join(facts.strays)}."
        )
    if facts.unsaved:
        yield (
            f"{file.name} has no saved result for {counted(len(facts.unsaved), 'formula')}, from "
            f"cell {facts.unsaved[0]}, so those cells are empty. Open the workbook in a "
            "spreadsheet program and save it again."
        )


def _sheet(
    book: fastexcel.ExcelReader, name: str, dtype: Literal["string", "float", "duration"]
) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _grid(
    book: fastexcel.ExcelReader, name: str, text: pl.DataFrame
) -> tuple[pl.DataFrame, int, set[int]]:
    """The cells as exact text, the sheet's column that they start in, and those of durations."""
    sheet = _sheet(book, name, "float")
    first = sheet.selected_columns[0].absolute_index
    columns, durations = text.get_columns(), set()

    def is_shown_elapsed(at: int, row: int) -> bool:
        cell = book.load_sheet(
            name, header_row=None, skip_rows=row, n_rows=1, use_columns=[first + at]
        )
        return cell.selected_columns[0].dtype == "duration"

    if early := [at for at, column in enumerate(columns) if has_early_dates(column)]:
        since_zero = pl.DataFrame(_sheet(book, name, "duration"))
        for at in early:
            column, are_durations = with_elapsed(
                columns[at], since_zero.to_series(at), partial(is_shown_elapsed, at)
            )
            columns[at] = column.alias(columns[at].name)
            durations |= {at} if are_durations else set()
    exact = map(_exact, columns, pl.DataFrame(sheet).iter_columns())
    return pl.DataFrame(list(exact)), first, durations


def _with_merged_filled(grid: pl.DataFrame, merged: Sequence[Sequence[int]]) -> pl.DataFrame:
    """A merged cell's value in each of its rows that holds anything, in its first column."""
    sources: dict[int, np.ndarray] = {}
    for at, first, last in merged:
        if 0 <= at < grid.width and first < min(last, grid.height):
            if at not in sources:
                sources[at] = np.arange(grid.height)
            sources[at][first : last + 1] = first
    if not sources:
        return grid
    columns, empty = grid.get_columns(), empty_rows(grid)
    for at, rows in sources.items():
        rows[empty] = empty
        columns[at] = columns[at].zip_with(columns[at].is_not_null(), columns[at].gather(rows))
    return pl.DataFrame(columns)


def _sheet_named(book: fastexcel.ExcelReader, wanted: str | int, file: File) -> str:
    names = book.sheet_names
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    by_name = {name.strip().casefold(): name for name in names}
    known = by_name | by_number if isinstance(wanted, int) else by_number | by_name
    if found := known.get(str(wanted).strip().casefold()):
        return found
    hint = suggestion(str(wanted), names)
    raise InputError(f"{file.name} has no sheet {quoted(wanted)} (numbers start at 1). {hint}")


def _choose(
    book: fastexcel.ExcelReader, names: list[str], expected: Collection[str], file: File
) -> tuple[str, pl.DataFrame, list[str]]:
    """The sheet that holds the table, its cells as text, and other sheets that might."""
    grids, ranks, sizes = {}, {}, {}
    for name in names:
        sheet = _sheet(book, name, "string")
        grid = pl.DataFrame(sheet)
        top = grid.head(HEAD_ROWS)
        if len(empty_rows(top)) == top.height:
            continue
        rows = [[trim(cell) for cell in row] for row in top.rows()]
        hits = max(matches(row, expected) for row in rows)
        is_table = sum(len(row) - row.count("") > 1 for row in rows) > 1
        grids[name], ranks[name] = grid, (hits, sheet.visible == "visible", is_table)
        sizes[name] = grid.height * grid.width - sum(grid.null_count().row(0))
    if not grids:
        raise file.empty()
    best = [name for name in grids if ranks[name] == max(ranks.values())]
    largest = max(sizes[name] for name in best)
    chosen = next(name for name in best if sizes[name] >= COMPARABLE_SHARE * largest)
    rivals = [name for name in best if name != chosen and sizes[name] >= RIVAL_SHARE * largest]
    return chosen, grids[chosen], rivals


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel's text rounds to nine decimals, and gives times a date and dates a time."""
    was_rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    if was_rounded.any():
        text = text.zip_with(~was_rounded, numbers.cast(pl.String))
    if text.str.contains(":", literal=True).any():
        text = with_times(text).str.replace(_MIDNIGHT, "$1")
    return text.set(text == "", None)


def _typed(text: pl.Series) -> pl.Series:
    cells = text.drop_nulls()
    if cells.is_empty():
        return text
    if cells.str.contains(_WHOLE).all():
        return text.cast(pl.Int64)
    if cells.str.contains(_NUMBER).all():
        return text.cast(pl.Float64)
    if cells.is_in(["true", "false"]).all():
        return text == "true"
    if cells.str.contains(_MOMENT).all():
        timed = text.str.replace(r"^(.{10})$", "$1 00:00:00")
        moments = timed.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        if moments.null_count() == text.null_count():
            return moments if cells.str.contains(":").any() else moments.dt.date()
    return text
