"""Decides how to read one column, from its cells and the user's rule."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import msgspec
import polars as pl

from tabmill.cleaning.cleaned import ColumnRule
from tabmill.cleaning.codes import are_codes
from tabmill.cleaning.column import Column, Reading
from tabmill.cleaning.dates import date_reading, numeric_date_reading
from tabmill.cleaning.durations import duration_reading
from tabmill.cleaning.labels import label_kind
from tabmill.cleaning.levels import code_reading, level_reading
from tabmill.cleaning.names import Name
from tabmill.cleaning.numbers import number_reading, with_sentinels
from tabmill.cleaning.sentinels import sentinels_in
from tabmill.cleaning.words import tag_separator, word_kind
from tabmill.errors import InputError, quoted
from tabmill.kinds import TAG_SEPARATOR, Kind
from tabmill.plan.ops.parse_level import ParseBoolean
from tabmill.plan.ops.parse_number import ParseNumber
from tabmill.plan.ops.parse_text import ParseTags, ParseText
from tabmill.plan.parsing.markers import MARKERS

DECIMAL_MARKS = (".", ",")


def infer(column: Column) -> Reading:
    column = with_implied_kind(column)
    if column.rule.kind:
        return _without_sentinels(as_told(column, column.rule.kind), column)
    if column.raw.series.dtype == pl.Boolean:
        return _as_words(column, Kind.BOOLEAN)
    if durations := duration_reading(column):
        return durations
    if numbers := number_reading(column):
        return _as_labels_or_dates(numbers, column) or _without_sentinels(numbers, column)
    if dates := date_reading(column):
        return dates
    if not column.sample and len(column.raw.sample) == len(column.raw.texts):
        return level_reading(column, markers=None if column.raw.filled else MARKERS)
    return _as_words(column, word_kind(column))


def with_implied_kind(column: Column) -> Column:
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
    return with_kind(column, implied)


def _is_layout(layout: str) -> bool:
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(layout), layout)
    except (ValueError, re.error):
        return False
    return "%" in layout


def with_kind(column: Column, kind: Kind) -> Column:
    rule: ColumnRule = msgspec.structs.replace(column.rule, kind=kind)
    return replace(column, rule=rule)


def as_told(column: Column, kind: Kind) -> Reading:
    read = {Kind.NUMBER: number_reading, Kind.DATE: date_reading}.get(kind)
    reading = duration_reading(column) if kind is Kind.NUMBER else None
    reading = (
        reading or (read(with_kind(column, kind)) if read else None) or _as_words(column, kind)
    )
    bad = reading.unreadable_rows
    if len(bad) and not reading.value_count:
        raise InputError(
            f"No cell of {quoted(column.name)} can be read as a {kind}: row "
            f"{column.cells.row_number(bad[0])} holds {quoted(column.raw.series[int(bad[0])])}. "
            "Give it another --kind or --format."
        )
    return reading


def _as_words(column: Column, kind: Kind) -> Reading:
    name, markers = column.name, column.markers
    if kind is Kind.CATEGORY:
        return level_reading(column)
    if kind is Kind.CODE:
        return code_reading(column)
    if kind is Kind.BOOLEAN:
        return Reading.by(ParseBoolean(name, kind, markers=markers), column)
    if kind is Kind.TAGS:
        commonest = max((TAG_SEPARATOR, ";", ","), key="".join(column.sample).count)
        separator = tag_separator(column.sample) or commonest
        return Reading.by(ParseTags(name, kind, separator, markers=markers), column)
    return Reading.by(ParseText(name, kind, markers=markers), column)


def _as_labels_or_dates(numbers: Reading, column: Column) -> Reading | None:
    values = numbers.parsed.columns[0]
    if dates := numeric_date_reading(column, values):
        return dates
    if are_codes(numbers, column):
        return code_reading(column)
    has_units = isinstance(numbers.op, ParseNumber) and numbers.op.units
    if has_units and not Name(column.name).is_label:
        return None
    kind = label_kind(column, values)
    return _as_words(column, kind) if kind else None


def _without_sentinels(reading: Reading, column: Column) -> Reading:
    if column.rule.missing is not None or not isinstance(reading.op, ParseNumber):
        return reading
    return with_sentinels(reading, column, sentinels_in(reading.parsed.columns[0]), flagged=True)
