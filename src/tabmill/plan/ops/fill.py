"""Ops for missing cells."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from tabmill.core.parallel import ROWS_WORTH_A_THREAD
from tabmill.plan.context import Context
from tabmill.plan.levels import factorize, level_of
from tabmill.plan.op import StackableOp, for_each_row
from tabmill.plan.table import (
    Array,
    Column,
    as_floats,
    as_series,
    columns_of_rows,
    floats_of,
    suits_numpy,
    takes_deferred,
)


class Fill(StackableOp, tag="Fill"):
    """Put `value` in missing cells. An `int` keeps whole numbers whole; text makes levels."""

    value: bool | int | float | str

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> Sequence[Column]:
        if self.can_stack and suits_numpy(columns[0]):
            return [Array(_filled(floats_of(columns[0]), self.value))]
        return [self._fill_series(as_series(columns[0]))]

    @property
    def can_stack(self) -> bool:
        return isinstance(self.value, float)

    @classmethod
    def apply_stacked(cls, ops: Sequence[Self], values: np.ndarray) -> Sequence[Column]:
        return columns_of_rows(_filled(values, for_each_row([op.value for op in ops])))

    def _fill_series(self, values: pl.Series) -> Column:
        is_text = values.dtype in (pl.String, pl.Enum, pl.Categorical)
        if isinstance(self.value, str) or (is_text and values.null_count() < len(values)):
            level = str(level_of(self.value))
            return _able_to_hold(values, level).fill_null(level)
        if isinstance(self.value, bool) and values.dtype in (pl.Boolean, pl.Null):
            values = values.cast(pl.Boolean)
        elif isinstance(self.value, float) or not values.dtype.is_integer():
            if len(values) < ROWS_WORTH_A_THREAD:
                return Array(_filled(as_floats(values), self.value))
            values = values.cast(pl.Float64)
        return values.fill_null(self.value) if values.has_nulls() else values

    def cell(self, value: Any) -> Any:
        if isinstance(self.value, str):
            return self.value if value is None else level_of(value)
        if value is None:
            return self.value if isinstance(self.value, bool) else float(self.value)
        return value


def _filled(values: np.ndarray, filler: Any) -> np.ndarray:
    if values.size < ROWS_WORTH_A_THREAD:
        return np.where(np.isnan(values), filler, values)
    # Unlike `where`, this has no branch for each cell that the processor could guess wrong.
    gaps, made = np.flatnonzero(np.isnan(values)), values.copy()
    made.ravel()[gaps] = filler.take(gaps // values.shape[1]) if values.ndim > 1 else filler
    return made


def _able_to_hold(values: pl.Series, level: str) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, pl.Enum):
        known = dtype.categories
        return values if level in known else values.cast(pl.Enum([*known, level]))
    if dtype in (pl.String, pl.Categorical):
        return values
    codes, levels = factorize(values)
    return levels.extend_constant(None, 1).gather(codes)


class IsMissing(StackableOp, tag="IsMissing"):
    """True where the cell is missing."""

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> Sequence[Column]:
        if suits_numpy(columns[0]):
            return [Array(np.isnan(floats_of(columns[0])))]
        return [as_series(columns[0]).is_null()]

    @classmethod
    def apply_stacked(cls, ops: Sequence[Self], values: np.ndarray) -> Sequence[Column]:
        return columns_of_rows(np.isnan(values))

    def cell(self, value: Any) -> bool:
        return value is None
