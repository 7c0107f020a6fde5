"""Where a period stands in the calendar."""

import numpy as np

from tabmill.plan.frequency import DAY_SECONDS, Frequency
from tabmill.plan.op import MatrixOp
from tabmill.plan.ops.dates import LOCAL_PARTS
from tabmill.plan.units import SECOND

DAYS_LEFT = "days_left"


class PeriodOp(MatrixOp):
    """Its sources are a period's number and the minutes from UTC to the local clock."""

    frequency: Frequency

    reads_side = True

    def local_times(self, values: np.ndarray) -> np.ndarray:
        return self.frequency.local_times(values[:, 0].astype(np.int64), values[:, 1])


class PeriodParts(PeriodOp):
    parts: tuple[str, ...]
    """Parts of a date, or DAYS_LEFT in its month."""

    def matrix(self, values: np.ndarray) -> np.ndarray:
        seconds = self.local_times(values)
        return np.array([_part(name, seconds) for name in self.parts], np.float64).T


def _part(name: str, seconds: np.ndarray) -> np.ndarray:
    if name == DAYS_LEFT:
        days = (seconds // DAY_SECONDS).astype("M8[D]")
        return ((days.astype("M8[M]") + 1).astype("M8[D]") - days).astype(np.int64) - 1
    part = LOCAL_PARTS[name]
    return part.of_ticks(seconds // (part.tick // SECOND))


class DaysFromEvents(PeriodOp):
    """Signed days from each event's nearest occurrence: -1 on its eve, missing beyond `reach`."""

    events: tuple[np.ndarray, ...]
    """For each output, sorted days since 1970."""

    reach: int

    def matrix(self, values: np.ndarray) -> np.ndarray:
        days, inverse = np.unique(self.local_times(values) // DAY_SECONDS, return_inverse=True)
        signed = np.array([days - nearest(event, days) for event in self.events]).T
        return np.where(np.abs(signed) <= self.reach, signed, np.nan)[inverse]


def nearest(event: np.ndarray, days: np.ndarray) -> np.ndarray:
    return event[np.searchsorted((event[:-1] + event[1:]) / 2, days, side="right")]
