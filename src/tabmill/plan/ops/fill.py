"""Ops for missing cells."""

from typing import Any

import numpy as np
import polars as pl

from tabmill.core.parallel import ROWS_WORTH_A_THREAD
from tabmill.plan.levels import factorize, level_of
from tabmill.plan.op import ColumnOp
from tabmill.plan.table import as_floats


class Fill(ColumnOp, tag="Fill"):
    """Put `value` in missing cells. An `int` keeps whole numbers whole; text makes levels."""

    value: bool | int | float | str

    def column(self, values: pl.Series) -> pl.Series:
        is_text = values.dtype in (pl.String, pl.Enum, pl.Categorical)
        if isinstance(self.value, str) or (is_text and values.null_count() < len(values)):
            level = str(level_of(self.value))
            return _able_to_hold(values, level).fill_null(level)
        if isinstance(self.value, bool) and values.dtype in (pl.Boolean, pl.Null):
            values = values.cast(pl.Boolean)
        elif isinstance(self.value, float) or not values.dtype.is_integer():
            if len(values) < ROWS_WORTH_A_THREAD:
                # On a short column, NumPy is done before Polars has woken its threads.
                floats = as_floats(values)
                return pl.Series(np.where(np.isnan(floats), self.value, floats))
            values = values.cast(pl.Float64)
        return values.fill_null(self.value) if values.has_nulls() else values

    def cell(self, value: Any) -> Any:
        if isinstance(self.value, str):
            return self.value if value is None else level_of(value)
        if value is None:
            return self.value if isinstance(self.value, bool) else float(self.value)
        return value


def _able_to_hold(values: pl.Series, level: str) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, pl.Enum):
        known = dtype.categories
        return values if level in known else values.cast(pl.Enum([*known, level]))
    if dtype in (pl.String, pl.Categorical):
        return values
    codes, levels = factorize(values)
    return levels.extend_constant(None, 1).gather(codes)


class IsMissing(ColumnOp, tag="IsMissing"):
    """True where the cell is missing."""

    def column(self, values: pl.Series) -> pl.Series:
        return values.is_null()

    def cell(self, value: Any) -> bool:
        return value is None
