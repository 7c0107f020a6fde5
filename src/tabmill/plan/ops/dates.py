"""Numbers from dates."""

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tabmill.core.time_units import DAY, EPOCH, HOUR, MINUTE, SECOND
from tabmill.plan.context import Context
from tabmill.plan.op import WideOp

WEEKDAY_OF_EPOCH = 3


class Part(NamedTuple):
    """One part of a local time, from whole `tick`s since 1970 and from a datetime."""

    tick: int
    of_ticks: Callable[[np.ndarray], np.ndarray]
    of_moment: Callable[[datetime], int]


def _whole(days: np.ndarray, unit: str) -> np.ndarray:
    return days.astype("M8[D]").astype(f"M8[{unit}]").astype(np.int64)


def _day_of(days: np.ndarray, unit: str) -> np.ndarray:
    return days - _whole(days, unit).astype(f"M8[{unit}]").astype("M8[D]").astype(np.int64) + 1


def _weekday(days: np.ndarray) -> np.ndarray:
    return (days + WEEKDAY_OF_EPOCH) % 7


def _iso_week(days: np.ndarray) -> np.ndarray:
    thursday = days - _weekday(days) + 3
    return (_day_of(thursday, "Y") + 6) // 7


LOCAL_PARTS = {
    "year": Part(DAY, lambda days: _whole(days, "Y") + 1970, lambda at: at.year),
    "quarter": Part(
        DAY, lambda days: _whole(days, "M") % 12 // 3 + 1, lambda at: (at.month + 2) // 3
    ),
    "month": Part(DAY, lambda days: _whole(days, "M") % 12 + 1, lambda at: at.month),
    "week": Part(DAY, _iso_week, lambda at: at.isocalendar().week),
    "day": Part(DAY, lambda days: _day_of(days, "M"), lambda at: at.day),
    "day_of_year": Part(DAY, lambda days: _day_of(days, "Y"), lambda at: at.timetuple().tm_yday),
    "weekday": Part(DAY, _weekday, lambda at: at.weekday()),
    "weekend": Part(DAY, lambda days: _weekday(days) // 5, lambda at: at.weekday() // 5),
    "month_end": Part(
        DAY, lambda days: _day_of(days + 1, "M") == 1, lambda at: _ends_month(at.toordinal())
    ),
    "hour": Part(HOUR, lambda hours: hours % 24, lambda at: at.hour),
    "minute": Part(MINUTE, lambda minutes: minutes % 60, lambda at: at.minute),
    "second": Part(SECOND, lambda seconds: seconds % 60, lambda at: at.second),
}
ELAPSED = "elapsed"


def _ends_month(ordinal: int) -> bool:
    return ordinal == date.max.toordinal() or date.fromordinal(ordinal + 1).day == 1


def microseconds(dates: pl.Series) -> pl.Series:
    """Since 1970, in UTC if the column has a zone."""
    if isinstance(dates.dtype, pl.Datetime):
        ticks = dates.to_physical()
        unit = dates.dtype.time_unit
        return ticks if unit == "us" else ticks // 1000 if unit == "ns" else ticks * 1000
    return dates.cast(pl.Datetime("us")).to_physical()


def elapsed_days(dates: pl.Series) -> np.ndarray:
    """Days since 1970, with NaN for null."""
    return microseconds(dates).to_numpy() / DAY


def elapsed_days_one(cell: date | None) -> float | None:
    if cell is None:
        return None
    moment = _as_moment(cell)
    since = moment - (EPOCH if moment.tzinfo is None else EPOCH.replace(tzinfo=UTC))
    return float(since // timedelta(microseconds=1)) / DAY


def _as_moment(cell: date) -> datetime:
    return cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)


class SplitDate(WideOp, tag="SplitDate"):
    """Parts of a date. A second source holds the minutes to add to reach local time."""

    parts: tuple[str, ...]
    zone: str | None = None
    """Where a date with a zone is read. Without one, it is read in its own."""

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        dates, *offsets = columns
        local = microseconds(self._wall_clock(dates))
        if offsets:
            local = local + offsets[0].cast(pl.Int64, strict=False).fill_null(0) * MINUTE
        made = _local_parts(local, [part for part in self.parts if part != ELAPSED])
        if ELAPSED in self.parts:
            made[ELAPSED] = pl.Series(elapsed_days(dates), nan_to_null=dates.has_nulls())
        return [made[part] for part in self.parts]

    def _wall_clock(self, dates: pl.Series) -> pl.Series:
        if getattr(dates.dtype, "time_zone", None) is None:
            return dates
        zoned = dates if self.zone is None else dates.dt.convert_time_zone(self.zone)
        return zoned.dt.replace_time_zone(None)

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        cell, *offsets = cells
        if cell is None:
            return [None] * len(self.parts)
        local = _as_moment(cell)
        if local.tzinfo is not None and self.zone is not None:
            local = local.astimezone(ZoneInfo(self.zone))
        if offsets and offsets[0]:
            local += timedelta(minutes=int(offsets[0]))
        return [
            elapsed_days_one(cell) if part == ELAPSED else float(LOCAL_PARTS[part].of_moment(local))
            for part in self.parts
        ]


def _local_parts(local: pl.Series, names: list[str]) -> dict[str, pl.Series]:
    gaps = np.flatnonzero(local.is_null().to_numpy()) if local.has_nulls() else None
    instants = (local if gaps is None else local.fill_null(local.min() or 0)).to_numpy()
    made = {}
    for tick in {LOCAL_PARTS[name].tick for name in names}:
        distinct, position = _spanned(instants // tick)
        for name in names:
            if LOCAL_PARTS[name].tick == tick:
                values = LOCAL_PARTS[name].of_ticks(distinct).astype(np.int32)
                series = pl.Series(values if position is None else values.take(position))
                made[name] = series if gaps is None else series.scatter(gaps, None)
    return made


def _spanned(ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Every tick from first to last and each row's place among them, if they are the fewer."""
    first, last = (ticks.min(), ticks.max()) if len(ticks) else (0, 0)
    if last - first >= len(ticks):
        return ticks, None
    ticks -= first
    return np.arange(first, last + 1), ticks
