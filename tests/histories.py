"""Generated histories for the tests of forecasts and lags."""

from datetime import date, timedelta

import numpy as np
import polars as pl

START = date(2023, 1, 2)
WEEK = np.array([0.8, 0.9, 1.0, 1.1, 1.6, 1.2, 0.4])


def days(count, start=START):
    return [start + timedelta(days=day) for day in range(count)]


def kiosks(count=4, length=140, noise=0.05, seed=0):
    """Daily sales with a weekly pattern, at levels from 10 to 1,000."""
    rng = np.random.default_rng(seed)
    levels = np.geomspace(10, 1000, count)[:, None]
    sales = levels * np.resize(WEEK, length) * rng.lognormal(0, noise, (count, length))
    return pl.DataFrame(
        {
            "date": days(length) * count,
            "kiosk": np.repeat([f"K{number}" for number in range(count)], length),
            "sales": sales.ravel(),
        }
    )


def cut(frame, periods, time="date"):
    """The history, and its last periods."""
    later = frame[time].rank("dense") > frame[time].n_unique() - periods
    return frame.filter(~later), frame.filter(later)


def relative_error(predicted, actual):
    return float(np.mean(np.abs(np.asarray(predicted) / np.asarray(actual) - 1)))
