"""What a forecaster has besides a model: the history, each entity's level, and its bounds."""

from dataclasses import field
from functools import cached_property

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted, listed, warn
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.records import SAVED_AS, Record
from tabmill.forecast.runtime.level_shifts import rebase
from tabmill.forecast.runtime.panel import Panel
from tabmill.forecast.runtime.timeline import Timeline, arrange
from tabmill.learners.predictors.base import Contributions
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table, as_floats
from tabmill.schema.runtime.inputs import read_cells
from tabmill.scoring.scorer import ConformalBounds, Side
from tabmill.scoring.tree import Features, Shifted
from tabmill.tables.cells import Cells


class History(Side, tag="History"):
    """The latest periods of each entity: as many as a forecast looks back."""

    panel: Panel
    timeline: Timeline
    measures: tuple[str, ...]
    """The panel's columns."""

    reading: Plan
    """From cells as typed to the timeline's columns and the measures."""

    horizon: int
    known: tuple[str, ...] = ()
    whole_keys: tuple[str, ...] = ()
    """Entity columns that were given as integers."""

    @cached_property
    def _ready(self) -> Panel:
        return self._prepared(self.panel)

    def _prepared(self, panel: Panel) -> Panel:
        return panel.with_typical()

    def saved(self) -> Panel:
        return self._ready

    def describe(self) -> str:
        return (
            f"The last {counted(len(self.panel.period), 'row')} of the history, up to "
            f"{self.panel.label(self.panel.latest)}, with {listed(self.reading.inputs)}."
        )

    def updated(self, cells: Cells) -> Panel:
        """The saved rows with newer ones laid over them."""
        table, notes = read_cells(self.reading, cells, {})
        if not table.height:
            return self._ready
        values = table.select(self.measures).matrix()
        newer, _, findings = arrange(
            self.timeline, table, values, cells.name, cells.row_number, self.panel.frequency
        )
        if unread := sum(len(note.rows) for note in notes if note.unreadable):
            message = f"{counted(unread, 'cell')} of {cells.name} could not be read."
            findings = [*findings, Finding(FindingKind.UNREADABLE, None, message)]
        warn(*map(Finding.without_examples, findings))
        return self._prepared(self.panel.under(newer))

    def next_rows(self, panel: Panel) -> pl.DataFrame:
        """The time and entity columns of the next `horizon` periods, for every entity."""
        if self.known:
            needed = (self.timeline.time, *self.timeline.entity, *self.known)
            raise InputError(
                f"This model needs the future values of {listed(self.known)}, which --known "
                f"declared. Give the rows to forecast, with the columns {listed(needed)}."
            )
        keys = panel.entities[:-1]
        entity = np.arange(len(keys)).repeat(self.horizon)
        period = np.tile(panel.latest + 1 + np.arange(self.horizon), len(keys))
        columns = {self.timeline.time: _times(panel, entity, period)}
        for name, parts in zip(self.timeline.entity, zip(*keys, strict=True), strict=True):
            levels = pl.Series(parts)
            whole = levels.cast(pl.Int64, strict=False) if name in self.whole_keys else levels
            columns[name] = (levels if whole.has_nulls() else whole).gather(entity)
        return pl.DataFrame(columns)


class RebasingHistory(History, tag="RebasingHistory"):
    """An entity that has lately moved to a new level is forecast as if it had always been there."""

    reach: int = field(kw_only=True)

    def _prepared(self, panel: Panel) -> Panel:
        return rebase(panel.with_typical(), self.reach)


def _times(panel: Panel, entity: np.ndarray, period: np.ndarray) -> pl.Series:
    frequency = panel.frequency
    if frequency.unit == "second" and panel.offset is not None:
        # Text keeps each entity's own offset, which a column of instants cannot.
        pairs, inverse = np.unique(
            [period, panel.last_offsets[entity].astype(np.int64)], axis=1, return_inverse=True
        )
        return pl.Series([frequency.label(*pair) for pair in pairs.T.tolist()]).gather(inverse)
    local = frequency.local_times(period, np.zeros(len(period)))
    if frequency.unit == "number":
        return pl.Series(local)
    return pl.Series(
        local.astype("M8[s]").astype("M8[us]" if frequency.unit == "second" else "M8[D]")
    )


class Rescale(Shifted, tag="Rescale"):
    """Its part predicts a departure from the entity's usual level, in units of its scale.

    The outputs of its plan are the level in two parts, and the scale.
    """

    floor: float | None
    typical: float
    """The mean level in training: the point from which contributions are measured."""

    def carry_over(self, found: Contributions, features: Features) -> Contributions:
        values = found.values * self.frame(features)[1][:, None]
        return Contributions(np.full_like(found.base, self.typical), values)

    def frame(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        values = np.asarray(features[self], np.float64)
        return values[:, :1] + values[:, 1:2], values[:, 2:]

    def predict(self, features: Features) -> np.ndarray:
        level, scale = self.frame(features)
        return apply_floor(level + scale * self.part.predict(features), self.floor)


def apply_floor(values: np.ndarray, floor: float | None) -> np.ndarray:
    return values if floor is None else np.maximum(values, floor)


class Volatility(Record, tag="Unrest"):
    """How much an entity's values have lately moved, from the columns that say so."""

    changes: tuple[str, ...]
    """Mean sizes of change, over shorter and longer windows."""

    scale: str
    ahead: str

    def of(self, table: Table) -> np.ndarray:
        changes = table.select(self.changes).matrix()
        moved = np.where(np.isnan(changes).all(axis=1), as_floats(table[self.scale]), 0)
        return moved + np.nansum(changes, axis=1) / np.maximum((~np.isnan(changes)).sum(axis=1), 1)


class ForecastBounds(ConformalBounds, tag="ForecastSpread"):
    """Errors scale with an entity's volatility. Here `knots` are steps ahead."""

    volatility: Volatility = field(metadata={SAVED_AS: "unrest"})
    least: float
    """The volatility assumed of an entity that has not moved at all."""

    def size(self, predicted: np.ndarray, table: Table) -> np.ndarray:
        volatility = self.volatility.of(table)
        growth = np.interp(as_floats(table[self.volatility.ahead]), self.knots, self.sizes)
        return np.where(volatility > 0, volatility, self.least) * growth
