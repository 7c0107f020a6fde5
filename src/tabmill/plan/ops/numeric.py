"""Ops that reshape one column of numbers. A missing cell stays missing."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import polars as pl

from tabmill.plan.context import Context
from tabmill.plan.levels import from_codes
from tabmill.plan.op import StackableOp, WideOp, for_each_row
from tabmill.plan.table import (
    Array,
    Column,
    as_series,
    columns_of_rows,
    floats_of,
    map_blocks,
    takes_deferred,
)

LARGEST_EXPONENT = 300.0
MOST_EDGES_COMPARED = 200
"""Up to here, comparing every cell with each edge is quicker than a search for each cell."""

MOST_EDGES_STACKED = 32
"""Every column of a stack pays for as many edges as the one with the most."""

MOST_VALUES_SEARCHED = 3_000
"""Up to here, a search for each value is quicker than a call for each edge."""

ROWS_RAMPED = 2**15
"""The ramps of this many rows stay in the processor's cache between passes."""

ROWS_WORTH_A_GRID = 2**15
GRID_CELLS = 2**14
"""A long column finds its lines on an even grid, on which few cells hold a knot."""


class NumberOp(StackableOp):
    """A function of one number, written for an array and for a float."""

    @abstractmethod
    def array(self, values: np.ndarray) -> np.ndarray:
        """A new array, with NaN where `values` has it."""

    @abstractmethod
    def number(self, value: float) -> float | None: ...

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> Sequence[Column]:
        return [Array(self.array(floats_of(columns[0])))]

    def cell(self, value: Any) -> float | None:
        return None if value is None else self.number(float(value))


class Affine(NumberOp, tag="Affine"):
    """(x - centre) / scale."""

    centre: float
    scale: float

    def array(self, values: np.ndarray) -> np.ndarray:
        return _affine(values, self.centre, self.scale)

    @classmethod
    def apply_stacked(cls, ops: Sequence[Self], values: np.ndarray) -> Sequence[Column]:
        centres = for_each_row([op.centre for op in ops])
        return columns_of_rows(_affine(values, centres, for_each_row([op.scale for op in ops])))

    def number(self, value: float) -> float:
        return (value - self.centre) * (1 / self.scale)


def _affine(values: np.ndarray, centre: Any, scale: Any) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        moved = values - centre
        return np.multiply(moved, 1 / scale, out=moved)


class Clip(NumberOp, tag="Clip"):
    """The nearest value from `low` to `high`."""

    low: float
    high: float

    def array(self, values: np.ndarray) -> np.ndarray:
        return values.clip(self.low, self.high)

    @classmethod
    def apply_stacked(cls, ops: Sequence[Self], values: np.ndarray) -> Sequence[Column]:
        lows, highs = for_each_row([op.low for op in ops]), for_each_row([op.high for op in ops])
        return columns_of_rows(values.clip(lows, highs))

    def number(self, value: float) -> float:
        return min(max(value, self.low), self.high)


class Log(NumberOp, tag="Log"):
    """The natural logarithm, or missing where there is none."""

    def array(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.where(values > 0, values, np.nan))

    def number(self, value: float) -> float | None:
        return math.log(value) if value > 0 else None


class SignedLog(NumberOp, tag="SignedLog"):
    """log(1 + |x|), with the sign of x."""

    def array(self, values: np.ndarray) -> np.ndarray:
        return signed_log(values)

    @classmethod
    def apply_stacked(cls, ops: Sequence[Self], values: np.ndarray) -> Sequence[Column]:
        return columns_of_rows(signed_log(values))

    def number(self, value: float) -> float:
        return math.copysign(math.log1p(abs(value)), value)


def signed_log(values: np.ndarray) -> np.ndarray:
    return map_blocks(_signed_log, values.ravel()).reshape(values.shape)


def _signed_log(values: np.ndarray) -> np.ndarray:
    if not (values < 0).any():
        return _log1p(values)
    logs = _log1p(np.abs(values))
    return np.copysign(logs, values, out=logs)


