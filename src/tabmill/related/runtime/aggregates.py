"""Statistics of the related rows that each main row may see.

Related rows lie in groups, one for each key, in order of time. A main row sees its whole group or
the part before its cut-off, so no pair of rows is ever formed. No result depends on another
group, on a later row, or on the order of rows of one moment.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.time_units import DAY
from tabmill.kinds import TAG_SEPARATOR
from tabmill.plan.levels import from_codes, run_starts, tally
from tabmill.plan.table import as_floats
from tabmill.related.runtime.keys import timestamps

LATEST_TAGS, LATEST_TEXTS = 20, 5


def concat_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions in several ranges, one range after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)


def pair_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pairs that compare by `first`, then by `second`, as NumPy's complex numbers do."""
    pairs = np.empty(len(first), np.complex128)
    pairs.real, pairs.imag = first, second
    return pairs


class RowGroups:
    """Groups of these sizes, and for each main row its group (-1 for none) and its cut-off."""

    def __init__(
        self,
        sizes: np.ndarray,
        owner: np.ndarray,
        times: np.ndarray | None = None,
        cutoffs: np.ndarray | None = None,
    ) -> None:
        self.sizes, self.owner, self.times, self.cutoffs = sizes, owner, times, cutoffs
        self.starts = sizes.cumsum() - sizes
        self.group = np.repeat(np.arange(len(sizes)), sizes)
        self.begin = np.append(self.starts, 0)[owner]
        self._ends: dict[int, np.ndarray] = {}

    @cached_property
    def _search(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        assert self.times is not None and self.cutoffs is not None
        wanted = pair_rows(self.owner, np.nan_to_num(self.cutoffs, nan=-np.inf))
        order = wanted.argsort()
        return pair_rows(self.group, self.times), wanted[order], order

    def end(self, days_before: int = 0) -> np.ndarray:
        """Where the rows stop that precede each cut-off by more than this."""
        if self.times is None:
            return self.begin + np.append(self.sizes, 0)[self.owner]
        if days_before not in self._ends:
            rows, wanted, order = self._search
            ends = self._ends[days_before] = np.empty(len(order), np.intp)
            ends[order] = np.searchsorted(rows, wanted - 1j * days_before * DAY)
        return self._ends[days_before]

    def last(self, days_before: int = 0) -> np.ndarray:
        end = self.end(days_before)
        return np.where(end > self.begin, end - 1, -1)

    @cached_property
    def _grids(self) -> list[np.ndarray]:
        """Groups of about one size, as a row of positions each. -1 pads the shorter ones."""
        bands, grids = np.frexp(self.sizes)[1], []
        for band in np.unique(bands):
            starts, sizes = self.starts[bands == band, None], self.sizes[bands == band, None]
            places = np.arange(sizes.max())
            grids.append(np.where(places < sizes, starts + places, -1))
        return grids

    def running(self, combine: np.ufunc, values: np.ndarray, empty: complex) -> np.ndarray:
        """Each row's value combined with those before it in its group, and then `empty`."""
        running = np.append(values, empty)
        for rows in self._grids:
            running[rows] = combine.accumulate(running.take(rows), axis=1)
        running[-1] = empty
        return running

    def reduce(self, combine: np.ufunc, values: np.ndarray, empty: complex) -> np.ndarray:
        """The values that each main row sees, combined."""
        if self.times is None:
            return np.append(combine.reduceat(values, self.starts), empty).take(self.owner)
        return self.running(combine, values, empty).take(self.last())

    def total(self, values: np.ndarray) -> np.ndarray:
        return self.reduce(np.add, values.astype(np.float64, copy=False), 0.0)

    def count(self, days: int | None) -> np.ndarray:
        return (self.end() - (self.begin if days is None else self.end(days))).astype(np.float64)

    def days_since(self, rows: np.ndarray) -> np.ndarray:
        assert self.times is not None
        seen = np.where(self.end() > self.begin, rows, -1)
        return (self.cutoffs - np.append(self.times, np.nan).take(seen)) / DAY


class Ranked(NamedTuple):
    levels: pl.Series
    """Sorted."""

    codes: np.ndarray
    """Null's is `len(levels)`."""


class GroupedColumn:
    """The statistics of one column. Dates count as microseconds, and levels as their rank."""

    def __init__(self, column: pl.Series, groups: RowGroups) -> None:
        self.column, self.groups = column, groups
        self.is_date = column.dtype == pl.Datetime
        self.is_string = column.dtype in (pl.String, pl.Enum)

    @cached_property
    def ranked(self) -> Ranked:
        found = tally(self.column)
        order = found.levels.arg_sort().to_numpy()
        return Ranked(found.levels.gather(order), found.codes_among(order))

    @cached_property
    def values(self) -> np.ndarray:
        if self.is_string:
            levels, codes = self.ranked
            return np.where(codes < len(levels), codes, np.nan)
        return timestamps(self.column) if self.is_date else as_floats(self.column)

    def restored(self, values: np.ndarray) -> pl.Series:
        """Some of `values`, or NaN, in the column's own type."""
        if self.is_string:
            codes = np.nan_to_num(values, nan=len(self.ranked.levels)).astype(np.intp)
            return from_codes(codes, self.ranked.levels.extend_constant(None, 1))
        numbers = pl.Series(values, nan_to_null=True)
        return (numbers.cast(pl.Int64) if self.is_date else numbers).cast(self.column.dtype)

    @cached_property
    def _zeroed(self) -> np.ndarray:
        return np.where(np.isnan(self.values), 0, self.values)

    @cached_property
    def _filled(self) -> np.ndarray:
        if not self.column.has_nulls():
            return self.groups.count(None)
        return self.groups.total(~np.isnan(self.values))

    @cached_property
    def _sum(self) -> np.ndarray:
        return self.groups.total(self._zeroed)

    @cached_property
    def _running_sum(self) -> np.ndarray:
        return self.groups.running(np.add, self._zeroed, 0.0)

    def sum(self, days: int | None = None) -> np.ndarray:
        if days is None:
            return self._sum
        return self._sum - self._running_sum.take(self.groups.last(days))

    def mean(self) -> np.ndarray:
        return self._sum / np.where(self._filled > 0, self._filled, np.nan)

    def min(self) -> pl.Series:
        return self.restored(self.groups.reduce(np.fmin, self.values, np.nan))

    def max(self) -> pl.Series:
        return self.restored(self.groups.reduce(np.fmax, self.values, np.nan))

    def std(self) -> np.ndarray:
        # Measured from each group's first value, the squares keep their precision.
        groups, missing = self.groups, np.isnan(self.values)
        rows = np.where(missing, len(missing) - 1, np.arange(len(missing)))
        first = self._zeroed[np.minimum.reduceat(rows, groups.starts)]
        gaps = np.where(missing, 0, self.values - first[groups.group])
        filled = np.where(self._filled > 1, self._filled, np.nan)
        squares = groups.total(gaps**2) - groups.total(gaps) ** 2 / filled
        return np.sqrt(np.maximum(squares, 0) / (filled - 1))

    @cached_property
    def _occurrence(self) -> np.ndarray:
        """How often each row's level has come up in its group so far; 0 for null."""
        levels, codes = self.ranked
        pairs = self.groups.group * (len(levels) + 1) + codes
        order = pairs.argsort(kind="stable")
        occurrence = np.empty(len(pairs))
        occurrence[order] = np.arange(len(pairs)) - run_starts(pairs[order]) + 1
        return occurrence * (codes < len(levels))

    def distinct(self) -> np.ndarray:
        return self.groups.total(self._occurrence == 1)

    def commonest(self) -> pl.Series:
        return self.where_greatest(self._occurrence)

    def last(self) -> pl.Series:
        assert self.groups.times is not None
        return self.where_greatest(self.groups.times)

    def where_greatest(self, sizes: np.ndarray) -> pl.Series:
        """The value in the row of the greatest size. Of several, the least value."""
        nothing = complex(-np.inf, -np.inf)
        pairs = pair_rows(sizes, np.where(np.isnan(self.values), -np.inf, -self.values))
        pairs[np.isnan(sizes)] = nothing
        found = -self.groups.reduce(np.maximum, pairs, nothing).imag
        return self.restored(np.where(found < np.inf, found, np.nan))

    def tags(self) -> pl.Series:
        return self._joined(TAG_SEPARATOR, LATEST_TAGS)

    def text(self) -> pl.Series:
        return self._joined(" ", LATEST_TEXTS)

    def _joined(self, separator: str, latest: int) -> pl.Series:
        """The distinct levels in order: of the whole group, or of its latest rows."""
        groups, (levels, codes) = self.groups, self.ranked
        span, wanted, spans = groups.group, groups.owner, len(groups.sizes)
        if groups.times is not None:
            lasts, wanted = np.unique(groups.last(), return_inverse=True)
            firsts = np.maximum(
                np.append(groups.starts[groups.group], 0)[lasts], lasts + 1 - latest
            )
            lengths, spans = lasts + 1 - firsts, len(lasts)
            codes = codes[np.lexsort((codes, groups.times, groups.group))][
                concat_ranges(firsts, lengths)
            ]
            span = np.repeat(np.arange(spans), lengths)
        pairs = np.sort((span * len(levels) + codes)[codes < len(levels)])
        span, codes = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], max(len(levels), 1))
        frame = pl.DataFrame({"span": span, "level": levels.gather(codes)}).set_sorted("span")
        lists = frame.group_by("span", maintain_order=True).agg("level")
        place = np.full(spans + 1, lists.height)
        place[lists["span"].to_numpy()] = np.arange(lists.height)
        joined = lists["level"].alias("").list.join(separator)
        return joined.extend_constant(None, 1).gather(place[wanted])
