"""Decides whether a column holds numbers, and how they are written."""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.errors import quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.kinds import SENTINEL_INFIX, Kind
from tabmill.plan.levels import level_of
from tabmill.schema.infer.column import ColumnReading, RawColumn, extent
from tabmill.schema.runtime.markers import MARKERS, fold_case
from tabmill.schema.runtime.numbers import NumberForm, is_currency, is_known_unit, qualified_form
from tabmill.schema.runtime.parse_number import ParseNumber
from tabmill.schema.runtime.raw import POINT_MAY_GROUP

WORDS_FOR_NO_VALUE = {"missing", "unknown", "not available", "not applicable", "undefined", "tbd"}
FEW_VALUES = 12
"""With no more whole numbers than this, a word among them may be one more level."""

STRAY_SHARE = 0.02
MINORITY_SHARE = 0.2
FAR_BELOW_A_THOUSAND = 100
"""Among numbers this small, a later `1.125` has decimals even where commas marked them."""

SHORT_POWERS = {"m": 6, "mm": 6, "b": 9}
CELLS_THAT_PROVE_A_MARK = 3
NUMBERS_THAT_PROVE_A_UNIT = 5
MOST_UNKNOWN_UNITS = 4
CURRENCIES_WITH_A_DECIMAL_POINT = ("$", "£", "₹", "¥")
_GRADE = re.compile(r"\d[A-Z]")
"""The G of `3G`, `4G` and `5G` is no gram."""


class NumberStyle(NamedTuple):
    """The cells that share one way of writing a number."""

    form: NumberForm
    shape: str
    distinct: int
    cells: int


def read_numbers(column: RawColumn) -> ColumnReading | None:
    """The column as numbers, if that is what it holds or what the user said."""
    raw, forced = column.raw, column.rule.kind is Kind.NUMBER
    if not forced and not _may_hold_numbers(column):
        return None
    styles = [] if raw.is_plain or not raw.is_text else _styles(column)
    powers = _powers(styles, column)
    styles = [each for each in styles if each.form.unit not in powers]
    grouping, findings = _grouping(column, styles)
    units = _units(styles, forced=forced)
    within_one, whole = _within_one(raw.floats)
    op = ParseNumber(
        column.name,
        Kind.NUMBER,
        grouping,
        units,
        fractions=within_one and not whole,
        binary=within_one and whole,
        sentinels=_given_sentinels(column),
        markers=_markers(column),
        qualified=True,
        powers=powers,
        companions=(f"{column.name}_unit",) * _units_differ(units, styles, column),
    )
    reading = ColumnReading.by(op, column, *findings)
    if raw.is_text and not forced and not _is_convincing(reading, column):
        return None
    # The two settings below are for later cells. These ones are not read again.
    all_percents = units == ("%",) and all(form.unit for form, *_ in styles)
    # Where a percent can be under 1, a bare 0.5 is no proof of a share.
    if all_percents and not raw.floats.abs().sum() and not _has_fractions(reading.values):
        op = replace(op, percents=True)
    low, high = extent(reading.values) or (0, 0)
    if "." in grouping and not column.rule.format and max(-low, high) < FAR_BELOW_A_THOUSAND:
        op = replace(op, grouping=grouping.replace(".", ""))
    return reading._replace(op=op)


def _has_fractions(values: pl.Series) -> bool:
    return bool(values.abs().is_between(0, 1, closed="none").any())


def _powers(styles: list[NumberStyle], column: RawColumn) -> dict[str, int]:
    """Beside `800k`, `1.5m` is millions. Beside `5k`, `800m` is a race."""
    attached = {
        form.unit for form, shape, *_ in styles if shape[form.span[1] :].lower() == form.unit
    }
    found = {unit: power for unit, power in SHORT_POWERS.items() if unit in attached}
    if not found:
        return {}
    texts = column.raw.texts.str.strip_chars()
    thousands, larger = (
        texts.str.extract(rf"^-?([0-9.]+)(?:{suffix})$").cast(pl.Float64, strict=False).median()
        for suffix in ("[kK]", "(?i)mm?|b")
    )
    return found if thousands and larger and larger < thousands else {}  # type: ignore[operator]


def _units_differ(units: tuple[str, ...], styles: list[NumberStyle], column: RawColumn) -> bool:
    """One unit may be left off, as in `45 km` and `45`. A mark on a few cells sets them apart."""
    if len(units) != 1:
        return bool(units)
    marked = sum(cells for form, _, _, cells in styles if form.unit in units)
    bare = column.raw.floats.count() + sum(cells for form, _, _, cells in styles if not form.unit)
    if not bare or is_currency(units[0]) or units == ("%",):
        return False
    return marked < bare or not is_known_unit(units[0])


def with_sentinels(
    reading: ColumnReading, column: RawColumn, sentinels: tuple[float, ...], *, flagged: bool
) -> ColumnReading:
    """The numbers read again with these codes as missing and, if `flagged`, a flag for each."""
    if not sentinels or not isinstance(reading.op, ParseNumber):
        return reading
    flags = [
        column.name + SENTINEL_INFIX + re.sub("^-", "minus_", level_of(code) or "")
        for code in sentinels
    ]
    complete = not reading.values.has_nulls()
    op = replace(
        reading.op,
        sentinels=sentinels,
        flagged=flagged,
        missing_means=sentinels[0] if complete and len(sentinels) == 1 else None,
        companions=(*flags, *reading.op.companions) if flagged else reading.op.companions,
    )
    return ColumnReading.by(op, column, *reading.findings)


