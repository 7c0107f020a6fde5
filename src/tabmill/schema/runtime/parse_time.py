"""The op that reads times of day and durations."""

import math
import unicodedata
from contextlib import suppress
from datetime import timedelta
from typing import Any

import polars as pl

from tabmill.schema.runtime.dates import hours_of
from tabmill.schema.runtime.durations import duration_parts
from tabmill.schema.runtime.markers import fold_case
from tabmill.schema.runtime.parse import CellOutcome, Parsed, ParseWords, RepairKind, unreadable
from tabmill.schema.runtime.raw import Raw

NOT_A_TIME = unreadable("a time of day or a duration")
AS_HOURS = CellOutcome(RepairKind.TIME, "holding a time, read as hours")
AS_YEARS = CellOutcome(RepairKind.TIME, "holding a length of time, read as years")


class ParseTime(ParseWords, tag="ParseTime"):
    """Reads a time of day, or a duration, as a number of hours."""

    minutes_first: bool = False
    """Whether `59:30` is minutes and seconds."""

    in_words: bool = False
    """Whether `2h 30m` is read."""

    unit: float = 1.0
    """The hours in one of the column's units. Long durations are in years."""

    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        if isinstance(cell, timedelta):
            return [cell.total_seconds() / 3600 / self.unit], None
        text = None if cell is None else unicodedata.normalize("NFKC", str(cell))
        return super().parse_one(text, from_pandas)

    def value_of(self, text: str, from_pandas: bool) -> tuple[Any, CellOutcome | None]:
        # A spreadsheet keeps a time of day as a moment on its day zero.
        hours = self._hours(fold_case(text).removeprefix("1899-12-31 ").removeprefix("1899-12-30 "))
        if hours is not None:
            return hours / self.unit, AS_HOURS if self.unit == 1 else AS_YEARS
        with suppress(ValueError):
            if math.isfinite(number := float(fold_case(text))):
                return number, None
        return None, NOT_A_TIME

    def _hours(self, text: str) -> float | None:
        hours = hours_of(text)
        if hours is not None:
            return hours / 60 if self.minutes_first and text.count(":") == 1 else hours
        parts = duration_parts(text) if self.in_words else None
        return None if parts is None else sum(amount * unit for amount, unit in parts)

    def parse(self, raw: Raw) -> Parsed:
        if raw.series.dtype == pl.Duration:
            return Parsed([raw.series.dt.total_microseconds() / 1e6 / 3600 / self.unit], {})
        hours, outcomes = self.parse_each(raw)
        return Parsed([pl.Series(hours, dtype=pl.Float64).gather(raw.codes)], outcomes)
