"""Python values, records, NumPy and pandas as Polars. No cell is lost, whatever its type."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted, import_extra, quoted
from tabmill.kinds import TAG_SEPARATOR
from tabmill.tables.limits import check_width
from tabmill.tables.names import distinct_names, nameless

LARGEST_EXACT_FLOAT = 2**53

_DTYPES: dict[frozenset[type], type[pl.DataType] | None] = {
    frozenset(): pl.String,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({date}): pl.Date,
    frozenset({time}): pl.Time,
    frozenset({timedelta}): pl.Duration,
    frozenset({datetime}): None,
}
_PLAIN = frozenset({str, bool, int, date, time, timedelta, datetime, type(None)})


def is_pandas(value: object, kind: str = "DataFrame") -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, kind))


def plain_value(value: Any) -> Any:
    """A cell as one of Python's own types, with None for every way of being missing."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, float):
        return None if value != value else float(value)
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value()
        return int(value) if is_whole else plain_value(float(value))
    if isinstance(value, np.floating):
        return plain_value(float(value))
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.generic):
        return plain_value(value.item())
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, pandas.Timestamp):
            return value.to_pydatetime(warn=False)
        if isinstance(value, pandas.Timedelta):
            return value.to_pytimedelta()
    return value


def as_text(value: Any) -> str | None:
    """A cell as a person would type it: 3 for 3.0, and a|b for a list."""
    value = plain_value(value)
    if value is None or type(value) is str:
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) <= LARGEST_EXACT_FLOAT:
        return str(int(value))
    if isinstance(value, Mapping):
        return json.dumps(dict(value), default=str, ensure_ascii=False, skipkeys=True)
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        tags = [tag for tag in map(as_text, value) if tag]
        ordered = sorted(tags) if isinstance(value, set | frozenset) else tags
        return TAG_SEPARATOR.join(ordered) or None
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    return str(value)


def series_from_values(values: Sequence[Any]) -> pl.Series:
    """Typed where the values share a type that holds them exactly, and otherwise text."""
    types = set(map(type, values))
    if not types <= _PLAIN and not types <= {int, float, type(None)}:
        values = [plain_value(value) for value in values]
        types = set(map(type, values))
    shared = frozenset(types - {type(None)})
    if shared in _DTYPES and _fit_one_type(values, shared):
        with suppress(OverflowError, TypeError, UnicodeError):
            return without_nan(pl.Series("", values, dtype=_DTYPES[shared]))
    return series_as_text(values)


def series_as_text(values: Iterable[Any]) -> pl.Series:
    try:
        return pl.Series("", [as_text(value) for value in values], dtype=pl.String)
    except UnicodeEncodeError as error:
        raise InputError(
            f"The cell {quoted(error.object)} is not valid text: it holds half of a character. "
            "Decode the data again with the encoding that it was saved in."
        ) from error


def _fit_one_type(values: Sequence[Any], types: frozenset[type]) -> bool:
    if types == {int, float}:
        return all(type(v) is not int or abs(v) <= LARGEST_EXACT_FLOAT for v in values)
    if types == {datetime}:
        # Polars would turn offsets into UTC, and the hour on the clock would be lost.
        return all(v is None or v.tzinfo is None for v in values)
    return True


def without_nan(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() and column.is_nan().any():
        return column.fill_nan(None)
    return column


def series_from_numpy(values: np.ndarray) -> pl.Series:
    kind = values.dtype.kind
    if kind in "iubf" and values.dtype.itemsize <= 8 and values.dtype.isnative:
        exact = values.astype(np.float32) if values.dtype == np.float16 else values
        return pl.Series("", exact, nan_to_null=kind == "f")
    if kind in "mM":
        as_is = np.datetime_data(values.dtype)[0] in ("ms", "us", "ns")
        return pl.Series("", values if as_is else values.astype(f"{kind}8[us]"))
    return series_from_values(values.tolist())


def series_from_pandas(column: Any) -> pl.Series:
    """A pandas Series or Index, unnamed and sharing its memory where it can. NaN becomes null."""
    pandas = sys.modules["pandas"]
    dtype, values = column.dtype, column.array
    if isinstance(dtype, np.dtype):
        return series_from_numpy(column.to_numpy())
    if isinstance(dtype, pandas.CategoricalDtype):
        codes = pl.Series(values.codes)
        return series_from_pandas(dtype.categories).gather(codes.set(codes < 0, None))
    if isinstance(values, pandas.arrays.ArrowExtensionArray):
        return plain_series(pl.Series("", values.__arrow_array__()))
    if isinstance(dtype, pandas.DatetimeTZDtype) and hasattr(dtype.tz, "key"):
        in_utc = series_from_numpy(values.tz_convert(None).to_numpy())
        return in_utc.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.tz.key)
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "iubf":
        filled = series_from_numpy(values.to_numpy(dtype.numpy_dtype, na_value=0))
        return filled.set(pl.Series(values.isna()), None)
    return series_from_values(column.to_numpy(dtype=object).tolist())


def plain_series(column: pl.Series) -> pl.Series:
    """A nameless Polars column as numbers, booleans, dates, times or text."""
    column = _as_meant(column)
    dtype = column.dtype
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return column.cast(pl.String)
    if dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary):
        return series_from_values(column.to_list())
    if isinstance(dtype, pl.Decimal):
        return column.cast(pl.Float64 if dtype.scale else pl.String)
    return without_nan(column)


