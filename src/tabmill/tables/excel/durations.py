"""Times of day and durations in a workbook, which fastexcel gives as dates near day zero."""

from collections.abc import Callable
from datetime import timedelta

import polars as pl

DAY = timedelta(days=1)
LONGEST = timedelta(days=3_650)

_DAY_ZERO = r"^1899-12-31 (\d\d:\d\d:\d\d(?:\.\d+)?)$"
_EARLY = r"^(1899|19[01]\d)-\d\d-\d\d \d\d:"
_DURATION = r"^(-?)(\d{2,6}):(\d\d):(\d\d(?:\.\d+)?)$"


def with_times(text: pl.Series) -> pl.Series:
    return text.str.replace(_DAY_ZERO, "$1")


def has_early_dates(text: pl.Series) -> bool:
    """Whether some cell may be a duration, or a time in a workbook that counts from 1904."""
    return bool((text.str.contains(_EARLY) & ~text.str.contains(_DAY_ZERO)).any())


def with_elapsed(
    text: pl.Series, since_zero: pl.Series, is_shown_elapsed: Callable[[int], bool]
) -> tuple[pl.Series, bool]:
    """The cells with 26:00:00 for 26 hours, and whether they are durations."""
    since_zero = since_zero.set(~text.str.contains(r"^\d{4}-\d\d-\d\d ").fill_null(False), None)
    is_time = since_zero.is_between(timedelta(0), DAY, closed="left")
    longer = (~is_time).arg_true()
    are_durations = bool(
        len(longer)
        and (since_zero.abs() < LONGEST).all()
        and (is_time.any() or is_shown_elapsed(longer[0]))
    )
    is_changed = since_zero.is_not_null() if are_durations else is_time.fill_null(False)
    return _on_the_clock(since_zero).zip_with(is_changed, text), are_durations


def _on_the_clock(durations: pl.Series) -> pl.Series:
    signed = pl.first().dt.total_milliseconds()
    size = signed.abs()
    parts = (
        (size // 3_600_000, 2),
        (size // 60_000 % 60, 2),
        (size // 1_000 % 60, 2),
        (size % 1_000, 3),
    )
    digits = (part.cast(pl.String).str.zfill(width) for part, width in parts)
    sign = pl.when(signed < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    clock = pl.format("{}{}:{}:{}.{}", sign, *digits).str.strip_suffix(".000")
    return durations.alias("elapsed").to_frame().select(clock).to_series()


def as_durations(text: pl.Series) -> pl.Series:
    """Typed, unless some cell is no duration."""
    if not text.str.contains(_DURATION).all():
        return text
    sign, *parts = text.str.extract_groups(_DURATION).struct.unnest().iter_columns()
    hours, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    size = (3_600 * hours + 60 * minutes + seconds) * (1 - 2 * (sign == "-").cast(pl.Int8))
    return (size * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
