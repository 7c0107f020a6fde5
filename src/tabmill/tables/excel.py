"""Workbooks. Cells are read as text, so none is lost, and typed where a whole column agrees."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import fastexcel
import polars as pl

from tabmill.errors import InputError, listed, quoted, suggestion
from tabmill.tables.cells import Cells
from tabmill.tables.files import File
from tabmill.tables.frames import with_each
from tabmill.tables.layout import HEAD_ROWS, find_layout, layout_notice, matches
from tabmill.tables.names import trimmed
from tabmill.tables.rows import data_rows, empty_rows

COMPARABLE_SHARE = 0.5
"""An earlier sheet is preferred to the largest if it is at least this large beside it."""

RIVAL_SHARE = 0.05

_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?(e-[0-9]+)?$"
_WHOLE = r"^(0|-?[1-9][0-9]{0,17})$"
_MOMENT = r"^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?$"
_DAY_ZERO = r"^1899-12-31 (\d\d:\d\d:\d\d(?:\.\d+)?)$"
_MIDNIGHT = r"^(\d{4}-\d\d-\d\d) 00:00:00$"


def read_excel(
    file: File, sheet: str | int | None, header: int | None, expected: Collection[str]
) -> Cells:
    try:
        book = fastexcel.read_excel(_content(file))
        names = book.sheet_names if sheet is None else [_sheet_named(book, sheet, file)]
        name, text, rivals = _choose(book, names, expected, file)
        numbers = pl.DataFrame(_sheet(book, name, "float"))
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{file.name} cannot be opened as a workbook. If it is a zip archive, unpack it; if it "
            "has a password, remove that; if it is damaged or cut off, save or copy it again."
        ) from error
    grid = pl.DataFrame(list(map(_exact, text.iter_columns(), numbers.iter_columns())))
    layout = find_layout(grid.head(HEAD_ROWS + (header or 0)).rows(), file.name, header, expected)
    notices = layout.notices
    if rivals:
        message = (
            f"Read the sheet {quoted(name)} of {file.name}. "
            f"To read {listed(rivals)} instead, pass --sheet."
        )
        notices = (layout_notice(message), *notices)
    body = grid.slice(layout.rows_above)
    body.columns = layout.names
    [cells] = data_rows(
        [Cells(body, file.name, layout.rows_above + 1, False, False, notices)], layout
    )
    return replace(cells, frame=with_each(cells.frame, _typed))


def _content(file: File) -> bytes:
    """Given a path, fastexcel would go by its extension."""
    return b"".join(file.chunks())


def _sheet(
    book: fastexcel.ExcelReader, name: str, dtype: Literal["string", "float"]
) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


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
        rows = [[trimmed(cell) for cell in row] for row in top.rows()]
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
        text = text.str.replace(_DAY_ZERO, "$1").str.replace(_MIDNIGHT, "$1")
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
