"""Settles what a column's own cells leave open by what the other columns show."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from tabmill.kinds import Kind
from tabmill.plan.table import as_floats
from tabmill.schema.infer.column import ColumnReading, RawColumn, extent
from tabmill.schema.infer.date_orders import SEPARATORS
from tabmill.schema.infer.dates import SPREADSHEET_SERIALS
from tabmill.schema.infer.names import Name
from tabmill.schema.infer.numbers import read_numbers, with_sentinels
from tabmill.schema.infer.sentinels import ends_in_a_code, find_sentinels
from tabmill.schema.runtime.dates import SPREADSHEET_EPOCH
from tabmill.schema.runtime.parse_date import ParseDate
from tabmill.schema.runtime.parse_number import ParseNumber

EPOCHS = (SPREADSHEET_EPOCH, datetime(1960, 1, 1), datetime(1970, 1, 1))
"""Of spreadsheets, of SAS and Stata, and of R and Unix."""

YEARS, MONTHS = (1800, 2200), (1, 12)
AGREEMENT = 0.9
ROWS_COMPARED = 2_000
EARLIEST_USUAL_YEAR, NEAR_IN_YEARS = 1970, 5


def depends_on_others(reading: ColumnReading, column: RawColumn) -> bool:
    """Whether other columns could change this reading."""
    op = reading.op
    if isinstance(op, ParseNumber):
        return column.rule.missing is None and not op.sentinels and ends_in_a_code(reading.values)
    return isinstance(op, ParseDate) and not op.layout and bool(_alternatives(reading, column))


def reconcile(
    reading: ColumnReading, column: RawColumn, others: Mapping[str, ColumnReading]
) -> ColumnReading:
    """The reading with sentinels that others have, or in the date format that agrees with them."""
    rest = [other for name, other in others.items() if name != column.name]
    if isinstance(reading.op, ParseNumber):
        ops = [other.op for other in rest if isinstance(other.op, ParseNumber)]
        codes = {code for op in ops for code in op.sentinels}
        found = find_sentinels(reading.values, codes) if codes else ()
        return with_sentinels(reading, column, found, flagged=True)
    own = ColumnReading(reading.op, reading.parsed)
    readings = [own, *(ColumnReading.by(op, column) for op in _alternatives(reading, column))]
    chosen = _agreeing(readings, rest) or _as_other_dates(readings, rest, column)
    if chosen is None and _counts_days(column) and not Name(column.name).is_birth:
        # From an unknown epoch, a count of days is still a good number. A wrong date is not.
        early = _median_year(reading) < EARLIEST_USUAL_YEAR
        chosen = read_numbers(column) if early and column.rule.kind is None else None
    return chosen or reading


def _counts_days(column: RawColumn) -> bool:
    low, high = extent(column.raw.floats) or (0, 0)
    return SPREADSHEET_SERIALS[0] <= low and high < SPREADSHEET_SERIALS[1]


def _alternatives(reading: ColumnReading, column: RawColumn) -> list[ParseDate]:
    op = reading.op
    assert isinstance(op, ParseDate)
    if reading.findings:
        swapped = {"dmy": "mdy", "mdy": "dmy", "ymd": "dmy"}
        return [replace(op, orders={mark: swapped[order] for mark, order in op.orders.items()})]
    if column.raw.series.dtype in (pl.Date, pl.Datetime):
        return []
    if op.orders and not any(re.search(r"\d{4}", text) for text in column.sample):
        return [replace(op, first_year=op.first_year + shift) for shift in (-100, 100)]
    return [replace(op, epoch=epoch) for epoch in EPOCHS[1:]] if _counts_days(column) else []


def _agreeing(
    readings: Sequence[ColumnReading], rest: Sequence[ColumnReading]
) -> ColumnReading | None:
    """The one reading whose years, or months, another column repeats."""
    numbers = [other.values for other in rest if other.op.kind is Kind.NUMBER]
    for (low, high), part, slack in (YEARS, "year", 1), (MONTHS, "month", 0):
        for column in numbers:
            ends = extent(column)
            if not ends or ends[0] < low or ends[1] > high:
                continue
            given = _sample(column)
            parts = [_sample(getattr(each.values.dt, part)()) for each in readings]
            known = ~np.isnan(given + parts[0])
            agree = [(abs(own - given) <= slack).sum() > AGREEMENT * known.sum() for own in parts]
            if sum(agree) == 1:
                return readings[agree.index(True)]
    return None


def _as_other_dates(
    readings: Sequence[ColumnReading], rest: Sequence[ColumnReading], column: RawColumn
) -> ColumnReading | None:
    """One file has one order of day and month, and its dates lie near each other."""
    dates = [other for other in rest if isinstance(other.op, ParseDate) and not other.findings]
    if _counts_days(column):
        if not dates or Name(column.name).is_birth:
            return None
        years = np.array([_median_year(other) for other in dates])
        near = [each for each in readings if abs(years - _median_year(each)).min() < NEAR_IN_YEARS]
        return near[0] if len(near) == 1 else None
    mark = max(SEPARATORS, key="".join(column.sample).count)
    proven = {getattr(other.op, "orders", {}).get(mark) for other in dates} - {None}
    alike = [each for each in readings if {getattr(each.op, "orders", {}).get(mark)} == proven]
    return alike[0] if len(alike) == 1 else None


def _median_year(dates: ColumnReading) -> float:
    return float(np.array(dates.values.dt.year().median(), float))


def _sample(column: pl.Series) -> np.ndarray:
    return as_floats(column.gather_every(len(column) // ROWS_COMPARED + 1))
