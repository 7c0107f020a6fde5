"""Puts columns in an order that never depends on their places, and keeps the first few."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import polars as pl

from tabmill.core.parallel import each
from tabmill.plan.levels import tally
from tabmill.plan.table import Column, Table, as_series, floats_of, in_numpy
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import Learned
from tabmill.steps.methods.elbow import curve

Keep = Annotated[int, Between(1)] | Annotated[float, Between(0, 1), Search(0.1, 1.0)]
"""A count, or a share."""


def resolve_count(k: float, columns: int) -> int:
    """`k` as a number of columns, at least one: a whole number is a count, a float a share."""
    wanted = k if isinstance(k, int | np.integer) else round(k * columns)
    return min(max(int(wanted), 1), columns)


def _fingerprint(column: Column) -> int:
    column = column if in_numpy(column) else as_series(column)
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return zlib.crc32((_canonical(column) if is_number else tally(as_series(column)).codes).data)


def _canonical(column: Column) -> np.ndarray:
    """The floats with one pattern of bits for every gap, since a NaN may have either sign."""
    values = floats_of(column)
    gaps = np.isnan(values)
    return np.where(gaps, np.nan, values) if gaps.any() else np.ascontiguousarray(values)


def rank_columns(
    names: Sequence[str], merits: Sequence[Sequence[float]], table: Table
) -> list[str]:
    """Best first, by each merit in turn. Ties are settled by what the columns hold."""
    tied = defaultdict(list)
    for name, *merit in zip(names, *merits, strict=True):
        tied[tuple(-float(f"{value:.9e}") for value in merit)].append(name)
    level = [name for group in tied.values() if len(group) > 1 for name in group]
    found = each(lambda name: _fingerprint(table.columns[name]), level, table.height)
    fingerprints = dict(zip(level, found, strict=True))
    return [
        name
        for merit in sorted(tied)
        for name in sorted(tied[merit], key=lambda name: (fingerprints.get(name), name))
    ]


def keep_best(ranked: list[str], count: int, heading: str, scores: dict[str, float]) -> Learned:
    """Drops all but the first `count` columns, and records every score under `heading`."""
    values = [scores[name] for name in ranked]
    places = np.arange(1, len(ranked) + 1)
    return Learned(
        drop=ranked[count:],
        facts=[{"column": ranked, heading: values, "kept": places <= count}],
        curves=[curve(heading, places, values, count - 1)],
    )
