"""Decides whether a target holds classes or a quantity.

`infer_task` judges a table's target by its name and its distribution, and its doubts are reported.
`is_quantity` judges the `y` of scikit-learn, which has no name and no report, by a fixed rule.
"""

import numpy as np
import polars as pl

from tabmill.core.errors import quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION, Task
from tabmill.kinds import CATEGORICAL, Kind
from tabmill.plan.table import as_floats
from tabmill.schema.infer.column import RawColumn
from tabmill.schema.infer.names import Name

FEW_NUMBERS = 10
MOST_NUMBERS_THAT_MAY_BE_CLASSES = 30
MOST_CLASS_NUMBERS_IN_Y = 20
LARGEST_CLASS_NUMBER = 100
MOST_RISE_AND_FALL_OF_A_COUNT = 1.4
THIN_TAIL = 0.025
"""The largest count is in fewer of the rows than this; the last of a few classes seldom is."""


def is_quantity(distinct: pl.Series, rows: int) -> bool:
    """Whether a `y` with these distinct values is a quantity: any numbers but a few whole ones."""
    most = min(MOST_CLASS_NUMBERS_IN_Y, max(3, rows / 2))
    return distinct.dtype.is_numeric() and not _may_be_classes(as_floats(distinct), most)


def infer_task(column: RawColumn, values: pl.Series) -> Task:
    """The task for a column's `values`, as read and without nulls. Classes may yet be only two."""
    if values.dtype != pl.Float64 or column.rule.kind in CATEGORICAL:
        return MULTICLASS
    if column.rule.kind is Kind.NUMBER:
        return REGRESSION
    distinct, counts = np.unique(values.to_numpy(), return_counts=True)
    if len(distinct) <= 2:
        return BINARY
    if not _may_be_classes(distinct, min(MOST_NUMBERS_THAT_MAY_BE_CLASSES, len(values) / 2)):
        return REGRESSION
    name, small = Name(column.name), np.abs(distinct).max() <= LARGEST_CLASS_NUMBER
    if _is_count(distinct, counts, name):
        return REGRESSION
    if len(distinct) <= FEW_NUMBERS:
        return REGRESSION if name.is_quantity and not small else MULTICLASS
    measured = name.is_quantity or not small or _tails_off(distinct, counts)
    return REGRESSION if measured and not name.is_label else MULTICLASS


def _may_be_classes(distinct: np.ndarray, most: float) -> bool:
    """Whether the numbers are whole, and no more than `most`."""
    return len(distinct) <= most and bool(np.isfinite(distinct).all() and not (distinct % 1).any())


def _is_count(distinct: np.ndarray, counts: np.ndarray, name: Name) -> bool:
    """Small whole numbers from 0, with no gap but in a thin tail, that rise once and fall away."""
    if distinct[0] != 0 or name.is_label or name.is_class:
        return False
    shares = counts / counts.sum()
    in_a_row = shares[distinct == np.arange(len(distinct))].sum()
    thin = THIN_TAIL if len(distinct) > 3 else THIN_TAIL / 4
    tails = shares[-1] < (shares[-2] if name.is_quantity else thin)
    return bool(tails and in_a_row > 1 - THIN_TAIL and _tails_off(distinct, counts))


def _tails_off(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether frequencies rise once and fall away, as a count's or a score's do."""
    heights = np.sqrt(counts[distinct != 0])
    rise_and_fall = np.abs(np.diff(heights, prepend=0, append=0)).sum() / (2 * heights.max())
    thin_end = min(heights[0], heights[-1]) < np.sqrt(counts.max()) / 2
    return bool(thin_end and rise_and_fall < MOST_RISE_AND_FALL_OF_A_COUNT)


def report_doubtful_task(task: Task, column: RawColumn, values: pl.Series) -> list[Finding]:
    """A finding if the target holds a few whole numbers, which either task could fit."""
    if values.dtype != pl.Float64 or column.rule.kind or task.has_threshold:
        return []
    distinct = values.n_unique()
    if distinct > MOST_NUMBERS_THAT_MAY_BE_CLASSES or (values % 1).sum():
        return []
    taken, other = ("classes", REGRESSION) if task.has_classes else ("a quantity", MULTICLASS)
    message = (
        f"The target {quoted(column.name)} holds {distinct} different whole numbers, which were "
        f"taken as {taken}. Otherwise, pass --task {other}."
    )
    return [Finding(FindingKind.TASK, column.name, message)]
