"""A region's public holidays, as plain dates that a model file can hold."""

import re
import warnings
from collections import defaultdict
from datetime import date

import holidays
import numpy as np
from dateutil.easter import easter

from tabmill.core.errors import InputError, quoted, suggestion, warn
from tabmill.core.findings import Finding, FindingKind
from tabmill.tables.names import name_key

YEARS_AHEAD = 50
MOST_HOLIDAYS = 16
ANY_HOLIDAY = "the nearest holiday"
EASTER = "Easter"
_ESTIMATED = re.compile(r" ?\(estimated\)|, estimated")
"""A lunar holiday is named so until its date is announced."""


def holiday_dates(region: str, first: date, last: date) -> dict[str, np.ndarray]:
    """Days since 1970 of Easter, of any holiday, and of each one that the history has seen."""
    years = range(first.year - 1, last.year + YEARS_AHEAD)
    calendar = _calendar(region, years)
    if not any(day.year >= last.year for day in calendar):
        message = (
            f"The calendar of {quoted(region)} has no holidays from {last.year} on. Upgrade the "
            "holidays package, or mark them in a column and name it with --known."
        )
        warn(Finding(FindingKind.HOLIDAYS, None, message))
    by_name = defaultdict(list)
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            by_name[_ESTIMATED.sub("", name)].append(day)
    events = {EASTER: [easter(year) for year in years], ANY_HOLIDAY: sorted(calendar)}
    for name, days in by_name.items():
        seen = any(first <= day <= last for day in days)
        recurs = len(days) > YEARS_AHEAD / 5 and "observed" not in name
        if seen and recurs and not _follows(days, events) and len(events) < MOST_HOLIDAYS:
            events[name] = days
    return {name: np.array(days, "M8[D]").astype(np.int64) for name, days in events.items() if days}


def _follows(days: list[date], events: dict[str, list[date]]) -> bool:
    """Whether it always lies the same few days from another, as Good Friday does from Easter."""
    for others in events.values():
        if len(others) == len(days):
            distances = {(day - other).days for day, other in zip(days, others, strict=True)}
            if len(distances) == 1 and abs(distances.pop()) < 7:
                return True
    return False


def _calendar(region: str, years: range) -> holidays.HolidayBase:
    regions = {
        f"{country}-{part}" if part else country: (country, part)
        for country, parts in holidays.list_supported_countries().items()
        for part in (None, *parts)
    }
    found = {_key(name): place for name, place in regions.items()}.get(_key(region))
    country, _, part = region.strip().replace("_", "-").partition("-")
    try:
        with warnings.catch_warnings():
            # Some calendars warn of far years, for which they lack their movable feasts.
            warnings.simplefilter("ignore")
            place = found or (country.upper(), part.upper() or None)
            return holidays.country_holidays(*place, years, language="en_US")
    except NotImplementedError:
        own = [name for name, place in regions.items() if place[0] == country.upper()]
        raise InputError(
            f"--holidays does not know {quoted(region)}. Give a country's ISO code, such as US, or "
            f"a region's, such as GB-ENG. {suggestion(region, own) if own else ''}".strip()
        ) from None


def _key(region: str) -> str:
    return name_key(region.replace("-", " "))
