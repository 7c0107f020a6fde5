"""The pandas side of the boundary. It is imported only when pandas is in use."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from tabmill.core.errors import InputError, listed
from tabmill.core.parallel import ROWS_WORTH_A_THREAD, each
from tabmill.plan.levels import factorize, from_codes, level_of
from tabmill.plan.table import (
    FLOAT,
    LONGEST_STACKED,
    Array,
    Block,
    Column,
    Table,
    as_floats,
    as_series,
    floats_of,
    is_float64,
    series_of_rows,
    stack_arrays,
)
from tabmill.steps.machinery.frames import (
    InputFrame,
    SourceOf,
    column_runs,
    compact_positions,
    series_of,
)

_KNOWN_TYPES: dict[type, pl.DataType] = {
    np.dtypes.Float64DType: FLOAT,
    np.dtypes.Int64DType: pl.Int64(),
    np.dtypes.BoolDType: pl.Boolean(),
    pd.StringDtype: pl.String(),
}


class PandasInput(InputFrame):
    library = "pandas"

    def __init__(self, data: pd.DataFrame) -> None:
        self._types = data.dtypes.tolist()
        known = [_KNOWN_TYPES.get(type(dtype)) for dtype in self._types]
        super().__init__(data, data.columns.tolist(), known)
        self._series: dict[int, pl.Series] = {}
        if len(set(self.names)) < self.width:
            repeated = {name: None for name in self.names if self.names.count(name) > 1}
            raise InputError(f"several columns are named {listed(repeated)}. Rename them.")

    def given(self, position: int) -> pd.Series:
        assert self.labels is not None
        return self.data[self.labels[position]]

    def column(self, position: int) -> Any:
        if self.is_float[position]:
            matrix, row = self.float_places[position] or self.fetch(position)
            return matrix[row]
        column = self.given(position)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return column
        # pandas codes a missing cell as -1, which counts from the end.
        labels = series_of(pd.Series(column.dtype.categories))
        if labels.dtype != pl.String:
            labels = pl.Series([level_of(label) for label in labels], dtype=pl.String)
        return from_codes(column.array.codes, labels.extend_constant(None, 1))

    def series(self, position: int) -> pl.Series:
        if not (self.is_float[position] and self.height <= LONGEST_STACKED):
            return super().series(position)
        if position not in self._series:
            positions = self._float_neighbours(position)
            made = series_of_rows(self.stack_floats(positions).astype(np.float64, copy=False))
            self._series.update(zip(positions, made, strict=True))
        return self._series[position]

    def stack_floats(self, positions: list[int]) -> np.ndarray:
        if len(positions) == self.width:
            return self.data.to_numpy().T
        if len(positions) == 1:
            return self.given(positions[0]).to_numpy()[None]
        return self.data.iloc[:, compact_positions(positions)].to_numpy().T

    def take(self, rows: np.ndarray) -> pd.DataFrame:
        return self.data.take(rows)

    def followed_by(self, rows: np.ndarray) -> pd.DataFrame:
        return pd.concat([self.data, self.take(rows)], ignore_index=True)

    def from_table(self, table: Table, source_of: SourceOf, index: Any) -> pd.DataFrame:
        types = dict(zip(self.names, self._types, strict=True))
        index = self.data.index if index is None else index
        # Tracing an output to its source takes time, and plain numbers have no type to hand on.
        is_plain = all(self.is_float) or all(
            dtype.kind in "fiub" and isinstance(dtype, np.dtype) for dtype in self._types
        )
        frame = to_pandas(
            table, index, lambda name: None if is_plain else types.get(source_of(name) or "")
        )
        # scikit-learn refuses a frame whose labels are partly text.
        if not self.is_named and all(name in types for name in table):
            labels = dict(zip(self.names, self.labels or (), strict=True))
            frame.columns = [labels[name] for name in table]
        return frame


def to_pandas(table: Table, index: Any, type_before: Callable[[str], Any]) -> pd.DataFrame:
    index = pd.RangeIndex(table.height) if index is None else index
    pieces = list(_pieces(table, index, type_before))
    if not pieces:
        return pd.DataFrame(index=index)
    frame = pd.concat(pieces, axis=1, ignore_index=True) if pieces[1:] else pieces[0]
    frame.columns = _labels(tuple(table.columns)).view()
    return frame


@lru_cache(maxsize=32)
def _labels(names: tuple[str, ...]) -> pd.Index:
    """Making an index of text takes longer than selecting the columns."""
    return pd.Index(names)


def _pieces(table: Table, index: Any, type_before: Callable[[str], Any]) -> Iterator[Any]:
    def needs_mask(name: str) -> bool:
        return _is_nullable(type_before(name))

    def convert(name: str) -> Any:
        return _array_of(table.columns[name], type_before(name))

    is_long = table.height >= ROWS_WORTH_A_THREAD
    for holder, names, columns in column_runs(table):
        if isinstance(holder, PandasInput):
            positions = compact_positions([column.position for column in columns])
            if positions == slice(0, holder.width):
                given = holder.data.copy(deep=False)
            elif is_long and isinstance(positions, list):
                # Taking long columns one by one spares a copy of them all.
                given = _frame_sharing(list(map(holder.given, positions)), index)
            else:
                given = holder.data.iloc[:, positions]
            if given.index is not index:
                given.index = index
            yield given
        elif isinstance(holder, Block):
            matrix = holder.matrix
            dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray(order="F")
            wanted = dense[:, compact_positions([column.index for column in columns])]
            yield pd.DataFrame(np.require(wanted, requirements="W"), index, copy=False)
        elif (
            not is_long
            and isinstance(holder, str)
            and (holder == "d" or not any(map(needs_mask, names)))
        ):
            yield pd.DataFrame(stack_arrays(columns).T, index, copy=False)
        else:
            for are_floats, run in groupby(names, lambda name: is_float64(table.columns[name])):
                if are_floats and not is_long:
                    yield pd.DataFrame(table.select(run).matrix(), index, copy=False)
                    continue
                # An op's own arrays are ready, so only other columns are worth a thread.
                rows = 0 if isinstance(holder, str) else table.height
                yield from _frames_of(each(convert, list(run), rows), index)


def _frame_sharing(columns: list[pd.Series], index: Any) -> pd.DataFrame:
    for column in columns:
        # pandas aligns a series unless it has this very index.
        column.index = index
    return pd.DataFrame(dict(enumerate(columns)), index, copy=False)


def _frames_of(arrays: list[Any], index: Any) -> Iterator[pd.DataFrame]:
    """Short columns of one plain type share a frame, which costs as much as one of their own."""

    def shared_type(array: Any) -> str | None:
        is_plain = isinstance(array, np.ndarray) and array.dtype.kind in "iub"
        return array.dtype.str if is_plain and len(array) < ROWS_WORTH_A_THREAD else None

    for shared, run in groupby(arrays, shared_type):
        if shared:
            yield pd.DataFrame(np.array(list(run)).T, index, copy=False)
        else:
            # Left to itself, a frame would infer a type for an array of objects.
            typed = [
                pd.Series(a, index, a.dtype, copy=False) if a.dtype.kind == "O" else a for a in run
            ]
            yield pd.DataFrame(dict(enumerate(typed)), index, copy=False)


def _array_of(column: Column, before: Any) -> Any:
    if is_float64(column):
        return np.require(floats_of(column), requirements="W")
    was_nullable = _is_nullable(before)
    if isinstance(column, Array) and not was_nullable:
        return column.values
    series = as_series(column)
    dtype = series.dtype
    if dtype in (pl.String, pl.Enum, pl.Categorical):
        return _levels_like(series, before)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(dtype.time_zone).array
    if dtype == pl.Boolean and (was_nullable or series.has_nulls()):
        return pd.arrays.BooleanArray(*_masked(series, False))
    if dtype.is_integer() and was_nullable:
        return pd.arrays.IntegerArray(*_masked(series, 0))
    values = as_floats(series) if dtype.is_numeric() and series.has_nulls() else series.to_numpy()
    return np.require(values, requirements="W")


def _is_nullable(dtype: Any) -> bool:
    return isinstance(dtype, pd.api.extensions.ExtensionDtype) and dtype.kind in "iub"


def _masked(series: pl.Series, filler: int) -> tuple[np.ndarray, np.ndarray]:
    values = series.fill_null(filler).to_numpy(writable=True)
    return values, series.is_null().to_numpy(writable=True)


def _levels_like(series: pl.Series, before: Any) -> Any:
    codes, levels = factorize(series)
    if series.has_nulls():
        codes[codes == len(levels)] = -1
    if isinstance(before, pd.CategoricalDtype):
        return _categorical_like(codes, levels.to_list(), before)
    is_text = isinstance(before, pd.StringDtype) or before == np.dtype(object)
    labels = pd.Series(levels.to_list(), dtype=before if is_text else str)
    return labels.array.take(codes, allow_fill=True)


def _categorical_like(codes: np.ndarray, levels: list[str], before: pd.CategoricalDtype) -> Any:
    made = pd.Categorical.from_codes(codes, levels, validate=False)
    own = {level_of(category): category for category in before.categories}
    if not own.keys() >= set(levels):
        return made
    renamed = made.rename_categories([own[level] for level in levels])
    return renamed.set_categories(before.categories, ordered=before.ordered)
