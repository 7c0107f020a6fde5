"""From a table's time and entity columns to a panel, with a word on every row left out."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.records import Record
from tabmill.forecast.runtime.frequency import DAY_SECONDS, HOUR_SECONDS, Frequency, infer_frequency
from tabmill.forecast.runtime.panel import Key, Panel, repeats_before
from tabmill.kinds import UTC_OFFSET_SUFFIX
from tabmill.plan.levels import factorize, level_of
from tabmill.plan.ops.dates import LOCAL_PARTS, elapsed_days, elapsed_days_one
from tabmill.plan.table import Table, as_floats

MOST_EMPTY_PERIODS = 50_000_000
RowNumber = Callable[[int], int]


class Stamps(NamedTuple):
    """Each row's entity and time."""

    keys: list[Key]
    codes: np.ndarray
    """Positions in `keys`, or -1 where part of the key is blank."""

    moments: np.ndarray
    """NaN where the time is blank."""

    offsets: np.ndarray

    def positions_in(self, panel: Panel) -> np.ndarray:
        return np.array([*(panel.positions.get(key, -1) for key in self.keys), -1])[self.codes]


class Timeline(Record, tag="Timeline"):
    """The columns that say when a row happened, and to what."""

    time: str
    entity: tuple[str, ...]
    offset: str | None = None

    @classmethod
    def of(cls, table: Table, time: str, entity: Sequence[str]) -> "Timeline":
        offset = time + UTC_OFFSET_SUFFIX
        return cls(time, tuple(entity), offset if offset in table else None)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.time, *self.entity, *([self.offset] if self.offset else []))

    def stamps(self, columns: Sequence[pl.Series]) -> Stamps:
        times, keys = columns[0], columns[1 : 1 + len(self.entity)]
        if times.dtype.is_temporal():
            moments = np.rint(elapsed_days(times) * DAY_SECONDS)
        else:
            moments = np.rint(as_floats(times.cast(pl.String).cast(pl.Float64, strict=False)))
        if self.offset:
            offsets = np.nan_to_num(as_floats(columns[-1]))
        elif _zone(times):
            local = elapsed_days(times.dt.replace_time_zone(None)) * DAY_SECONDS
            offsets = np.nan_to_num(np.rint((local - moments) / 60))
        else:
            offsets = np.zeros(len(times))
        return Stamps(*_keys(keys, len(times)), moments, offsets)

    def stamp(self, cells: Sequence[Any]) -> Stamps:
        time, key = cells[0], tuple(level_of(cell) for cell in cells[1 : 1 + len(self.entity)])
        offset = (cells[-1] if self.offset else None) or 0.0
        if isinstance(time, date):
            if getattr(time, "tzinfo", None) and not self.offset:
                offset = time.utcoffset().total_seconds() / 60  # type: ignore[attr-defined]
            time = (elapsed_days_one(time) or 0.0) * DAY_SECONDS
        parts = tuple(part for part in key if part is not None)
        codes = np.array([0 if parts == key else -1])
        return Stamps([parts], codes, np.rint(np.array([time], np.float64)), np.array([offset]))

    def naming(self, key: Key) -> str:
        named = zip(self.entity, key, strict=True)
        return " and ".join(f"{quoted(name)} is {quoted(part)}" for name, part in named)


class ArrangedPanel(NamedTuple):
    panel: Panel
    rows: np.ndarray
    """The position in the table of each of the panel's rows."""

    findings: list[Finding]


def arrange(
    timeline: Timeline,
    table: Table,
    values: np.ndarray,
    source: str = "the data",
    row_number: RowNumber = lambda row: row + 1,
    frequency: Frequency | None = None,
) -> ArrangedPanel:
    """Sort `values`, which has a row for each of the table's, by entity and period."""
    times = table[timeline.time]
    stamps = timeline.stamps([table[name] for name in timeline.columns])
    placed = (stamps.codes >= 0) & np.isfinite(stamps.moments)
    if not placed.any():
        raise InputError(
            f"No row of {source} has a date in {quoted(timeline.time)}"
            + (" and an entity" if timeline.entity else "")
            + f". If those are dates, say how they are written: --format "
            f"{quoted(timeline.time + '=%d/%m/%Y')}."
        )
    rows = np.flatnonzero(placed)
    entity, moments, offsets = stamps.codes[rows], stamps.moments[rows], stamps.offsets[rows]
    dated = times.dtype.is_temporal()
    frequency = frequency or infer_frequency(timeline.time, entity, moments, offsets, dated=dated)
    period = frequency.periods(moments, offsets)
    order = np.lexsort((period, entity))
    zoned = timeline.offset is not None or _zone(times) is not None
    panel = Panel(
        frequency, tuple(stamps.keys), entity, period, values[rows], offsets if zoned else None
    )
    checks = _Checks(timeline, source, row_number)
    checks.left_out(np.flatnonzero(~placed), FindingKind.BLANK_KEY, f"with no {_either(timeline)}")
    checks.left_out(
        rows[closed := frequency.closed(moments, offsets)],
        FindingKind.CLOSED_DAY,
        "on a day of the week that the model's history does not have",
    )
    order = order[~closed[order]]
    panel, rows = panel.take(order), rows[order]
    kept = checks.without_repeats(panel, rows)
    panel, rows = panel.take(kept), rows[kept]
    checks.refuse_strays(panel, rows)
    return ArrangedPanel(panel, rows, checks.findings)


