"""The caller's Polars frame, pandas frame or NumPy matrix: in as a table, and back out the same."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, repeat
from typing import Any, ClassVar

import numpy as np
import polars as pl

from tabmill.core.errors import InputError
from tabmill.core.parallel import ROWS_WORTH_A_THREAD, each
from tabmill.plan.levels import factorize
from tabmill.plan.stacks import CELLS_STACKED, in_batches
from tabmill.plan.table import (
    FLOAT,
    LONGEST_STACKED,
    Array,
    Block,
    BlockColumn,
    Deferred,
    StackRow,
    Table,
    as_floats,
    as_series,
    series_of_rows,
    stack_arrays,
)
from tabmill.tables.frames import is_pandas, series_from_numpy, series_from_pandas, without_nan

SourceOf = Callable[[str], str | None]
"""For an output's name, the input column that it was made from."""


class InputColumn(Deferred):
    """A column of the caller's. If no op reads it, it goes back as it came."""

    def __init__(self, frame: "InputFrame", position: int) -> None:
        self.frame, self.position = frame, position

    def load(self) -> pl.Series:
        return self.frame.series(self.position)

    @property
    def dtype(self) -> pl.DataType:
        return self.frame.known_types[self.position] or self.series.dtype


class FloatInput(InputColumn):
    """A column of the caller's that holds float64."""

    dtype = FLOAT

    @property
    def in_numpy(self) -> bool:
        return self.frame.keeps_floats

    def floats(self) -> np.ndarray:
        matrix, row = self.frame.float_places[self.position] or self.frame.fetch(self.position)
        return matrix[row]

    def place(self) -> tuple[np.ndarray, int] | None:
        frame = self.frame
        if frame.height >= ROWS_WORTH_A_THREAD:
            return None
        return frame.float_places[self.position] or frame.fetch(self.position)


