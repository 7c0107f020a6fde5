"""Many series side by side, and statistics of their past."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabmill.core.records import Record
from tabmill.forecast.runtime.frequency import Frequency

Key = tuple[str, ...]
CELLS_IN_A_GATHER = 250_000
NEVER = np.iinfo(np.int64).min // 2


class Places(NamedTuple):
    """Where rows stand in a panel. Nothing later than its origin may inform a row."""

    entity: np.ndarray
    """Positions in `Panel.entities`; -1 for any other entity."""

    period: np.ndarray
    origin: np.ndarray
    offset: np.ndarray
    """Minutes from UTC to the local clock."""

    def take(self, rows: np.ndarray | slice) -> "Places":
        return Places(*(values[rows] for values in self))


class Window(Record, tag="Window"):
    """A statistic of `count` periods, `stride` apart and in step with the row's own period.

    They are the latest such periods that are neither after the origin nor nearer than `back`.
    """

    column: int
    statistic: str
    count: int
    stride: int = 1
    back: int = 0
    against: int = 0
    """If set, each value is the change from this many periods earlier."""

    @property
    def reach(self) -> int:
        return self.back + self.count * self.stride + self.against


class Grid(NamedTuple):
    """Each entity's periods from first to last, gaps too, end to end. Cell -1 is always empty."""

    first: np.ndarray
    length: np.ndarray
    start: np.ndarray

    def cells(self, entity: np.ndarray, period: np.ndarray) -> np.ndarray:
        within = period - self.first[entity]
        held = (within >= 0) & (within < self.length[entity])
        return np.where(held, within + self.start[entity], -1)