def _as_meant(column: pl.Series) -> pl.Series:
    """Types that Polars only carries, as the text or numbers that they stand for."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        return storage_of(column)
    if isinstance(dtype, pl.Datetime) and (offset := fixed_offset(dtype)) is not None:
        local = column.to_physical().cast(pl.Datetime(dtype.time_unit)) + offset
        return local.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{dtype.time_zone}")
    if dtype == pl.Binary and column.drop_nulls().bin.slice(0, 1).is_in([b"{", b"["]).all():
        # Parquet's JSON type arrives as bytes.
        with suppress(pl.exceptions.ComputeError):
            return column.cast(pl.String)
    return column.cast(pl.Float32) if dtype == pl.Float16 else column


def storage_of(column: pl.Series) -> pl.Series:
    """An extension type's values. pandas' periods are numbered, and are spelled as it does."""
    dtype = column.dtype
    if not isinstance(dtype, pl.BaseExtension):
        return column
    values = column.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return values
    frequency = json.loads(dtype.ext_metadata() or "{}")["freq"]
    period = import_extra("pandas", "dask").Period
    distinct = values.drop_nulls().unique()
    texts = [str(period(ordinal=number, freq=frequency)) for number in distinct]
    return values.replace_strict(distinct, texts, default=None, return_dtype=pl.String)


def fixed_offset(dtype: pl.DataType) -> timedelta | None:
    """How far a zone such as +05:30 is from UTC."""
    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    found = re.fullmatch(r"([+-])(\d\d):(\d\d)", zone or "")
    if found is None:
        return None
    return timedelta(hours=int(found[1] + found[2]), minutes=int(found[1] + found[3]))


def frame_of(
    labels: Iterable[object], columns: Iterable[pl.Series], name: str = "the data"
) -> pl.DataFrame:
    names = distinct_names(labels)
    check_width(len(names), name)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def frame_from_polars(frame: pl.DataFrame) -> pl.DataFrame:
    return frame_of(frame.columns, map(plain_series, nameless(frame).values()))


def with_each(frame: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({name: change(column) for name, column in nameless(frame).items()})


def frame_from_pandas(frame: Any) -> pl.DataFrame:
    labels = [
        " ".join(part for part in map(as_text, label) if part) if type(label) is tuple else label
        for label in frame.columns
    ]
    return frame_of(labels, (series_from_pandas(column) for _, column in frame.items()))


def frame_from_numpy(array: np.ndarray) -> pl.DataFrame:
    if array.dtype.names and array.ndim == 1:
        return frame_of(array.dtype.names, (series_from_numpy(array[n]) for n in array.dtype.names))
    if array.ndim != 2:
        raise InputError(
            f"The array has {counted(array.ndim, 'dimension')}, but a table has two: "
            "a row for each record and a column for each input."
        )
    names = (f"x{place}" for place in range(array.shape[1]))
    return frame_of(names, map(series_from_numpy, np.asarray(array).T))


def frame_from_records(records: Sequence[Any], name: str = "the data") -> pl.DataFrame:
    for place, record in enumerate(records, 1):
        if type(record) is not dict and not isinstance(record, Mapping):
            raise InputError(
                f"Record {place:,} of {name} is {quoted(record)}, but each record must map "
                'column names to cells, such as {"age": 31}.'
            )
    keys = dict.fromkeys(chain.from_iterable(records))
    columns = (series_from_values([record.get(key) for record in records]) for key in keys)
    return frame_of(keys, columns, name)


def frame_from_rows(rows: Sequence[Sequence[Any]], labels: list[Any], name: str) -> pl.DataFrame:
    return frame_of(labels, map(series_from_values, columns_of_rows(rows, len(labels), name)), name)


def columns_of_rows(rows: Sequence[Sequence[Any]], width: int, name: str) -> list[tuple[Any, ...]]:
    for place, row in enumerate(rows, 1):
        if len(row) != width:
            raise InputError(
                f"Row {place:,} of {name} has {counted(len(row), 'cell')}, but the table has "
                f"{counted(width, 'column')}. Give each row a cell for each column."
            )
    return list(zip(*rows, strict=True)) if rows else [()] * width


def frame_from_columns(columns: Mapping[Any, Any], name: str = "the data") -> pl.DataFrame:
    series = [_series_from_column(key, cells, name) for key, cells in columns.items()]
    for key, column in zip(columns, series, strict=True):
        if len(column) != len(series[0]):
            raise InputError(
                f"Column {quoted(key)} of {name} has {counted(len(column), 'cell')}, but "
                f"{quoted(next(iter(columns)))} has {len(series[0]):,}. Give each the same number."
            )
    return frame_of(columns, series, name)


def _series_from_column(key: object, cells: Any, name: str) -> pl.Series:
    if isinstance(cells, pl.Series):
        return plain_series(cells.alias(""))
    if is_pandas(cells, "Series") or is_pandas(cells, "Index"):
        return series_from_pandas(cells)
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return series_from_numpy(cells)
    if isinstance(cells, str | bytes | Mapping) or not isinstance(cells, Iterable):
        raise InputError(
            f"Column {quoted(key)} of {name} is not a list of cells. "
            "To pass one record, put it in a list."
        )
    return series_from_values(list(cells))