def _log1p(values: np.ndarray) -> np.ndarray:
    """`np.log1p` takes twice as long as a logarithm that is corrected for the rounding of 1 + x."""
    sums = values + 1
    error = sums - 1
    with np.errstate(invalid="ignore"):
        error -= values
        error /= sums
    # Infinity has an error of NaN, which must not spread.
    np.fmin(error, 1.0, out=error)
    return np.subtract(np.log(sums, out=sums), error, out=sums)


class YeoJohnson(NumberOp, tag="YeoJohnson"):
    """The Yeo-Johnson transform, measured from the point whose signed logarithm is `pivot`.

    It is 0 there and has slope 1 in the logarithm. The textbook form differs only by a shift and a
    factor, but it loses every digit on values that lie close together far from zero.
    """

    power: float
    pivot: float

    @cached_property
    def sides(self) -> list[tuple[float, float, float]]:
        """The exponent, starting point and factor above zero, and then below it."""
        sides = [(self.power, max(self.pivot, 0.0)), (self.power - 2, min(self.pivot, 0.0))]
        at_pivot = sum(rate * start for rate, start in sides)
        return [
            (rate, start, math.exp(min(rate * start - at_pivot, LARGEST_EXPONENT)))
            for rate, start in sides
        ]

    def of_logs(self, logs: np.ndarray) -> np.ndarray:
        above, below = self.sides
        if self.pivot >= 0 and not (logs < 0).any():
            return _grown(logs, *above)
        return _grown(logs.clip(0, np.inf), *above) + _grown(logs.clip(-np.inf, 0), *below)

    def array(self, values: np.ndarray) -> np.ndarray:
        return map_blocks(lambda block: self.of_logs(signed_log(block)), values)

    def number(self, value: float) -> float:
        log, total = math.copysign(math.log1p(abs(value)), value), 0.0
        for (rate, start, factor), side in zip(self.sides, (max, min), strict=True):
            span = side(log, 0.0) - start
            grown = math.expm1(min(rate * span, LARGEST_EXPONENT)) / rate if rate else span
            total += factor * grown
        return total


def _grown(logs: np.ndarray, rate: float, start: float, factor: float) -> np.ndarray:
    span = logs - start
    if rate:
        span *= rate
        np.expm1(span.clip(-np.inf, LARGEST_EXPONENT, out=span), out=span)
    return np.multiply(span, factor / (rate or 1), out=span)


class Interpolate(NumberOp, tag="Interpolate"):
    """Straight lines through (knots, heights), level beyond the ends. Knots rise strictly."""

    knots: np.ndarray
    heights: np.ndarray

    def array(self, values: np.ndarray) -> np.ndarray:
        if len(values) < ROWS_WORTH_A_GRID and len(self.knots) > 1:
            return np.interp(values, self.knots, self.heights)
        of_knots = self._grid_cells(self.knots)
        lines = of_knots[1:].searchsorted(np.arange(GRID_CELLS + 1))
        lines[of_knots] = -1
        return map_blocks(lambda block: self._interpolate(block, lines), values)

    def _grid_cells(self, inside: np.ndarray) -> np.ndarray:
        low, high = self.knots[0], self.knots[-1]
        with np.errstate(all="ignore"):
            cells = ((inside - low) * (GRID_CELLS / (high - low))).astype(np.intp)
        return cells.clip(0, GRID_CELLS, out=cells)

    def _interpolate(self, values: np.ndarray, lines: np.ndarray) -> np.ndarray:
        """`lines` has the line that crosses each cell of the grid, or -1 if it holds a knot."""
        inside = values.clip(self.knots[0], self.knots[-1])
        line = lines.take(self._grid_cells(inside))
        unsure = np.flatnonzero(line < 0)
        if len(unsure) > MOST_VALUES_SEARCHED:
            line[unsure] = buckets(inside[unsure], self.knots[1:])
        else:
            line[unsure] = self.knots[1:].searchsorted(inside[unsure], side="right")
        slopes = np.append(np.diff(self.heights) / np.diff(self.knots), 0.0)
        return slopes.take(line) * (inside - self.knots.take(line)) + self.heights.take(line)

    @cached_property
    def _lines(self) -> tuple[list[float], list[float], list[float]]:
        slopes = np.diff(self.heights) / np.diff(self.knots)
        return self.knots.tolist(), self.heights.tolist(), slopes.tolist()

    def number(self, value: float) -> float:
        knots, heights, slopes = self._lines
        left = bisect_right(knots, value) - 1
        if 0 <= left < len(slopes):
            return slopes[left] * (value - knots[left]) + heights[left]
        return heights[0 if left < 0 else -1]


