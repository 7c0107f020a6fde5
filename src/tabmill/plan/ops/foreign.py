"""The user's own transformer or function, run as an op."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from tabmill.core.errors import InputError, listed
from tabmill.plan.context import Context
from tabmill.plan.op import WideOp
from tabmill.plan.table import Table
from tabmill.tables.frames import series_from_values


class RunForeign(WideOp):
    """It scores in memory, but a model file cannot hold it."""

    title: str
    work: Callable[[Table], Table]
    blank: tuple[pl.Series, ...]
    """A series without rows, of the training type, for each source and then each output."""

    def unsavable(self) -> str:
        return self.title

    def lineage(self) -> Sequence[tuple[str, ...]]:
        given = set(self.sources)
        return [(name,) if name in given else self.sources for name in self.names]

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[pl.Series]:
        if columns[0].is_empty():
            return self.blank[len(self.sources) :]
        made = self.work(Table(dict(zip(self.sources, columns, strict=True)), len(columns[0])))
        if len(made) != len(self.names):
            raise InputError(
                f"{self.title} gave the columns {listed(made)}, but in training it gave "
                f"{listed(self.names)}. It must give the same columns for any rows."
            )
        return [made[name] for name in made]

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        columns = [
            blank.clear(1) if cell is None else series_from_values([cell])
            for cell, blank in zip(cells, self.blank, strict=False)
        ]
        return [column[0] for column in self.apply(columns, context)]
