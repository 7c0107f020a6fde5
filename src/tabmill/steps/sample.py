"""Weighted statistics of one column of numbers."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from tabmill.plan.table import as_floats


class Sample:
    """A column's finite values. A row of weight 2 counts as two rows, and one of 0 as none.

    Without any such value, it is a single 0, so that every statistic exists.
    """

    def __init__(self, column: pl.Series, weights: np.ndarray | None = None) -> None:
        if weights is None and column.has_nulls():
            column = column.drop_nulls()
        values = as_floats(column)
        usable = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
        if not usable.all():
            values, weights = values[usable], None if weights is None else weights[usable]
        self.is_empty = not len(values)
        self.values, self.weights = (np.zeros(1), None) if self.is_empty else (values, weights)

    @cached_property
    def mean(self) -> float:
        if self.weights is None:
            return float(self.values.sum()) / len(self.values)
        return float(np.average(self.values, weights=self.weights))

    @cached_property
    def deviation(self) -> float:
        """The standard deviation, which is 0 if the values differ only by rounding."""
        gaps = self.values - self.mean
        if self.weights is None:
            deviation = math.sqrt(np.einsum("i,i", gaps, gaps) / len(gaps))
        else:
            deviation = math.sqrt(np.average(gaps * gaps, weights=self.weights))
        return deviation if deviation > 4 * math.ulp(self.mean) else 0.0

    @cached_property
    def ends(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.values)

    @cached_property
    def ordered(self) -> np.ndarray:
        return np.sort(self.values) if self.weights is None else self.values[self._order]

    @cached_property
    def ordered_weights(self) -> np.ndarray | None:
        return None if self.weights is None else self.weights[self._order]

    @cached_property
    def _running(self) -> np.ndarray:
        """Rows before each position in `ordered`, the lightest counting as at least one."""
        weights = self.ordered_weights
        assert weights is not None
        return np.concatenate([[0.0], np.cumsum(weights / min(1.0, weights.min()))])

    def rows_before(self, positions: np.ndarray) -> np.ndarray:
        return positions if self.weights is None else self._running[positions]

    @cached_property
    def rows(self) -> float:
        return len(self.values) if self.weights is None else float(self._running[-1])

    def ranked(self, ranks: np.ndarray) -> np.ndarray:
        """The values with this many rows before them."""
        if self.weights is not None:
            ranks = np.searchsorted(self._running, ranks, side="right") - 1
        return self.ordered.take(ranks.astype(np.intp), mode="clip")

    def quantiles(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """Interpolated between neighbouring values, as `numpy.quantile` does."""
        part, whole = np.modf(np.multiply(shares, self.rows - 1))
        below = self.ranked(whole)
        return below + (self.ranked(whole + 1) - below) * part

    def knots(self, shares: np.ndarray) -> np.ndarray:
        """The distinct values found nearest to these rising shares of the rows."""
        found = self.ranked(np.rint(shares * (self.rows - 1)))
        return found[np.concatenate([[True], found[1:] > found[:-1]])]

    @property
    def median(self) -> float:
        if self.weights is not None:
            return float(self.quantiles([0.5])[0])
        middle = len(self.values) // 2
        split = np.partition(self.values, middle)
        if len(split) % 2:
            return float(split[middle])
        return float(split[:middle].max() / 2 + split[middle] / 2)

    @property
    def mode(self) -> float:
        """The commonest value; of several, the smallest."""
        ordered = self.ordered
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] > ordered[:-1], [True]]))
        return float(ordered[starts[np.diff(self.rows_before(starts)).argmax()]])
