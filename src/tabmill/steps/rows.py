"""Leave out training rows that teach nothing."""

from typing import Annotated

import numpy as np
import polars as pl

from tabmill.core.parallel import ROWS_WORTH_A_THREAD, each
from tabmill.plan.table import as_floats
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import RowStep
from tabmill.steps.machinery.training import Training

GLANCE = 1_000


class DropDuplicateRows(RowStep):
    """Keep the first of the rows that agree in `columns`: by default, in all and in the target.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1, 1, 1, 2]})
    >>> rows, y = steps.DropDuplicateRows().fit_resample(data, [0, 0, 1, 1])
    >>> rows["x"].to_list()
    [1, 1, 2]
    """

    def resample(self, names: list[str], training: Training) -> Training:
        columns = [training.table[name] for name in names]
        if self.columns is None and training.target is not None:
            columns.append(pl.Series(training.target))
        repeats = _repeats(columns) if columns else np.empty(0, np.intp)
        if not len(repeats):
            return training
        kept = np.ones(training.table.height, bool)
        kept[repeats] = False
        return training.take(np.flatnonzero(kept))


def _repeats(columns: list[pl.Series]) -> np.ndarray:
    frame = pl.DataFrame([column.alias(f"c{i}") for i, column in enumerate(columns)])
    rows = _suspects(frame)
    frame = frame if len(rows) == frame.height else frame[rows]
    return rows[~frame.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()]


def _suspects(frame: pl.DataFrame) -> np.ndarray:
    """Rows that may have a twin. One column that seldom repeats rules out most of the others."""
    if frame.height > 10 * GLANCE:
        for column in frame.iter_columns():
            if column.dtype.is_numeric() and column.head(GLANCE).n_unique() > 0.9 * GLANCE:
                return np.flatnonzero(column.is_duplicated().to_numpy())
    return np.arange(frame.height)


class DropSparseRows(RowStep):
    """Leave out the rows in which more than `max_missing` of `columns` are missing.

    Examples
    --------
    >>> data = pl.DataFrame({"a": [1, None, None], "b": [4, 5, None]})
    >>> rows, _ = steps.DropSparseRows(max_missing=0.5).fit_resample(data)
    >>> rows.to_dict(as_series=False)
    {'a': [1, None], 'b': [4, 5]}
    """

    max_missing: Annotated[float, Between(0, 1), Search(0.2, 0.9)] = 0.5
    """The largest share of missing cells that a row may have and stay."""

    def resample(self, names: list[str], training: Training) -> Training:
        def missing(name: str) -> np.ndarray | bool:
            column = training.table[name]
            if column.dtype == pl.Float64 and len(column) < ROWS_WORTH_A_THREAD:
                return np.isnan(as_floats(column))
            return column.has_nulls() and column.is_null().to_numpy()

        gaps = np.zeros(training.table.height, np.min_scalar_type(len(names)))
        for mask in each(missing, names, len(gaps)):
            gaps += mask
        kept = gaps <= int(self.max_missing * len(names) + 1e-9)
        return training if kept.all() else training.take(np.flatnonzero(kept))
