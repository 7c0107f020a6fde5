"""A row's largest contributions in words, such as `Credit amount = 9,000: +0.12`."""

from collections.abc import Mapping
from datetime import datetime, time

import numpy as np
import polars as pl

from tabmill.core.display import number, shortened
from tabmill.plan.table import Table

LONGEST_CELL = 40
DIGITS_OF_A_CELL = 6
SLIGHTEST_HARM = 1e-9


def reasons(
    values: Mapping[str, np.ndarray], cells: Table, count: int, wording: Mapping[str, str] = {}
) -> list[pl.Series]:
    """Each row's first reason, its second and so on: null once no other column contributes."""
    height, ranked = cells.height, _ranked(list(values.values()), cells.height, count).ravel()
    texts = pl.Series(dtype=pl.String).extend_constant(None, len(ranked))
    places, subjects, amounts = [], [], []
    for position, name in enumerate(values, 1):
        own = np.flatnonzero(ranked == position)
        if name in wording:
            texts = texts.scatter(own, wording[name])
        elif len(own):
            places.append(own)
            subjects.append(_subjects(name, cells, own % height))
            amounts.append(values[name][own % height])
    if places:
        worded = pl.concat(subjects) + _amounts(np.concatenate(amounts))
        texts = texts.scatter(np.concatenate(places), worded)
    return [texts.slice(rank * height, height) for rank in range(count)]


def adverse_reasons(
    values: Mapping[str, np.ndarray], cells: Table, count: int, wording: Mapping[str, str]
) -> list[pl.Series]:
    """As `reasons`, of what adds to the prediction. Columns with the same wording count as one."""
    merged: dict[str, np.ndarray] = {}
    first_with = {words: name for name, words in reversed(list(wording.items()))}
    for name, own in values.items():
        name = first_with[wording[name]] if name in wording else name
        merged[name] = merged.get(name, 0) + own
    against = {name: own * (own >= SLIGHTEST_HARM) for name, own in merged.items()}
    return reasons(against, cells, count, wording)


def _ranked(columns: list[np.ndarray], height: int, count: int) -> np.ndarray:
    """Of shape (count, rows): the column with each rank, counted from 1, or 0 for none."""
    sizes = np.zeros((height, len(columns) + 1))
    for position, column in enumerate(columns, 1):
        np.abs(column, out=sizes[:, position])
    ranked = np.empty((count, height), np.int32)
    for largest in ranked:
        # The first column stays zero, and so wins when nothing is left.
        largest[:] = sizes.argmax(axis=1)
        sizes[np.arange(height), largest] = 0
    return ranked


def _subjects(name: str, cells: Table, rows: np.ndarray) -> pl.Series:
    if name not in cells:
        return pl.Series([name]).new_from_index(0, len(rows))
    column = cells[name].gather(rows)
    distinct = column.unique()
    texts = [f"{name} = {_cell(value)}" for value in distinct.to_list()]
    return column.replace_strict(distinct, texts, return_dtype=pl.String)


def _amounts(values: np.ndarray) -> pl.Series:
    """Whole numbers if they are large, otherwise two significant digits."""
    decimals = np.clip(1 - np.floor(np.log10(np.abs(values))), 0, 300)
    distinct, codes = np.unique(np.rint(values * 10**decimals) / 10**decimals, return_inverse=True)
    texts = [f": {v:+,.0f}" if abs(v) >= 10 else f": {v:+#.2g}" for v in distinct.tolist()]
    return pl.Series(texts).gather(codes)


def _cell(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number(float(value), DIGITS_OF_A_CELL) if value == value else "missing"
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = "" if value is None else " ".join(str(value).split())
    return shortened(text, LONGEST_CELL) or "missing"
