"""Decides whether a column holds times of day or durations, and how it writes them."""

import polars as pl

from tabmill.kinds import Kind
from tabmill.schema.infer.column import ColumnReading, RawColumn
from tabmill.schema.runtime.dates import SPREADSHEET_EPOCH, hours_of
from tabmill.schema.runtime.durations import HOURS_IN_A_YEAR, duration_parts
from tabmill.schema.runtime.markers import fold_case
from tabmill.schema.runtime.parse_time import ParseTime

FEWEST_LENGTHS = 13
"""Fewer distinct lengths, each in one unit, are the answers on a form: `6 months`, `2 years`."""


def read_durations(column: RawColumn) -> ColumnReading | None:
    """Lengths of time in words, where they are not all in one unit."""
    if not column.raw.is_text or not column.raw.series.head(1_000).str.contains(r"\d ?\pL").any():
        return None
    found = [parts for text in column.sample if (parts := duration_parts(fold_case(text)))]
    units = {hours for parts in found for _, hours in parts}
    compound = any(parts[1:] for parts in found)
    if 2 * len(found) <= len(column.sample) or len(units) < 2:
        return None
    if not compound and len(found) < FEWEST_LENGTHS:
        return None
    unit = HOURS_IN_A_YEAR if max(units) >= HOURS_IN_A_YEAR / 12 else 1.0
    op = ParseTime(column.name, Kind.NUMBER, in_words=True, unit=unit, markers=column.markers)
    return ColumnReading.by(op, column)


def holds_clock_times(series: pl.Series) -> bool:
    """A spreadsheet keeps a time of day as a moment on its day zero."""
    if series.dtype == pl.Datetime and series.count():
        return series.min().year == series.max().year == SPREADSHEET_EPOCH.year  # type: ignore[union-attr]
    return series.dtype in (pl.Time, pl.Duration)


def read_clock_times(column: RawColumn) -> ColumnReading | None:
    sample = column.sample if column.raw.is_text else []
    clocks = [text for text in map(fold_case, sample) if hours_of(text) is not None]
    if not holds_clock_times(column.raw.series) and 3 * len(clocks) <= len(sample):
        return None
    minutes_first = bool(clocks) and _has_minutes_first(column.raw.texts.str.strip_chars())
    op = ParseTime(column.name, Kind.NUMBER, minutes_first, True, markers=column.markers)
    return ColumnReading.by(op, column)


def _has_minutes_first(texts: pl.Series) -> bool:
    """Beside `1:00:30`, `59:30` is shorter. Beside `18:30:15`, `19:45` is later."""
    short, long = (
        texts.str.extract(pattern).cast(int).drop_nulls()
        for pattern in (r"^([0-9]{1,3}):[0-9]{2}$", r"^([0-9]{1,3}):[0-9]{2}:[0-9]{2}")
    )
    if short.is_empty() or long.is_empty():
        return False
    minutes, hours = int(short.max()), int(long.max())  # type: ignore[arg-type]
    return minutes < 60 and long.min() == 1 and minutes > min(23, 3 * hours) >= hours
