"""How a delimited file is written: its separator, its padding and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice

from tabmill.tables.layout.header import HEAD_ROWS, matches
from tabmill.tables.layout.row_types import is_value

SEPARATORS = "\t;,|"
"""In order of preference: a comma is the likelier to be part of a cell."""

NO_SEPARATOR = "\x1f"
PADDED_SHARE = 0.9

_DECLARED = re.compile(r'"?sep=([^\w\r\n"])"?[,;\t]*\s*', re.IGNORECASE | re.ASCII)
_DECIMAL_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d{1,2}|\d{4,})|\d{4,}\.\d+)")
_DECIMAL_COMMA = re.compile(r"\d,(\d{1,2}|\d{4,})\b(?![,.])|\b0,\d|\.\d{3},\d")


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool = False
    """Whether spaces follow each separator."""

    declared: bool = False
    """Whether the first line is Excel's `sep=;`."""


def find_dialect(lines: Sequence[str], expected: Collection[str]) -> Dialect:
    declared = _DECLARED.fullmatch(lines[0]) if lines else None
    if declared and declared[1].isascii():
        return Dialect(declared[1], _is_padded(_split(lines[1:], declared[1])), declared=True)
    splits = {separator: _split(lines, separator) for separator in SEPARATORS}
    if _is_one_expected_column(splits.values(), expected) or _is_one_column_of_decimals(lines):
        return Dialect(NO_SEPARATOR)
    fitting = [separator for separator, rows in splits.items() if _divides(rows)]
    if fitting:
        separator = max(fitting, key=lambda separator: _regularity(splits[separator]))
        return Dialect(separator, _is_padded(splits[separator]))
    if _is_aligned_by_spaces(lines):
        return Dialect(" ", padded=True)
    return Dialect(NO_SEPARATOR)


def _split(lines: Iterable[str], separator: str, padded: bool = False) -> list[list[str]]:
    rows = []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded)
    with suppress(csv.Error):
        for row in islice(reader, HEAD_ROWS):
            if len(row) > 1 or "".join(row).strip():
                rows.append(row)
    return rows


def _is_one_expected_column(splits: Collection[list[list[str]]], expected: Collection[str]) -> bool:
    """Whether the first line is the one name wanted, and no title above a row that has it too."""
    return len(expected) == 1 and all(
        rows
        and len(rows[0]) == 1
        and matches(rows[0], expected)
        and not any(matches(row, expected) for row in rows[1:])
        for rows in splits
    )


def _is_one_column_of_decimals(lines: Sequence[str]) -> bool:
    """Whether one name stands right above numbers such as 4,3."""
    return (
        len(lines) > 1
        and bool(lines[0].strip())
        and not any(separator in lines[0] for separator in SEPARATORS)
        and all(re.fullmatch(r"\s*(-?[\d.]+(,\d+)?)?\s*", line) for line in lines[1:])
    )


def _divides(rows: list[list[str]]) -> bool:
    lower_half = rows[len(rows) // 2 :]
    return bool(rows) and (
        len(rows[0]) > 1 or 2 * sum(len(row) > 1 for row in lower_half) >= len(lower_half)
    )


def _regularity(rows: list[list[str]]) -> tuple[bool, int, int, int]:
    """The true separator divides the names as well as the data, evenly, and outside quotes."""
    runs = (len(list(run)) for divided, run in groupby(rows, lambda row: len(row) > 1) if divided)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    broken_quotes = sum('"' in cell for row in rows[:2] for cell in row)
    is_even = max(widths.values()) == len(rows)
    return is_even, max(runs), max(widths.values()), -broken_quotes


def _is_padded(rows: list[list[str]]) -> bool:
    later = [cell for row in rows for cell in row[1:] if cell]
    return sum(cell.startswith(" ") for cell in later) > PADDED_SHARE * len(later)


def _is_aligned_by_spaces(lines: Sequence[str]) -> bool:
    rows = _split(map(str.strip, lines), " ", padded=True)
    widths = {len(row) for row in rows}
    return len(widths) == 1 and min(widths) > 2 and len(rows) > 2 and any(map(is_value, rows[-1]))


def decimal_comma(dialect: Dialect, rows: Sequence[Sequence[str]]) -> bool | None:
    """Semicolons suggest a decimal comma, unless the file's own numbers have decimal points."""
    if dialect.separator != ";":
        return False if dialect.separator == "," else None
    values = [cell for row in rows for cell in map(str.strip, row) if is_value(cell)]
    return any(map(_DECIMAL_COMMA.search, values)) or not any(map(_DECIMAL_POINT.fullmatch, values))
