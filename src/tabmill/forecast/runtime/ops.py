"""Ops that look into the past of a row's entity."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted, quoted
from tabmill.core.parallel import each
from tabmill.forecast.runtime.level_shifts import RebasedPanel
from tabmill.forecast.runtime.panel import NEVER, Panel, Places, Window
from tabmill.forecast.runtime.timeline import Stamps, Timeline
from tabmill.plan.context import Context, Note
from tabmill.plan.op import MatrixOp, Op, WideOp
from tabmill.plan.table import as_floats

HISTORY = "history"
"""The name of a forecaster's panel among the sides. Its last entity is the typical one."""

Noting = Callable[[str, str, np.ndarray], None]


class TimelineOp(Op):
    """Numbers from a row's time and entity."""

    timeline: Timeline
    names: tuple[str, ...]

    reads_side = True

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.timeline.columns

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.names

    @abstractmethod
    def matrix(self, stamps: Stamps, context: Context, note: Noting) -> np.ndarray: ...

    def apply(self, columns: Sequence[pl.Series], context: Context) -> np.ndarray:
        def note(name: str, problem: str, where: np.ndarray) -> None:
            if len(rows := np.flatnonzero(where)):
                cells = columns[self.inputs.index(name)].gather(rows)
                context.notes.append(Note(name, problem, rows, cells))

        return self.matrix(self.timeline.stamps(columns), context, note)

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        def note(name: str, problem: str, where: np.ndarray) -> None:
            if where[0]:
                context.notes.append(Note(name, problem, [0], [cells[self.inputs.index(name)]]))

        return _as_cells(self.matrix(self.timeline.stamp(cells), context, note))


class PastValues(TimelineOp, tag="PastValues"):
    """Statistics of a panel of its own, as it stood `horizon` periods before each row."""

    panel: Panel
    windows: tuple[Window, ...]
    horizon: int

    def matrix(self, stamps: Stamps, context: Context, note: Noting) -> np.ndarray:
        dated = np.isfinite(stamps.moments)
        period = self.panel.frequency.periods(np.where(dated, stamps.moments, 0), stamps.offsets)
        entity = np.where(dated, stamps.positions_in(self.panel), -1)
        places = Places(entity, period, period - self.horizon, stamps.offsets)
        return window_statistics(self.panel, self.windows, places)


class Locate(TimelineOp, tag="Locate"):
    """A row's `Places` in the history, and how many periods ahead of its origin it lies."""

    horizon: int
    enough: int
    """An entity with fewer periods than this, or silent for as many, gets a note."""

    def matrix(self, stamps: Stamps, context: Context, note: Noting) -> np.ndarray:
        panel: Panel = context.sides[HISTORY]
        frequency, time = panel.frequency, self.timeline.time
        dated = np.isfinite(stamps.moments)
        moments = np.where(dated, stamps.moments, 0)
        period = np.where(dated, frequency.periods(moments, stamps.offsets), panel.latest + 1)
        self._refuse_later(panel, period, stamps.offsets)
        past = period <= panel.latest
        wanted = np.where(past, period - self.horizon, panel.latest)
        entity = stamps.positions_in(panel)
        places = resolve_places(panel, Places(entity, period, wanted, stamps.offsets))

        note(time, f"is missing, so the next {frequency.noun} was forecast", ~dated)
        closed = dated & frequency.closed(moments, stamps.offsets)
        note(time, "is not a business day, so the next one was forecast", closed)
        note(time, "is not after the history, so this is no true forecast", past)
        whose = (*self.timeline.entity, time)[0]
        new = ~past & (places.entity != entity)
        note(whose, "has no history, so a typical entity's was used", new)
        known = ~past & ~new
        short = known & (places.origin - panel.grid.first[entity] + 1 < self.enough)
        enough = counted(self.enough, frequency.noun)
        note(whose, f"has under {enough} of history, so its forecast is rough", short)
        stale = known & (wanted - places.origin >= self.enough)
        note(whose, f"has no value in the last {enough}, so its forecast is rough", stale)
        if isinstance(panel, RebasedPanel):
            shifted = np.isin(places.entity, panel.rebased) & ~past
            note(
                whose, "has lately moved to a new level, which the forecast takes to last", shifted
            )
        return place_columns(places)

    def _refuse_later(self, panel: Panel, period: np.ndarray, offsets: np.ndarray) -> None:
        late = np.flatnonzero(period > panel.latest + self.horizon)
        if len(late):
            asked, end, last = (
                panel.label(at, offsets[late[0]])
                for at in (period[late[0]], panel.latest, panel.latest + self.horizon)
            )
            raise InputError(
                f"{quoted(self.timeline.time)} is past the horizon in {counted(len(late), 'row')}, "
                f"such as {asked}. The history ends at {end} and the model forecasts "
                f"{counted(self.horizon, panel.frequency.noun)} ahead, to {last}. Pass newer rows "
                "with --history, or train with a longer --horizon."
            )


