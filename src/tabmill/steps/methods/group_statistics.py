"""Statistics of numbers within groups of rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabmill.core.parallel import cached_unlocked

STATISTICS = ("mean", "median", "std", "min", "max", "count")


def aggregate_groups(
    values: np.ndarray,
    codes: np.ndarray | None,
    groups: int,
    statistics: Sequence[str],
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """A row for each group and a column for each statistic of its finite values, NaN if too few.

    Without `codes`, all rows are one group. Weights count in the mean and the standard deviation.
    """
    known = np.isfinite(values)
    if not known.all():
        values = values[known]
        codes = None if codes is None else codes[known]
        weights = None if weights is None else weights[known]
    grouped = _Grouped(values, codes, groups, weights)
    with np.errstate(all="ignore"):
        return np.column_stack([getattr(grouped, name) for name in statistics]).astype(np.float64)


class _Grouped:
    def __init__(
        self, values: np.ndarray, codes: np.ndarray | None, groups: int, weights: np.ndarray | None
    ) -> None:
        self.values, self.codes, self.groups, self.weights = values, codes, groups, weights

    def _sum(self, values: np.ndarray) -> np.ndarray:
        if self.codes is None:
            return values.sum(keepdims=True)
        return np.bincount(self.codes, values, self.groups)

    def _average(self, values: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return self._sum(values) / self.count
        return self._sum(values * self.weights) / self._sum(self.weights)

    def _extreme(self, pick: np.ufunc, start: float) -> np.ndarray:
        found = np.full(self.groups, start)
        if self.codes is None:
            found[0] = pick.reduce(self.values, initial=start)
        else:
            pick.at(found, self.codes, self.values)
        return np.where(np.isinf(found), np.nan, found)

    @cached_unlocked
    def count(self) -> np.ndarray:
        if self.codes is None:
            return np.array([len(self.values)])
        return np.bincount(self.codes, minlength=self.groups)

    @cached_unlocked
    def mean(self) -> np.ndarray:
        return self._average(self.values)

    @property
    def std(self) -> np.ndarray:
        squares = self.values - (self.mean if self.codes is None else self.mean.take(self.codes))
        squares *= squares
        variance = self._average(squares) * self.count / (self.count - 1)
        return np.where(self.count > 1, np.sqrt(variance), np.nan)

    @property
    def min(self) -> np.ndarray:
        return self._extreme(np.minimum, np.inf)

    @property
    def max(self) -> np.ndarray:
        return self._extreme(np.maximum, -np.inf)

    @property
    def median(self) -> np.ndarray:
        if self.codes is None:
            return np.array([pl.Series(self.values).median()], dtype=np.float64)
        frame = pl.DataFrame({"code": self.codes, "value": self.values})
        codes, medians = frame.group_by("code").agg(pl.col("value").median()).get_columns()
        found = np.full(self.groups, np.nan)
        found[codes.to_numpy()] = medians.to_numpy()
        return found
