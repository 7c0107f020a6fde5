"""The op that gives a column's bins their weights of evidence."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.plan.context import Context
from tabmill.plan.levels import codes_in, from_codes, level_of
from tabmill.plan.op import WideOp
from tabmill.plan.table import Array, Column, as_floats


class Evidence(WideOp, tag="Evidence"):
    """Reads a column, and then a flag for each of its sentinels.

    The bins of its values come first, then that of missing cells, then one for each flag.
    """

    edges: tuple[float, ...]
    """Of a number. A value on an edge is in the bin above it."""

    levels: dict[str, int] | None
    """Of a category: each level's bin. Any other level is in the last bin of values."""

    labels: tuple[str, ...]
    woe: np.ndarray
    rows: np.ndarray
    rates: np.ndarray
    """Each bin's share of the positive class in training, or NaN if it had no rows."""

    information: float
    gives_labels: bool = False

    @property
    def _missing(self) -> int:
        return len(self.labels) - len(self.sources)

    def bins(self, columns: Sequence[pl.Series]) -> np.ndarray:
        if self.levels is None:
            values = as_floats(columns[0])
            bins = np.searchsorted(self.edges, values, "right")
            bins[np.isnan(values)] = self._missing
        else:
            known = pl.Series(list(self.levels), dtype=pl.String)
            of_code = np.array([*self.levels.values(), self._missing, self._missing - 1])
            bins = of_code.take(codes_in(columns[0], known))
        for own, flag in enumerate(columns[1:], self._missing + 1):
            bins[as_floats(flag) == 1] = own
        return bins

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[Column]:
        bins = self.bins(columns)
        if self.gives_labels:
            return [from_codes(bins, pl.Series(self.labels))]
        return [Array(self.woe.take(bins), is_complete=True)]

    @cached_property
    def _answers(self) -> Sequence[Any]:
        return self.labels if self.gives_labels else self.woe.tolist()

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        cell, *flags = cells
        if any(flags):
            own = self._missing + max(at for at, flag in enumerate(flags, 1) if flag)
        elif cell is None or cell != cell:
            own = self._missing
        elif self.levels is None:
            own = bisect_right(self.edges, cell)
        else:
            own = self.levels.get(level_of(cell) or "", self._missing - 1)
        return [self._answers[own]]