class Panel(Record, tag="Panel"):
    """One row for each entity and period that has one, in that order."""

    frequency: Frequency
    entities: tuple[Key, ...]
    entity: np.ndarray
    period: np.ndarray
    values: np.ndarray
    """A column for each measure, with NaN for missing. A forecast's target is the first."""

    offset: np.ndarray | None = None

    @cached_property
    def positions(self) -> dict[Key, int]:
        return {key: position for position, key in enumerate(self.entities)}

    @cached_property
    def grid(self) -> Grid:
        # The spare entity at the end has no periods, and stands for entity -1.
        bounds = np.searchsorted(self.entity, np.arange(len(self.entities) + 2))
        padded = np.append(self.period, 0)
        first = padded[bounds[:-1]]
        length = np.where(np.diff(bounds) > 0, padded[bounds[1:] - 1] - first + 1, 0)
        return Grid(first, length, length.cumsum() - length)

    def _spread_out(self, values: np.ndarray, empty: float = np.nan) -> np.ndarray:
        cells = np.full((*values.shape[:-1], self.grid.length.sum() + 1), empty)
        cells[..., self.grid.cells(self.entity, self.period)] = values
        return cells

    @cached_property
    def _values(self) -> np.ndarray:
        return self._spread_out(self.values.T)

    @cached_property
    def _offsets(self) -> np.ndarray | None:
        changing = self.offset is not None and self.frequency.in_utc and np.ptp(self.offset) > 0
        return self._spread_out(np.asarray(self.offset)) if changing else None

    @cached_property
    def observed(self) -> np.ndarray:
        """The rows in which the first measure has a value."""
        return np.flatnonzero(~np.isnan(self.values[:, 0]))

    @cached_property
    def latest(self) -> int:
        return int(self.period[self.observed].max())

    @cached_property
    def _last_observed(self) -> np.ndarray:
        rows = np.full(len(self.period), -1)
        rows[self.observed] = self.observed
        return np.maximum.accumulate(self._spread_out(rows, -1))

    def last_seen(self, entity: np.ndarray, until: np.ndarray | int) -> np.ndarray:
        """Each entity's last period with a value of the first measure, or NEVER."""
        last = self.grid.first[entity] + self.grid.length[entity] - 1
        cells = self.grid.cells(entity, np.minimum(until, last))
        rows = self._last_observed[cells]
        found = (cells >= 0) & (rows >= 0) & (self.entity[rows] == entity)
        return np.where(found, self.period[rows], NEVER)

    @cached_property
    def last_offsets(self) -> np.ndarray:
        """Each entity's latest offset from UTC."""
        last = np.searchsorted(self.entity, np.arange(len(self.entities)), side="right") - 1
        return np.zeros(len(last)) if self.offset is None else self.offset[last]

    def label(self, period: int, offset: float | None = None) -> str:
        if self.offset is None:
            return self.frequency.label(period)
        nearest = self.offset[np.abs(self.period - period).argmin()]
        return self.frequency.label(period, nearest if offset is None else offset)

    def places(self, rows: np.ndarray, origin: np.ndarray) -> Places:
        offset = np.zeros(len(rows)) if self.offset is None else self.offset[rows]
        return Places(self.entity[rows], self.period[rows], origin, offset)

    def take(self, rows: np.ndarray) -> "Panel":
        return replace(
            self,
            entity=self.entity[rows],
            period=self.period[rows],
            values=self.values[rows],
            offset=None if self.offset is None else self.offset[rows],
        )

    def tail(self, periods: int) -> "Panel":
        """Each entity's periods up to its last value, this many at most."""
        last = self.last_seen(self.entity, self.latest)
        return self.take(np.flatnonzero((self.period <= last) & (self.period > last - periods)))

    def under(self, newer: "Panel") -> "Panel":
        """With another's rows laid over these. A blank hides nothing, and no entity moves."""
        entities = tuple(dict.fromkeys(self.entities + newer.entities))
        positions = {key: position for position, key in enumerate(entities)}
        moved = np.array([positions[key] for key in newer.entities], np.int64)[newer.entity]
        entity, period = np.append(self.entity, moved), np.append(self.period, newer.period)
        values = np.concatenate([self.values, newer.values])
        order = np.lexsort((period, entity))
        hidden = repeats_before(entity[order], period[order])
        old, new = order[hidden], order[hidden + 1]
        values[new] = np.where(np.isnan(values[new]), values[old], values[new])
        offset = None if self.offset is None else np.append(self.offset, np.asarray(newer.offset))
        both = Panel(self.frequency, entities, entity, period, values, offset)
        return both.take(np.delete(order, hidden))

    def with_typical(self) -> "Panel":
        """With one more entity, at the end, whose first measure is each period's median."""
        rows = self.observed[
            np.lexsort((self.values[self.observed, 0], self.period[self.observed]))
        ]
        _, starts, counts = np.unique(self.period[rows], return_index=True, return_counts=True)
        lower, upper = rows[starts + (counts - 1) // 2], rows[starts + counts // 2]
        middle = self.take(lower)
        middle.values[:, 0] = (self.values[lower, 0] + self.values[upper, 0]) / 2
        middle.values[:, 1:] = np.nan
        # No row has this key: it has one part more than any entity's.
        key = ("",) * (len(self.entities[0]) + 1)
        return self.under(replace(middle, entities=(key,), entity=np.zeros_like(middle.entity)))

    def statistic(self, window: Window, places: Places) -> np.ndarray:
        ahead = np.maximum(places.period - places.origin, window.back)
        newest = places.period + -ahead // window.stride * window.stride
        if self._follows_the_clock(window):
            return self._summarised(window, places, newest)
        # Rows of one entity and origin mostly ask for the same periods.
        asked = newest * (len(self.entities) + 1) + places.entity
        _, rows, inverse = np.unique(asked, return_index=True, return_inverse=True)
        return self._summarised(window, places.take(rows), newest[rows])[inverse]

    def _follows_the_clock(self, window: Window) -> bool:
        """Whether it looks back whole days, which a clock change lengthens or shortens."""
        distance = window.stride if window.stride > 1 else window.back * (window.count == 1)
        return self._offsets is not None and distance > 0 and distance % self.frequency.season == 0

    def _summarised(self, window: Window, places: Places, newest: np.ndarray) -> np.ndarray:
        result, column = np.empty(len(newest)), self._values[window.column]
        size = max(1, CELLS_IN_A_GATHER // window.count)
        for start in range(0, len(newest), size):
            rows = slice(start, start + size)
            entity = places.entity[rows, None]
            periods = newest[rows, None] - window.stride * np.arange(window.count)
            if self._follows_the_clock(window):
                periods = self._at_the_same_hour(periods, places.take(rows))
            values = column[self.grid.cells(entity, periods)]
            if window.against:
                values -= column[self.grid.cells(entity, periods - window.against)]
            result[rows] = STATISTICS[window.statistic](values)
        return result

    def _at_the_same_hour(self, periods: np.ndarray, places: Places) -> np.ndarray:
        then = np.asarray(self._offsets)[self.grid.cells(places.entity[:, None], periods)]
        minutes = np.nan_to_num(places.offset[:, None] - then)
        moved = periods + np.rint(60 * minutes / self.frequency.step).astype(np.int64)
        return np.where(moved <= places.origin[:, None], moved, NEVER)


def repeats_before(entity: np.ndarray, period: np.ndarray) -> np.ndarray:
    """In sorted rows, those that share their entity and period with the next."""
    return np.flatnonzero((np.diff(entity) == 0) & (np.diff(period) == 0))


def _present(values: np.ndarray) -> np.ndarray:
    return np.count_nonzero(values == values, axis=1)


def _sum(values: np.ndarray) -> np.ndarray:
    return np.where(_present(values) > 0, np.nansum(values, axis=1), np.nan)


def _mean(values: np.ndarray) -> np.ndarray:
    present = _present(values)
    return np.nansum(values, axis=1) / np.where(present > 0, present, np.nan)


def _median(values: np.ndarray) -> np.ndarray:
    present, rows, ordered = _present(values), np.arange(len(values)), np.sort(values, axis=1)
    return (ordered[rows, (present - 1) // 2] + ordered[rows, present // 2]) / 2


def _std(values: np.ndarray) -> np.ndarray:
    present, squares = _present(values), (values - _mean(values)[:, None]) ** 2
    return np.sqrt(np.nansum(squares, axis=1) / np.where(present > 1, present - 1, np.nan))


STATISTICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": _mean,
    "median": _median,
    "sum": _sum,
    "std": _std,
    "min": lambda values: np.fmin.reduce(values, axis=1),
    "max": lambda values: np.fmax.reduce(values, axis=1),
    "size": lambda values: _mean(np.abs(values)),
    "latest": lambda values: values[np.arange(len(values)), (values == values).argmax(axis=1)],
}
"""Each reduces rows of values, newest first, and skips those that are missing."""
