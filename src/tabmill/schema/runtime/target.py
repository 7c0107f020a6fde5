"""The column that a model predicts."""

from typing import Any

import numpy as np
import polars as pl

from tabmill.core.records import Record
from tabmill.core.tasks import Task
from tabmill.core.tasks.multiclass import Classification
from tabmill.plan.context import Context
from tabmill.plan.levels import codes_in, level_of
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table, as_floats
from tabmill.schema.runtime.inputs import match_columns
from tabmill.tables.cells import Cells


class Target(Record, tag="Target"):
    """Inside tabmill a target is a number, 1 for the positive class, or a class's position."""

    name: str
    task: Task
    reading: Plan
    """From the column as typed to one column: numbers, or each class as `level_of` spells it."""

    classes: tuple[Any, ...] = ()
    """Sorted, and of the user's type: booleans, whole numbers, other numbers or text."""

    positive: int = 1
    """The position in `classes` of a binary task's positive class."""

    @property
    def width(self) -> int:
        return self.task.width(self.classes)

    @property
    def by_code(self) -> tuple[Any, ...]:
        """The classes in the order of their codes."""
        return self.classes[::-1] if self.positive == 0 else self.classes

    def in_cells(self, cells: Cells) -> np.ndarray:
        """The encoded target of a labelled table."""
        column = match_columns(cells, [self.name])[self.name]
        return self.encode(column, Context(from_pandas=cells.from_pandas))

    def encode(self, cells: pl.Series, context: Context | None = None) -> np.ndarray:
        """Codes or numbers, with NaN where the cell is blank, unreadable or no known class."""
        table = Table({self.reading.inputs[0]: cells}, len(cells))
        column = self.reading.run(table, context)[self.reading.outputs[0]]
        if not self.task.has_classes:
            return as_floats(column)
        codes = codes_in(column, pl.Series([level_of(label) for label in self.by_code]))
        return np.where(codes < len(self.classes), codes, np.nan)

    @staticmethod
    def labels(classes: tuple[Any, ...]) -> np.ndarray:
        return np.array(classes, dtype=object if isinstance(classes[0], str) else None)

    def probabilities(self, predicted: np.ndarray) -> np.ndarray:
        """A column for each of `classes`."""
        assert isinstance(self.task, Classification)
        by_code = self.task.probabilities(predicted)
        return by_code if self.positive else by_code[:, ::-1]
