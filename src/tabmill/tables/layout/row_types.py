"""What a row looks like beside the rows below it: data, names or units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

Row = Sequence[str]
"""Trimmed cells, with "" for an empty one."""

COLUMNS_JUDGED = 200
VALUE_SHARE = 0.7
WORD_SHARE = 0.1
ROWS_TO_KNOW_LEVELS = 8
LONG_SERIES = 10

_VALUE = re.compile(r"\(?[-+−]?[$€£¥₹]? ?[-+−]?[.,]?\d[\d.,:/'’\s+TZeE-]*[%€)]?")
_NO_VALUE = re.compile(r"|\W+|#?n\W?a\W?|nan|nat|null|none|missing|unknown|-?inf|#.*[!?]", re.I)
_UNIT = re.compile(
    r"[(\[][^\d$€£-].*[)\]]|[(\[][$€£-][)\]]|-+"
    r"|(in )?[%‰$€£¥₹#]|°[CF]?|(?!#?n/a)[^\d\s]{1,4}/[^\d\s]\S{0,3}"
    r"|[kmcµμ]?([gmlsw]|pa|wh|hz)[23²³]?"
    r"|usd|eur|gbp|inr|chf|jpy|lbs?|ft|in|mph|hpa|pp[mb]|h|min|sec|pcs|count|percent|units?"
    r"|(second|minute|hour|day|week|month|year|yr|dollar|euro)s?",
    re.IGNORECASE,
)


def is_value(cell: str) -> bool:
    """Whether the cell is shaped like a number, a date or a time."""
    return _VALUE.fullmatch(cell) is not None


def is_present(cell: str) -> bool:
    """Whether the cell is neither blank nor a missing marker."""
    return _NO_VALUE.fullmatch(cell) is None


def count_filled(row: Row) -> int:
    return len(row) - row.count("")


def holds_values(cells: Sequence[str]) -> bool:
    told = [cell for cell in cells if is_present(cell)]
    return bool(told) and sum(map(is_value, told)) >= VALUE_SHARE * len(told)


def is_unit(cell: str) -> bool:
    """Whether the cell is a unit, or the dash that stands for none."""
    return _UNIT.fullmatch(cell) is not None


def looks_like_units(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip("-")]
    return 2 * sum(map(is_unit, cells)) > len(cells) if cells else any(row)


@dataclass(frozen=True)
class RowComparison:
    """How the cells of one row compare with their columns."""

    values: list[str]
    """Numbers and dates in columns of numbers and dates."""

    words: list[str]
    """Other text in such columns."""

    known_levels: int
    new_levels: int

    @property
    def is_labels(self) -> bool:
        return bool(self.words) and not self.values and not self.known_levels


class Body:
    """The columns of some rows of data, to compare other rows with."""

    def __init__(self, rows: Sequence[Row]) -> None:
        columns = list(zip(*(row[:COLUMNS_JUDGED] for row in rows), strict=True))
        self.of_values = [holds_values(column) for column in columns]
        self._levels = [Counter(filter(None, column)) for column in columns]

    def compare(self, row: Row) -> RowComparison:
        values: list[str] = []
        words: list[str] = []
        known = new = 0
        for cell, of_values, levels in zip(row, self.of_values, self._levels, strict=False):
            if not is_present(cell):
                continue
            if of_values and is_value(cell):
                values.append(cell)
            elif of_values:
                words += [] if _often_holds_words(levels) else [cell]
            elif cell in levels:
                known += 1
            elif levels.total() >= max(ROWS_TO_KNOW_LEVELS, 4 * len(levels)):
                new += 1
        return RowComparison(values, words, known, new)

    def has_any_of(self, row: Row) -> bool:
        return any(cell in levels for cell, levels in zip(row, self._levels, strict=False))

    def is_like(self, row: Row) -> bool:
        """Whether the row is surely one more row of data."""
        seen = self.compare(row)
        if seen.words or _names_a_series(seen.values):
            return False
        alike = len(seen.values) + seen.known_levels
        return alike > seen.new_levels and 2 * alike >= min(count_filled(row), COLUMNS_JUDGED)


def _often_holds_words(levels: Counter[str]) -> bool:
    """Whether a column of mostly numbers is one of codes, in which a word proves nothing."""
    words = sum(is_present(cell) and not is_value(cell) for cell in levels)
    return words >= max(3, WORD_SHARE * levels.total())


def _names_a_series(cells: list[str]) -> bool:
    """Numbers that head columns: 0, 1, 2, or years, months or wavelengths in order."""
    if len(cells) >= 3 and cells == [str(place) for place in range(len(cells))]:
        return True
    numbers = [tuple(map(float, re.findall(r"\d+", cell))) for cell in cells]
    in_order = any(
        all(a < b for a, b in pairwise(run))
        for run in (numbers, numbers[::-1], [number[::-1] for number in numbers])
    )
    are_years = all(re.fullmatch(r"(19|20)\d\d(-\d\d){0,2}", cell) for cell in cells)
    return in_order and len(cells) >= (2 if are_years else LONG_SERIES)