def resolve_places(panel: Panel, places: Places) -> Places:
    """Move each origin back to its entity's last value; with none, take the typical entity."""
    new = panel.last_seen(places.entity, places.origin) == NEVER
    entity = np.where(new, len(panel.entities) - 1, places.entity)
    last = panel.last_seen(entity, places.origin)
    return places._replace(entity=entity, origin=np.where(last == NEVER, places.origin, last))


def place_columns(places: Places) -> np.ndarray:
    return np.array([*places, places.period - places.origin], np.float64).T


def window_statistics(panel: Panel, windows: Sequence[Window], places: Places) -> np.ndarray:
    return np.array(each(lambda one: panel.statistic(one, places), windows, len(places.entity))).T


class Lagged(WideOp, tag="Lagged"):
    """Statistics of the history. Its sources are a row's `Places`."""

    windows: tuple[Window, ...]

    reads_side = True

    def _matrix(self, sources: np.ndarray, context: Context) -> np.ndarray:
        places = Places._make([*sources[:3].astype(np.int64), sources[3]])
        return window_statistics(context.sides[HISTORY], self.windows, places)

    def apply(self, columns: Sequence[pl.Series], context: Context) -> np.ndarray:
        return self._matrix(np.array([as_floats(column) for column in columns]), context)

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        return _as_cells(self._matrix(np.array(cells, np.float64)[:, None], context))


class Traits(MatrixOp, tag="Traits"):
    """What never changes for an entity, by its position. Later entities have none."""

    values: np.ndarray

    reads_side = True

    def matrix(self, values: np.ndarray) -> np.ndarray:
        entity = values[:, 0].astype(np.intp)
        known = entity < len(self.values)
        return np.where(known[:, None], self.values[entity * known], np.nan)


class UsualLevel(MatrixOp, tag="UsualLevel"):
    """The level that a forecast starts from, and the scale of its departures from that level.

    The sources are the mean size of recent values, their median, and any seasonal medians.
    """

    default: float
    """For a row with no past at all."""

    reads_side = True

    def matrix(self, values: np.ndarray) -> np.ndarray:
        size, recent, seasonal = values[:, 0], values[:, 1], values[:, 2:]
        present = np.count_nonzero(seasonal == seasonal, axis=1)
        level = np.where(present > 0, np.nansum(seasonal, axis=1) / np.maximum(present, 1), recent)
        level = np.nan_to_num(level, nan=self.default)
        return np.column_stack([level, (np.abs(level) + np.nan_to_num(size)) / 2])


class CarryTrend(MatrixOp, tag="CarryTrend"):
    """From the latest season's value, the change in a season, and the periods ahead."""

    season: int

    reads_side = True

    def matrix(self, values: np.ndarray) -> np.ndarray:
        latest, change, ahead = values.T
        return (latest + np.nan_to_num(change) * np.ceil(ahead / self.season))[:, None]


class Relative(MatrixOp, tag="Relative"):
    """Numbers in units of the first source, so that one model serves large and small entities."""

    centred: bool
    """Whether the second source is first subtracted from the rest."""

    limit: float

    def matrix(self, values: np.ndarray) -> np.ndarray:
        unit = np.where(values[:, :1] > 0, values[:, :1], np.nan)
        departures = values[:, 2:] - values[:, 1:2] if self.centred else values[:, 1:]
        return np.clip(departures / unit, -self.limit, self.limit)

    def lineage(self) -> Sequence[tuple[str, ...]]:
        return [(name,) for name in self.sources[1 + self.centred :]]


class SplitFloat(MatrixOp, tag="SplitFloat"):
    """A number as the sum of two that float32, in which features travel, holds exactly enough."""

    def matrix(self, values: np.ndarray) -> np.ndarray:
        coarse = values.astype(np.float32)
        return np.column_stack([coarse, values - coarse])


def _as_cells(matrix: np.ndarray) -> list[float | None]:
    return [value if value == value else None for value in matrix[0].tolist()]
