"""The largest tables that are read. Anything larger is nearly always a file read wrongly."""

import polars as pl

from tabmill.errors import InputError, quoted
from tabmill.tables.names import nameless

MAX_COLUMNS = 60_000
MAX_CELL_LENGTH = 1_000_000
MAX_LINE_BYTES = 64 * 2**20


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that each record is a row, or keep fewer columns."
        )


def cell_too_long(where: str) -> InputError:
    return InputError(
        f"{where} holds a cell longer than the limit of {MAX_CELL_LENGTH:,} characters. "
        "Shorten it, or leave its column out."
    )


def check_cells(frame: pl.DataFrame, name: str, first_row: int = 1) -> None:
    for heading, column in nameless(frame).items():
        if column.dtype == pl.String and (column.str.len_bytes() > MAX_CELL_LENGTH).any():
            for index in (column.str.len_chars() > MAX_CELL_LENGTH).arg_true():
                raise cell_too_long(f"Row {first_row + index:,} of {quoted(heading)} in {name}")
