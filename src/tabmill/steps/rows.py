"""Leave out training rows that teach nothing."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import polars as pl

from tabmill.core.duplicates import find_duplicates
from tabmill.core.parallel import each
from tabmill.plan.stacks import in_batches
from tabmill.plan.table import Column, is_float64, stack_floats
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import RowStep
from tabmill.steps.machinery.training import Training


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
        if not columns or not (duplicated := find_duplicates(columns)).any():
            return training
        return training.take(np.flatnonzero(~duplicated))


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
        table, counter = training.table, np.min_scalar_type(len(names))
        floats = [table.columns[name] for name in names if is_float64(table.columns[name])]
        others = [table[name] for name in names if not is_float64(table.columns[name])]

        def missing(columns: Sequence[Column]) -> np.ndarray:
            return np.isnan(stack_floats(columns)).view(np.uint8).sum(axis=0, dtype=counter)

        gaps = np.zeros(table.height, counter)
        for counts in each(missing, list(in_batches(floats, table.height)), table.height):
            gaps += counts
        for column in others:
            if column.has_nulls():
                gaps += column.is_null().to_numpy()
        kept = gaps <= int(self.max_missing * len(names) + 1e-9)
        return training if kept.all() else training.take(np.flatnonzero(kept))
