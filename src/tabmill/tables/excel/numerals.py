"""Which text from a file without types may be written as numbers, with nothing lost."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import polars as pl

LARGEST_EXACT_NUMBER = 10**15
"""A spreadsheet keeps 15 digits."""

_STYLES = {
    mark: re.compile(
        rf"-?(0|[1-9]\d*|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{mark}\d+)?"
        rf"|-?[1-9](\{mark}\d+)?[eE][+-]\d{{1,3}}",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_DIGITS = re.compile(r"[+-]?[\d.,]*\d([eE][+-]\d+)?")


class Numeral(NamedTuple):
    value: float
    layout: str
    """The number format that shows it as it was typed, or nothing if the usual one does."""


def exact_number(value: Decimal) -> float | None:
    """The number that a spreadsheet would hold, unless it would be another."""
    number = float(value)
    is_whole = value == value.to_integral_value() and abs(value) >= LARGEST_EXACT_NUMBER
    return number if Decimal(repr(number)) == value and not is_whole else None


def numerals_of(frame: pl.DataFrame) -> list[dict[str, Numeral]]:
    """For each column, the cells that are numbers. One that would lose something keeps all text."""
    found = [_number_like(column) for column in frame.iter_columns()]
    marks = [[m for m, style in _STYLES.items() if all(map(style.fullmatch, c))] for c in found]
    proven = {own[0] for own in marks if len(own) == 1}
    numerals = []
    for cells, own in zip(found, marks, strict=True):
        # 1.250 and 1,250 follow the other columns. Where none tells, a point is a decimal point.
        if len(own) == 2 and len(proven) == 1:
            own = list(proven)
        elif len(own) == 2:
            own = [] if any("," in cell for cell in cells) else ["."]
        numerals.append(_read(cells, own[0]) if own else {})
    return numerals


def _number_like(column: pl.Series) -> list[str]:
    cells = column.alias("").drop_nulls().unique() if column.dtype == pl.String else ()
    return [cell for cell in cells if _DIGITS.fullmatch(cell)]


def _read(cells: Iterable[str], mark: str) -> dict[str, Numeral]:
    numerals, spellings = {}, dict[float, int]()
    for cell in cells:
        plain = cell.replace("," if mark == "." else ".", "").replace(",", ".")
        value, decimals = exact_number(Decimal(plain)), plain.partition(".")[2]
        # As the versions 2.1 and 2.10 would be, two cells with decimals must not become one.
        is_merged = decimals and spellings.setdefault(value or 0, len(decimals)) != len(decimals)
        if value is None or is_merged:
            return {}
        whole = "#,##0" if len(plain) < len(cell) else "0"
        is_special = whole != "0" or (decimals.isdigit() and decimals.endswith("0"))
        layout = f"{whole}.{'0' * len(decimals)}".rstrip(".") if is_special else ""
        numerals[cell] = Numeral(value, layout)
    return numerals
