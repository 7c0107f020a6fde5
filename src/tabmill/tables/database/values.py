"""Cells as the values of a database's columns. A value that would change is refused."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from tabmill.tables.frames import as_text, fixed_offset, plain_series, storage_of

Convert = Callable[[Any], Any]

EXACT_DIGITS = 15
INTEGERS = range(-(2**63), 2**63)

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_LEADING_ZERO = re.compile(r"[+-]?0\d")
_ISO_MOMENT = re.compile(r"\d{4,}-\d\d-\d\d|-?infinity")


class LossyValue(ValueError):
    """The column would hold something else than it was given."""


def python_values(column: pl.Series) -> list[Any]:
    column = storage_of(column)
    if fixed_offset(column.dtype) is not None:
        return [text and datetime.fromisoformat(text) for text in plain_series(column)]
    if column.dtype == pl.Float32:
        # By way of text, 0.1 stays 0.1.
        column = column.cast(pl.String).cast(pl.Float64)
    return column.to_list()


def type_for(dtype: Any, sql: Any, backend: str) -> Any:
    """The type of a new column that holds every value of a Polars type."""
    if isinstance(dtype, pl.BaseExtension):
        is_json = dtype.ext_name() == "arrow.json"
        return sql.JSON() if is_json else type_for(dtype.ext_storage(), sql, backend)
    if dtype in (pl.UInt64, pl.Int128, pl.UInt128):
        dtype = pl.Decimal(38, 0)
    if isinstance(dtype, pl.Decimal):
        return sql.Numeric(dtype.precision, dtype.scale)
    if dtype.is_numeric():
        return sql.BigInteger() if dtype.is_integer() else sql.Double()
    if isinstance(dtype, pl.Datetime):
        return sql.DateTime(timezone=dtype.time_zone is not None)
    if dtype.is_nested() and backend == "postgresql":
        from sqlalchemy.dialects.postgresql import JSONB

        is_flat = isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested()
        return sql.ARRAY(type_for(dtype.inner, sql, backend)) if is_flat else JSONB()
    plain = {
        pl.Boolean: sql.Boolean,
        pl.Date: sql.Date,
        pl.Time: sql.Time,
        pl.Binary: sql.LargeBinary,
        pl.Duration: sql.Interval if backend == "postgresql" else sql.Text,
    }
    return plain.get(dtype.base_type(), sql.Text)()


def choose_converter(kind: Any, sql: Any, may_round: bool) -> Convert:
    """For a column of a SQLAlchemy type, in a database that enforces types."""
    kind = getattr(kind, "data_type", kind)
    if isinstance(kind, sql.ARRAY):
        each = choose_converter(kind.item_type, sql, may_round)
        return lambda value: _each(each, value) if isinstance(value, list) else value
    if isinstance(kind, sql.Float):
        is_single = isinstance(kind, sql.REAL)
        return lambda value: _float(value, is_single and not may_round)
    if isinstance(kind, sql.Numeric):
        scale = None if may_round or kind.precision is None else kind.scale or 0
        return lambda value: _decimal(value, scale)
    if isinstance(kind, sql.DateTime | sql.Time):
        return lambda value: _moment(value, kind, isinstance(kind, sql.Time))
    plain: dict[Any, Convert] = {
        sql.Integer: _integer,
        sql.Date: _date,
        sql.Boolean: lambda value: value if type(value) is bool else _text(value),
        sql.JSON: lambda value: value if isinstance(value, str) else _json(value),
        sql.String: _text,
    }
    return next((convert for base, convert in plain.items() if isinstance(kind, base)), _bindable)


def choose_sqlite_converter(declared: str) -> Convert:
    """SQLite changes a value by its column's affinity, which it finds in the type's name."""
    declared = declared.upper()
    if "INT" not in declared and re.search("CHAR|CLOB|TEXT", declared):
        return lambda value: value if isinstance(value, bytes) else _text(value)
    is_untyped = "INT" not in declared and (not declared or "BLOB" in declared)
    is_real = "INT" not in declared and re.search("REAL|FLOA|DOUB", declared) is not None

    def convert(value: Any) -> Any:
        if isinstance(value, float | bytes):
            return value
        is_numeral = isinstance(value, str) and not is_untyped and _NUMBER.fullmatch(value.strip())
        if not is_numeral and not isinstance(value, int | Decimal):
            return _text(value)
        number = _decimal(value, None)
        if not is_real and number == number.to_integral_value() and int(number) in INTEGERS:
            return int(number)
        if is_untyped and Decimal(repr(float(number))) != number:
            return _text(value)
        return _float(number, is_single=False)

    return convert


def _each(convert: Convert, values: list[Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]


def _decimal(value: Any, scale: int | None) -> Decimal:
    if isinstance(value, str) and _LEADING_ZERO.match(value.strip()):
        raise LossyValue
    try:
        number = Decimal(repr(value) if isinstance(value, float) else value)
    except (ArithmeticError, TypeError, ValueError):
        raise LossyValue from None
    if scale is not None and number.is_finite():
        _, digits, exponent = number.as_tuple()
        if (dropped := -int(exponent) - scale) > 0 and any(digits[-dropped:]):
            raise LossyValue
    return number


def _integer(value: Any) -> int:
    if type(value) is int:
        return value
    number = _decimal(value, 0)
    if not number.is_finite() or number.adjusted() > 40:
        raise LossyValue
    return int(number)


def _float(value: Any, is_single: bool) -> float:
    if type(value) is float and not is_single:
        return value
    number = _decimal(value, None)
    with np.errstate(over="ignore"):
        held = str(np.float32(number)) if is_single else repr(float(number))
    is_kept = not number.is_finite() or Decimal(held) == number or Decimal(float(held)) == number
    # Text with 17 digits is how programs save a double.
    is_saved = isinstance(value, str) and Decimal(f"{float(held):.17g}") == number
    if not is_kept and not is_saved:
        raise LossyValue
    return float(number)


def _parsed(value: Any, parse: Callable[[str], Any]) -> Any:
    """Text in ISO's order. A server would read 03/04/2021 in the order that it was set up with."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        return parse(value.strip())
    if _ISO_MOMENT.match(value) or value == "24:00:00":
        return value
    raise LossyValue


def _date(value: Any) -> Any:
    value = _parsed(value, datetime.fromisoformat)
    if not isinstance(value, datetime):
        return value
    if value.time() != time() or value.tzinfo:
        raise LossyValue
    return value.date()


def _moment(value: Any, kind: Any, is_time: bool) -> Any:
    value = _parsed(value, time.fromisoformat if is_time else datetime.fromisoformat)
    if type(value) is date and not is_time:
        value = datetime.combine(value, time())
    if isinstance(value, str):
        return value
    if not isinstance(value, time if is_time else datetime):
        raise LossyValue
    precision = getattr(kind, "precision", None)
    is_rounded = precision is not None and value.microsecond % 10 ** (6 - min(precision, 6))
    if is_rounded or (value.tzinfo and not kind.timezone):
        raise LossyValue
    # Otherwise the moment would depend on the session's zone.
    return value.replace(tzinfo=UTC) if kind.timezone and not value.tzinfo else value


def _text(value: Any) -> str | None:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "microseconds")
    return _json(value) if isinstance(value, list | dict) else as_text(value)


def _json(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_json(str(key))}: {_json(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float) and not math.isfinite(value):
        value = str(value)
    return json.dumps(value, default=_text, ensure_ascii=False)


def _bindable(value: Any) -> Any:
    return value if isinstance(value, str | bytes | timedelta) else _text(value)
