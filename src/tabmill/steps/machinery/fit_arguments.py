"""Reads the `y`, `sample_weight` and `groups` that scikit-learn passes beside a frame."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted
from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION, Task
from tabmill.plan.levels import codes_in, factorize
from tabmill.plan.table import as_floats
from tabmill.schema.infer.task import MOST_CLASS_NUMBERS_IN_Y, is_quantity
from tabmill.steps.machinery.frames import series_of

_GLANCE = 1000
"""The first rows usually show every class, or else that the target is a quantity."""


class CodedTarget(NamedTuple):
    """The fields of `Training` that come from `y`."""

    target: np.ndarray
    task: Task
    classes: tuple[Any, ...] = ()


def read_y(y: Any, rows: int) -> CodedTarget:
    """Of two classes, the last in order is positive."""
    column = _per_row("y", y, rows)
    if column.has_nulls():
        raise InputError(
            f"y is missing (NaN) in {counted(column.null_count(), 'row')}. Leave those rows out."
        )
    if column.dtype in (pl.Enum, pl.Categorical):
        column = column.cast(pl.String)
    distinct = column.head(_GLANCE).unique()
    if not (is_quantity(distinct, rows) or _covers(distinct, column)):
        distinct = column.unique()
    if is_quantity(distinct, rows):
        numbers = as_floats(column)
        if not np.isfinite(numbers).all():
            raise InputError("y holds infinity. Leave those rows out.")
        return CodedTarget(numbers, REGRESSION)
    distinct = distinct.sort()
    if column.dtype == pl.String:
        codes = codes_in(column, distinct)
    elif len(distinct) == 2:
        codes = (column.to_numpy() == distinct.to_numpy()[1]).astype(np.intp)
    else:
        codes = np.searchsorted(distinct.to_numpy(), column.to_numpy())
    task = MULTICLASS if len(distinct) > 2 else BINARY
    return CodedTarget(codes, task, tuple(distinct.to_list()))


def _covers(distinct: pl.Series, column: pl.Series) -> bool:
    """Whether every cell is one of a few labels, which is quicker to tell than `unique`."""
    few = len(distinct) <= MOST_CLASS_NUMBERS_IN_Y
    return few and sum((column == label).sum() for label in distinct) == len(column)


def read_weights(sample_weight: Any, rows: int) -> np.ndarray:
    column = _per_row("sample_weight", sample_weight, rows)
    weights = as_floats(column.cast(pl.Float64, strict=False))
    if not (np.isfinite(weights) & (weights >= 0)).all() or (rows and not weights.any()):
        raise InputError("sample_weight must hold numbers of 0 or more, and not every weight zero.")
    return weights


def read_groups(groups: Any, rows: int) -> np.ndarray:
    return factorize(_per_row("groups", groups, rows))[0]


def _per_row(name: str, values: Any, rows: int) -> pl.Series:
    if isinstance(values, pl.DataFrame) and values.width == 1:
        values = values.to_series()
    if not hasattr(values, "shape"):
        values = np.asarray(values, dtype=object)
    if values.shape == (rows, 1):
        values = np.asarray(values)[:, 0]
    if values.shape != (rows,):
        raise InputError(
            f"{name} has shape {values.shape}, but X has {counted(rows, 'row')}. "
            "Give one value for each row."
        )
    return series_of(values)
