"""Dates and times of day as people write them."""

import re
from collections import ChainMap
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from tabmill.core.time_units import EPOCH
from tabmill.schema.runtime.markers import SPACES

LONGEST_DATE = 80
FIRST_YEAR_OF_TWO_DIGITS = 1941
ORDERS = ("mdy", "dmy", "ymd")
DAY_IN_MILLISECONDS = 86_400_000
SPREADSHEET_EPOCH = datetime(1899, 12, 30)

_MONTHS = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
_ENGLISH, *_OTHER_LANGUAGES = (
    {name[:end]: number for number, name in enumerate(names.split(), 1) for end in (3, 4, None)}
    for names in _MONTHS
)
_MONTH_NUMBERS = dict(ChainMap(_ENGLISH, *_OTHER_LANGUAGES, {"mrz": 3, "mrt": 3, "juill": 7}))
del _MONTH_NUMBERS["jui"]  # juin or juillet
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4}
_ZONES |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_NAME = rf"(?P<name>{'|'.join(_ENGLISH)})\.?"
_ANY_NAME = rf"(?P<name>{'|'.join(_MONTH_NUMBERS)})\.?"
"""Only between a day and a year, since `SET-1001` and `Gen 2020` are no dates."""

_DAY = r"(?P<c>\d\d?)(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<a>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,6})\d*)?)?|(?= ?[ap]))(?: ?(?P<half>[ap])\.?m\.?)?"
)
_ZONE = (
    rf"(?: ?(?P<zone>{'|'.join(_ZONES)}))?"
    r"(?: ?(?P<sign>[-+])(?P<zone_hour>\d\d?)(?::?(?P<zone_minute>\d\d))?)?"
)
# Fields a, b and c are year, month and day, unless the layout has a `separator`.
_LAYOUTS = [
    re.compile(
        rf"[{SPACES}']*{_WEEKDAY}{day}(?:(?:t|_|:|,? +(?:at )?){_CLOCK}{_ZONE})?[{SPACES}]*",
        re.ASCII | re.IGNORECASE,
    )
    for day in (
        r"(?P<a>\d{4})([-/.])(?P<b>\d\d?)\2(?P<c>\d\d?)",
        r"(?P<a>\d\d?)(?P<separator>[-/.]) ?(?P<b>\d\d?)\2 ?(?P<c>\d{4})",
        r"(?P<a>\d\d?)(?P<separator>[-/])(?P<b>\d\d?)\2(?P<c>\d\d)",
        r"(?P<a>\d\d)(?P<separator>\.)(?P<b>\d\d)\.(?P<c>\d\d)",
        r"(?P<a>\d{4})(?P<b>\d\d)(?P<c>\d\d)(?=[t _]\d)",
        rf"{_DAY}\.?(?: of| de)?[-/ ]?{_ANY_NAME}(?:,| de)?[-/ ]?{_YEAR}",
        rf"{_NAME}[-/ ]+{_DAY}(?:, ?|[-/ ]){_YEAR}",
        rf"(?P<a>\d{{4}})[-/ ]{_NAME}(?:[-/ ]{_DAY})?",
        rf"{_NAME},?[-/ ](?P<a>\d{{4}})",
        rf"{_NAME}(?:-| ?')(?P<a>\d\d)",
        r"(?P<a>\d{4})[-/](?P<b>\d\d)",
        r"(?P<b>\d\d?)/(?P<a>\d{4})",
        r"(?P<a>\d{4})年(?P<b>\d\d?)月(?P<c>\d\d?)日",
    )
]
_LAYOUTS.append(
    re.compile(
        rf"{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK}{_ZONE} (?P<a>\d{{4}})[{SPACES}]*",
        re.ASCII | re.IGNORECASE,
    )
)
_RARE_LAYOUTS = [
    re.compile(layout, re.ASCII | re.IGNORECASE)
    for layout in (
        r"(?P<a>\d{4})(?P<b>\d\d)(?P<c>\d\d)(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?",
        r"(?P<b>\d\d?)\.(?P<a>\d{4})",
        r"(?P<a>\d{4})\.(?P<b>\d\d)",
        r"(?P<a>\d{4})[-/ ]?q(?P<quarter>\d)",
        r"q(?P<quarter>\d)[-/ ]?(?P<a>\d{4})",
    )
]
"""Layouts that are numbers or codes too, so a whole column must show that they are dates."""

_TIME_OF_DAY = re.compile(
    r"(\d{1,3})(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?|\.([0-5]\d)\.([0-5]\d)|(?= ?[ap]\.?m))"
    r"(?: ?([ap])\.?m\.?)?",
    re.ASCII,
)
_FIELDS = (
    *("a", "b", "c", "quarter", "hour", "minute", "second", "fraction"),
    *("zone_hour", "zone_minute"),
)


