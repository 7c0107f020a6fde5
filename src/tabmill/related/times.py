"""Chooses the dates that decide which related rows are earlier."""

from collections.abc import Callable, Mapping

import msgspec
import numpy as np
import polars as pl

from tabmill.core.time_units import DAY
from tabmill.related.runtime.keys import timestamps

WELL_FILLED = 0.9
LEAST_SHARE_SERVED = 0.2


class Times(msgspec.Struct, frozen=True):
    """Two date columns. A related row counts only if its date is before the main row's."""

    main: str
    related: str | None
    """None if a table of one row a key has no date for the row itself."""


def choose_times(
    main: Mapping[str, pl.Series],
    related: Mapping[str, pl.Series],
    count_with_history: Callable[[str, str], int],
    *,
    many: bool,
) -> Times | None:
    """The most cautious pair of dates under which a fair share of rows has an earlier row.

    That is the main table's earliest date, and an event's latest. A table with one row for each
    key describes things, which exist from their earliest date on.
    """
    theirs = _in_order(related, latest_first=many)
    pairs = [(our, their) for our in _in_order(main, latest_first=False) for their in theirs]
    if not pairs:
        return None
    counts = np.array([count_with_history(*pair) for pair in pairs])
    our, their = pairs[np.argmax(counts >= LEAST_SHARE_SERVED * counts.max())]
    return Times(our, their if many or _is_well_filled(related[their]) else None)


def _in_order(dates: Mapping[str, pl.Series], *, latest_first: bool) -> list[str]:
    def rank(name: str) -> tuple[bool, float]:
        middle = float(np.nanmedian(timestamps(dates[name])))
        return not _is_well_filled(dates[name]), -middle if latest_first else middle

    return sorted((name for name, column in dates.items() if column.count()), key=rank)


def _is_well_filled(column: pl.Series) -> bool:
    return column.count() >= WELL_FILLED * len(column)


def is_whole_days(column: pl.Series) -> bool:
    return column.dtype == pl.Datetime and not (timestamps(column.drop_nulls()) % DAY).any()
