"""The last rows of a table that are no data: remarks, stray cells, and a row called Total."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from tabmill.tables.layout.row_types import (
    Row,
    count_filled,
    holds_values,
    is_present,
    is_value,
)
from tabmill.tables.names import is_unnamed, trim

TAIL_ROWS = 30
"""How many rows a footer is judged on."""

MAX_FOOTNOTES = 5
FAR_ROWS = 10
ROUNDING = 0.99

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totaal|totale|sum|summe|gesamt(summe)?|合計|合计)"
    r"( general| général)?\W*(\(.*\))?",
    re.IGNORECASE,
)
_LAST_LINE = re.compile(r"\(?\d+ (rows?|records?)( affected| selected)?\)?\.?|```|\x1a")
"""What a database's shell, a chat or DOS puts after a table."""


def find_footer(tail: pl.DataFrame, numbers: np.ndarray) -> tuple[int, str]:
    """How many of the last rows are no data, and what they are. `numbers` are their rows."""
    rows = [[trim(cell) for cell in row] for row in tail.rows()]
    table = len(rows) - _count_strays(rows, numbers, tail.columns)
    end = table - _count_footnotes(rows[:table], numbers)
    has_totals = _is_totals(rows[end - 1], rows[: end - 1])
    found = {"totals": has_totals, "notes": end < table, "stray cells": table < len(rows)}
    return len(rows) - end + has_totals, " and ".join(filter(found.get, found))


def _count_strays(rows: list[list[str]], numbers: np.ndarray, names: list[str]) -> int:
    """Last rows that each hold one cell, far below the table or in no column of it."""
    count = 0
    for at in range(len(rows) - 1, max(len(rows) - 1 - MAX_FOOTNOTES, 0), -1):
        if count_filled(rows[at]) != 1:
            break
        place = next(place for place, cell in enumerate(rows[at]) if cell)
        is_beside = is_unnamed(names[place]) and not any(row[place] for row in rows[:at])
        is_far = numbers[at] > numbers[at - 1] + FAR_ROWS
        if (is_beside or is_far) and any(count_filled(row) > 1 for row in rows[:at]):
            count = len(rows) - at
    return count


def _count_footnotes(rows: list[list[str]], numbers: np.ndarray) -> int:
    """Last rows that each hold one remark, in the first column of a table of several."""
    first = next((at for at, column in enumerate(zip(*rows, strict=True)) if any(column)), 0)
    count = 0
    for at in range(len(rows) - 1, max(len(rows) - 1 - MAX_FOOTNOTES, 0), -1):
        remark = rows[at][first]
        is_prose = " " in remark and not is_value(remark)
        if count_filled(rows[at]) > 1 or not (is_prose or _LAST_LINE.fullmatch(remark)):
            break
        is_set_apart = numbers[at] > numbers[at - 1] + 1
        is_foreign = holds_values([row[first] for row in rows[:at]])
        if count_filled(rows[at - 1]) > 1 and (
            is_set_apart or is_foreign or _LAST_LINE.fullmatch(remark)
        ):
            count = len(rows) - at
    return count


def _is_totals(row: Row, above: list[list[str]]) -> bool:
    """A label such as Total, and evidence that it is no record that happens to be called so."""
    words = [at for at, cell in enumerate(row) if is_present(cell) and not is_value(cell)]
    if len(words) != 1 or not above or not _TOTAL.fullmatch(row[words[0]]):
        return False
    columns = list(zip(*above, strict=True))
    if row[words[0]] in columns[words[0]]:
        return False
    return holds_values(columns[words[0]]) or any(
        _sums_up(cell, column) if cell else all(column)
        for cell, column in zip(row, columns, strict=True)
    )


def _sums_up(cell: str, column: Sequence[str]) -> bool:
    """Whether the cell is the sum of the column or, where that is only a tail, no less."""
    numbers = pl.Series([cell, *column]).str.replace_all(r"[^\d.,-]", "")
    for decimal, thousands in (".,", ",."):
        plain = numbers.str.replace_all(thousands, "", literal=True)
        values = plain.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
        total = abs(float(values[1:].sum()))
        if values[0] and total and len(column) > 1 and abs(values[0]) >= ROUNDING * total:
            return (
                len(column) >= TAIL_ROWS - 1 - MAX_FOOTNOTES or ROUNDING * abs(values[0]) <= total
            )
    return False