class Bucket(StackableOp, tag="Bucket"):
    """How many of the rising `edges` a number reaches, or the label at that position."""

    edges: tuple[float, ...]
    labels: tuple[str, ...] = ()

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> Sequence[Column]:
        values = floats_of(columns[0])
        gaps = np.isnan(values)
        return [self._output(buckets(values, self.edges).astype(np.int32), gaps, gaps.any())]

    @property
    def can_stack(self) -> bool:
        return len(self.edges) <= MOST_EDGES_STACKED

    @classmethod
    def apply_stacked(cls, ops: Sequence[Self], values: np.ndarray) -> Sequence[Column]:
        # No value reaches NaN, so it pads the shorter lists of edges.
        padded = zip_longest(*[op.edges for op in ops], fillvalue=np.nan)
        codes = buckets(values, [for_each_row(edges) for edges in padded]).astype(np.int32)
        gaps = np.isnan(values)
        if not (gaps.any() or any(op.labels for op in ops)):
            return columns_of_rows(codes)
        return list(map(cls._output, ops, codes, gaps, gaps.any(axis=1)))

    def _output(self, codes: np.ndarray, gaps: np.ndarray, has_gaps: Any) -> Column:
        made = pl.Series(codes).set(pl.Series(gaps), None) if has_gaps else Array(codes)
        return from_codes(as_series(made), pl.Series(self.labels)) if self.labels else made

    def cell(self, value: Any) -> float | str | None:
        if value is None:
            return None
        position = bisect_right(self.edges, value)
        return self.labels[position] if self.labels else float(position)


def buckets(values: np.ndarray, edges: Sequence[Any] | np.ndarray) -> np.ndarray:
    """How many of the rising edges each value reaches. The answer for NaN is arbitrary."""
    if len(edges) > MOST_EDGES_COMPARED:
        return np.searchsorted(edges, values, side="right")
    reached = np.zeros(values.shape, np.uint8)
    for edge in edges:
        reached += (values >= edge).view(np.uint8)
    return reached


class Ramps(WideOp, tag="Ramps"):
    """An output for each gap between `knots`: 0 up to the gap, then rising to 1 at its end."""

    knots: np.ndarray

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> np.ndarray:
        values, starts = floats_of(columns[0]), self.knots[:-1, None]
        widths, made = self.knots[1:, None] - starts, np.empty((len(starts), len(values)))
        for first in range(0, len(values), ROWS_RAMPED):
            rows = slice(first, first + ROWS_RAMPED)
            ramps = np.subtract(values[rows], starts, out=made[:, rows])
            ramps /= widths
            ramps.clip(0.0, 1.0, out=ramps)
        return made.T

    @cached_property
    def _knots(self) -> list[float]:
        return self.knots.tolist()

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        if (value := cells[0]) is None:
            return [None] * len(self.names)
        below = bisect_right(self._knots, value) - 1
        if not 0 <= below < len(self.names):
            return [float(below > 0)] * len(self.names)
        start, end = self._knots[below : below + 2]
        share = (value - start) / (end - start)
        return [1.0] * below + [share] + [0.0] * (len(self.names) - below - 1)