class _Checks:
    def __init__(self, timeline: Timeline, source: str, row_number: RowNumber) -> None:
        self.timeline, self.source, self.row_number = timeline, source, row_number
        self.findings: list[Finding] = []

    def left_out(self, rows: np.ndarray, kind: FindingKind, why: str) -> None:
        if len(rows):
            message = f"Left out {counted(len(rows), 'row')} of {self.source} {why}."
            examples = tuple(f"row {self.row_number(row)}" for row in np.sort(rows)[:3])
            self.findings.append(Finding(kind, self.timeline.time, message, examples))

    def without_repeats(self, panel: Panel, rows: np.ndarray) -> np.ndarray:
        first = repeats_before(panel.entity, panel.period)
        earlier, later = panel.values[first], panel.values[first + 1]
        exact = ((earlier == later) | (np.isnan(earlier) & np.isnan(later))).all(axis=1)
        doubled = ~exact & _clocks_go_back(panel, first)
        if len(conflicts := first[~exact & ~doubled]):
            raise InputError(self._conflict(panel, rows, conflicts))
        self.left_out(
            rows[first[exact] + 1], FindingKind.REPEATED_ROWS, "that repeated another exactly"
        )
        self.left_out(
            rows[first[doubled] + 1],
            FindingKind.CLOCK_CHANGE,
            "in the hour repeated when clocks go back",
        )
        return np.delete(np.arange(len(rows)), first + 1)

    def _conflict(self, panel: Panel, rows: np.ndarray, conflicts: np.ndarray) -> str:
        at = conflicts[0]
        whose = self.timeline.naming(panel.entities[panel.entity[at]])
        others = f", and so do {counted(len(conflicts) - 1, 'more pair')}" * (len(conflicts) > 1)
        return (
            f"Rows {self.row_number(rows[at])} and {self.row_number(rows[at + 1])} of "
            f"{self.source} hold different values for one {panel.frequency.noun}{others}: "
            f"{whose + ' and ' if whose else ''}{quoted(self.timeline.time)} is "
            f"{_label(panel, at)}. Total them or remove one; if another column tells them apart, "
            "name it with --entity."
        )

    def refuse_strays(self, panel: Panel, rows: np.ndarray) -> None:
        """A mistyped year would move the forecast's origin, or make a vast gap."""
        distinct = np.unique(panel.period)
        if len(distinct) < 2:
            return
        gaps = np.diff(distinct)
        later = panel.period > distinct[gaps.argmax()]
        alone = later.sum() <= 1 + len(rows) // 1000 and len(distinct) >= 20
        stray = alone and gaps.max() > max(gaps.sum() / 2, 5 * panel.frequency.season, 50)
        if stray or panel.grid.length.sum() - len(rows) > MOST_EMPTY_PERIODS:
            at = int((later if later.mean() < 0.5 else ~later).argmax())
            raise InputError(
                f"{quoted(self.timeline.time)} is {_label(panel, at)} in row "
                f"{self.row_number(rows[at])} of {self.source}, "
                f"{counted(int(gaps.max()), panel.frequency.noun)} from the rest of the history. "
                "Correct or remove the rows that lie so far apart."
            )


def _clocks_go_back(panel: Panel, rows: np.ndarray) -> np.ndarray:
    """Times without an offset that come twice: early on the Sunday when summer time ends."""
    if panel.offset is not None or not panel.frequency.in_utc:
        return np.zeros(len(rows), bool)
    local = panel.frequency.local_times(panel.period[rows], np.zeros(len(rows)))
    weekday, month, day = (
        LOCAL_PARTS[part].of_ticks(local // DAY_SECONDS) for part in ("weekday", "month", "day")
    )
    in_its_week = ((month == 10) & (day > 24)) | (np.isin(month, (4, 11)) & (day <= 7))
    return (weekday == 6) & in_its_week & np.isin(local // HOUR_SECONDS % 24, (1, 2, 3))


def _label(panel: Panel, row: int) -> str:
    return panel.label(panel.period[row], None if panel.offset is None else panel.offset[row])


def _either(timeline: Timeline) -> str:
    return " or no ".join(quoted(name) for name in (timeline.time, *timeline.entity))


def _zone(times: pl.Series) -> str | None:
    return getattr(times.dtype, "time_zone", None)


def _keys(columns: Sequence[pl.Series], height: int) -> tuple[list[Key], np.ndarray]:
    """The distinct keys, in an order that does not depend on the rows', and each row's."""
    keys: list[Key] = [()]
    codes = np.zeros(height, np.int64)
    for column in columns:
        own, levels = factorize(column)
        texts, width = levels.to_list(), len(levels) + 1
        whole = (codes >= 0) & (own < len(texts))
        pairs, inverse = np.unique(codes[whole] * width + own[whole], return_inverse=True)
        found = [(*keys[pair // width], texts[pair % width]) for pair in pairs.tolist()]
        order = sorted(range(len(found)), key=lambda at: [_natural(part) for part in found[at]])
        keys, codes = [found[at] for at in order], np.full(height, -1)
        codes[whole] = np.argsort(order)[inverse]
    return keys, codes


def _natural(level: str) -> tuple[int, str]:
    return len(level) * level.isdigit(), level
