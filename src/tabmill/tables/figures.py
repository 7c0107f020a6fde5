"""A table's cells as the search for totals sees them: figures to add up, and labels."""

from enum import IntEnum
from functools import cached_property

import numpy as np
import polars as pl

from tabmill.tables.names import is_unnamed, nameless

FIRST_COLUMNS, LAST_COLUMNS = 14, 6
CELLS_SAMPLED = 40
FINEST_DECIMALS = 6

_MARK = r"[\s(+−-]*"
_CURRENCY = r"(?:\p{Lu}{0,2}\p{Sc}|\p{L}{1,3}\.?\s)?"
_AMOUNT = rf"^{_MARK}{_CURRENCY}{_MARK}[.,]?[0-9][0-9.,'’\s]*[^0-9]{{0,6}}$"
_CLOCK = r"^([0-9]+):([0-5][0-9])(?::([0-5][0-9]))?$"
_NEGATIVE = r"^[^0-9]*[(−-]|-\s*$"
_DECIMAL_COMMA = r",([0-9]{1,2}|[0-9]{4,})[^0-9]*$|\.[0-9]{3}[.,][0-9]"
_DECIMAL_POINT = r"\.([0-9]{1,2}|[0-9]{4,})[^0-9]*$|,[0-9]{3}[.,][0-9]"


class Content(IntEnum):
    BLANK = 0
    LETTERS = 1
    DIGITS = 2
    BOTH = 3


def judged_columns(frame: pl.DataFrame) -> list[str]:
    """Those at either side, without a saved index, which runs on through a total."""
    names = frame.columns[int(is_unnamed(frame.columns[0])) :]
    return names[:FIRST_COLUMNS] + names[FIRST_COLUMNS:][-LAST_COLUMNS:]


class Figures:
    """Each array has a row for each row of the frame, which is all text."""

    def __init__(self, frame: pl.DataFrame, decimal_comma: bool | None) -> None:
        self.height = frame.height
        self._texts = list(nameless(frame).values())
        read = [_numbers(text, decimal_comma) for text in self._texts]
        self._numbers = [numbers for numbers in read if numbers is not None]
        self._labels = [text for text, one in zip(self._texts, read, strict=True) if one is None]
        values = self._side_by_side([n.cast(pl.Float64, strict=False) for n in self._numbers])
        self.values: np.ndarray = np.where(np.abs(values) < 1e18, values, np.nan)
        """The columns of numbers, with NaN for any other cell."""

    def _side_by_side(self, columns: list[pl.Series]) -> np.ndarray:
        return np.array([c.to_numpy() for c in columns]).reshape(len(columns), self.height).T

    @cached_property
    def units(self) -> np.ndarray:
        """What the last digit of each number is worth."""
        decimals = [n.str.len_bytes() - n.str.find(".", literal=True) - 1 for n in self._numbers]
        found = self._side_by_side([count.fill_null(0) for count in decimals])
        return 0.1 ** np.minimum(found, FINEST_DECIMALS)

    @cached_property
    def finest(self) -> np.ndarray:
        """The smallest of each column's `units`."""
        return self.units.min(axis=0)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Whether a row has an empty cell in a column that is mostly filled."""
        usual = [text.is_null() for text in self._texts if 2 * text.null_count() < len(text)]
        return self._side_by_side(usual).any(axis=1)

    @cached_property
    def contents(self) -> np.ndarray:
        """The `Content` of each cell. In a column of numbers, a number's form does not count."""
        found = [
            text.str.contains(r"\p{L}").cast(pl.UInt8) + 2 * text.str.contains(r"\d").cast(pl.UInt8)
            for text in self._labels
        ]
        labels = self._side_by_side([content.fill_null(Content.BLANK) for content in found])
        numbers = np.where(np.isnan(self.values), Content.BLANK, Content.DIGITS)
        return np.hstack([labels, numbers]).astype(np.uint8)

    @cached_property
    def labels(self) -> np.ndarray:
        """A hash of each cell of the other columns, which come first in `contents`."""
        return self._side_by_side([text.hash() for text in self._labels])

    @cached_property
    def patterns(self) -> np.ndarray:
        """`labels`, but alike for cells that differ only in their digits."""
        return self._side_by_side([t.str.replace_all(r"\d+", "0").hash() for t in self._labels])


def _numbers(text: pl.Series, decimal_comma: bool | None) -> pl.Series | None:
    """The cells as plain numbers, if most of them are numbers in some format."""
    sample = text.drop_nulls()
    sample = sample.gather_every(len(sample) // CELLS_SAMPLED | 1)
    if not len(sample):
        return None
    is_plain = text.cast(pl.Float64, strict=False).null_count() == text.null_count()
    if is_plain and not decimal_comma:
        return text
    if 2 * sample.str.contains(_AMOUNT).sum() > len(sample):
        return _amounts(text.set(~text.str.contains(_AMOUNT).fill_null(False), None), decimal_comma)
    if 2 * sample.str.contains(_CLOCK).sum() > len(sample):
        parts = text.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64)
        hours, minutes, seconds = parts.iter_columns()
        return (3600 * hours + 60 * minutes + seconds.fill_null(0)).cast(pl.String)
    return None


def _amounts(text: pl.Series, decimal_comma: bool | None) -> pl.Series:
    commas, points = (text.str.contains(mark).sum() for mark in (_DECIMAL_COMMA, _DECIMAL_POINT))
    mark = "," if commas > points or (commas == points and decimal_comma) else "."
    digits = text.str.replace_all(rf"\p{{L}}\.|[^0-9{mark}]", "").str.replace(",", ".")
    return digits.zip_with(~text.str.contains(_NEGATIVE).fill_null(False), "-" + digits)
