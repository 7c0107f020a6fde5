"""Where a period stands in the calendar."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.time_units import SECOND
from tabmill.forecast.runtime.frequency import DAY_SECONDS, Frequency
from tabmill.plan.context import Context, Note
from tabmill.plan.op import MatrixOp
from tabmill.plan.ops.dates import LOCAL_PARTS
from tabmill.plan.table import as_floats

DAYS_LEFT = "days_left"
DAYS_FROM = ", days from "
SHARE_OF_A_FULL_YEAR = 0.7
"""India's and Nepal's calendars keep at most 0.6 of their days once their lunar tables end."""


class PeriodOp(MatrixOp):
    """Its sources are a period's number and the minutes from UTC to the local clock."""

    frequency: Frequency

    reads_side = True

    def local_times(self, values: np.ndarray) -> np.ndarray:
        return self.frequency.local_times(values[:, 0].astype(np.int64), values[:, 1])


class PeriodParts(PeriodOp, tag="PeriodParts"):
    parts: tuple[str, ...]
    """Parts of a date, or DAYS_LEFT in its month."""

    def matrix(self, values: np.ndarray) -> np.ndarray:
        seconds = self.local_times(values)
        return np.array([_part(name, seconds) for name in self.parts], np.float64).T


def _part(name: str, seconds: np.ndarray) -> np.ndarray:
    if name == DAYS_LEFT:
        days = (seconds // DAY_SECONDS).astype("M8[D]")
        return ((days.astype("M8[M]") + np.timedelta64(1, "M")).astype("M8[D]") - days).astype(
            np.int64
        ) - 1
    part = LOCAL_PARTS[name]
    return part.of_ticks(seconds // (part.tick // SECOND))


class DaysFromEvents(PeriodOp, tag="DaysFromEvents"):
    """Signed days from each event's nearest occurrence: -1 on its eve, missing beyond `reach`."""

    events: tuple[np.ndarray, ...]
    """For each output, sorted days since 1970."""

    reach: int

    def matrix(self, values: np.ndarray) -> np.ndarray:
        days, inverse = np.unique(self._days(values), return_inverse=True)
        return self._signed(days)[inverse]

    def apply(self, columns: Sequence[pl.Series], context: Context) -> np.ndarray:
        values = np.array([as_floats(column) for column in columns]).T
        self._note_unknown(self._days(values), context)
        return self.matrix(values)

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        days = self._days(np.array([cells], dtype=np.float64))
        self._note_unknown(days, context)
        return [value if value == value else None for value in self._signed(days)[0].tolist()]

    def _days(self, values: np.ndarray) -> np.ndarray:
        return self.local_times(values) // DAY_SECONDS

    def _signed(self, days: np.ndarray) -> np.ndarray:
        signed = np.array([days - nearest_event(event, days) for event in self.events]).T
        return np.where(np.abs(signed) <= self.reach, signed, np.nan)

    @cached_property
    def _end(self) -> np.datetime64:
        """The first year from which on the calendar lacks many of its days, or all."""
        years = max(self.events, key=len).astype("M8[D]").astype("M8[Y]").astype(np.int64)
        counts = np.bincount(years - years[0])
        full = next(
            count
            for count in range(1, len(counts) + 1)
            if counts[count:].max(initial=0) <= SHARE_OF_A_FULL_YEAR * np.median(counts[:count])
        )
        return np.datetime64(int(years[0]) + full, "Y")

    def _note_unknown(self, days: np.ndarray, context: Context) -> None:
        dates = days.astype(np.int64).astype("M8[D]")
        if len(rows := np.flatnonzero(dates >= self._end)):
            time = self.outputs[0].partition(DAYS_FROM)[0]
            problem = f"may be a holiday that the calendar lacks: it is incomplete from {self._end}"
            context.notes.append(Note(time, problem, rows, dates[rows].astype(str).tolist()))


def nearest_event(event: np.ndarray, days: np.ndarray) -> np.ndarray:
    return event[np.searchsorted((event[:-1] + event[1:]) / 2, days, side="right")]