def _may_hold_numbers(column: RawColumn) -> bool:
    raw = column.raw
    if not raw.is_text:
        return raw.series.dtype.is_numeric()
    if 2 * raw.floats.count() > raw.filled:
        return True
    few = len(column.sample) < NUMBERS_THAT_PROVE_A_UNIT
    if few and all(map(_GRADE.fullmatch, column.sample)):
        return False
    numbers = (text for text in column.sample if text.isdigit() or qualified_form(text))
    a_third = max(math.ceil(len(column.sample) / 3), 1)
    return len(list(islice(numbers, a_third))) == a_third


def _styles(column: RawColumn) -> list[NumberStyle]:
    _, odd = column.raw.odd()
    return [
        NumberStyle(form, shape, len(members), int(odd.counts[members].sum()))
        for shape, members in odd.shapes
        if (form := qualified_form(shape))
    ]


def _grouping(column: RawColumn, styles: list[NumberStyle]) -> tuple[str, list[Finding]]:
    """The marks that group thousands in `1,200` and `1.200`."""
    if column.rule.format:
        return ("." if column.rule.format == "," else ","), []
    dialect = column.cells.decimal_comma
    if not styles and not dialect:
        return ",", []
    decimal, group, unsure = _mark_counts(column, styles)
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


def proven_grouping(column: RawColumn) -> str | None:
    """The mark that groups thousands, if several cells show it and none shows the other."""
    if not column.raw.series.str.contains("[.,[:^ascii:]]").any():
        return None
    as_if_in_doubt = replace(column, cells=replace(column.cells, decimal_comma=True))
    decimal, group, unsure = _mark_counts(as_if_in_doubt, _styles(column))
    points, commas = decimal[","] + group["."], decimal["."] + group[","]
    enough = max(CELLS_THAT_PROVE_A_MARK, STRAY_SHARE * unsure.total())
    if min(points, commas) or max(points, commas) < enough:
        return None
    return "." if points else ","


def _mark_counts(column: RawColumn, styles: list[NumberStyle]) -> tuple[Counter[str], ...]:
    """How many cells use each mark for decimals, for thousands, and for what could be either."""
    decimal, group, unsure = Counter[str](), Counter[str](), Counter[str]()
    for form, _, _, cells in styles:
        if not form.is_ambiguous:
            decimal[form.decimal_mark] += cells
            group[form.group_mark] += cells
        elif form.unit in CURRENCIES_WITH_A_DECIMAL_POINT and not column.cells.decimal_comma:
            (group if form.group_mark == "," else decimal)[form.group_mark] += cells
        else:
            unsure[form.group_mark] += cells
    raw = column.raw
    has_commas = decimal[","] or group["."] or unsure[","] or column.cells.decimal_comma
    if raw.is_text and has_commas and raw.floats.count():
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
    return Finding(FindingKind.AMBIGUOUS_FORMAT, name, message)


def _units(styles: list[NumberStyle], *, forced: bool) -> tuple[str, ...]:
    """The suffixes that are units. In `12B` or `2Story`, the suffix is part of a label."""
    cells, apart, attached, measured = (Counter[str]() for _ in range(4))
    for form, shape, distinct, count in styles:
        if form.unit:
            cells[form.unit] += count
            (apart if shape[form.span[1] :].startswith(" ") else attached)[form.unit] += distinct
            measured[form.unit] += distinct * bool(form.decimals)
    unknown = [unit for unit in cells if not is_known_unit(unit)]
    proven = [
        unit
        for unit in unknown
        if max(apart[unit], measured[unit]) >= NUMBERS_THAT_PROVE_A_UNIT
        or (apart[unit] and measured[unit])
    ]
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


def _given_sentinels(column: RawColumn) -> tuple[float, ...]:
    sentinels = []
    for marker in column.markers or ():
        with suppress(ValueError):
            sentinels.append(float(marker))
    return tuple(sentinel for sentinel in sentinels if np.isfinite(sentinel))


def _markers(column: RawColumn) -> tuple[str, ...] | None:
    if column.markers is not None or column.raw.is_plain:
        return column.markers
    _, odd = column.raw.odd()
    used = WORDS_FOR_NO_VALUE.intersection(fold_case(shape) for shape, _ in odd.shapes)
    return (*MARKERS, *sorted(used)) if used else None


def _is_convincing(reading: ColumnReading, column: RawColumn) -> bool:
    """Whether the column is numbers with some words, rather than levels with some digits."""
    bounds = [rows for outcome, rows in reading.parsed.outcomes.items() if outcome.stripped]
    odd = np.concatenate([reading.unreadable_rows, *bounds])
    if len(odd) <= STRAY_SHARE * (len(odd) + reading.values.count()):
        return reading.values.count() > 0
    distinct = reading.values.drop_nulls().unique().to_numpy()
    if len(distinct) <= FEW_VALUES and np.all(distinct % 1 == 0):
        slips = column.raw.series.gather(odd).n_unique() == len(odd)
        return slips and len(odd) <= MINORITY_SHARE * (len(odd) + reading.values.count())
    return reading.is_convincing(column, MINORITY_SHARE)
