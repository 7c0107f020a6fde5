"""The regular periods into which a history's times fall."""

from datetime import timedelta, timezone

import numpy as np

from tabmill.core.errors import InputError, quoted
from tabmill.core.records import Record
from tabmill.core.time_units import DAY, EPOCH, SECOND
from tabmill.plan.ops.dates import LOCAL_PARTS

DAY_SECONDS = DAY // SECOND
HOUR_SECONDS = 3600
EVERY_DAY = "1111111"
CLOCK_STEPS = np.array(
    [1, 2, 5, 10, 15, 20, 30]
    + [60 * minutes for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [HOUR_SECONDS * hours for hours in (1, 2, 3, 4, 6, 8, 12)]
)
REGULAR_SHARE = 0.75
DAYS_TO_SEE_A_CLOSED_WEEKDAY = 10
NAMED_STEPS = {
    "second": {HOUR_SECONDS: "hour", 60: "minute", 1: "second"},
    "day": {7: "week", 1: "day"},
    "month": {12: "year", 3: "quarter", 1: "month"},
    "number": {1: "period"},
}


class Frequency(Record, tag="Frequency"):
    """Numbers periods. A moment is seconds since 1970 in UTC, or a plain count such as a year."""

    unit: str
    """"second", "day", "month" or "number"."""

    step: int = 1
    phase: int = 0
    """The unit at which period 0 is dated."""

    weekdays: str = EVERY_DAY
    """From Monday, a 1 for each day of the week that occurs."""

    day: int = 1
    """The day on which a month is dated; 31 is its last."""

    @property
    def skips_days(self) -> bool:
        return self.unit == "day" and self.weekdays != EVERY_DAY

    @property
    def in_utc(self) -> bool:
        """Periods this short are counted in elapsed time, so a clock change skips none."""
        return self.unit == "second" and self.step <= HOUR_SECONDS

    @property
    def noun(self) -> str:
        if self.skips_days:
            return "business day"
        size, noun = next(
            item for item in NAMED_STEPS[self.unit].items() if not self.step % item[0]
        )
        return noun if self.step == size else f"{self.step // size}-{noun} period"

    @property
    def name(self) -> str:
        if self.noun in ("hour", "week", "month", "quarter", "year"):
            return f"{self.noun}ly"
        return "daily" if self.noun == "day" else f"every {self.noun}"

    @property
    def cycles(self) -> dict[str, int]:
        """The periods in a day, a week and a year, where those hold several."""
        if self.unit == "second":
            return {"day": DAY_SECONDS // self.step, "week": 7 * DAY_SECONDS // self.step}
        if self.unit == "day" and self.step == 1:
            week = self.weekdays.count("1")
            return {"week": week, "year": 52 * week}
        year = {"day": 364, "month": 12, "number": 0}[self.unit] // self.step
        return {"year": year} if year > 1 else {}

    @property
    def season(self) -> int:
        return next(iter(self.cycles.values()), 1)

    def periods(self, moments: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The nearest period to each moment. A closed day falls to the next open one."""
        units = (moments if self.in_utc else moments + 60 * offsets).astype(np.int64)
        if self.unit in ("day", "month"):
            units //= DAY_SECONDS
        if self.unit == "month":
            units = _months(units)
        elif self.skips_days:
            units = np.busday_count(np.datetime64(0, "D"), units.astype("M8[D]"), self.weekdays)
        return (units - self.phase + self.step // 2) // self.step

    def closed(self, moments: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        if not self.skips_days:
            return np.zeros(len(moments), bool)
        return ~np.is_busday(_days(moments + 60 * offsets).astype("M8[D]"), self.weekdays)

    def local_times(self, periods: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The moment at which each period is dated, by the local clock."""
        units = periods * self.step + self.phase
        if self.unit in ("second", "number"):
            return units + 60 * offsets.astype(np.int64) * self.in_utc
        if self.unit == "month":
            first, after = ((units + n).astype("M8[M]").astype("M8[D]") for n in (0, 1))
            day = np.timedelta64(1, "D")
            wanted = np.minimum(first + (self.day - 1) * day, after - day)
            dates = np.busday_offset(
                wanted, 0, "preceding" if self.day > 15 else "following", self.weekdays
            )
        else:
            dates = np.busday_offset(np.datetime64(0, "D"), units, "following", self.weekdays)
        return dates.astype(np.int64) * DAY_SECONDS

    def label(self, period: int, offset: float | None = None) -> str:
        local = int(self.local_times(np.array([period]), np.array([offset or 0]))[0])
        if self.unit == "number":
            return str(local)
        moment = EPOCH + timedelta(seconds=local)
        if self.unit != "second":
            return moment.date().isoformat()
        zone = None if offset is None else timezone(timedelta(minutes=offset))
        return moment.replace(tzinfo=zone).isoformat()


def infer_frequency(
    name: str, entity: np.ndarray, moments: np.ndarray, offsets: np.ndarray, *, dated: bool
) -> Frequency:
    """The frequency that the gaps between each entity's times show, whatever is left out."""
    order = np.lexsort((moments, entity))
    local, gaps = (moments + 60 * offsets)[order].astype(np.int64), np.diff(moments[order])
    pairs = np.flatnonzero((np.diff(entity[order]) == 0) & (gaps > 0))
    if not len(pairs):
        raise InputError(
            f"No series has two different times in {quoted(name)}, so there is no history to "
            "learn from. Check --time and --entity."
        )
    if not dated:
        return _counted(name, local, gaps[pairs].astype(np.int64))
    days = _days(local)
    day_gaps = np.diff(days)[pairs]
    if np.mean(day_gaps == 0) > 1 - REGULAR_SHARE:
        return _within_days(name, local, moments, gaps[pairs])
    month_gaps = np.diff(_months(days))[pairs]
    if np.mean((month_gaps > 0) & (day_gaps >= 25)) > 0.9 and (day_gaps % 28).any():
        return _monthly(days, _usual(month_gaps[month_gaps > 0]))
    step = _usual(day_gaps[day_gaps > 0])
    if step > 1:
        return Frequency("day", step, _commonest(days % step))
    return Frequency("day", weekdays=_weekdays(days))


def _counted(name: str, numbers: np.ndarray, gaps: np.ndarray) -> Frequency:
    step = _usual(np.maximum(gaps, 1))
    # 202312, 202401 and the like jump at each new year.
    if gaps.mean() > 4 * step or np.abs(numbers).max() > 100_000:
        raise InputError(
            f"{quoted(name)} holds numbers that do not count periods, such as {numbers[0]}. If "
            f"they are dates, say how they are written: --format {quoted(name + '=%Y%m')}."
        )
    return Frequency("number", step, _commonest(numbers % step))


def _within_days(name: str, local: np.ndarray, moments: np.ndarray, gaps: np.ndarray) -> Frequency:
    step = int(CLOCK_STEPS[np.abs(np.log(CLOCK_STEPS / np.quantile(gaps, 0.25))).argmin()])
    whole = np.maximum(np.rint(gaps / step), 1)
    if np.mean(np.abs(gaps / step - whole) < 0.25) < REGULAR_SHARE:
        raise InputError(
            f"The times in {quoted(name)} are not evenly spaced. A forecast needs one row for each "
            "period, so first total the rows by hour, day or month."
        )
    clock = moments.astype(np.int64) if step <= HOUR_SECONDS else local
    return Frequency("second", step, _commonest(clock % step))


def _monthly(days: np.ndarray, step: int) -> Frequency:
    ends = LOCAL_PARTS["month_end"].of_ticks(days)
    day = _commonest(np.where(ends, 31, LOCAL_PARTS["day"].of_ticks(days)))
    weekdays = "1111100" if _weekdays(days) == "1111100" else EVERY_DAY
    return Frequency("month", step, _commonest(_months(days) % step), weekdays, day)


def _weekdays(days: np.ndarray) -> str:
    distinct = np.unique(days)
    if len(distinct) < DAYS_TO_SEE_A_CLOSED_WEEKDAY:
        return EVERY_DAY
    seen = np.bincount(LOCAL_PARTS["weekday"].of_ticks(distinct), minlength=7)
    return "".join("1" if count else "0" for count in seen)


def _usual(gaps: np.ndarray) -> int:
    """The commonest gap, if few others are shorter or out of step with it."""
    gap = _commonest(gaps)
    regular = np.mean(gaps % gap == 0) > (REGULAR_SHARE if gap % 7 == 0 else 0.95)
    return gap if regular else int(np.gcd.reduce(gaps))


def _commonest(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _days(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype(np.int64) // DAY_SECONDS


def _months(days: np.ndarray) -> np.ndarray:
    return days.astype("M8[D]").astype("M8[M]").astype(np.int64)
