"""Decides whether a column holds dates or times, and in which order it writes day and month."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from tabmill.cleaning.column import Column, Reading, extent
from tabmill.cleaning.names import Name
from tabmill.errors import quoted
from tabmill.findings import Finding
from tabmill.kinds import UTC_OFFSET_SUFFIX, Kind
from tabmill.plan.ops.parse_date import ParseDate, ParseTime, date_fields
from tabmill.plan.parsing.dates import (
    ORDERS,
    SPREADSHEET_EPOCH,
    date_form,
    hours_of,
    midnights,
    usual_order,
)
from tabmill.plan.parsing.markers import folded

SEPARATORS = "/-."
MOST_UNREADABLE_SHARE = 0.25
COMPACT_DATES = (1900_01_01, 2100_01_01)
SPREADSHEET_SERIALS = (7_000, 73_000)
NUMERIC_DATES = (COMPACT_DATES, SPREADSHEET_SERIALS, (3e8, 4e9), (3e11, 4e12))
COMPACT_DATES_BEYOND_CHANCE = 20


def date_reading(column: Column) -> Reading | None:
    """The column as dates or hours, if that is what it holds or what the user said."""
    raw = column.raw
    hours = ParseTime(column.name, Kind.NUMBER, markers=column.markers)
    if column.rule.kind is not Kind.DATE and _holds_clock_times(raw.series):
        return Reading.by(hours, column)
    if column.rule.kind is Kind.DATE or raw.series.dtype in (pl.Date, pl.Datetime):
        return _as_dates(column)
    sample, readings = column.sample, []
    if 3 * sum(date_form(text) is not None for text in sample) > len(sample):
        readings.append(_as_dates(column))
    if 3 * sum(hours_of(folded(text)) is not None for text in sample) > len(sample):
        readings.append(Reading.by(hours, column))
    best = max(readings, key=lambda reading: reading.value_count, default=None)
    if best is None:
        return None
    bad = len(best.unreadable_rows)
    return best if bad <= MOST_UNREADABLE_SHARE * (bad + best.value_count) else None


def numeric_date_reading(column: Column, numbers: pl.Series) -> Reading | None:
    """Numbers that are all dates: 20210403 or, given a name that says so, serials and Unix time."""
    low, high = extent(numbers) or (0, 0)
    if not any(first <= low and high < last for first, last in NUMERIC_DATES):
        return None
    if not Name(column.name).is_date:
        if not COMPACT_DATES[0] <= low < COMPACT_DATES[1] or low // 100 == high // 100:
            return None
        if numbers.n_unique() < COMPACT_DATES_BEYOND_CHANCE or not _have_months(numbers):
            return None
    reading = _as_dates(column)
    return reading if reading.value_count >= numbers.count() else None


def _have_months(numbers: pl.Series) -> bool:
    return bool((numbers // 100 % 100).is_between(1, 12).all())


def _holds_clock_times(series: pl.Series) -> bool:
    """A spreadsheet keeps a time of day as a moment on its day zero."""
    if series.dtype == pl.Datetime and series.count():
        return series.min().year == series.max().year == SPREADSHEET_EPOCH.year  # type: ignore[union-attr]
    return series.dtype in (pl.Time, pl.Duration)


def _as_dates(column: Column) -> Reading:
    layout = column.rule.format
    orders: dict[str, str] = {}
    findings: list[Finding] = []
    if column.raw.series.dtype in (pl.Date, pl.Datetime):
        zoned = bool(getattr(column.raw.series.dtype, "time_zone", None))
    else:
        orders, findings = _orders_of(layout) if layout else _settled_orders(column)
        forms = filter(None, (date_form(shape) for shape, _ in column.raw.shapes))
        zoned = "%z" in (layout or "") or any(form.has_zone for form in forms)
    companions = (column.name + UTC_OFFSET_SUFFIX,) if zoned else ()
    op = ParseDate(
        column.name, Kind.DATE, orders, layout, zoned, markers=column.markers, companions=companions
    )
    reading = Reading.by(op, column, *findings)
    if zoned and not reading.parsed.columns[1].abs().sum():
        reading.parsed.columns.pop()
        return reading._replace(op=replace(op, companions=()))
    return reading


def _orders_of(layout: str) -> tuple[dict[str, str], list[Finding]]:
    day, month, year = (layout.lower().find(f"%{part}") for part in "dmy")
    if min(day, month) < 0 or 0 <= year < day:
        return {}, []
    return dict.fromkeys(SEPARATORS, "dmy" if day < month else "mdy"), []


def proven_orders(column: Column) -> dict[str, str]:
    """The order of day and month for each separator, unless the cells leave any doubt."""
    orders, doubts = _settled_orders(column)
    return {} if doubts else orders


def _settled_orders(column: Column) -> tuple[dict[str, str], list[Finding]]:
    """For each separator, the order that makes dates of the most cells."""
    valid = _valid_counts(column)
    if not valid:
        return {}, []
    overall = sum(valid.values(), Counter[str]())
    orders, unsettled = {}, []
    for separator in SEPARATORS:
        own = valid.get(separator, Counter())
        merit = {order: (own[order], overall[order]) for order in ORDERS}
        best = [order for order in ORDERS if merit[order] == max(merit.values())]
        orders[separator] = usual_order(separator) if usual_order(separator) in best else best[0]
        if (
            own.total()
            and len(best) > 1
            and "ymd" in best
            and _starts_with_years(column, separator)
        ):
            orders[separator] = "ymd"
            unsettled.append(separator)
        elif own.total() and "mdy" in best and "dmy" in best:
            unsettled.append(separator)
    return orders, [_ambiguous_order(column.name, mark, orders[mark]) for mark in unsettled[:1]]


def _starts_with_years(column: Column, separator: str) -> bool:
    """`21-04-25` fits two orders. Of its two ends, the year is the one that varies far less."""
    ends = [(text[:2], text[6:8]) for text in column.sample if text[2:6:3] == separator * 2]
    firsts, lasts = ({pair[end] for pair in ends} for end in (0, 1))
    return firsts != {"01"} and 2 * len(firsts) < len(lasts)


def _valid_counts(column: Column) -> dict[str, Counter[str]]:
    raw, valid = column.raw, defaultdict[str, Counter[str]](Counter)
    for shape, members in raw.shapes:
        if (form := date_form(shape)) and form.separator:
            fields = date_fields(raw.shapes, shape, form)
            for order in form.orders("ymd"):
                is_date = ~np.isnat(midnights(*form.day(fields, order)))
                valid[form.separator][order] += int(raw.counts[members][is_date].sum())
    return valid


def _ambiguous_order(name: str, separator: str, order: str) -> Finding:
    taken = {"dmy": "day", "mdy": "month", "ymd": "year"}[order]
    other = {"dmy": "%m/%d/%Y", "mdy": "%d/%m/%Y", "ymd": "%d/%m/%y"}[order]
    option = quoted(f"{name}={other.replace('/', separator)}", 200)
    message = (
        f"The order of day and month in {quoted(name)} is ambiguous, and its dates were read "
        f"{taken} first. For the other order, pass --format {option}."
    )
    return Finding("ambiguous_format", name, message)
