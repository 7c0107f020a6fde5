"""Ops that map levels to learned values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.plan.context import Context
from tabmill.plan.levels import codes_in, level_of
from tabmill.plan.op import WideOp


class Lookup(WideOp):
    """Numbers for each level of one column, with NaN for missing."""

    levels: pl.Series
    values: np.ndarray
    """A column for each output; a row for each level, then one for null and one for unseen."""

    def at(self, codes: np.ndarray) -> list[pl.Series]:
        return [
            pl.Series(values.take(codes), nan_to_null=bool(np.isnan(values).any()))
            for values in self.values.T
        ]

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        return self.at(codes_in(columns[0], self.levels))

    @cached_property
    def _rows(self) -> tuple[dict[str | None, list[Any]], list[Any]]:
        *known, unseen = np.where(np.isnan(self.values), None, self.values).tolist()
        return dict(zip([*self.levels.to_list(), None], known, strict=True)), unseen

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        known, unseen = self._rows
        return known.get(level_of(cells[0]), unseen)
