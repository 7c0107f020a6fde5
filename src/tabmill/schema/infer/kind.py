"""Decides how to read one column, from its cells and the user's rule."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import msgspec
import polars as pl

from tabmill.core.errors import InputError, quoted
from tabmill.kinds import TAG_SEPARATOR, Kind
from tabmill.schema.infer.codes import are_codes
from tabmill.schema.infer.column import ColumnReading, RawColumn
from tabmill.schema.infer.dates import read_dates, read_numeric_dates
from tabmill.schema.infer.durations import read_durations
from tabmill.schema.infer.labels import label_kind
from tabmill.schema.infer.levels import read_codes, read_levels
from tabmill.schema.infer.names import Name
from tabmill.schema.infer.numbers import read_numbers, with_sentinels
from tabmill.schema.infer.sentinels import find_sentinels
from tabmill.schema.infer.words import infer_word_kind, tag_separator
from tabmill.schema.runtime.markers import MARKERS
from tabmill.schema.runtime.parse_level import ParseBoolean
from tabmill.schema.runtime.parse_number import ParseNumber
from tabmill.schema.runtime.parse_text import ParseTags, ParseText

DECIMAL_MARKS = (".", ",")


def infer_reading(column: RawColumn) -> ColumnReading:
    """Read a column as its rule says, or else as the first kind that its cells fit."""
    column = with_implied_kind(column)
    if column.rule.kind:
        return _without_sentinels(read_as_kind(column, column.rule.kind), column)
    if column.raw.series.dtype == pl.Boolean:
        return _as_words(column, Kind.BOOLEAN)
    if durations := read_durations(column):
        return durations
    if numbers := read_numbers(column):
        return _as_labels_or_dates(numbers, column) or _without_sentinels(numbers, column)
    if dates := read_dates(column):
        return dates
    if not column.sample and len(column.raw.sample) == len(column.raw.texts):
        return read_levels(column, markers=None if column.raw.filled else MARKERS)
    return _as_words(column, infer_word_kind(column))


def with_implied_kind(column: RawColumn) -> RawColumn:
    """A format says which kind its column is."""
    layout, kind = column.rule.format, column.rule.kind
    if layout is None:
        return column
    implied = Kind.NUMBER if layout in DECIMAL_MARKS else Kind.DATE if _is_layout(layout) else None
    if implied is None or kind not in (None, implied):
        raise InputError(
            f"The format {quoted(layout)} does not fit {quoted(column.name)}. A date column takes "
            'a layout such as "%d/%m/%Y", and a number column its decimal mark, "." or ",".'
        )
    return _with_kind(column, implied)


def _is_layout(layout: str) -> bool:
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(layout), layout)
    except (ValueError, re.error):
        return False
    return "%" in layout


def _with_kind(column: RawColumn, kind: Kind) -> RawColumn:
    return replace(column, rule=msgspec.structs.replace(column.rule, kind=kind))


def read_as_kind(column: RawColumn, kind: Kind) -> ColumnReading:
    """The column as the kind that the user gave it, unless no cell can be read so."""
    told, reading = _with_kind(column, kind), None
    if kind is Kind.NUMBER:
        reading = read_durations(column) or read_numbers(told)
    elif kind is Kind.DATE:
        reading = read_dates(told)
    reading = reading or _as_words(column, kind)
    bad = reading.unreadable_rows
    if len(bad) and not reading.values.count():
        raise InputError(
            f"No cell of {quoted(column.name)} can be read as a {kind}: row "
            f"{column.cells.row_number(bad[0])} holds {quoted(column.raw.series[int(bad[0])])}. "
            "Give it another --kind or --format."
        )
    return reading


def _as_words(column: RawColumn, kind: Kind) -> ColumnReading:
    name, markers = column.name, column.markers
    if kind is Kind.CATEGORY:
        return read_levels(column)
    if kind is Kind.CODE:
        return read_codes(column)
    if kind is Kind.BOOLEAN:
        return ColumnReading.by(ParseBoolean(name, kind, markers=markers), column)
    if kind is Kind.TAGS:
        commonest = max((TAG_SEPARATOR, ";", ","), key="".join(column.sample).count)
        separator = tag_separator(column.sample) or commonest
        return ColumnReading.by(ParseTags(name, kind, separator, markers=markers), column)
    return ColumnReading.by(ParseText(name, kind, markers=markers), column)


def _as_labels_or_dates(numbers: ColumnReading, column: RawColumn) -> ColumnReading | None:
    values = numbers.values
    if dates := read_numeric_dates(column, values):
        return dates
    if are_codes(numbers, column):
        return read_codes(column)
    has_units = isinstance(numbers.op, ParseNumber) and numbers.op.units
    if has_units and not Name(column.name).is_label:
        return None
    kind = label_kind(column, values)
    return _as_words(column, kind) if kind else None


def _without_sentinels(reading: ColumnReading, column: RawColumn) -> ColumnReading:
    if column.rule.missing is not None or not isinstance(reading.op, ParseNumber):
        return reading
    return with_sentinels(reading, column, find_sentinels(reading.values), flagged=True)
