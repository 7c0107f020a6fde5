"""The statistics of the past that a forecast looks at for each frequency, and their names."""

from typing import NamedTuple

from tabmill.forecast.runtime.frequency import Frequency
from tabmill.forecast.runtime.panel import Window

WORDS = {"size": "mean size", "std": "spread", "min": "lowest", "max": "highest"}
SAME = {
    ("second", "day"): "days at the same time",
    ("second", "week"): "weeks at the same time",
    ("day", "week"): "same weekdays",
}


class TargetWindows(NamedTuple):
    size: Window
    recent: Window
    seasonal: list[Window]
    """Their mean is the usual level; without them, `recent` is."""

    naive: Window
    values: list[Window]
    """More statistics that are comparable with the level."""

    trend: Window
    changes: list[Window]
    volatility: list[Window]


def target_windows(frequency: Frequency, span: int) -> TargetWindows:
    """`span` is the number of periods in the history."""
    season, cycles = frequency.season, frequency.cycles
    yearly = season == cycles.get("year")
    if season == 1 or yearly:
        short, middle, long = (
            (2, 4, 8) if season < 12 else (3, 6, 12) if season < 26 else (4, 13, 52)
        )
        counts = [] if season == 1 else [3]
        # One week of last year is too noisy a start, where one month is not.
        seasonal = [Window(0, "median", 2, season)] if 1 < season <= 12 else []
    else:
        short, middle, long = season, 4 * season, 13 * season if season <= 7 else 7 * season
        long, counts = max(middle, long), [4]
        seasonal = [Window(0, "median", count, season) for count in (12, 52)]
    values = [Window(0, "latest", 1), Window(0, "mean", 2), Window(0, "mean", short)]
    values += [Window(0, "mean", middle), Window(0, "mean", long)]
    values += [Window(0, "mean", count, season) for count in counts]
    if frequency.unit == "second":
        week = cycles["week"]
        seasonal = [Window(0, "median", 7, season), Window(0, "median", 4, week)]
        values += [Window(0, "latest", 1, week), Window(0, "mean", 12, week)]
    elif not yearly and season > 1:
        values += [Window(0, "median", 4, season), Window(0, "mean", 26, season)]
    changes = [Window(0, "mean", count, against=season) for count in (1, short)]
    if (year := cycles.get("year", span)) < span and season > 1:
        values += _a_year_ago(year, season)
        changes += [] if yearly else [Window(0, "mean", middle, against=year)]
    return TargetWindows(
        size=Window(0, "size", long),
        recent=Window(0, "median", middle),
        seasonal=seasonal,
        naive=Window(0, "latest", 4, season),
        values=values,
        trend=Window(0, "mean", long, against=season),
        changes=changes,
        volatility=[Window(0, "size", count, against=season) for count in (3, middle, 2 * long)],
    )


def _a_year_ago(year: int, season: int) -> list[Window]:
    if year == season:
        return [Window(0, "mean", 3, back=year - 1)] if year >= 12 else []
    return [
        Window(0, "latest", 1, back=year),
        Window(0, "mean", season, back=year - season // 2),
        Window(0, "median", 5, season, back=year - 2 * season),
    ]


def other_windows(column: int, frequency: Frequency, horizon: int) -> list[Window]:
    """The usual value and spread of a column besides the target, then its latest values."""
    season = frequency.season
    long, short = max(12, min(8 * season, 168)), min(max(3, season), 24)
    lags = [
        Window(column, "latest", 1, back=back) for back in (0, horizon, horizon + 1) if back != 1
    ]
    same = [Window(column, "latest", 1, season)] if season > 1 else []
    usual = [Window(column, "mean", long), Window(column, "std", long)]
    return [*usual, *lags, *same, Window(column, "mean", short)]


def describe_window(window: Window, frequency: Frequency) -> str:
    """Such as "median of the last 12 same weekdays"."""
    noun, statistic = frequency.noun, WORDS.get(window.statistic, window.statistic)
    periods = noun + "s"
    if window.stride > 1:
        cycle = next(name for name, size in frequency.cycles.items() if size == window.stride)
        periods = SAME.get((frequency.unit, cycle), f"years in the same {noun}")
    if window.against:
        since = f"{window.against} {noun}" + "s" * (window.against > 1)
        size = "size of " * (window.statistic == "size")
        over = f"mean {size}change in the last {window.count} {periods}"
        return f"{over if window.count > 1 else 'latest change'} from {since} before"
    if window.back and window.count == 1:
        return f"{window.back} {noun}s before"
    if window.back:
        middle = window.back + window.stride * (window.count - 1) // 2
        return f"{statistic} of {window.count} {periods} around {middle} {noun}s before"
    if window.count == 1:
        return "latest value" if window.stride == 1 else f"latest of the {periods}"
    return f"{statistic} of the last {window.count} {periods}"
