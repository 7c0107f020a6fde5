"""Statistics of many short columns of floats, each worked out for all of them in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.parallel import cached_unlocked
from tabmill.plan.table import FLOAT, Column, Deferred, as_series, is_float64, stack_floats
from tabmill.steps.methods.weighted_sample import WeightedSample, beyond_rounding


class _Stack:
    """Each statistic is a list with an entry for each column, made when the first one asks."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns

    @cached_unlocked
    def values(self) -> np.ndarray:
        return stack_floats(self.columns)

    @cached_unlocked
    def missing(self) -> list[int]:
        return _row_counts(np.isnan(self.values))

    @cached_unlocked
    def _unusable(self) -> np.ndarray | None:
        finite = np.isfinite(self.values)
        return None if finite.all() else ~finite

    @cached_unlocked
    def counts(self) -> list[int]:
        width, height = self.values.shape
        return [height] * width if self._unusable is None else _row_counts(~self._unusable)

    def _replacing_unusable(self, values: np.ndarray, filler: float) -> np.ndarray:
        return values if self._unusable is None else np.where(self._unusable, filler, values)

    def _average(self, values: np.ndarray) -> np.ndarray:
        return values.sum(axis=1) / np.maximum(self.counts, 1)

    @cached_unlocked
    def means(self) -> list[float]:
        return self._average(self._replacing_unusable(self.values, 0.0)).tolist()

    @cached_unlocked
    def deviations(self) -> list[float]:
        with np.errstate(over="ignore", invalid="ignore"):
            centred = self._replacing_unusable(self.values - np.array(self.means)[:, None], 0.0)
            # What rounding left in the mean would pass for spread in a constant column.
            error = self._average(centred)
            variances = self._average(np.square(centred, out=centred)) - error**2
            return list(map(beyond_rounding, np.sqrt(variances).tolist(), self.means))

    @cached_unlocked
    def ends(self) -> list[tuple[float, float]]:
        values = self._replacing_unusable(self.values, np.nan)
        lows, highs = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        return list(zip(lows.tolist(), highs.tolist(), strict=True))

    @cached_unlocked
    def ordered(self) -> list[np.ndarray]:
        rows = np.sort(self._replacing_unusable(self.values, np.inf))
        return [row[:count] for row, count in zip(rows, self.counts, strict=True)]


def _row_counts(flags: np.ndarray) -> list[int]:
    return np.bitwise_count(np.packbits(flags, axis=1)).sum(axis=1).tolist()


class _StackedColumn(Deferred):
    dtype, in_numpy = FLOAT, True

    def __init__(self, stack: _Stack, row: int) -> None:
        self.stack, self.row = stack, row

    def load(self) -> pl.Series:
        return as_series(self.stack.columns[self.row])

    def floats(self) -> np.ndarray:
        return self.stack.values[self.row]

    def null_count(self) -> int:
        return self.stack.missing[self.row]


def _from_stack(statistic: str) -> Any:
    return property(lambda sample: getattr(sample.stack, statistic)[sample.row])


class _StackedSample(WeightedSample):
    is_empty, weights = False, None
    mean, deviation, ends = _from_stack("means"), _from_stack("deviations"), _from_stack("ends")
    ordered, size, rows = _from_stack("ordered"), _from_stack("counts"), _from_stack("counts")

    def __init__(self, stack: _Stack, row: int) -> None:
        self.stack, self.row = stack, row

    @cached_unlocked
    def values(self) -> np.ndarray:  # type: ignore[override]
        values = self.stack.values[self.row]
        return values if self.size == len(values) else values[np.isfinite(values)]


def share_statistics(columns: Sequence[Column]) -> list[Column]:
    """The same columns, of which those of floats share the work of `sample_of` and `null_count`."""
    positions = [position for position, column in enumerate(columns) if is_float64(column)]
    stack, shared = _Stack([columns[position] for position in positions]), list(columns)
    for row, position in enumerate(positions):
        shared[position] = _StackedColumn(stack, row)
    return shared


def sample_of(column: Column, weights: np.ndarray | None) -> WeightedSample:
    if weights is None and type(column) is _StackedColumn and column.stack.counts[column.row]:
        return _StackedSample(column.stack, column.row)
    return WeightedSample(column, weights)
