"""The columns that flow through a plan."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby, repeat
from typing import Any, TypeGuard, TypeVar

import numpy as np
import polars as pl

from tabmill.core.parallel import ROWS_WORTH_A_THREAD, cached_unlocked
from tabmill.core.sampling import sample_rows
from tabmill.learners.predictors.base import Matrix

Method = TypeVar("Method", bound=Callable[..., Any])

LARGEST_FEATURE = 1e30
FLOAT = pl.Float64()

LONGEST_STACKED = 5_000
"""Up to this many rows, a call costs more than its work, so like columns share one call."""

ROWS_IN_CACHE = 2**16
"""Several passes over a long column are quicker in blocks that fit the processor's cache."""

_ARRAY_TYPES = {"d": FLOAT, "?": pl.Boolean(), "i": pl.Int32()}
_NUMBER_TYPES = frozenset({pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8})


class Deferred:
    """A column that becomes a series only if an op asks for it.

    It is no ABC, because `isinstance` is asked of every column and is far slower for those.
    """

    def load(self) -> pl.Series:
        raise NotImplementedError

    @cached_unlocked
    def series(self) -> pl.Series:
        return as_series(self.load())

    @property
    def dtype(self) -> pl.DataType:
        return self.series.dtype

    @property
    def in_numpy(self) -> bool:
        """Whether `floats` is quicker to reach than `series`."""
        return False

    def floats(self) -> np.ndarray:
        """What `as_floats` gives for the series. It must not be written to."""
        return as_floats(self.series)

    def null_count(self) -> int:
        if self.in_numpy:
            return int(np.count_nonzero(np.isnan(self.floats())))
        return self.series.null_count()

    def place(self) -> tuple[np.ndarray, int] | None:
        """The matrix that already holds these values as a row, if there is one, and that row."""
        return None


