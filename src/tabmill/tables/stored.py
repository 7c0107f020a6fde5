"""Columns in their source's own types, which pass through to the output beside the plain cells."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import polars as pl

from tabmill.tables.frames import is_pandas
from tabmill.tables.names import nameless

Stored = dict[str, pl.Series]

_RICH = frozenset({Decimal, list, dict, bytes})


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
        keys = dict.fromkeys(key for record in source for key in record)
        columns = ([record.get(key) for record in source] for key in keys)
    typed = zip(names, map(_stored, columns), strict=False)
    return {name: column for name, column in typed if column is not None}


def _stored(cells: Any) -> pl.Series | None:
    if is_pandas(cells, "Series"):
        if "pyarrow" in str(cells.dtype):
            return _stored(pl.Series("", cells.array.__arrow_array__()))
        if cells.dtype == "category" and cells.cat.categories.inferred_type == "string":
            levels = cells.cat.categories.tolist()
            codes = pl.Series(cells.cat.codes.to_numpy())
            return pl.Series(levels, dtype=pl.Enum(levels)).gather(codes.set(codes < 0, None))
        if cells.dtype != object:
            return None
        cells = [c.tolist() if hasattr(c, "ndim") else c for c in cells.where(cells.notna(), None)]
    if isinstance(cells, pl.Series):
        return None if cells.dtype == pl.Object else cells.alias("")
    return exact_series(cells) if isinstance(cells, list | tuple) else None


def exact_series(values: Sequence[Any], dtype: Any = None) -> pl.Series | None:
    """A column that gives back these very values. Without a `dtype`, only if plain cells do not."""
    if dtype is None:
        first = next((value for value in values if value is not None), None)
        if type(first) not in _RICH:
            return None
        if type(first) is Decimal and not all(v is None or _is_finite(v) for v in values):
            return None
    with suppress(TypeError, ValueError, ArithmeticError, RuntimeError, pl.exceptions.PolarsError):
        column = pl.Series("", values, dtype=dtype)
        if column.dtype != pl.Object and column.to_list() == list(values):
            return column
    return None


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
