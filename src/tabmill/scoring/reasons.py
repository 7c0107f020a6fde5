"""A row's largest contributions in words, such as `Credit amount = 9,000: +0.12`."""

from collections.abc import Mapping
from datetime import datetime, time

import numpy as np
import polars as pl

from tabmill.core.display import number, shortened
from tabmill.plan.table import Table

LONGEST_CELL = 40
DIGITS_OF_A_CELL = 6


def reasons(values: Mapping[str, np.ndarray], cells: Table, count: int) -> list[pl.Series]:
    """Each row's first reason, its second and so on: null once no other column contributes."""
    names = list(values)
    sizes = np.zeros((cells.height, len(names) + 1))
    for position, name in enumerate(names):
        np.abs(values[name], out=sizes[:, position + 1])
    ranked = []
    for _ in range(count):
        # The first column stays zero, and so wins when nothing is left.
        largest = sizes.argmax(axis=1)
        sizes[np.arange(cells.height), largest] = 0
        texts = pl.Series(dtype=pl.String).extend_constant(None, cells.height)
        for position in np.unique(largest[largest > 0]):
            name, rows = names[position - 1], np.flatnonzero(largest == position)
            subjects = f"{name} = " + _cells(cells[name].gather(rows)) if name in cells else name
            texts = texts.scatter(rows, subjects + _amounts(values[name][rows]))
        ranked.append(texts)
    return ranked


def _amounts(values: np.ndarray) -> pl.Series:
    """Whole numbers if they are large, otherwise two significant digits."""
    decimals = np.clip(1 - np.floor(np.log10(np.abs(values))), 0, 300)
    distinct, codes = np.unique(np.rint(values * 10**decimals) / 10**decimals, return_inverse=True)
    texts = [f": {v:+,.0f}" if abs(v) >= 10 else f": {v:+#.2g}" for v in distinct.tolist()]
    return pl.Series(texts).gather(codes)


def _cells(column: pl.Series) -> pl.Series:
    distinct = column.unique()
    texts = [_cell(value) for value in distinct.to_list()]
    return column.replace_strict(distinct, texts, return_dtype=pl.String)


def _cell(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number(float(value), DIGITS_OF_A_CELL) if value == value else "missing"
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = "" if value is None else " ".join(str(value).split())
    return shortened(text, LONGEST_CELL) or "missing"
