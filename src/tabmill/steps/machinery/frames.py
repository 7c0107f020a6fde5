"""The caller's Polars frame, pandas frame or NumPy matrix: in as a table, and back out the same."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
import polars as pl

from tabmill.core.errors import InputError
from tabmill.plan.levels import factorize
from tabmill.plan.table import BlockColumn, Column, Deferred, Table, as_series
from tabmill.tables.frames import is_pandas, series_from_numpy, series_from_pandas, without_nan

SourceOf = Callable[[str], str | None]
"""For an output's name, the input column that it was made from."""


class InputColumn(Deferred):
    """A column of the caller's. If no op reads it, it goes back as it came."""

    def __init__(self, frame: "InputFrame", position: int) -> None:
        self.frame, self.position = frame, position

    def load(self) -> pl.Series:
        cells = self.frame.column(self.position)
        series = series_of(cells)
        has_no_type = series.null_count() == len(series) and str(cells.dtype) == "object"
        return pl.Series([None] * len(series)) if has_no_type else series

    @property
    def dtype(self) -> pl.DataType:
        return self.frame.known_type(self.position) or self.series.dtype


class InputFrame(ABC):
    """What the caller passed as X."""

    library: ClassVar[str]

    def __init__(self, data: Any, labels: Sequence[Any] | None) -> None:
        self.data, self.labels = data, labels
        self.height, self.width = data.shape
        self.is_named = labels is not None and all(isinstance(label, str) for label in labels)
        self.names = (
            [f"x{position}" for position in range(self.width)]
            if labels is None or labels == list(range(self.width))
            else [str(label) for label in labels]
        )

    def table(self) -> Table:
        columns = {name: InputColumn(self, position) for position, name in enumerate(self.names)}
        return Table(columns, self.height)

    @abstractmethod
    def column(self, position: int) -> Any: ...

    @abstractmethod
    def known_type(self, position: int) -> pl.DataType | None:
        """The column's type in a table, if that can be told without converting it."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> Any: ...

    @abstractmethod
    def from_table(self, table: Table, source_of: SourceOf, index: Any) -> Any:
        """A table as the kind of frame that was given. Only pandas has a use for `index`."""


class PolarsInput(InputFrame):
    library = "polars"

    def __init__(self, data: pl.DataFrame) -> None:
        super().__init__(data, data.columns)
        self._columns, self._types = data.get_columns(), data.dtypes

    def column(self, position: int) -> pl.Series:
        return self._columns[position]

    def known_type(self, position: int) -> pl.DataType | None:
        return None if self._types[position].is_decimal() else self._types[position]

    def take(self, rows: np.ndarray) -> pl.DataFrame:
        if not is_increasing(rows):
            return self.data[rows]
        kept = np.zeros(self.height, bool)
        kept[rows] = True
        return self.data.filter(pl.Series(kept))

    def from_table(self, table: Table, source_of: SourceOf, index: Any) -> pl.DataFrame:
        types = dict(zip(self.names, self._types, strict=True))
        return to_polars(table, lambda name: types.get(source_of(name) or ""))


class MatrixInput(InputFrame):
    library = "default"

    def __init__(self, data: np.ndarray) -> None:
        super().__init__(data, None)

    def column(self, position: int) -> np.ndarray:
        return self.data[:, position]

    def known_type(self, position: int) -> pl.DataType | None:
        return pl.Float64() if self.data.dtype == np.float64 else None

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self.data[rows]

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
    # A sum is much the quickest way to learn that there is no NaN.
    return without_nan(series) if series.dtype.is_float() and math.isnan(series.sum()) else series


def column_runs(table: Table) -> Iterator[tuple[Any, list[str], list[Any]]]:
    """Neighbouring columns, by the block or given frame that holds them, or else None."""

    def holder(entry: tuple[str, Column]) -> Any:
        column = entry[1]
        if isinstance(column, BlockColumn):
            return column.block
        return column.frame if isinstance(column, InputColumn) else None

    for held_by, run in groupby(table.columns.items(), holder):
        names, columns = zip(*run, strict=True)
        yield held_by, list(names), list(columns)


def to_polars(table: Table, type_before: Callable[[str], pl.DataType | None]) -> pl.DataFrame:
    columns = []
    for name, column in table.columns.items():
        if isinstance(column, InputColumn) and isinstance(column.frame, PolarsInput):
            series = column.frame.column(column.position)
        else:
            series = as_series(column)
            if isinstance(series.dtype, pl.Enum):
                series = _levels_like(series, type_before(name))
        columns.append(series.alias(name))
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=table.height)


def _levels_like(levels: pl.Series, before: pl.DataType | None) -> pl.Series:
    if before == pl.Enum:
        return levels
    if isinstance(before, pl.Categorical):
        return levels.cast(before)
    if levels.has_nulls():
        return levels.cast(pl.String)
    # The same as the cast, in a third of the time.
    codes, labels = factorize(levels)
    return labels.gather(codes)