class Block:
    """The dense or sparse matrix that one op made. It reaches a learner without being cut up."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.tocsc()

    def column(self, index: int) -> np.ndarray:
        if isinstance(self.matrix, np.ndarray):
            return self.matrix[:, index]
        held = slice(*self._by_column.indptr[index : index + 2])
        values = np.zeros(self.matrix.shape[0], self.matrix.dtype)
        values[self._by_column.indices[held]] = self._by_column.data[held]
        return values


class BlockColumn(Deferred):
    """One column of a `Block`."""

    def __init__(self, block: Block, index: int) -> None:
        self.block, self.index = block, index

    def load(self) -> pl.Series:
        return _series_of(self.block.column(self.index))

    @property
    def dtype(self) -> pl.DataType:
        return FLOAT


class Array(Deferred):
    """An op's bool, int32 or float64 values, with NaN for missing.

    They reach the next op, a matrix or pandas without a detour.
    """

    in_numpy = True

    is_complete = False
    """Known to hold no NaN, which spares a search for it."""

    def __init__(self, values: np.ndarray, is_complete: bool = False) -> None:
        self.values, self.is_complete = values, is_complete

    def load(self) -> pl.Series:
        return pl.Series(self.values) if self.is_complete else _series_of(self.values)

    @property
    def dtype(self) -> pl.DataType:
        return _ARRAY_TYPES[self.values.dtype.char]

    def floats(self) -> np.ndarray:
        return self.values.astype(np.float64, copy=False)


class StackRow(Array):
    """One row of a matrix. Neighbouring rows are stacked again without a copy."""

    def __init__(self, values: np.ndarray, place: tuple[np.ndarray, int]) -> None:
        self.values, self._place = values, place

    def place(self) -> tuple[np.ndarray, int]:
        return self._place


Column = pl.Series | Deferred


def columns_of_rows(stacked: np.ndarray) -> list[Column]:
    return list(map(StackRow, stacked, zip(repeat(stacked), range(len(stacked)))))


def existing_stack(columns: Sequence[Column]) -> np.ndarray | None:
    """A view of the matrix in which these columns are neighbouring rows, if there is one."""
    first = columns[0].place() if columns and isinstance(columns[0], Deferred) else None
    if first is None:
        return None
    matrix, start = first
    for row, column in enumerate(columns, start):
        place = column.place() if isinstance(column, Deferred) else None
        if place is None or place[0] is not matrix or place[1] != row:
            return None
    return matrix[start : start + len(columns)]


def stack_arrays(columns: Sequence[Array]) -> np.ndarray:
    """A row for each of these arrays of one type."""
    stacked = existing_stack(columns)
    return np.array([column.values for column in columns]) if stacked is None else stacked


def _series_of(values: np.ndarray) -> pl.Series:
    # A minimum shows that there is no NaN in a third of the time that Polars takes.
    is_long = len(values) >= ROWS_WORTH_A_THREAD and values.dtype.kind == "f"
    return pl.Series(values, nan_to_null=not is_long or bool(np.isnan(values.min())))


def as_series(column: Column) -> pl.Series:
    if isinstance(column, Deferred):
        return column.series
    return column.alias("") if column.name else column


def as_floats(series: pl.Series) -> np.ndarray:
    """A number or boolean column as float64, with NaN for null. The result may be read-only."""
    floats = series if is_float64(series) else series.cast(pl.Float64)
    # Filling first is quicker than `to_numpy` alone on a long column, and slower on a short one.
    is_long = floats.has_nulls() and len(floats) >= ROWS_WORTH_A_THREAD
    return (floats.fill_null(np.nan) if is_long else floats).to_numpy()


def floats_of(column: Column) -> np.ndarray:
    if isinstance(column, Deferred):
        return column.floats()
    return as_floats(as_series(column))


def stack_floats(columns: Sequence[Column]) -> np.ndarray:
    """A row of floats for each column. It must not be written to."""
    if (stacked := existing_stack(columns)) is not None:
        stacked.flags.writeable = False
        return stacked.astype(np.float64, copy=False)
    rows = [floats_of(column) for column in columns]
    return rows[0][None] if len(rows) == 1 else np.array(rows)


def in_numpy(column: Column) -> TypeGuard[Deferred]:
    return isinstance(column, Deferred) and column.in_numpy


def null_count(column: Column) -> int:
    return column.null_count()


def is_all_null(column: Column, height: int) -> bool:
    if height and in_numpy(column):
        first = column.floats()[0]
        return first != first and null_count(column) == height
    return null_count(column) == height


def takes_deferred(method: Method) -> Method:
    """Marks an `apply` or `learn` that takes any `Column`. One that overrides it gets series."""
    vars(method)["takes_deferred"] = True
    return method


def given_to(method: Callable[..., Any], columns: list[Column]) -> list[Any]:
    """The columns in the form that the method takes."""
    return columns if hasattr(method, "takes_deferred") else list(map(as_series, columns))


def is_float64(column: Column) -> bool:
    # Comparing Polars' types takes several times as long, which a wide table notices.
    return type(column.dtype) is pl.Float64


def holds_plain_numbers(column: Column) -> bool:
    """Whether the column holds floats or signed whole numbers."""
    return type(column.dtype) in _NUMBER_TYPES


def suits_numpy(column: Column) -> bool:
    """Whether these are numbers on which NumPy is quicker, counting the cost of getting there."""
    # On a short column, NumPy is done before Polars has woken its threads.
    return holds_plain_numbers(column) and (
        in_numpy(column) or len(as_series(column)) < ROWS_WORTH_A_THREAD
    )


def map_blocks(work: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """`work(values)`, for work that gives one result for each value, a block at a time."""
    first = work(values[:ROWS_IN_CACHE])
    if len(values) <= ROWS_IN_CACHE:
        return first
    made = np.empty(len(values), first.dtype)
    made[:ROWS_IN_CACHE] = first
    for start in range(ROWS_IN_CACHE, len(values), ROWS_IN_CACHE):
        made[start : start + ROWS_IN_CACHE] = work(values[start : start + ROWS_IN_CACHE])
    return made


def series_of_rows(stacked: np.ndarray) -> list[pl.Series]:
    """A series for each row of a matrix, with null for NaN. Slicing is quicker than converting."""
    count, height = stacked.shape
    cut = _series_of(stacked.ravel()).slice
    return [cut(place * height, height) for place in range(count)]


class Table(Mapping[str, pl.Series]):
    """Named columns of one length. Missing is always null, never NaN.

    Its series come without names, because even a series' own methods read a name such as `^a$`
    as a pattern. It costs nothing for an untouched column, and keeps its height without columns.
    """

    def __init__(self, columns: Mapping[str, Column], height: int) -> None:
        self.columns, self.height = columns, height

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Table":
        return cls({series.name: series for series in frame.get_columns()}, frame.height)

    def __getitem__(self, name: str) -> pl.Series:
        return as_series(self.columns[name])

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def floats(self, name: str) -> np.ndarray:
        """A number or boolean column as float64, with NaN for null. It must not be written to."""
        return floats_of(self.columns[name])

    def select(self, names: Iterable[str]) -> "Table":
        return Table({name: self.columns[name] for name in names}, self.height)

    def with_columns(self, columns: Mapping[str, Column]) -> "Table":
        return Table({**self.columns, **columns}, self.height)

    def take(self, rows: np.ndarray | slice) -> "Table":
        """The rows at these positions."""
        if not self.columns:
            return Table({}, len(np.arange(self.height)[rows]))
        taken = self.numbered()[rows]
        return Table(dict(zip(self.columns, taken.get_columns(), strict=True)), taken.height)

    def frame(self) -> pl.DataFrame:
        """Under the user's names: for handing back, not for computing on."""
        return pl.DataFrame([self[name].alias(name) for name in self.columns])

    def numbered(self) -> pl.DataFrame:
        """Under the names c0, c1 and so on, which are safe in any expression."""
        return pl.DataFrame([self[name].alias(f"c{i}") for i, name in enumerate(self.columns)])

    def matrix(self, dtype: type = np.float64, *, sparse: bool = False) -> Matrix:
        """Every column as numbers, with NaN for null; sparse only if allowed and made so."""
        pieces: list[Matrix] = []
        for block, run in groupby(self.columns.values(), _block_of):
            columns: list[Any] = list(run)
            if block is None:
                pieces.append(_stacked(columns, self.height, dtype))
                continue
            wanted = [column.index for column in columns]
            whole = wanted == list(range(block.matrix.shape[1]))
            pieces.append(block.matrix if whole else block.matrix[:, wanted])
        return side_by_side(pieces or [np.empty((self.height, 0))], dtype, sparse=sparse)


