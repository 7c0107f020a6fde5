"""Combinations of the levels of several columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabmill.plan.context import Context
from tabmill.plan.levels import codes_in, factorize, from_codes, level_of
from tabmill.plan.op import WideOp
from tabmill.plan.ops.lookup import Lookup
from tabmill.plan.table import Column

JOINER = " × "
MISSING = "(missing)"
SLOTS_PER_ROW = 8
"""Up to this many possible keys for each row, marking those in use is quicker than sorting."""


def compact_codes(keys: np.ndarray, possible: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys in order, and each row's position among them."""
    if possible > SLOTS_PER_ROW * len(keys):
        return np.unique(keys, return_inverse=True)
    used = np.zeros(possible, bool)
    used[keys] = True
    distinct = np.flatnonzero(used)
    position = np.empty(possible, np.intp)
    position[distinct] = np.arange(len(distinct))
    return distinct, position.take(keys)


def cross_codes(columns: Sequence[pl.Series]) -> tuple[np.ndarray, pl.Series]:
    """Each row's code, and a label for each combination that occurs. Null is a level here."""
    codes, labels = _with_null(columns[0])
    for column in columns[1:]:
        inner, levels = _with_null(column)
        keys, codes = compact_codes(codes * len(levels) + inner, len(labels) * len(levels))
        left, right = np.divmod(keys, len(levels))
        labels = (labels + JOINER).gather(left) + levels.gather(right)
    return codes, labels


def _with_null(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    codes, levels = factorize(column)
    return codes, pl.concat([levels.alias(""), pl.Series([MISSING])], rechunk=True)


def _label(cells: Sequence[Any]) -> str:
    return JOINER.join([MISSING if level is None else level for level in map(level_of, cells)])


class Cross(WideOp, tag="Cross"):
    """One level that names the levels of all its sources."""

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        return [from_codes(*cross_codes(columns))]

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        return [_label(cells)]


class CrossLookup(Lookup, tag="CrossLookup"):
    """Numbers for each combination of levels."""

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[Column]:
        codes, labels = cross_codes(columns)
        return self.at(codes_in(labels, self.levels).take(codes))

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        return super().apply_one([_label(cells)], context)
