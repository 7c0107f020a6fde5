"""The plans that lead from a row's place in the history to a learner's features."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl

from tabmill.core.time_units import EPOCH
from tabmill.forecast.holidays import ANY_HOLIDAY, holiday_dates
from tabmill.forecast.past import Past
from tabmill.forecast.runtime.calendar import DAYS_LEFT, DaysFromEvents, PeriodParts
from tabmill.forecast.runtime.frequency import DAY_SECONDS
from tabmill.forecast.runtime.history import Volatility
from tabmill.forecast.runtime.level_shifts import LevelShift, level_shifts
from tabmill.forecast.runtime.ops import (
    HISTORY,
    CarryTrend,
    Lagged,
    Locate,
    Relative,
    SplitFloat,
    Traits,
    UsualLevel,
    place_columns,
    resolve_places,
)
from tabmill.forecast.runtime.panel import Panel, Places, Window
from tabmill.forecast.windows import describe_window, other_windows, target_windows
from tabmill.plan.context import Context
from tabmill.plan.op import Op
from tabmill.plan.ops.fill import Fill
from tabmill.plan.ops.lookup import Lookup
from tabmill.plan.ops.numeric import Affine
from tabmill.plan.plan import Plan
from tabmill.plan.program import as_columns
from tabmill.plan.table import Table, as_floats

LARGEST_DEPARTURE = 20.0
HOLIDAY_REACH = 14
MOST_ENTITIES_TOLD_APART = 500
MOST_INDICATORS = 30
PART_WORDS = {
    "day": "day of the month",
    "day_of_year": "day of the year",
    DAYS_LEFT: "days left in the month",
}


class FeaturePlan:
    """The ops that make every feature, and the names of those with a part to play."""

    def __init__(self, past: Past, horizon: int, holidays: str | None) -> None:
        self.past, self.horizon, self.frequency = past, horizon, past.panel.frequency
        self.panel = past.panel.with_typical()
        self.span = self.panel.latest - int(self.panel.period.min()) + 1
        time = past.timeline.time
        self.places = tuple(f"{time}, {part}" for part in ("series", "period", "origin", "offset"))
        self.ahead = f"{time}, {self.frequency.noun}s ahead"
        self.level, self.scale = (f"{past.measures[0]}, usual {n}" for n in ("level", "size"))
        self.trended = f"{past.measures[0]}, latest values carried on by their trend"
        self.windows: dict[str, Window] = {}
        self.categories = [name for name in past.known if name in past.levels]
        self.amounts = [name for name in past.known if name not in past.levels]
        self.plain = [self.ahead, self.level, *past.known]
        """Features that trees take as they are."""

        self.marked = {name: _commonest(past.known[name]) for name in self.categories}
        """Features of which a line takes an indicator for each of these values."""

        self.relating: list[Relative] = []
        later = [*self._own_past(), *self._traits(), *self._calendar(), *self._holidays(holidays)]
        for column, name in enumerate(past.measures[1:], 1):
            self._other_past(column, name)
        lagged = Lagged(self.places, tuple(self.windows), tuple(self.windows.values()))
        self.ops: tuple[Op, ...] = (lagged, *later)
        self.outputs = (self.ahead, *past.known, *(n for op in self.ops for n in op.outputs))

    def _named(self, windows: Sequence[Window]) -> tuple[str, ...]:
        measures = self.past.measures
        named = {
            f"{measures[window.column]}, {describe_window(window, self.frequency)}": window
            for window in windows
        }
        self.windows |= named
        return tuple(named)

    def _relate(self, frame: tuple[str, ...], names: Sequence[str], suffix: str = "") -> None:
        names = tuple(dict.fromkeys(names))
        outputs = tuple(name + suffix for name in names)
        self.relating.append(Relative(frame + names, outputs, len(frame) > 1, LARGEST_DEPARTURE))

    def _own_past(self) -> list[Op]:
        chosen = target_windows(self.frequency, self.span)
        centres = self._named([chosen.size, chosen.recent, *chosen.seasonal])
        self.naive, trend = self._named([chosen.naive, chosen.trend])
        self.volatility = Volatility(self._named(chosen.volatility), self.scale, self.ahead)
        values = (*centres[1:], self.naive, self.trended, *self._named(chosen.values))
        self._relate((self.scale, self.level), values)
        self._relate((self.scale,), (trend, *self._named(chosen.changes), *self.volatility.changes))
        earliest = self.panel.values[len(self.past.panel.period), 0]
        return [
            UsualLevel(centres, (self.level, self.scale), float(earliest)),
            CarryTrend((self.naive, trend, self.ahead), (self.trended,), self.frequency.season),
        ]

    def _other_past(self, column: int, name: str) -> None:
        mean, spread, *lags = self._named(other_windows(column, self.frequency, self.horizon))
        if name in self.past.levels:
            self.plain += lags[:-1]
            self.categories += lags[:-1]
        elif name in self.past.known:
            self._relate((spread, mean), [name], ", against its usual value")
            self._relate((mean, mean), [name], ", as a share of its usual value")
        else:
            self._relate((spread, mean), lags)

    def _traits(self) -> list[Op]:
        traits, entities = dict(self.past.traits), len(self.past.panel.entities)
        categories = [name for name in traits if name in self.past.levels]
        if 1 < entities <= MOST_ENTITIES_TOLD_APART:
            categories.append(f"{' and '.join(self.past.timeline.entity)}, its own habits")
            traits[categories[-1]] = np.arange(entities, dtype=np.float64)
        self.plain += traits
        self.categories += categories
        values = np.array(list(traits.values())).T
        return [Traits(self.places[:1], tuple(traits), values)] if traits else []

    def _calendar(self) -> list[Op]:
        frequency = self.frequency
        if frequency.unit == "number":
            return []
        days = self.span * self._days_in_a_period()
        parts = ["hour"] * (frequency.unit == "second") + ["minute"] * frequency.in_utc
        parts += ["weekday"] * ("week" in frequency.cycles)
        # A part of the calendar that has not come round twice only stands in for the trend.
        parts += ["day", DAYS_LEFT] * (frequency.unit != "month" and days >= 90)
        parts += ["day_of_year"] * (days >= 1.5 * 365)
        names = tuple(f"{self.past.timeline.time}, {PART_WORDS.get(p, p)}" for p in parts)
        self.plain += names
        return [PeriodParts(self.places[1::2], names, frequency, tuple(parts))] if parts else []

    def _holidays(self, region: str | None) -> list[Op]:
        if region is None:
            return []
        ends = np.array([self.panel.period.min(), self.panel.latest])
        seconds = self.frequency.local_times(ends, np.zeros(2)).tolist()
        events = holiday_dates(region, *(EPOCH.date() + timedelta(seconds=at) for at in seconds))
        names = tuple(f"{self.past.timeline.time}, days from {name}" for name in events)
        self.plain += names
        if ANY_HOLIDAY in events and "week" in self.frequency.cycles:
            self.marked[names[list(events).index(ANY_HOLIDAY)]] = [-1, 0, 1]
        reach = HOLIDAY_REACH + int(self._days_in_a_period())
        return [
            DaysFromEvents(self.places[1::2], names, self.frequency, (*events.values(),), reach)
        ]

    def _days_in_a_period(self) -> float:
        seconds = self.frequency.local_times(np.array([0, 20]), np.zeros(2))
        return float(seconds[1] - seconds[0]) / 20 / DAY_SECONDS

    @property
    def reach(self) -> int:
        return max(window.reach for window in self.windows.values()) + self.horizon

    @cached_property
    def shifts(self) -> list[LevelShift]:
        return level_shifts(self.past.panel, self.reach)

    def table(
        self, places: Places, known: Table | None = None, panel: Panel | None = None
    ) -> Table:
        """What `reading` would give for rows in these places, by default from the whole past."""
        panel = panel or self.panel
        columns = as_columns(place_columns(resolve_places(panel, places)))
        given = dict(zip((*self.places, self.ahead), columns, strict=True))
        table = Table({**given, **(known or {})}, len(places.entity))
        return Plan(tuple(table), self.ops, self.outputs).run(table, Context({HISTORY: panel}))

    def reading(self) -> Plan:
        """From the cells of rows to forecast."""
        past, enough = self.past, min(max(2 * self.frequency.season, 4), self.span // 2)
        if "year" in self.frequency.cycles and "week" not in self.frequency.cycles:
            enough = min(enough, 12)
        locate = Locate(past.timeline, (*self.places, self.ahead), self.horizon, enough)
        parsing = past.reading.pruned((*past.timeline.columns, *past.known))
        return parsing.then(Plan(parsing.outputs, (locate, *self.ops), self.outputs))

    def frame(self) -> Plan:
        parts = (f"{self.level}, coarse", f"{self.level}, fine")
        split = SplitFloat((self.level,), parts)
        return Plan((self.level, self.scale), (split,), (*parts, self.scale))

    def for_trees(self) -> Plan:
        related = (name for op in self.relating for name in op.outputs)
        return Plan(self.outputs, tuple(self.relating), (*related, *self.plain)).pruned()

    def for_the_trend(self) -> Plan:
        relative = Relative(
            (self.scale, self.level, self.trended), (self.trended,), True, LARGEST_DEPARTURE
        )
        return Plan(relative.inputs, (relative, Fill(self.trended, 0.0)), relative.outputs)

    def for_a_line(self, sample: Table) -> Plan:
        """Filled and standardised numbers. A departure that is missing counts as none."""
        related = [name for op in self.relating for name in op.outputs]
        ops: list[Op] = list(self.relating)
        table = Plan(self.outputs, tuple(ops), (*related, *self.amounts)).run(sample)
        for name in table:
            values = as_floats(table[name])
            values = values[~np.isnan(values)]
            centre = float(values.mean()) if name in self.amounts and len(values) else 0.0
            spread = float(np.sqrt(((values - centre) ** 2).sum() / max(len(values), 1)))
            ops += [Affine(name, centre, spread or 1.0), Fill(name, 0.0)]
        indicators = [_indicators(name, values) for name, values in self.marked.items()]
        names = (*table, *(name for op in indicators for name in op.outputs))
        return Plan(self.outputs, (*ops, *indicators), names).pruned()


def _commonest(column: pl.Series) -> list[int]:
    codes, counts = np.unique(column.drop_nulls().to_numpy().astype(int), return_counts=True)
    return codes[np.argsort(-counts, kind="stable")[:MOST_INDICATORS]].tolist()


def _indicators(name: str, values: list[int]) -> Lookup:
    levels = pl.Series(values, dtype=pl.Int64).cast(pl.String)
    names = tuple(f"{name} = {value}" for value in values)
    return Lookup((name,), names, levels, np.eye(len(values) + 2, len(values)))