class InputFrame(ABC):
    """What the caller passed as X."""

    library: ClassVar[str]

    def __init__(
        self, data: Any, labels: Sequence[Any] | None, known_types: Sequence[pl.DataType | None]
    ) -> None:
        """`known_types` has each column's type in a table, if it shows without converting."""
        self.data, self.labels, self.known_types = data, labels, known_types
        self.is_float = [type(dtype) is pl.Float64 for dtype in known_types]
        self.height, self.width = data.shape
        self.float_places: list[tuple[np.ndarray, int] | None] = [None] * self.width
        # A Polars column with gaps is copied, and long copies are not worth their memory.
        self.keeps_floats = self.height < ROWS_WORTH_A_THREAD or self.library != "polars"
        self.is_named = labels is not None and all(map(isinstance, labels, repeat(str)))
        self.names = (
            [f"x{position}" for position in range(self.width)]
            if labels is None or labels == list(range(self.width))
            else list(map(str, labels))
        )

    def table(self) -> Table:
        columns = {
            name: (FloatInput if self.is_float[position] else InputColumn)(self, position)
            for position, name in enumerate(self.names)
        }
        return Table(columns, self.height)

    @abstractmethod
    def column(self, position: int) -> Any: ...

    def series(self, position: int) -> pl.Series:
        cells = self.column(position)
        series = series_of(cells)
        has_no_type = series.null_count() == len(series) and str(cells.dtype) == "object"
        return pl.Series([None] * len(series)) if has_no_type else series

    def fetch(self, position: int) -> tuple[np.ndarray, int]:
        """A read-only matrix, and this column's row in it. Short ones bring their neighbours."""
        positions = self._float_neighbours(position)
        stacked = np.ascontiguousarray(self.stack_floats(positions), np.float64).view()
        stacked.flags.writeable = False
        if self.keeps_floats:
            for row, neighbour in enumerate(positions):
                self.float_places[neighbour] = stacked, row
        return stacked, positions.index(position)

    def _float_neighbours(self, position: int) -> list[int]:
        count = 1 if self.height >= ROWS_WORTH_A_THREAD else CELLS_STACKED // max(self.height, 1)
        first = position - position % count
        return [p for p in range(first, min(first + count, self.width)) if self.is_float[p]]

    @abstractmethod
    def stack_floats(self, positions: list[int]) -> np.ndarray:
        """A row for each of these columns of floats, with NaN for missing."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> Any: ...

    @abstractmethod
    def followed_by(self, rows: np.ndarray) -> Any:
        """Every row, and then these again."""

    @abstractmethod
    def from_table(self, table: Table, source_of: SourceOf, index: Any) -> Any:
        """A table as the kind of frame that was given. Only pandas has a use for `index`."""


class PolarsInput(InputFrame):
    library = "polars"

    def __init__(self, data: pl.DataFrame) -> None:
        self._columns, self._types = data.get_columns(), data.dtypes
        known = [None if type(dtype) is pl.Decimal else dtype for dtype in self._types]
        super().__init__(data, data.columns, known)

    def column(self, position: int) -> pl.Series:
        return self._columns[position]

    def series(self, position: int) -> pl.Series:
        column = self._columns[position].alias("")
        return _nan_as_null(column) if self.is_float[position] else series_of(column)

    def stack_floats(self, positions: list[int]) -> np.ndarray:
        if len(positions) == 1:
            return as_floats(self._columns[positions[0]].alias(""))[None]
        if len(positions) == self.width:
            return self.data.to_numpy().T
        return pl.DataFrame([self._columns[position] for position in positions]).to_numpy().T

    def take(self, rows: np.ndarray) -> pl.DataFrame:
        if not is_increasing(rows):
            return self.data[rows]
        kept = np.zeros(self.height, bool)
        kept[rows] = True
        return self.data.filter(pl.Series(kept))

    def followed_by(self, rows: np.ndarray) -> pl.DataFrame:
        return self.data.vstack(self.take(rows))

    def from_table(self, table: Table, source_of: SourceOf, index: Any) -> pl.DataFrame:
        types = dict(zip(self.names, self._types, strict=True))
        return to_polars(table, lambda name: types.get(source_of(name) or ""))


class MatrixInput(InputFrame):
    library = "default"

    def __init__(self, data: np.ndarray) -> None:
        super().__init__(data, None, [FLOAT if data.dtype == np.float64 else None] * data.shape[1])

    def column(self, position: int) -> np.ndarray:
        return self.data[:, position]

    def stack_floats(self, positions: list[int]) -> np.ndarray:
        return self.data[:, positions[0] : positions[-1] + 1].T

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self.data[rows]

    def followed_by(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([self.data, self.take(rows)])

    def from_table(self, table: Table, source_of: SourceOf, index: Any) -> np.ndarray:
        types = [column.dtype for column in table.columns.values()]
        if all(dtype.is_numeric() or dtype in (pl.Boolean, pl.Null) for dtype in types):
            return np.require(table.matrix(), requirements="W")
        cells = np.empty((table.height, len(table)), dtype=object)
        for position, name in enumerate(table):
            cells[:, position] = table[name].to_list()
        return cells


class InputTable(Table):
    """All of a given frame. Rows are taken by its own library, so no column need be converted."""

    def __init__(self, frame: InputFrame) -> None:
        super().__init__(frame.table().columns, frame.height)
        self._input = frame

    def take(self, rows: np.ndarray | slice) -> Table:
        if isinstance(rows, slice):
            return super().take(rows)
        first, added = rows[: self.height], rows[self.height :]
        if self.height >= ROWS_WORTH_A_THREAD and len(added) and is_increasing(first):
            return InputTable(input_frame(self._input.followed_by(added)))
        return InputTable(input_frame(self._input.take(rows)))


def is_increasing(rows: np.ndarray) -> bool:
    return bool((rows[1:] > rows[:-1]).all())


def input_frame(X: Any) -> InputFrame:
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        return PolarsInput(X.collect() if isinstance(X, pl.LazyFrame) else X)
    if is_pandas(X):
        from tabmill.steps.machinery.pandas_frames import PandasInput

        return PandasInput(X)
    if hasattr(X, "toarray"):
        raise InputError("sparse input is not supported. Pass X.toarray().")
    matrix = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if matrix.ndim != 2:
        raise InputError(
            f"X must be a table, but it has shape {matrix.shape}. Reshape your data: pass a "
            "pandas or Polars frame, or a matrix with a row for each case."
        )
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts apart.")
    return MatrixInput(matrix)


def series_of(values: Any) -> pl.Series:
    """A Polars, pandas or NumPy column as a series without a name, in which NaN is null."""
    if is_pandas(values, "Series"):
        return series_from_pandas(values)
    if not isinstance(values, pl.Series):
        return series_from_numpy(np.asarray(values))
    series = values.alias("")
    if series.dtype.is_decimal():
        return series.cast(pl.Float64)
    return _nan_as_null(series) if series.dtype.is_float() else series


def _nan_as_null(floats: pl.Series) -> pl.Series:
    # A sum is much the quickest way to learn that there is no NaN.
    return without_nan(floats) if math.isnan(floats.sum()) else floats


def column_runs(table: Table) -> Iterator[tuple[Any, list[str], list[Any]]]:
    """Neighbouring columns, by their block, their given frame or their arrays' type, or None."""

    names, columns, start = list(table.columns), list[Any](table.columns.values()), 0
    holders = [
        column.values.dtype.char
        if (kind := type(column)) is StackRow or kind is Array
        else column.frame
        if kind is FloatInput or kind is InputColumn
        else column.block
        if kind is BlockColumn
        else None
        for column in columns
    ]
    for holder, run in groupby(holders):
        end = start + len(list(run))
        yield holder, names[start:end], columns[start:end]
        start = end


