"""Decides whether a column holds numbers, and how they are written."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.cleaning.column import Column, Reading, extent
from tabmill.errors import quoted
from tabmill.findings import Finding
from tabmill.kinds import Kind
from tabmill.plan.levels import level_of
from tabmill.plan.ops.parse_number import ParseNumber
from tabmill.plan.parsing.markers import MARKERS, folded
from tabmill.plan.parsing.numbers import NumberForm, is_known_unit, number_form
from tabmill.plan.parsing.raw import POINT_MAY_GROUP

WORDS_FOR_NO_VALUE = {"missing", "unknown", "not available", "not applicable", "undefined", "tbd"}
FEW_VALUES = 12
"""With no more whole numbers than this, a word among them may be one more level."""

STRAY_SHARE = 0.02
MINORITY_SHARE = 0.2
FAR_BELOW_A_THOUSAND = 100
"""Among numbers this small, a later `1.125` has decimals even where commas marked them."""

FEW_WORDS = 3
CELLS_THAT_PROVE_A_MARK = 3
NUMBERS_THAT_PROVE_A_UNIT = 5
MOST_UNKNOWN_UNITS = 3
CURRENCIES_WITH_A_DECIMAL_POINT = ("$", "£", "₹", "¥")
_GRADE = re.compile(r"\d[A-Z]")
"""The G of `3G`, `4G` and `5G` is no gram."""


class Written(NamedTuple):
    """The cells that share one way of writing a number."""

    form: NumberForm
    shape: str
    distinct: int
    cells: int


def number_reading(column: Column) -> Reading | None:
    """The column as numbers, if that is what it holds or what the user said."""
    raw, forced = column.raw, column.rule.kind is Kind.NUMBER
    if not forced and not _may_hold_numbers(column):
        return None
    written = [] if raw.is_plain or not raw.is_text else _written(column)
    grouping, findings = _grouping(column, written)
    units = _units(written, forced=forced)
    within_one, whole = _within_one(raw.floats)
    op = ParseNumber(
        column.name,
        Kind.NUMBER,
        grouping,
        units,
        fractions=within_one and not whole,
        percents=units == ("%",)
        and all(form.unit for form, *_ in written)
        and not raw.floats.abs().sum(),
        binary=within_one and whole,
        sentinels=_given_sentinels(column),
        markers=_markers(column),
        companions=(f"{column.name}_unit",) if len(units) > 1 else (),
    )
    reading = Reading.by(op, column, *findings)
    low, high = extent(reading.parsed.columns[0]) or (0, 0)
    if "." in grouping and not column.rule.format and max(-low, high) < FAR_BELOW_A_THOUSAND:
        reading = reading._replace(op=replace(op, grouping=grouping.replace(".", "")))
    return reading if forced or not raw.is_text or _is_convincing(reading, column) else None


def with_sentinels(
    reading: Reading, column: Column, sentinels: tuple[float, ...], *, flagged: bool
) -> Reading:
    if not sentinels or not isinstance(reading.op, ParseNumber):
        return reading
    flags = [
        f"{column.name}_was_{level_of(code)}".replace("_was_-", "_was_minus_") for code in sentinels
    ]
    complete = not reading.parsed.columns[0].has_nulls()
    op = replace(
        reading.op,
        sentinels=sentinels,
        flagged=flagged,
        missing_means=sentinels[0] if complete and len(sentinels) == 1 else None,
        companions=(*flags, *reading.op.companions) if flagged else reading.op.companions,
    )
    return Reading.by(op, column, *reading.findings)


def _may_hold_numbers(column: Column) -> bool:
    raw = column.raw
    if not raw.is_text:
        return raw.series.dtype.is_numeric()
    if 2 * (len(raw.series) - raw.floats.null_count()) > raw.filled:
        return True
    few = len(column.sample) < NUMBERS_THAT_PROVE_A_UNIT
    if few and all(map(_GRADE.fullmatch, column.sample)):
        return False
    numbers = sum(number_form(text) is not None or text.isdigit() for text in column.sample)
    return numbers > 0 and 3 * numbers >= len(column.sample)


def _written(column: Column) -> list[Written]:
    _, odd = column.raw.odd()
    return [
        Written(form, shape, len(members), int(odd.counts[members].sum()))
        for shape, members in odd.shapes
        if (form := number_form(shape))
    ]


def _grouping(column: Column, written: list[Written]) -> tuple[str, list[Finding]]:
    """The marks that group thousands in `1,200` and `1.200`."""
    if column.rule.format:
        return ("." if column.rule.format == "," else ","), []
    dialect = column.cells.decimal_comma
    if not written and not dialect:
        return ",", []
    decimal, group, unsure = _mark_counts(column, written)
    grouping, findings = "", []
    for mark, other in (",.", ".,"):
        if decimal[mark] or group[mark]:
            groups = group[mark] > decimal[mark]
        else:
            hints = decimal[other] + group[other]
            hinted = hints > STRAY_SHARE * unsure[mark]
            groups = decimal[other] > group[other] if hinted else (mark == ".") == bool(dialect)
            if groups and not dialect and hints < MINORITY_SHARE * unsure[mark]:
                findings.append(_ambiguous_mark(column.name, mark))
        grouping += mark * groups
    return grouping, findings


def proven_grouping(column: Column) -> str | None:
    """The mark that groups thousands, if several cells show it and none shows the other."""
    if not column.raw.series.str.contains("[.,[:^ascii:]]").any():
        return None
    as_if_in_doubt = replace(column, cells=replace(column.cells, decimal_comma=True))
    decimal, group, unsure = _mark_counts(as_if_in_doubt, _written(column))
    points, commas = decimal[","] + group["."], decimal["."] + group[","]
    enough = max(CELLS_THAT_PROVE_A_MARK, STRAY_SHARE * unsure.total())
    if min(points, commas) or max(points, commas) < enough:
        return None
    return "." if points else ","


def _mark_counts(column: Column, written: list[Written]) -> tuple[Counter[str], ...]:
    """How many cells use each mark for decimals, for thousands, and for what could be either."""
    decimal, group, unsure = Counter[str](), Counter[str](), Counter[str]()
    for form, _, _, cells in written:
        if not form.is_ambiguous:
            decimal[form.decimal_mark] += cells
            group[form.group_mark] += cells
        elif form.unit in CURRENCIES_WITH_A_DECIMAL_POINT and not column.cells.decimal_comma:
            (group if form.group_mark == "," else decimal)[form.group_mark] += cells
        else:
            unsure[form.group_mark] += cells
    raw = column.raw
    if raw.is_text and (decimal[","] or group["."] or unsure[","] or column.cells.decimal_comma):
        pointed = raw.series.str.contains(".", literal=True) & raw.floats.is_not_null()
        either = int(raw.series.filter(pointed).str.contains(POINT_MAY_GROUP).sum())
        unsure["."] += either
        decimal["."] += int(pointed.sum()) - either
    return decimal, group, unsure


def _ambiguous_mark(name: str, mark: str) -> Finding:
    message = (
        f"In {quoted(name)}, a number such as 1{mark}200 could hold thousands or decimals, and was "
        f"read as 1200. To read it as 1.2, pass --format {quoted(f'{name}={mark}', 200)}."
    )
    return Finding("ambiguous_format", name, message)


def _units(written: list[Written], *, forced: bool) -> tuple[str, ...]:
    """The suffixes that are units. In `12B` or `2Story`, the suffix is part of a label."""
    cells, apart, attached = Counter[str](), Counter[str](), Counter[str]()
    for form, shape, distinct, count in written:
        if form.unit:
            cells[form.unit] += count
            (apart if shape[form.span[1] :].startswith(" ") else attached)[form.unit] += distinct
    unknown = [unit for unit in cells if not is_known_unit(unit)]
    proven = [unit for unit in unknown if apart[unit] >= NUMBERS_THAT_PROVE_A_UNIT]
    if len(cells) == 1 and unknown:
        only = unknown[0]
        if apart[only] > 1 or (len(only) > 1 and attached[only] >= NUMBERS_THAT_PROVE_A_UNIT):
            proven = unknown
    if len(proven) > MOST_UNKNOWN_UNITS:
        proven = []
    return tuple(sorted(unit for unit in cells if forced or unit in proven or unit not in unknown))


def _within_one(plain: pl.Series) -> tuple[bool, bool]:
    """Whether the plain numbers lie within ±1 and, if so, whether they are whole."""
    low, high = extent(plain) or (-np.inf, np.inf)
    if low < -1 or high > 1:
        return False, False
    return True, not (low % 1 or high % 1) and plain.equals(plain.floor())


def _given_sentinels(column: Column) -> tuple[float, ...]:
    sentinels = []
    for marker in column.markers or ():
        with suppress(ValueError):
            sentinels.append(float(marker))
    return tuple(sentinel for sentinel in sentinels if np.isfinite(sentinel))


def _markers(column: Column) -> tuple[str, ...] | None:
    if column.markers is not None or column.raw.is_plain:
        return column.markers
    _, odd = column.raw.odd()
    used = WORDS_FOR_NO_VALUE.intersection(folded(shape) for shape, _ in odd.shapes)
    return (*MARKERS, *sorted(used)) if used else None


def _is_convincing(reading: Reading, column: Column) -> bool:
    """Whether the cells that are no numbers are mistakes, rather than levels of a category."""
    bad, good = reading.unreadable_rows, reading.value_count
    share = len(bad) / max(len(bad) + good, 1)
    if share <= STRAY_SHARE or share >= 0.5:
        return share <= STRAY_SHARE and good > 0
    words = column.raw.series.gather(bad).n_unique()
    distinct = reading.parsed.columns[0].drop_nulls().unique().to_numpy()
    if len(distinct) <= FEW_VALUES and np.all(distinct % 1 == 0):
        return share <= MINORITY_SHARE and words == len(bad)
    return share <= MINORITY_SHARE or words <= FEW_WORDS
