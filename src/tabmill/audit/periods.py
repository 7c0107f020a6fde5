"""Cuts a stretch of time into periods, and averages values within each."""

from typing import NamedTuple

import numpy as np

DAYS_IN_A_MONTH = 365.25 / 12
TWO_YEARS = 690
"""In days. Monthly rows of two whole years span only 23 months."""

MOST_PERIODS, USUAL_PERIODS, MOST_MONTHS = 36, 12, 600
ROWS_FOR_A_PERIOD = 40


class Periods(NamedTuple):
    """Periods of equal length, in order of time. Those without rows are left out."""

    of_row: np.ndarray
    phase: np.ndarray | None
    """Each period's place in a cycle that has come round twice: its month, or its weekday."""

    @classmethod
    def of(cls, times: np.ndarray, *, in_days: bool) -> "Periods":
        """Each is a part of the cycle that `phase` follows, and holds the shorter cycles whole."""
        span, count = float(np.ptp(times)), len(times) // ROWS_FOR_A_PERIOD
        count = int(np.clip(count, USUAL_PERIODS, MOST_PERIODS))
        before, cycle = times.max() - times, 0
        if in_days and TWO_YEARS <= span <= MOST_MONTHS * DAYS_IN_A_MONTH:
            back, cycle = -months(times), 12
        elif in_days and span >= 8 * 7:
            back = before // (7 * np.ceil(span / count / 7))
        elif in_days and span >= 4:
            back, cycle = before // 1, 7 * (span >= 13)
        else:
            back = np.minimum(before / (span or 1) * count // 1, count - 1)
        numbers, of_row = np.unique(-back.astype(np.intp), return_inverse=True)
        return cls(of_row, numbers % cycle if cycle else None)

    @property
    def are_thin(self) -> bool:
        """Whether they have too few rows each to show how much a row varies by chance."""
        return bool(len(self.of_row) < 2 * (self.of_row.max() + 1))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """From a column for each quantity to a row for each period."""
        return np.column_stack([np.bincount(self.of_row, column) for column in values.T])

    def means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.sums(values * weights[:, None]) / np.bincount(self.of_row, weights)[:, None]

    def phases(self) -> np.ndarray:
        """An indicator column for each phase, or one of ones if there is no cycle."""
        phase = np.zeros(self.of_row.max() + 1) if self.phase is None else self.phase
        return (phase[:, None] == np.unique(phase)).astype(np.float64)


def months(days: np.ndarray) -> np.ndarray:
    """The calendar month of each of these days since 1970, counted from then."""
    return np.floor(days).astype("M8[D]").astype("M8[M]").astype(np.intp)


def weighted_fit(columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The coefficients of least squares."""
    root = np.sqrt(weights)
    return np.linalg.lstsq(columns * root[:, None], (values.T * root).T, rcond=None)[0]
