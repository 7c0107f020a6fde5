"""The op that reads dates."""

import unicodedata
from contextlib import suppress
from dataclasses import field
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from tabmill.kinds import Kind
from tabmill.plan.levels import level_of
from tabmill.schema.runtime.dates import (
    FIRST_YEAR_OF_TWO_DIGITS,
    SPREADSHEET_EPOCH,
    DateForm,
    date_form,
    date_from_number,
    midnight,
    midnights,
    usual_order,
)
from tabmill.schema.runtime.markers import SPACES
from tabmill.schema.runtime.parse import (
    MARKED,
    CellOutcome,
    OutcomeCollector,
    Parse,
    Parsed,
    RepairKind,
    unreadable,
)
from tabmill.schema.runtime.raw import Raw, Shapes

NOT_A_DATE = unreadable("a date")
REWRITTEN = CellOutcome(RepairKind.DATE, "not written as year-month-day, read as dates")
GUESSED = CellOutcome(
    RepairKind.AMBIGUOUS,
    "with day and month in an unknown order, read month first",
    "could be day first, but was read month first; write it as year-month-day",
)
NEVER = CellOutcome(RepairKind.SENTINEL, "in the year 9999, read as missing", stripped="never")
YEARS_THAT_MEAN_NEVER = (0, 1, 9999)
MINUTE = np.timedelta64(60_000_000, "us")

Local = tuple[datetime | None, float, CellOutcome | None]
"""The time on the local clock, its minutes ahead of UTC, and the outcome."""


