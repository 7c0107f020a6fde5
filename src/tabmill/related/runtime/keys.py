"""Keys as text that two tables share, however each spells and types them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabmill.core.records import Record
from tabmill.core.time_units import DAY, EPOCH
from tabmill.plan.levels import factorize, level_of
from tabmill.schema.runtime.spellings import spelling_key, tidy_text, without_zero_decimals

PART_SEPARATOR = "\x1f"


class Spellings(NamedTuple):
    """Each row's key, or null if a part of it is blank."""

    exact: pl.Series
    loose: pl.Series
    """Without case, spacing, stray punctuation and leading zeros."""


class Key(Record, tag="Key"):
    by_day: tuple[bool, ...]
    """For each part, whether it is a date whose time of day is ignored."""

    apart: tuple[str, ...] = ()
    """Loose spellings that stand for several keys, such as `007` and `7`, which match exactly."""

    def spellings(self, columns: Sequence[pl.Series]) -> Spellings:
        first, *others = map(_part, columns, self.by_day)
        exact, loose = first
        for part in others:
            exact, loose = exact + PART_SEPARATOR + part.exact, loose + PART_SEPARATOR + part.loose
        return Spellings(exact, loose)

    def chosen(self, spellings: Spellings) -> pl.Series:
        exact, loose = spellings
        return exact.zip_with(loose.is_in(self.apart), loose) if self.apart else loose

    def column(self, columns: Sequence[pl.Series]) -> pl.Series:
        return self.chosen(self.spellings(columns))

    @cached_property
    def _apart(self) -> frozenset[str]:
        return frozenset(self.apart)

    def cell(self, cells: Sequence[Any]) -> str | None:
        exact = list(map(_exact_part, cells, self.by_day))
        if not all(exact):
            return None
        pairs = zip(cells, exact, strict=True)
        loose = PART_SEPARATOR.join(t if isinstance(c, datetime) else _loose(t) for c, t in pairs)
        return PART_SEPARATOR.join(exact) if loose in self._apart else loose


def timestamps(column: pl.Series, by_day: bool = False) -> np.ndarray:
    """Dates as microseconds since 1970, with NaN for null. `by_day` drops the time of day."""
    counted = column.cast(pl.Datetime("us")).to_physical()
    return (counted // DAY * DAY if by_day else counted).cast(pl.Float64).to_numpy()


def timestamp(cell: datetime | None, by_day: bool = False) -> float:
    """`timestamps` for one cell."""
    if cell is None:
        return np.nan
    counted = (cell - EPOCH) // timedelta(microseconds=1)
    return float(counted // DAY * DAY if by_day else counted)


def _exact(text: str) -> str:
    return without_zero_decimals(tidy_text(text))


def _loose(exact: str) -> str:
    key = spelling_key(exact)
    return key.lstrip("0") or "0" if key.isascii() and key.isdigit() else key


def _exact_part(cell: Any, by_day: bool) -> str:
    if isinstance(cell, datetime):
        return str(int(timestamp(cell, by_day)))
    return _exact(level_of(cell) or "")


def _part(column: pl.Series, by_day: bool) -> Spellings:
    if column.dtype in (pl.Date, pl.Datetime):
        column = pl.Series(timestamps(column, by_day), nan_to_null=True).cast(pl.Int64)
    if column.dtype.is_integer():
        return Spellings(*[column.cast(pl.String)] * 2)
    codes, levels = factorize(column)
    exact = levels.extend_constant(None, 1)
    loose = exact.str.to_lowercase()
    # Plain letters and digits, with no leading zero, need no more than that.
    odd = (~exact.str.contains(r"^[1-9A-Za-z][0-9A-Za-z]*$")).arg_true()
    if len(odd):
        texts = [_exact(text) or None for text in exact.gather(odd).to_list()]
        exact = exact.scatter(odd, pl.Series(texts, dtype=pl.String))
        loose = loose.scatter(odd, pl.Series([t and _loose(t) for t in texts], dtype=pl.String))
    return Spellings(exact.gather(codes), loose.gather(codes))
