"""Chooses the dates that decide which related rows are earlier."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.plan.keys import DAY, moments

WELL_FILLED = 0.9
EARLY_SHARE = 0.1


class Times(NamedTuple):
    main: str
    related: str | None
    """None if a table of one row a key has no date for the row itself."""


class _Span(NamedTuple):
    name: str
    filled: float
    early: float
    middle: float


def likely_times(
    main: Mapping[str, pl.Series], related: Mapping[str, pl.Series], *, many: bool
) -> Times | None:
    """The most cautious pair of dates that still lets some rows count.

    That is the main table's earliest date, and an event's latest. A table with one row for each
    key describes things, which exist from their earliest date on.
    """
    ours = sorted(_spans(main), key=lambda span: (span.filled < WELL_FILLED, span.middle))
    theirs = sorted(
        _spans(related),
        key=lambda span: (span.filled < WELL_FILLED, -span.middle if many else span.middle),
    )
    if not ours or not theirs:
        return None
    pairs = [(our, their) for our in ours for their in theirs]
    our, their = next((pair for pair in pairs if pair[1].early < pair[0].middle), pairs[0])
    return Times(our.name, their.name if many or their.filled >= WELL_FILLED else None)


def _spans(columns: Mapping[str, pl.Series]) -> list[_Span]:
    spans = []
    for name, column in columns.items():
        if len(known := moments(column.drop_nulls())):
            early, middle = np.quantile(known, [EARLY_SHARE, 0.5])
            spans.append(_Span(name, len(known) / len(column), early, middle))
    return spans


def is_whole_days(column: pl.Series) -> bool:
    return column.dtype == pl.Datetime and not (moments(column.drop_nulls()) % DAY).any()