def compact_positions(positions: list[int]) -> slice | list[int]:
    """A slice where there is one, because taking by slice copies nothing."""
    first, end = positions[0], positions[0] + len(positions)
    return slice(first, end) if positions == list(range(first, end)) else positions


def to_polars(table: Table, type_before: Callable[[str], pl.DataType | None]) -> pl.DataFrame:
    def convert(name: str) -> pl.Series:
        series = table[name]
        return _levels_like(series, type_before(name)) if type(series.dtype) is pl.Enum else series

    made: list[pl.Series] = []
    is_short = table.height <= LONGEST_STACKED
    for holder, names, columns in column_runs(table):
        if isinstance(holder, PolarsInput):
            for name, column in zip(names, columns, strict=True):
                given = holder.column(column.position)
                made.append(given if given.name == name else given.alias(name))
            continue
        if isinstance(holder, Block) and isinstance(holder.matrix, np.ndarray) and is_short:
            wanted = compact_positions([column.index for column in columns])
            run = series_of_rows(holder.matrix.T[wanted])
        elif isinstance(holder, str) and is_short:
            stacks = map(stack_arrays, in_batches(columns, table.height))
            run = [series for stacked in stacks for series in series_of_rows(stacked)]
        else:
            run = list(map(as_series, columns))
            if any(type(series.dtype) is pl.Enum for series in run):
                run = each(convert, names, table.height)
        made += map(pl.Series.alias, run, names)
    return pl.DataFrame(made) if made else pl.DataFrame(height=table.height)


def _levels_like(levels: pl.Series, before: pl.DataType | None) -> pl.Series:
    if before == pl.Enum:
        return levels
    if isinstance(before, pl.Categorical):
        return levels.cast(before)
    if levels.has_nulls() or len(levels) <= LONGEST_STACKED:
        return levels.cast(pl.String)
    # The same as the cast, in a third of the time.
    codes, labels = factorize(levels)
    return labels[codes]
