"""How much one column says about the target."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.parallel import each
from tabmill.core.statistics import quantile_edges
from tabmill.plan.levels import tally
from tabmill.plan.stacks import in_batches
from tabmill.plan.table import Column, Table, as_floats, stack_floats
from tabmill.steps.machinery.training import Training

VALUES_THAT_PLACE_BINS = 10_000
"""Bins are placed on a sample, since a full sort would be much of a score's cost."""

MOST_BINS = 32
TINY = 1e-300


class Variation(NamedTuple):
    """Sums of squares about a column's mean, over its filled cells."""

    explained: float
    total: float
    mean: float
    rows: float
    groups: int

    @property
    def fisher(self) -> float:
        if self.total <= 0:
            return 0.0
        return self.explained / max(self.total - self.explained, self.total * 1e-15)

    @property
    def anova(self) -> float:
        return self.fisher * max(self.rows - self.groups, 0) / max(self.groups - 1, 1)

    @property
    def chi_square(self) -> float:
        return self.explained / self.mean if self.mean > 0 else 0.0


class Relevance:
    """Measures columns against the target, if any. Weights are scaled to average 1."""

    def __init__(self, training: Training) -> None:
        self.rows = training.table.height
        self.target = np.zeros(self.rows, np.intp) if training.target is None else training.target
        self.is_amount = training.has_numeric_target
        weights = training.weights
        self.weights = None if weights is None else weights / weights.mean()

    @cached_property
    def _classes(self) -> np.ndarray:
        return (
            _bin_codes(self.target) if self.is_amount else self.target.astype(np.intp, copy=False)
        )

    @cached_property
    def _design(self) -> np.ndarray:
        """The weighted target, centred, and its square; or else a weighted indicator."""
        if self.is_amount:
            centred = self.target - self.target.mean()
            design = np.array([centred, centred**2])
        else:
            design = self._classes[None].astype(np.float64)
        return design if self.weights is None else design * self.weights

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """Weighted sums: within each class, or else plain, times the target and its square.

        There is a row for each sum, and a column for each of the stacked columns in `values`.
        """
        if not self.is_amount and self._width > 2:
            weighted = values if self.weights is None else values * self.weights
            return np.array([np.bincount(self._classes, row, self._width) for row in weighted]).T
        whole = values.sum(axis=1) if self.weights is None else _dot(values, self.weights)
        parts = [_dot(values, row) for row in self._design]
        return np.array([whole, *parts] if self.is_amount else [whole - parts[0], parts[0]])

    def _whole(self, sums: np.ndarray) -> np.ndarray:
        return sums[0] if self.is_amount else sums.sum(axis=0)

    @cached_property
    def _width(self) -> int:
        return int(self._classes.max(initial=0)) + 1

    @cached_property
    def _complete(self) -> np.ndarray:
        return self._sums(np.ones((1, self.rows)))

    def _square(self, values: np.ndarray) -> np.ndarray:
        return _dot(values, values if self.weights is None else values * self.weights)

    def variations(self, table: Table) -> dict[str, Variation]:
        """Of each of these columns of numbers."""

        def of_batch(columns: Sequence[Column]) -> list[Variation]:
            with np.errstate(all="ignore"):
                return self._variations(stack_floats(columns))

        batches = list(in_batches(list(table.columns.values()), self.rows))
        return dict(zip(table, chain(*each(of_batch, batches, self.rows)), strict=True))

    def _variations(self, values: np.ndarray) -> list[Variation]:
        known, counts = None, self._complete.repeat(len(values), axis=1)
        square = self._square(values)
        if not np.isfinite(square).all():
            known = np.isfinite(values)
            values, counts = np.where(known, values, 0), self._sums(known.astype(np.float64))
            square = self._square(values)
        rows, sums = self._whole(counts), self._sums(values)
        mean = left = np.where(rows > 0, self._whole(sums) / rows, 0)
        if (is_far := rows * mean**2 > 0.999 * square).any():
            # So far from 0, rounding would swamp the sums unless the values are centred first.
            values = values - np.where(is_far, mean, 0)[:, None]
            values = values if known is None else values * known
            sums, square = self._sums(values), self._square(values)
            left = self._whole(sums) / rows
        total = square - rows * left**2
        is_flat = (rows <= 0) | (total <= rows * (1e-14 * mean) ** 2)
        groups = np.where(is_flat, 0, 2 if self.is_amount else (counts > 1e-9).sum(axis=0))
        explained = np.where(groups > 1, self._explained(sums - left * counts, counts), 0)
        parts = explained, np.where(is_flat, 0, total), mean, rows, groups
        return list(map(Variation, *[part.tolist() for part in parts]))

    def _explained(self, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if not self.is_amount:
            return np.where(counts > 1e-9, sums**2 / counts, 0).sum(axis=0)
        spread = counts[2] - counts[1] ** 2 / counts[0]
        return np.where(spread > 1e-12 * counts[2], sums[1] ** 2 / spread, 0)

    def crosstab(self, column: pl.Series) -> np.ndarray:
        """Rows by level (or bin of a number, gaps apart) and class, without empty lines."""
        is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
        codes = _bin_codes(as_floats(column)) if is_number else tally(column).codes
        size = (codes.max(initial=0) + 1) * self._width
        table = np.bincount(codes * self._width + self._classes, self.weights, size)
        table = table.reshape(-1, self._width).astype(np.float64)
        return table[table.any(axis=1)][:, table.any(axis=0)]


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    # BLAS would start threads of its own inside each of ours.
    return np.einsum("...i,...i", left, right)


def _bin_codes(values: np.ndarray) -> np.ndarray:
    """Each value's own code if there are few, else its quantile's. NaN is last."""
    some = np.sort(values[:: len(values) // VALUES_THAT_PLACE_BINS + 1])
    some = some[: np.searchsorted(some, np.nan)]
    bins = int(np.clip(np.cbrt(len(values)), 3, MOST_BINS))
    edges = np.unique(some)
    if len(edges) > bins:
        edges = quantile_edges(some, bins)
    return np.searchsorted(np.append(edges, np.inf), values)


def _expected(table: np.ndarray) -> np.ndarray:
    return np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), TINY)


def degrees_of_freedom(table: np.ndarray) -> int:
    return max(table.shape[0] - 1, 0) * max(table.shape[1] - 1, 0)


def chi_square(table: np.ndarray) -> float:
    """Pearson's statistic for a contingency table."""
    expected = _expected(table)
    return float(((table - expected) ** 2 / expected).sum())


def mutual_information(table: np.ndarray) -> float:
    """In nats, less what a table of this shape shows by chance."""
    held = table > 0
    shown = (table[held] * np.log(table[held] / _expected(table)[held])).sum()
    return float((shown - degrees_of_freedom(table) / 2) / max(table.sum(), TINY))