def side_by_side(pieces: Sequence[Matrix], dtype: type, *, sparse: bool) -> Matrix:
    """The matrices joined by columns; sparse if `sparse` allows it and any piece is."""
    if sparse and not all(isinstance(piece, np.ndarray) for piece in pieces):
        from scipy.sparse import csr_array, hstack

        return hstack([csr_array(piece) for piece in pieces], format="csr", dtype=dtype)
    dense = [piece if isinstance(piece, np.ndarray) else piece.toarray() for piece in pieces]
    if len(dense) == 1:
        return dense[0].astype(dtype, copy=False)
    return np.concatenate(dense, axis=1, dtype=dtype)


def _block_of(column: Column) -> Block | None:
    return column.block if isinstance(column, BlockColumn) else None


def _stacked(columns: Sequence[Column], height: int, dtype: type) -> np.ndarray:
    matrix: np.ndarray = np.empty((height, len(columns)), dtype, order="F")
    with np.errstate(over="ignore"):
        for index, column in enumerate(columns):
            matrix[:, index] = floats_of(column)
    if dtype is np.float32:
        np.clip(matrix, -LARGEST_FEATURE, LARGEST_FEATURE, out=matrix)
    return matrix


def sample_table(table: Table, most: int) -> Table:
    """Up to `most` rows, in order, and the same on every run."""
    return table if table.height <= most else table.take(sample_rows(table.height, most))
