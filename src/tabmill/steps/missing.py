"""Steps for missing cells."""

from typing import Annotated, Literal

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, quoted
from tabmill.kinds import NUMERIC, STRINGS
from tabmill.plan.levels import factorize, level_of
from tabmill.plan.ops.fill import Fill, IsMissing
from tabmill.plan.table import Column, as_series, in_numpy, null_count, takes_deferred
from tabmill.ranges import Choice
from tabmill.selectors import Selector
from tabmill.steps.machinery.base import ColumnStep, Learned
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.stacked_sample import sample_of

MISSING_LEVEL = "missing"


class FlagMissing(ColumnStep):
    """Add `<column>_missing`, true where the cell is missing, if any is missing in training.

    Examples
    --------
    >>> data = pl.DataFrame({"age": [31, None]})
    >>> steps.FlagMissing().fit_transform(data).to_dict(as_series=False)
    {'age': [31, None], 'age_missing': [False, True]}
    """

    always: bool = False
    """Whether a column that is complete in training gets a flag too."""

    reads_any_type = True

    @takes_deferred
    def learn(self, name: str, column: Column, training: Training) -> Learned:
        missing = null_count(column)
        if not (missing or self.always):
            return Learned()
        flag = IsMissing(name, output=f"{name}_missing")
        return Learned([flag], facts=[{"column": name, "missing": missing}])


class Impute(ColumnStep):
    """Fill missing cells with one value for each column, learned from the training rows.

    Examples
    --------
    >>> data = pl.DataFrame({"age": [30, None, 50], "city": ["Hull", "Hull", None]})
    >>> steps.Impute().fit_transform(data).to_dict(as_series=False)
    {'age': [30.0, 40.0, 50.0], 'city': ['Hull', 'Hull', 'Hull']}
    """

    strategy: Annotated[
        Literal["auto", "mean", "median", "mode", "zero", "constant"],
        Choice(("mean", "median", "mode", "constant")),
    ] = "auto"
    """Which value fills. "auto" is the median of numbers and the mode of anything else."""

    value: bool | float | str | None = None
    """What "constant" fills with. By default, 0 for numbers and a new level for categories."""

    accepts = NUMERIC | STRINGS

    @takes_deferred
    def learn(self, name: str, column: Column, training: Training) -> Learned:
        if self.value is not None and self.strategy != "constant":
            raise InputError('value is used only with strategy="constant". Pass that too.')
        column = column if in_numpy(column) else as_series(column)
        if isinstance(column.dtype, pl.String | pl.Enum | pl.Categorical):
            value: bool | float | str = self._level(name, as_series(column), training.weights)
        else:
            value = self._number(name, column, training.weights)
        facts = {"column": name, "missing": null_count(column), "value": value}
        return Learned([Fill(name, value)], facts=[facts])

    @property
    def _names_columns(self) -> bool:
        return self.columns is not None and not isinstance(self.columns, Selector)

    def _number(self, name: str, column: Column, weights: np.ndarray | None) -> float | str:
        is_flag = type(column.dtype) is pl.Boolean
        if self.strategy in ("zero", "constant"):
            if isinstance(self.value, str) and self._names_columns:
                return self._text_among_numbers(name, as_series(column))
            value = 0.0 if self.value is None or isinstance(self.value, str) else float(self.value)
        elif self.strategy == "mode" or is_flag:
            value = sample_of(column, weights).mode
        else:
            sample = sample_of(column, weights)
            return sample.mean if self.strategy == "mean" else sample.median
        if is_flag and value in (0, 1):
            return bool(value)
        return int(value) if column.dtype.is_integer() and value.is_integer() else value

    def _text_among_numbers(self, name: str, column: pl.Series) -> str:
        if column.null_count() < len(column):
            raise InputError(
                f"column {quoted(name)} holds numbers, so {quoted(self.value)} cannot fill it. "
                "Give a number as value, or leave the column out."
            )
        return str(self.value)

    def _level(self, name: str, column: pl.Series, weights: np.ndarray | None) -> str | float:
        if self.value is not None:
            return str(level_of(self.value))
        is_empty = column.null_count() == len(column)
        is_numeric = self.strategy in ("mean", "median", "zero")
        if is_numeric and is_empty:
            return 0.0
        if is_numeric and self._names_columns:
            raise InputError(
                f"column {quoted(name)} holds text, but strategy={quoted(self.strategy)} needs "
                'numbers. Use "mode" or "constant", or read the column with Clean first.'
            )
        if self.strategy == "constant" or is_empty:
            return _unused_level(column)
        codes, levels = factorize(column)
        counts = np.bincount(codes, weights, minlength=len(levels))[: len(levels)]
        return str(levels.filter(counts == counts.max()).min())


def _unused_level(column: pl.Series) -> str:
    text, level = column.cast(pl.String), MISSING_LEVEL
    while (text == level).any():
        level = f"({level})"
    return level
