"""Ops that map levels to learned values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.learners.predictors.base import Matrix
from tabmill.plan.context import Context
from tabmill.plan.levels import Matcher, as_enum, level_of, relabel
from tabmill.plan.op import ColumnOp, WideOp
from tabmill.plan.table import Array, Column

WIDEST_DENSE = 64
"""More outputs than this are held as a sparse matrix, to save memory."""


class Lookup(WideOp, tag="Lookup"):
    """Numbers for each level of one column, with NaN for missing."""

    levels: pl.Series
    values: np.ndarray
    """A column for each output; a row for each level, then one for null and one for unseen."""

    def at(self, codes: np.ndarray) -> list[Column]:
        return [_column_of(values.take(codes), values) for values in self.values.T]

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[Column]:
        matcher = context.once(Matcher, columns[0])
        if len(self.names) == 1:
            return [_column_of(matcher.look_up(self.levels, self.values[:, 0]), self.values)]
        return self.at(matcher.codes_in(self.levels))

    @cached_property
    def _rows(self) -> tuple[dict[str | None, list[Any]], list[Any]]:
        cells = self.values.astype(object)
        cells[np.isnan(self.values)] = None
        *known, unseen = cells.tolist()
        return dict(zip([*self.levels.to_list(), None], known, strict=True)), unseen

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        known, unseen = self._rows
        return known.get(level_of(cells[0]), unseen)


def _column_of(found: np.ndarray, answers: np.ndarray) -> Column:
    if found.dtype != np.float64:
        return pl.Series(found, nan_to_null=True)
    return Array(found, is_complete=not np.isnan(answers).any())


class OneHot(WideOp, tag="OneHot"):
    """An indicator for each output, of which a row sets one at most."""

    levels: pl.Series
    positions: np.ndarray
    """The output that each level sets, then null's and unseen's. -1 sets none."""

    @property
    def _narrow_positions(self) -> np.ndarray:
        return self.positions.astype(np.int8 if len(self.names) <= WIDEST_DENSE else np.int32)

    def at(self, codes: np.ndarray) -> Matrix:
        return self._indicators(self._narrow_positions.take(codes))

    def _indicators(self, hot: np.ndarray) -> Matrix:
        width = len(self.names)
        if width <= WIDEST_DENSE:
            return (np.arange(width, dtype=np.int8)[:, None] == hot).view(np.int8).T
        from scipy.sparse import csr_array

        starts = np.zeros(len(hot) + 1, np.int32)
        np.cumsum(hot >= 0, out=starts[1:])
        ones = np.ones(starts[-1], np.int8)
        return csr_array((ones, hot[hot >= 0], starts), shape=(len(hot), width))

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Matrix:
        matcher = context.once(Matcher, columns[0])
        return self._indicators(matcher.look_up(self.levels, self._narrow_positions))

    @cached_property
    def _position(self) -> dict[str | None, int]:
        return dict(zip([*self.levels.to_list(), None], self.positions[:-1].tolist(), strict=True))

    def apply_one(self, cells: Sequence[Any], context: Context) -> Any:
        width = len(self.names)
        row = [0.0] * width if width <= WIDEST_DENSE else np.zeros(width)
        hot = self._position.get(level_of(cells[0]), self.positions[-1])
        if hot >= 0:
            row[hot] = 1.0
        return row


class KeepLevels(ColumnOp, tag="KeepLevels"):
    """Gives every level but these one label. Null stays null."""

    levels: pl.Series
    other: str

    @cached_property
    def _labels(self) -> pl.Series:
        return as_enum(pl.concat([self.levels, pl.Series([None, self.other])]))

    def at(self, codes: np.ndarray) -> pl.Series:
        return self._labels[codes]

    def column(self, values: pl.Series) -> pl.Series:
        codes = np.arange(len(self._labels), dtype=np.uint32)
        return self.at(Matcher(values).look_up(self.levels, codes))

    @cached_property
    def _kept(self) -> frozenset[str | None]:
        return frozenset([*self.levels.to_list(), None])

    def cell(self, value: Any) -> str | None:
        level = level_of(value)
        return level if level in self._kept else self.other


class LongestPrefix(ColumnOp, tag="LongestPrefix"):
    """Gives each level the longest of these prefixes that it starts with. Null stays null."""

    prefixes: pl.Series
    other: str

    @cached_property
    def _known(self) -> tuple[frozenset[str], list[int]]:
        known = frozenset(self.prefixes.to_list())
        return known, sorted(set(map(len, known)), reverse=True)

    def column(self, values: pl.Series) -> pl.Series:
        labels = pl.concat([self.prefixes, pl.Series([self.other])]).unique(maintain_order=True)
        return relabel(values, self.cell).cast(pl.Enum(labels))

    def cell(self, value: Any) -> str | None:
        level = level_of(value)
        if level is None:
            return None
        known, lengths = self._known
        return next((level[:n] for n in lengths if level[:n] in known), self.other)
