"""A table's cells as the search for totals sees them: figures to add up, and labels."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cached_property, partial

import numpy as np
import polars as pl

from tabmill.tables.layout.row_types import is_present, is_value
from tabmill.tables.names import is_unnamed

FIRST_COLUMNS, LAST_COLUMNS = 14, 6
CELLS_SAMPLED = 12
LONGEST_NUMBER = 60

_Form = Callable[[pl.Series], pl.Series]
_UNITS = 0.1 ** np.arange(7)
_MARK = r"[\s(+−-]*"
_CURRENCY = r"(?:[A-Z]{0,2}[$¢-¥₠-₿฿]|[^\W\d]{1,3}\.?\s)?"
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
    """Each array has a row for each row of the frame, which is all text.

    Columns are worked on end to end, because a call to Polars costs more than a thousand cells.
    """

    def __init__(self, frame: pl.DataFrame, decimal_comma: bool | None) -> None:
        self.height = frame.height
        texts = [text.alias("") for text in frame if text.null_count() < len(text)]
        self._usual = [text for text in texts if 2 * text.null_count() < len(text)]
        self._labels: list[pl.Series] = []
        self._numbers: list[pl.Series] = []
        for text, form in zip(texts, self._forms(texts, decimal_comma), strict=True):
            if form is None:
                self._labels.append(text)
            else:
                self._numbers.append(form(text))
        values = self._each(self._numbers, _as_floats)
        self.values: np.ndarray = np.where(np.abs(values) < 1e18, values, np.nan)
        """The columns of numbers, with NaN for any other cell."""

    def _each(self, columns: list[pl.Series], work: _Form) -> np.ndarray:
        cells = work(pl.concat(columns) if columns else pl.Series(dtype=pl.String))
        return cells.to_numpy().reshape(len(columns), self.height).T

    def _forms(self, texts: list[pl.Series], decimal_comma: bool | None) -> Iterator[_Form | None]:
        """For each column that mostly holds numbers, what writes them plainly."""
        plain = (~np.isnan(self._each(texts, _as_floats))).sum(axis=0)
        for text, count in zip(texts, plain, strict=True):
            is_plain = count == len(text) - text.null_count()
            if is_plain and not decimal_comma:
                yield pl.Series.clone
                continue
            sample = text.drop_nulls()
            sample = sample.gather_every(len(sample) // CELLS_SAMPLED | 1)
            cells = [cell[:LONGEST_NUMBER] for cell in sample.to_list() if is_present(cell)]
            if count and not decimal_comma and count == text.str.contains("[0-9]").sum():
                yield pl.Series.clone if 2 * sum(map(is_value, cells)) >= len(cells) else None
            elif 2 * sum(bool(re.match(_AMOUNT, cell)) for cell in cells) > len(cells):
                yield partial(_amounts, decimal_comma=decimal_comma)
            elif 2 * sum(bool(re.match(_CLOCK, cell)) for cell in cells) > len(cells):
                yield _seconds
            else:
                yield None

    @cached_property
    def units(self) -> np.ndarray:
        """What the last digit of each number is worth."""
        decimals = self._each(
            self._numbers,
            lambda n: (n.str.len_bytes() - n.str.find(".", literal=True) - 1).fill_null(0),
        )
        return _UNITS[np.minimum(decimals, len(_UNITS) - 1)]

    @cached_property
    def finest(self) -> np.ndarray:
        """The smallest of each column's `units`."""
        return self.units.min(axis=0)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Whether a row has an empty cell in a column that is mostly filled."""
        return self._each(self._usual, pl.Series.is_null).sum(axis=1) > 0

    @cached_property
    def contents(self) -> np.ndarray:
        """The `Content` of each cell. In a column of numbers, a number's form does not count."""
        letters = self._each(self._labels, lambda t: t.str.contains(r"\p{L}").fill_null(False))
        digits = self._each(self._labels, lambda t: t.str.contains("[0-9]").fill_null(False))
        labels = letters * Content.LETTERS + digits * Content.DIGITS
        return np.hstack([labels, ~np.isnan(self.values) * Content.DIGITS]).astype(np.uint8)

    @cached_property
    def labels(self) -> np.ndarray:
        """A hash of each cell of the other columns, which come first in `contents`."""
        return self._each(self._labels, pl.Series.hash)

    @cached_property
    def patterns(self) -> np.ndarray:
        """`labels`, but alike for cells that differ only in their digits."""
        return self._each(self._labels, lambda text: text.str.replace_all("[0-9]+", "0").hash())


def _as_floats(text: pl.Series) -> pl.Series:
    return text.cast(pl.Float64, strict=False)


def _seconds(text: pl.Series) -> pl.Series:
    hours, minutes, seconds = text.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64)
    return (3600 * hours + 60 * minutes + seconds.fill_null(0)).cast(pl.String)


def _amounts(text: pl.Series, decimal_comma: bool | None) -> pl.Series:
    cell = pl.first()
    commas, points = (cell.str.contains(mark).sum() for mark in (_DECIMAL_COMMA, _DECIMAL_POINT))
    frame = text.to_frame()
    lead = frame.select(commas.cast(pl.Int64) - points).item()
    mark = "," if lead > 0 or (lead == 0 and decimal_comma) else "."
    digits = cell.str.replace_all(rf"\p{{L}}\.|[^0-9{mark}]", "").str.replace(
        ",", ".", literal=True
    )
    signed = pl.when(cell.str.contains(_NEGATIVE)).then("-" + digits).otherwise(digits)
    return frame.select(pl.when(cell.str.contains(_AMOUNT)).then(signed)).to_series()
