"""The base classes of ops."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from tabmill.core.records import Record
from tabmill.learners.predictors.base import Matrix
from tabmill.plan.context import Context
from tabmill.plan.table import Column, as_floats, as_series


class Op(Record, ABC):
    """Inputs, outputs and learned values. A row's output never depends on its batch.

    In a record, a cell is None, a boolean, a float, a string or a datetime. `apply_one` must not
    call Polars, whose threads do not survive a fork.
    """

    reads_side: ClassVar[bool] = False
    """Its outputs come from a related table or a history, so they stand for themselves."""

    @property
    @abstractmethod
    def inputs(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]: ...

    @abstractmethod
    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[Column] | Matrix:
        """One column for each output, or one matrix with a column for each."""

    @abstractmethod
    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]: ...

    def lineage(self) -> Sequence[tuple[str, ...]]:
        """The inputs behind each output."""
        return [self.inputs] * len(self.outputs)

    def narrowed(self, needed: Container[str]) -> "Op":
        """An op that makes at least the needed outputs, and may read fewer inputs."""
        return self


class ColumnOp(Op):
    """One column in and one out, under the same name unless `output` gives another."""

    source: str
    output: str | None = field(default=None, kw_only=True)

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.source,)

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.source if self.output is None else self.output,)

    @abstractmethod
    def column(self, values: pl.Series) -> pl.Series: ...

    def cell(self, value: Any) -> Any:
        """The same for one cell. This default suits a user's op; tabmill's own override it."""
        dtype = pl.Float64 if value is None else None
        return self.column(pl.Series([value], dtype=dtype))[0]

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Sequence[Column]:
        return [self.column(columns[0])]

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        return [self.cell(cells[0])]


class StackableOp(ColumnOp):
    """An op of which many can run in one call, on their short columns of numbers stacked."""

    @property
    def can_stack(self) -> bool:
        return True

    @classmethod
    def apply_stacked(cls, ops: Sequence[Self], values: np.ndarray) -> Sequence[Column]:
        """Each op's output for its row of `values`. A subclass does not inherit this."""
        raise NotImplementedError

    @abstractmethod
    def apply(self, columns: Sequence[Column], context: Context) -> Sequence[Column]: ...

    def column(self, values: pl.Series) -> pl.Series:
        return as_series(self.apply([values], Context())[0])


def for_each_row(parameters: Sequence[Any]) -> np.ndarray:
    """Stacked ops' parameters, shaped to broadcast along their rows."""
    return np.array(parameters, np.float64)[:, None]


class WideOp(Op):
    """Any number of columns in and out."""

    sources: tuple[str, ...]
    names: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.sources

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.names


class MatrixOp(WideOp):
    """Numbers in and numbers out, written once in NumPy with NaN for missing."""

    @abstractmethod
    def matrix(self, values: np.ndarray) -> np.ndarray: ...

    def apply(self, columns: Sequence[pl.Series], context: Context) -> Matrix:
        return self.matrix(np.array([as_floats(column) for column in columns]).T)

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        row = self.matrix(np.array([cells], dtype=np.float64))[0].tolist()
        return [value if value == value else None for value in row]