class ParseDate(Parse, tag="ParseDate"):
    """Its companion, if it has one, is the offset from UTC in minutes."""

    orders: dict[str, str] = field(default_factory=dict)
    """The order of fields, such as "dmy", for each separator that training settled."""

    layout: str | None = None
    """The user's `strptime` layout, which is tried first."""

    utc: bool = False
    """Whether a cell with an offset becomes a UTC instant, or keeps the time on its clock."""

    first_year: int = FIRST_YEAR_OF_TWO_DIGITS
    """Where the hundred years of two digits begin."""

    rare_layouts: bool = False
    """Whether `20210403120000`, `04.2021` and `2021-Q2` are read."""

    epoch: datetime = SPREADSHEET_EPOCH
    per_second: int | None = None
    """The day zero of a count of days, and the unit of a Unix time if the column settled it."""

    placeholders: tuple[datetime, ...] | None = None
    """Dates that stand for none. Unless this is None, so do typed dates in the years 1 and 9999."""

    @property
    def companion_kinds(self) -> tuple[Kind, ...]:
        return (Kind.NUMBER,) * self.own_companions

    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        moment, offset, outcome = self._local(cell)
        if moment and self.placeholders is not None and (stand_in := self._stand_in(moment)):
            moment, outcome = None, stand_in
        if moment is None:
            return [None] * (1 + self.own_companions), outcome
        if self.utc and offset:
            moment -= timedelta(minutes=offset)
        return [moment, float(offset)][: 1 + self.own_companions], outcome

    def _stand_in(self, moment: datetime) -> CellOutcome | None:
        if moment not in (self.placeholders or ()):
            return self._in_year(moment.year)
        description = f"holding the placeholder {moment.date()}, read as missing"
        return CellOutcome(RepairKind.SENTINEL, description, stripped=str(moment.date()))

    def _in_year(self, year: int) -> CellOutcome | None:
        if year not in YEARS_THAT_MEAN_NEVER:
            return None
        return NEVER if year > 1 and self.placeholders is not None else MARKED

    def _local(self, cell: Any) -> Local:
        if cell is None:
            return None, 0, None
        if isinstance(cell, datetime):
            offset = (cell.utcoffset() or timedelta()) / timedelta(minutes=1)
            return datetime.combine(cell.date(), cell.time()), offset, None
        if isinstance(cell, date):
            return datetime.combine(cell, time()), 0, None
        return self._written(unicodedata.normalize("NFKC", level_of(cell) or ""))

    def _written(self, text: str) -> Local:
        if absence := self.absence(text):
            return None, 0, absence
        if self.layout:
            with suppress(ValueError):
                moment = datetime.strptime(text.strip(SPACES), self.layout)
                return *self._local(moment)[:2], REWRITTEN
        if form := date_form(text, self.rare_layouts):
            return self._in_form(text, form)
        with suppress(ValueError):
            if counted := date_from_number(float(text), self.epoch, self.per_second):
                return counted, 0, REWRITTEN
        return None, 0, NOT_A_DATE

    def _in_form(self, text: str, form: DateForm) -> Local:
        fields = {name: int(text[start:end]) for name, (start, end) in form.spans.items()}
        clock, valid = form.clock(fields)
        days = (midnight(*form.day(fields, order, self.first_year)) for order in self._orders(form))
        day = next(filter(None, days), None)
        if day is None or not valid:
            year = form.day(fields, self._orders(form)[0])[0]
            return None, 0, self._in_year(year) or NOT_A_DATE
        outcome = GUESSED if self._guesses(form, fields) else _outcome(form)
        return day + timedelta(microseconds=clock), form.offset(fields), outcome

    def _orders(self, form: DateForm) -> list[str]:
        return form.orders(self.orders.get(form.separator or "") or usual_order(form.separator))

    def _guesses(self, form: DateForm, fields: dict[str, Any]) -> Any:
        if form.separator in (None, ".") or form.separator in self.orders:
            return False
        return (fields["a"] <= 12) & (fields["b"] <= 12) & (fields["a"] != fields["b"])

    def parse(self, raw: Raw) -> Parsed:
        if raw.series.dtype in (pl.Date, pl.Datetime):
            return self._parsed(*_local_clock(raw.series), {})
        moments = np.full(len(raw.texts) + 1, np.datetime64("NaT", "us"))
        offsets, outcomes = np.zeros(len(moments)), OutcomeCollector(raw)
        by_shape = not self.layout and not self.markers
        for shape, members in raw.shapes:
            left = members
            if by_shape and (form := date_form(shape, self.rare_layouts)):
                fields = date_fields(raw.shapes, shape, form)
                moments[members] = self._collected(form, fields)
                offsets[members] = form.offset(fields)
                outcomes.set(members, _outcome(form))
                outcomes.set(members[self._guesses(form, fields)], GUESSED)
                left = members[np.isnat(moments[members])]
            for member, text in zip(left, raw.shapes.texts.gather(left), strict=True):
                moments[member], offsets[member], outcome = self._written(text)
                outcomes.set(member, outcome)
        return self._parsed(moments.take(raw.codes), offsets.take(raw.codes), outcomes.rows())

    def _collected(self, form: DateForm, fields: dict[str, np.ndarray]) -> np.ndarray:
        first, *others = self._orders(form)
        days = midnights(*form.day(fields, first, self.first_year))
        for order in others:
            if np.isnat(days).any():
                other = midnights(*form.day(fields, order, self.first_year))
                days = np.where(np.isnat(days), other, days)
        clock, valid = form.clock(fields)
        moments = days + np.asarray(clock, "timedelta64[us]")
        return np.where(valid, moments, np.datetime64("NaT", "us"))

    def _parsed(
        self, moments: np.ndarray, offsets: np.ndarray, outcomes: dict[CellOutcome, np.ndarray]
    ) -> Parsed:
        if self.placeholders is not None:
            moments, outcomes = self._without_stand_ins(moments, outcomes)
        columns = [pl.Series(moments - offsets * MINUTE if self.utc else moments)]
        if self.own_companions:
            offsets = np.where(np.isnat(moments), np.nan, offsets)
            columns.append(pl.Series(offsets, nan_to_null=True))
        return Parsed(columns, outcomes)

    def _without_stand_ins(
        self, moments: np.ndarray, outcomes: dict[CellOutcome, np.ndarray]
    ) -> tuple[np.ndarray, dict[CellOutcome, np.ndarray]]:
        odd = (moments < np.datetime64("0002", "us")) | (moments >= np.datetime64("9999", "us"))
        for placeholder in self.placeholders or ():
            odd |= moments == np.datetime64(placeholder, "us")
        if not odd.any():
            return moments, outcomes
        kept = {outcome: rows[~odd[rows]] for outcome, rows in outcomes.items()}
        clipped = moments.clip(np.datetime64(datetime.min), np.datetime64(datetime.max))
        for moment in np.unique(clipped[odd]):
            outcome = self._stand_in(moment.item()) or MARKED
            rows = np.flatnonzero(clipped == moment)
            kept[outcome] = np.union1d(kept.get(outcome, rows), rows)
        outcomes = {outcome: rows for outcome, rows in kept.items() if len(rows)}
        return np.where(odd, np.datetime64("NaT", "us"), moments), outcomes


def date_fields(shapes: Shapes, shape: str, form: DateForm) -> dict[str, np.ndarray]:
    return {name: shapes.digits(shape, span) for name, span in form.spans.items()}


def _outcome(form: DateForm) -> CellOutcome | None:
    return REWRITTEN if form.separator or "name" in form.words else None


def _local_clock(series: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    if not getattr(series.dtype, "time_zone", None):
        return series.cast(pl.Datetime("us")).to_numpy(), np.zeros(len(series))
    series = series.dt.cast_time_unit("us")
    offsets = (series.dt.base_utc_offset() + series.dt.dst_offset()).dt.total_seconds() / 60
    return series.dt.replace_time_zone(None).to_numpy(), offsets.fill_null(0).to_numpy()
