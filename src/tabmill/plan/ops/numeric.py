"""Ops that reshape one column of numbers. A missing cell stays missing."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.plan.context import Context
from tabmill.plan.levels import from_codes
from tabmill.plan.op import ColumnOp, WideOp
from tabmill.plan.table import Floats, as_floats

LARGEST_EXPONENT = 300.0
MOST_EDGES_COMPARED = 200
"""Up to here, comparing every cell with each edge is quicker than a search for each cell."""

ROWS_IN_CACHE = 2**15
"""From here, interpolating blocks that fit the processor's cache is quicker than `np.interp`."""


class NumberOp(ColumnOp):
    """A function of one number, written for an array and for a float."""

    @abstractmethod
    def array(self, values: np.ndarray) -> np.ndarray:
        """A new array, with NaN where `values` has it."""

    @abstractmethod
    def number(self, value: float) -> float | None: ...

    def column(self, values: pl.Series) -> pl.Series:
        return self.apply([values], Context())[0].series

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[Floats]:
        return [Floats(self.array(as_floats(columns[0])))]

    def cell(self, value: Any) -> float | None:
        return None if value is None else self.number(float(value))


class Affine(NumberOp, tag="Affine"):
    """(x - centre) / scale."""

    centre: float
    scale: float

    def array(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            moved = values - self.centre
            return np.multiply(moved, 1 / self.scale, out=moved)

    def number(self, value: float) -> float:
        return (value - self.centre) * (1 / self.scale)


class Clip(NumberOp, tag="Clip"):
    """The nearest value from `low` to `high`."""

    low: float
    high: float

    def array(self, values: np.ndarray) -> np.ndarray:
        return values.clip(self.low, self.high)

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

    def number(self, value: float) -> float:
        return math.copysign(math.log1p(abs(value)), value)


def signed_log(values: np.ndarray) -> np.ndarray:
    if not (values < 0).any():
        return np.log1p(values)
    logs = np.abs(values)
    return np.copysign(np.log1p(logs, out=logs), values, out=logs)


class YeoJohnson(NumberOp, tag="YeoJohnson"):
    """The Yeo-Johnson transform, measured from the point whose signed logarithm is `pivot`.

    It is 0 there and has slope 1 in the logarithm. The textbook form differs only by a shift and a
    factor, but it loses every digit on values that lie close together far from zero.
    """

    power: float
    pivot: float

    @cached_property
    def _sides(self) -> list[tuple[float, float, float]]:
        """The exponent, starting point and factor above zero, and then below it."""
        sides = [(self.power, max(self.pivot, 0.0)), (self.power - 2, min(self.pivot, 0.0))]
        at_pivot = sum(rate * start for rate, start in sides)
        return [
            (rate, start, math.exp(min(rate * start - at_pivot, LARGEST_EXPONENT)))
            for rate, start in sides
        ]

    def of_logs(self, logs: np.ndarray) -> np.ndarray:
        above, below = self._sides
        if self.pivot >= 0 and not (logs < 0).any():
            return _grown(logs, *above)
        return _grown(logs.clip(0, np.inf), *above) + _grown(logs.clip(-np.inf, 0), *below)

    def array(self, values: np.ndarray) -> np.ndarray:
        return self.of_logs(signed_log(values))

    def number(self, value: float) -> float:
        log, total = math.copysign(math.log1p(abs(value)), value), 0.0
        for (rate, start, factor), side in zip(self._sides, (max, min), strict=True):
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
        if len(values) < ROWS_IN_CACHE and len(self.knots) > 1:
            return np.interp(values, self.knots, self.heights)
        blocks = np.array_split(values, len(values) // ROWS_IN_CACHE + 1)
        return np.concatenate([self._interpolate(block) for block in blocks])

    def _interpolate(self, values: np.ndarray) -> np.ndarray:
        inside = values.clip(self.knots[0], self.knots[-1])
        line = buckets(inside, self.knots[1:]).astype(np.intp)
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


class Bucket(ColumnOp, tag="Bucket"):
    """How many of the rising `edges` a number reaches, or the label at that position."""

    edges: tuple[float, ...]
    labels: tuple[str, ...] = ()

    def column(self, values: pl.Series) -> pl.Series:
        codes = pl.Series(buckets(as_floats(values), self.edges).astype(np.int32))
        if values.has_nulls():
            codes = codes.set(values.is_null(), None)
        return from_codes(codes, pl.Series(self.labels)) if self.labels else codes

    def cell(self, value: Any) -> float | str | None:
        if value is None:
            return None
        position = bisect_right(self.edges, value)
        return self.labels[position] if self.labels else float(position)


def buckets(values: np.ndarray, edges: Sequence[float] | np.ndarray) -> np.ndarray:
    """How many of the rising edges each value reaches. The answer for NaN is arbitrary."""
    if len(edges) > MOST_EDGES_COMPARED:
        return np.searchsorted(edges, values, side="right")
    reached = np.zeros(len(values), np.uint8)
    for edge in edges:
        reached += (values >= edge).view(np.uint8)
    return reached


class Ramps(WideOp, tag="Ramps"):
    """An output for each gap between `knots`: 0 up to the gap, then rising to 1 at its end."""

    knots: np.ndarray

    def apply(self, columns: Sequence[pl.Series], context: Context) -> np.ndarray:
        ramps = as_floats(columns[0]) - self.knots[:-1, None]
        ramps /= (self.knots[1:] - self.knots[:-1])[:, None]
        return ramps.clip(0.0, 1.0, out=ramps).T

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
