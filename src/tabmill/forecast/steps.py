"""Earlier values of the same entity."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from tabmill.core.errors import InputError, listed, warn
from tabmill.forecast.runtime.ops import PastValues
from tabmill.forecast.runtime.panel import STATISTICS, Window
from tabmill.forecast.runtime.timeline import Timeline, arrange
from tabmill.kinds import NUMERIC, Kind
from tabmill.parameters import among
from tabmill.ranges import Between
from tabmill.steps.machinery.base import Learned, Step
from tabmill.steps.machinery.parameters import column_names
from tabmill.steps.machinery.training import Training

Periods = Annotated[int, Between(1, 100_000)]
TARGET = "target"


class Lags(Step):
    """Add each column's earlier values, and statistics of them, within the row's entity.

    Periods are of the calendar, so a gap gives a missing lag. New rows look into the rows that
    `fit` saw, never into their own batch.

    Examples
    --------
    >>> days = pl.Series(["2024-01-01", "2024-01-02", "2024-01-03"]).str.to_date()
    >>> data = pl.DataFrame({"day": days, "sales": [5, 7, 6]})
    >>> steps.Lags("sales", lags=1).fit_transform(data)["sales_lag_1"].to_list()
    [None, 5.0, 7.0]
    """

    time: str | None = None
    """The column that holds each row's date. By default, the only date column."""

    entity: str | Sequence[str] = ()
    """The columns that tell one series from another, such as a shop."""

    lags: Periods | Sequence[Periods] | None = None
    """How many periods back; by default `horizon`."""

    windows: Periods | Sequence[Periods] = ()
    """How many periods each rolling statistic covers."""

    statistics: str | Sequence[str] = "mean"
    """What to take over each window: mean, median, sum, std, min, max, size (the mean absolute
    value) or latest."""

    horizon: Periods = 1
    """Nothing nearer to a row than this many periods is used."""

    target: bool = False
    """Whether to lag the target too, under the name `target`."""

    accepts = NUMERIC

    def wants_target(self) -> bool:
        return self.target

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        entity = column_names("entity", self.entity, training) if len(self.entity) else []
        timeline = Timeline.of(training.table, self._time(training), entity)
        names = [name for name in names if name not in timeline.columns]
        values = training.table.select(names).matrix()
        if self.target:
            if training.target is None or training.predicts_each_class:
                raise InputError("target=True needs a y of numbers or of two classes.")
            names, values = [*names, TARGET], np.column_stack([values, training.target])
        windows = {
            f"{name}_{suffix}": window
            for column, name in enumerate(names)
            for suffix, window in self._windows(column).items()
        }
        if not windows:
            return Learned()
        panel, _, findings = arrange(timeline, training.table, values)
        warn(*(finding.without_examples() for finding in findings))
        op = PastValues(timeline, tuple(windows), panel, tuple(windows.values()), self.horizon)
        columns = [names[window.column] for window in windows.values()]
        facts = {"column": columns, "output": list(windows), "frequency": panel.frequency.name}
        return Learned([op], facts=[facts])

    def _time(self, training: Training) -> str:
        if self.time is not None:
            return column_names("time", self.time, training)[0]
        dates = [name for name in training.table if training.has_kind(name, frozenset({Kind.DATE}))]
        if len(dates) != 1:
            choice = f", one of {listed(dates)}" if dates else ""
            raise InputError(f"say which column holds each row's date with time={choice}.")
        return dates[0]

    def _windows(self, column: int) -> dict[str, Window]:
        lags = np.atleast_1d(self.horizon if self.lags is None else self.lags).tolist()
        if lags and min(lags) < self.horizon:
            raise InputError(
                f"a lag of {min(lags)} is not yet known {self.horizon} periods ahead. "
                "Give lags of at least the horizon."
            )
        return {f"lag_{lag}": Window(column, "latest", 1, back=lag) for lag in lags} | {
            f"{statistic}_{count}": Window(column, statistic, count)
            for count in np.atleast_1d(self.windows).tolist()
            for statistic in among("statistics", self.statistics, STATISTICS)
        }