class DateForm(NamedTuple):
    """Where a cell keeps each field. Its methods take whole numbers or arrays of them alike."""

    spans: dict[str, tuple[int, int]]
    words: dict[str, str]

    @property
    def separator(self) -> str | None:
        """What parts day from month, in a layout that does not say which comes first."""
        return self.words.get("separator")

    @property
    def has_zone(self) -> bool:
        return "zone" in self.words or "sign" in self.words

    def orders(self, first: str) -> list[str]:
        """The orders in which to try the fields."""
        if not self.separator:
            return ["ymd"]
        possible = ORDERS if self._width("c") == 2 and first == "ymd" else ORDERS[:2]
        return sorted(possible, key=lambda order: order != first)

    def has_short_year(self, order: str) -> bool:
        return self._width("abc"[order.index("y")]) <= 2

    def day(
        self, fields: dict[str, Any], order: str, first_year: int = FIRST_YEAR_OF_TWO_DIGITS
    ) -> tuple[Any, Any, Any]:
        """Year, month and day. A year of two digits is within a century from `first_year`."""
        year, month, day = ("abc"[order.index(part)] for part in "ymd")
        years = fields[year]
        if self.has_short_year(order):
            years = first_year + (years - first_year) % 100
        if "quarter" in fields:
            return years, 3 * fields["quarter"] - 2, 1
        months = fields[month] if month in fields else _MONTH_NUMBERS[self.words["name"]]
        return years, months, fields.get(day, 1)

    def clock(self, fields: dict[str, Any]) -> tuple[Any, Any]:
        """Microseconds since midnight, and whether a clock can show that."""
        hour, minute, second = (fields.get(name, 0) for name in ("hour", "minute", "second"))
        valid = (hour < 24) & (minute < 60) & (second <= 60)
        if "half" in self.words:
            hour = hour % 12 + 12 * (self.words["half"] == "p")
        fraction = fields.get("fraction", 0) * 10 ** (6 - self._width("fraction"))
        return ((hour * 60 + minute) * 60 + second) * 10**6 + fraction, valid

    def offset(self, fields: dict[str, Any]) -> Any:
        """Minutes ahead of UTC."""
        if "sign" not in self.words:
            return 60 * _ZONES[self.words.get("zone", "z")]
        minutes = 60 * fields["zone_hour"] + fields.get("zone_minute", 0)
        return -minutes if self.words["sign"] == "-" else minutes

    def _width(self, name: str) -> int:
        start, end = self.spans.get(name, (0, 0))
        return end - start


def date_form(text: str, rare_layouts: bool = False) -> DateForm | None:
    """How `text`, in NFKC form, writes a date, if it does."""
    layouts = _RARE_LAYOUTS + _LAYOUTS if rare_layouts else _LAYOUTS
    for layout in layouts if len(text) <= LONGEST_DATE else ():
        if found := layout.fullmatch(text):
            parts = {name: part for name, part in found.groupdict().items() if part}
            return DateForm(
                {name: found.span(name) for name in parts if name in _FIELDS},
                {name: part.lower() for name, part in parts.items() if name not in _FIELDS},
            )
    return None


def usual_order(separator: str | None) -> str:
    return "dmy" if separator == "." else "mdy"


def midnight(year: int, month: int, day: int) -> datetime | None:
    valid = 1 < year < 9999 and 1 <= month <= 12
    try:
        return datetime(year, month, day) if valid else None
    except ValueError:
        return None


def midnights(year: np.ndarray, month: Any, day: Any) -> np.ndarray:
    """`midnight` for arrays, with NaT for None."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + np.asarray(day - 1, "timedelta64[D]")
    valid = (year > 1) & (year < 9999) & (month >= 1) & (month <= 12) & (day >= 1)
    valid &= days < (months + np.timedelta64(1, "M")).astype("datetime64[D]")
    return np.where(valid, days, np.datetime64("NaT", "D")).astype("datetime64[us]")


def date_from_number(
    number: float, epoch: datetime = SPREADSHEET_EPOCH, per_second: int | None = None
) -> datetime | None:
    """Unix time in ticks `per_second`. Otherwise a year, days from `epoch`, `20210403` or Unix
    time, told apart by size.
    """
    if per_second and not 1000 <= number < DAY_IN_MILLISECONDS:
        ticks = number / per_second
        return EPOCH + timedelta(seconds=ticks) if abs(ticks) < 10**10 else None
    if number.is_integer() and 1000 <= number < 3000:
        return datetime(int(number), 1, 1)
    if 3000 <= number < 100_000:
        return epoch + timedelta(seconds=round(number * 86_400))
    if number.is_integer() and 10**7 <= number < 10**8:
        return midnight(int(number) // 10_000, int(number) // 100 % 100, int(number) % 100)
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / per_second < 10**10:
            return EPOCH + timedelta(seconds=number / per_second)
    return None


def hours_of(text: str) -> float | None:
    """`18:30`, `18.30.00` or `6:30 pm` as 18.5."""
    found = _TIME_OF_DAY.fullmatch(text)
    if not found:
        return None
    hour, minute, second = int(found[1]), found[2] or found[4] or 0, found[3] or found[5] or 0
    if found[6]:
        hour = hour % 12 + 12 * (found[6] == "p")
    return (hour * 3600 + int(minute) * 60 + float(second)) / 3600
