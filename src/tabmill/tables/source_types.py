"""Columns in their source's own types, which pass through to the output beside the plain cells."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tabmill.tables.frames import is_pandas, series_from_pandas
from tabmill.tables.names import nameless

Stored = dict[str, pl.Series]


def stored_columns(source: Any, names: Sequence[str]) -> Stored:
    """The columns of a frame, of records or of a dict of lists, under their plain `names`."""
    columns: Iterable[Any] = ()
    if isinstance(source, pl.DataFrame):
        columns = nameless(source).values()
    elif is_pandas(source):
        columns = (column for _, column in source.items())
    elif isinstance(source, Mapping):
        columns = source.values()
    elif isinstance(source, list | tuple):
        columns = (_rich_cells(source, key) for key in dict.fromkeys(chain.from_iterable(source)))
    typed = zip(names, map(_stored, columns), strict=False)
    return {name: column for name, column in typed if column is not None}


def _rich_cells(records: Sequence[Mapping[Any, Any]], key: object) -> list[Any] | None:
    is_rich = _has_a_richer_type(record.get(key) for record in records)
    return [record.get(key) for record in records] if is_rich else None


def _stored(cells: Any) -> pl.Series | None:
    if is_pandas(cells, "Series"):
        cells = _from_pandas(cells)
    if isinstance(cells, pl.Series):
        return None if cells.dtype == pl.Object else cells.alias("")
    return exact_series(cells) if isinstance(cells, list | tuple) else None


def _from_pandas(column: Any) -> pl.Series | list[Any] | None:
    if hasattr(column.dtype, "pyarrow_dtype"):
        return pl.Series("", column.array.__arrow_array__())
    if column.dtype == "category" and column.cat.categories.inferred_type == "string":
        return series_from_pandas(column).cast(pl.Enum(column.cat.categories.tolist()))
    if getattr(column.dtype, "tz", None) is UTC:
        return series_from_pandas(column.dt.tz_localize(None)).dt.replace_time_zone("UTC")
    if column.dtype != object or isinstance(next(iter(column), ""), str):
        return None
    cells = column.where(column.notna(), None)
    return list(map(_listed, cells))


def _listed(cell: Any) -> Any:
    """pandas holds each list that it read from Parquet as an array."""
    if not isinstance(cell, np.ndarray):
        return cell
    return list(map(_listed, cell)) if cell.dtype == object else cell.tolist()


def exact_series(values: Sequence[Any], dtype: Any = None) -> pl.Series | None:
    """A column that gives back these very values. Without a `dtype`, only if plain cells do not."""
    if dtype is None and not _has_a_richer_type(values):
        return None
    with suppress(TypeError, ValueError, ArithmeticError, RuntimeError, pl.exceptions.PolarsError):
        column = pl.Series("", values, dtype=dtype)
        if column.dtype != pl.Object and column.to_list() == list(values):
            return column
    return None


def _has_a_richer_type(values: Iterable[Any]) -> bool:
    present = (value for value in values if value is not None)
    first = next(present, None)
    if type(first) is Decimal:
        return first.is_finite() and all(map(_is_finite, present))
    if isinstance(first, datetime):
        # Only text keeps offsets that have no name, or that differ.
        is_named = first.tzinfo is UTC or isinstance(first.tzinfo, ZoneInfo)
        return is_named and all(getattr(v, "tzinfo", None) is first.tzinfo for v in present)
    return type(first) in (list, dict, bytes)


def _is_finite(value: Any) -> bool:
    return type(value) is Decimal and value.is_finite()


def joined_columns(batches: Sequence[Mapping[str, pl.Series]]) -> Stored:
    """The columns that every batch has, in a type that they all fit."""
    joined = {}
    for name in batches[0]:
        with suppress(KeyError, pl.exceptions.PolarsError):
            parts = [batch[name].to_frame() for batch in batches]
            joined[name] = pl.concat(parts, how="vertical_relaxed", rechunk=False).to_series()
    return joined
