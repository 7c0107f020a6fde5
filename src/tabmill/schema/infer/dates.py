"""Decides whether a column holds dates, and which of them only stand for none."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np
import polars as pl

from tabmill.core.findings import Finding
from tabmill.kinds import UTC_OFFSET_SUFFIX, Kind
from tabmill.schema.infer.column import ColumnReading, RawColumn, extent
from tabmill.schema.infer.date_orders import first_year, infer_orders, orders_of
from tabmill.schema.infer.durations import holds_clock_times, read_clock_times
from tabmill.schema.infer.names import Name
from tabmill.schema.runtime.dates import date_form
from tabmill.schema.runtime.parse_date import ParseDate

MOST_UNREADABLE_SHARE = 0.25
FEWEST_WRITTEN_DATES = 5
COMPACT_DATES = (1900_01_01, 2100_01_01)
SPREADSHEET_SERIALS = (3_000, 73_000)
UNIX_TIMES = (3e8, 4e9)
MONTHS_WITH_A_POINT = ((1, 12.21), (1900, 2100.13))
COMPACT_MOMENTS = tuple((COMPACT_DATES[0] * ten, COMPACT_DATES[1] * ten) for ten in (10**4, 10**6))
DATES_BEYOND_CHANCE = 20
YEARS_FROM_A_PLACEHOLDER, MOST_PLACEHOLDERS = 10, 4
_QUARTER = re.compile(r"(19|20)\d\d[-/ ]?q[1-4]|q[1-4][-/ ]?(19|20)\d\d", re.IGNORECASE)
_MONTH_AND_NUMBER = re.compile(r"([a-z]{3,9})[- ](\d\d?)", re.IGNORECASE)


def read_dates(column: RawColumn) -> ColumnReading | None:
    """The column as dates or hours, if that is what it holds or what the user said."""
    raw = column.raw
    if column.rule.kind is not Kind.DATE and holds_clock_times(raw.series):
        return read_clock_times(column)
    if column.rule.kind is Kind.DATE and raw.filled and raw.floats.count() * 2 > raw.filled:
        return _as_dates(column, *_numeric_format(raw.floats))
    if column.rule.kind is Kind.DATE or raw.series.dtype in (pl.Date, pl.Datetime):
        return _as_dates(column, rare_layouts=_are_quarters(column))
    readings = [read_clock_times(column)]
    dated = 3 * sum(date_form(text) is not None for text in column.sample) > len(column.sample)
    if dated and not _lack_a_year(column):
        readings.append(_as_dates(column))
    if _are_quarters(column):
        readings.append(_as_dates(column, rare_layouts=True))
    best = max(filter(None, readings), key=lambda reading: reading.values.count(), default=None)
    return best if best and best.is_convincing(column, MOST_UNREADABLE_SHARE) else None


def _are_quarters(column: RawColumn) -> bool:
    quarters = [text for text in column.sample if _QUARTER.fullmatch(text)]
    return 2 * len(quarters) > len(column.sample)


def _lack_a_year(column: RawColumn) -> bool:
    """`Mar-21` is a month, unless the numbers run through the days of each month."""
    cells = column.raw.texts.head(400).to_list()
    found = [match.groups() for text in cells if (match := _MONTH_AND_NUMBER.fullmatch(text))]
    numbers = [int(number) for _, number in found]
    if 2 * len(found) < len(cells) or not (1 <= min(numbers) <= 3 and 26 <= max(numbers) <= 31):
        return False
    return 2 * sum(a[1] == b[1] for a, b in pairwise(found)) < len(found)


def read_numeric_dates(column: RawColumn, numbers: pl.Series) -> ColumnReading | None:
    """Numbers that are all dates: 20210403, 04.2021 or, given a sign, counts from an epoch."""
    low, high = extent(numbers) or (0, 0)

    def within(*ranges: tuple[float, float]) -> bool:
        return any(first <= low and high < last for first, last in ranges)

    named, (rare_layouts, per_second) = Name(column.name).is_date, _numeric_format(numbers)
    if within(*COMPACT_MOMENTS) or (column.raw.is_text and within(*MONTHS_WITH_A_POINT)):
        found = all(date_form(text, True) for text in column.sample)
        found = found and (named or len(column.sample) >= DATES_BEYOND_CHANCE / 4)
    elif within(COMPACT_DATES) and not named:
        found = low // 100 != high // 100 and numbers.n_unique() >= DATES_BEYOND_CHANCE
        found = found and bool((numbers // 100 % 100).is_between(1, 12).all())
    else:
        found = bool(per_second) or within(COMPACT_DATES, SPREADSHEET_SERIALS, UNIX_TIMES)
        found = found and (named or _stand_among_dates(column, numbers))
    if not found:
        return None
    reading = _as_dates(column, rare_layouts, per_second)
    return reading if len(reading.unreadable_rows) <= len(numbers) - numbers.count() else None


def _stand_among_dates(column: RawColumn, numbers: pl.Series) -> bool:
    """Whether other cells are dates of that period, as when a spreadsheet converted only some."""
    if numbers.count() == column.raw.filled or not any(map(date_form, column.sample)):
        return False
    ticks = _as_dates(column, *_numeric_format(numbers)).values.to_physical()
    written, counted = (
        ticks.filter(own).drop_nulls() for own in (numbers.is_null(), numbers.is_not_null())
    )
    if written.n_unique() < FEWEST_WRITTEN_DATES:
        return False
    return 2 * counted.is_between(written.min(), written.max()).sum() > len(counted)


def per_second_of(numbers: pl.Series) -> int | None:
    """The one unit of Unix times, if it is finer than a second. Only far dates show it."""
    largest = max(map(abs, extent(numbers) or (0,)))
    return next((ticks for ticks in (10**3, 10**6, 10**9) if 1e7 <= largest / ticks < 1e10), None)


def _numeric_format(numbers: pl.Series) -> tuple[bool, int | None]:
    """The `rare_layouts` and the `per_second` with which `ParseDate` reads these numbers."""
    low, high = extent(numbers) or (0, 0)
    moments = any(first <= low and high < last for first, last in COMPACT_MOMENTS)
    moments = moments and bool(date_form(f"{low:.0f}", True) and date_form(f"{high:.0f}", True))
    rare_layouts = moments or (high < MONTHS_WITH_A_POINT[1][1] and bool(low % 1 or high % 1))
    return rare_layouts, None if rare_layouts else per_second_of(numbers)


def _as_dates(
    column: RawColumn, rare_layouts: bool = False, per_second: int | None = None
) -> ColumnReading:
    layout, series = column.rule.format, column.raw.series
    op = ParseDate(column.name, Kind.DATE, layout=layout, markers=column.markers)
    op = replace(op, rare_layouts=rare_layouts, per_second=per_second)
    findings: list[Finding] = []
    if series.dtype in (pl.Date, pl.Datetime):
        zoned = bool(getattr(series.dtype, "time_zone", None))
    else:
        orders, findings = (orders_of(layout), []) if layout else infer_orders(column)
        op = replace(op, orders=orders, first_year=first_year(column, orders))
        forms = filter(None, (date_form(shape) for shape, _ in column.raw.shapes))
        zoned = "%z" in (layout or "") or any(form.has_zone for form in forms)
    companions = (column.name + UTC_OFFSET_SUFFIX,) if zoned else ()
    op = replace(op, utc=zoned, companions=companions, placeholders=())
    reading = ColumnReading.by(op, column, *findings)
    if column.markers is None and (placeholders := _placeholders(reading.values)):
        op = replace(op, placeholders=placeholders)
        reading = ColumnReading.by(op, column, *findings)
    if zoned and not reading.parsed.columns[1].abs().sum():
        reading.parsed.columns.pop()
        return reading._replace(op=replace(op, companions=()))
    return reading


def _placeholders(moments: pl.Series) -> tuple[datetime, ...]:
    """Dates at the turn of a year that recur, and lie far before or after all others."""
    if not any(_is_round(end) for end in (moments.min(), moments.max())):
        return ()
    present = moments.drop_nulls().to_numpy()
    # NumPy sorts whole numbers ten times as fast as dates.
    ticks, counts = np.unique(present.view(np.int64), return_counts=True)
    distinct = ticks.view(present.dtype)
    years = np.diff(distinct) / np.timedelta64(365, "D")
    far = years > max(YEARS_FROM_A_PLACEHOLDER, 10 * np.median(years)) if len(years) else years
    found: list[datetime] = []
    for way in (1, -1):
        ends = distinct[::way][: MOST_PLACEHOLDERS + 1].tolist()
        run = [*map(_is_round, ends), False].index(False)
        gaps = np.flatnonzero(far[::way][:run])
        if len(gaps) and counts[::way][: gaps[-1] + 1].sum() > 1:
            found += ends[: gaps[-1] + 1]
    return tuple(found) if len(found) < len(distinct) else ()


def _is_round(moment: object) -> bool:
    return isinstance(moment, datetime) and f"{moment:%m%d}" in ("0101", "1230", "1231")
