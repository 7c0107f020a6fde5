"""Weighted statistics of one column of numbers."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl

from tabmill.core.parallel import ROWS_WORTH_A_THREAD, cached_unlocked
from tabmill.plan.table import Column, as_series, floats_of, in_numpy

MOST_UNSORTED_QUESTIONS = 12
"""Up to this many quantiles or counts of a long column are found more quickly without sorting."""


class WeightedSample:
    """A column's finite values. A row of weight 2 counts as two rows, and one of 0 as none.

    Without any such value, it is a single 0, so that every statistic exists.
    """

    def __init__(self, column: Column, weights: np.ndarray | None = None) -> None:
        if weights is None and not in_numpy(column):
            series = as_series(column)
            # On a long column, Polars drops gaps more quickly than a NumPy mask does.
            is_long = series.has_nulls() and len(series) >= ROWS_WORTH_A_THREAD
            column = series.drop_nulls() if is_long else series
        values = floats_of(column)
        usable = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
        if np.count_nonzero(usable) < len(usable):
            values, weights = _kept(values, usable), None if weights is None else weights[usable]
        self.is_empty = not len(values)
        self.values: np.ndarray = np.zeros(1) if self.is_empty else values
        self.weights: np.ndarray | None = None if self.is_empty else weights
        self.size = len(self.values)

    @cached_unlocked
    def mean(self) -> float:
        if self.weights is None:
            return float(self.values.sum()) / len(self.values)
        return float(np.average(self.values, weights=self.weights))

    @cached_unlocked
    def deviation(self) -> float:
        """The standard deviation, which is 0 if the values differ only by rounding."""
        if self.weights is None:
            deviation = cast(float, pl.Series(self.values).std(ddof=0))
        else:
            deviation = math.sqrt(np.average((self.values - self.mean) ** 2, weights=self.weights))
        return beyond_rounding(deviation, self.mean)

    @cached_unlocked
    def ends(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())

    @cached_unlocked
    def _order(self) -> np.ndarray:
        return np.argsort(self.values)

    @cached_unlocked
    def ordered(self) -> np.ndarray:
        return np.sort(self.values) if self.weights is None else self.values[self._order]

    @cached_unlocked
    def ordered_weights(self) -> np.ndarray | None:
        return None if self.weights is None else self.weights[self._order]

    @cached_unlocked
    def _running(self) -> np.ndarray:
        """Rows before each position in `ordered`, the lightest counting as at least one."""
        weights = self.ordered_weights
        assert weights is not None
        return np.concatenate([[0.0], np.cumsum(weights / min(1.0, weights.min()))])

    def rows_before(self, positions: np.ndarray) -> np.ndarray:
        return positions if self.weights is None else self._running[positions]

    @cached_unlocked
    def rows(self) -> float:
        return len(self.values) if self.weights is None else float(self._running[-1])

    def ranked(self, ranks: np.ndarray) -> np.ndarray:
        """The values with this many rows before them."""
        if self.weights is not None:
            ranks = np.searchsorted(self._running, ranks, side="right") - 1
        return self.ordered.take(ranks.astype(np.intp), mode="clip")

    def quantiles(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """At rising shares, interpolated between neighbouring values as `numpy.quantile` does."""
        part, whole = np.modf(np.multiply(shares, self.rows - 1))
        if self._spares_sorting(len(whole)):
            below, above = _neighbours(self.values, whole.astype(np.intp))
        else:
            below, above = self.ranked(whole), self.ranked(whole + 1)
        return below + (above - below) * part

    def positions(self, edges: np.ndarray) -> np.ndarray:
        """How many values are less than each edge."""
        if self._spares_sorting(len(edges)):
            return np.array([np.count_nonzero(self.values < edge) for edge in edges], np.intp)
        return self.ordered.searchsorted(edges)

    def _spares_sorting(self, questions: int) -> bool:
        is_long = self.weights is None and self.size >= ROWS_WORTH_A_THREAD
        return is_long and questions <= MOST_UNSORTED_QUESTIONS and "ordered" not in vars(self)

    def knots(self, shares: np.ndarray) -> np.ndarray:
        """The distinct values found nearest to these rising shares of the rows."""
        found = self.ranked(np.rint(shares * (self.rows - 1)))
        return found[np.concatenate([[True], found[1:] > found[:-1]])]

    @property
    def median(self) -> float:
        return float(self.quantiles([0.5])[0])

    @property
    def mode(self) -> float:
        """The commonest value; of several, the smallest."""
        ordered = self.ordered
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] > ordered[:-1], [True]]))
        return float(ordered[starts[np.diff(self.rows_before(starts)).argmax()]])


def beyond_rounding(deviation: float, mean: float) -> float:
    return deviation if deviation > 4 * math.ulp(mean) else 0.0


def _kept(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    if len(values) < ROWS_WORTH_A_THREAD:
        return values[mask]
    return pl.Series(values).filter(pl.Series(mask)).to_numpy()


def _neighbours(values: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value at each of the rising ranks and the next one, by quickselect, without a sort."""
    values, last = values.copy(), len(values) - 1
    cuts = np.unique(np.minimum(ranks + 1, last)).tolist()
    _split(values, np.array(cuts))
    before = np.maximum.reduceat(values[: cuts[-1]], [0, *cuts[:-1]])
    below = np.append(before, values[last])[np.searchsorted(cuts, ranks + 1)]
    return below, values[np.minimum(ranks + 1, last)]


def _split(values: np.ndarray, cuts: np.ndarray) -> None:
    """Partition in place, one cut at a time: only then does NumPy vectorise it."""
    if len(cuts):
        half = len(cuts) // 2
        values.partition(cuts[half])
        _split(values[: cuts[half]], cuts[:half])
        _split(values[cuts[half] + 1 :], cuts[half + 1 :] - cuts[half] - 1)
