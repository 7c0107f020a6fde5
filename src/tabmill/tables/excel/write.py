"""Writing a workbook in which text stays text and nothing is cut short."""

import io
import math
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any

import polars as pl
import xlsxwriter

from tabmill.core.errors import InputError, quoted
from tabmill.tables.excel.numerals import LARGEST_EXACT_NUMBER, Numeral, exact_number, numerals_of
from tabmill.tables.frames import as_text

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
DATE_LAYOUTS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
FIRST_DAY = (1900, 3)
"""Excel cannot show an earlier date rightly."""

WIDTHS = range(11, 41)
_CURE = "Write a .csv or .parquet file instead."


def workbook_bytes(frames: Iterable[pl.DataFrame], from_text: bool) -> bytes:
    """`from_text` says that the source had no types, so that its numbers are still text."""
    frame = _within_limits(frames)
    numerals = numerals_of(frame) if from_text else [{}] * frame.width
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        styled = cache(lambda layout: book.add_format({"num_format": layout}) if layout else None)
        bold = book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for place, column in enumerate(frame.iter_columns()):
            needed = 19 if column.dtype == pl.Datetime else len(column.name) + 2
            sheet.set_column(place, place, min(max(needed, WIDTHS[0]), WIDTHS[-1]))
            write_text(sheet, 0, place, column.name, column.name, bold)
            for row, cell in enumerate(column.to_list(), 1):
                if type(cell) is bool:
                    sheet.write_boolean(row, place, cell)
                elif numeral := numerals[place].get(cell) or _numeral(cell):
                    sheet.write_number(row, place, AllDigits(numeral.value), styled(numeral.layout))
                elif _is_date(cell):
                    sheet.write_datetime(row, place, cell, styled(DATE_LAYOUTS[type(cell)]))
                elif text := f"{cell:f}" if type(cell) is Decimal else as_text(cell):
                    write_text(sheet, row, place, text, column.name)
    return buffer.getvalue()


class AllDigits(float):
    """XlsxWriter formats a number to 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0")


def _within_limits(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    kept, rows = [], 0
    for frame in frames:
        rows += frame.height
        if rows > MAX_ROWS or frame.width > MAX_COLUMNS:
            raise InputError(
                f"A sheet holds {MAX_ROWS:,} rows of data and {MAX_COLUMNS:,} columns at most, "
                f"and this table has more. {_CURE}"
            )
        kept.append(frame)
    return pl.concat(kept, how="vertical_relaxed")


def _numeral(cell: object) -> Numeral | None:
    if type(cell) is Decimal:
        value, decimals = exact_number(cell), len(f"{cell:f}".partition(".")[2])
        return None if value is None else Numeral(value, f"0.{'0' * decimals}".rstrip("."))
    if type(cell) is int and abs(cell) < LARGEST_EXACT_NUMBER:
        return Numeral(cell, "")
    return Numeral(cell, "") if type(cell) is float and math.isfinite(cell) else None


def _is_date(cell: object) -> bool:
    if not isinstance(cell, date) or getattr(cell, "tzinfo", None):
        return False
    return (cell.year, cell.month) >= FIRST_DAY


def write_text(sheet: Any, row: int, place: int, text: str, column: str, *style: Any) -> None:
    if len(text) > MAX_CELL_LENGTH:
        raise InputError(
            f"Row {row + 1:,} of {quoted(column)} has {len(text):,} characters, and a cell of a "
            f"workbook holds {MAX_CELL_LENGTH:,} at most. {_CURE}"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:], *style)
    else:
        sheet.write_string(row, place, text, *style)
