"""Reading PostgreSQL through psycopg, which tells each column's type before a query runs."""

from collections.abc import Sequence
from datetime import UTC
from typing import Any

import polars as pl

from tabmill.core.errors import InputError
from tabmill.tables.cells import Cells
from tabmill.tables.frames import frame_from_rows
from tabmill.tables.source_types import exact_series

MOST_DECIMAL_DIGITS = 38
TIMES = ("date", "time", "timestamp", "timestamptz", "interval")
DTYPES: dict[str, Any] = {
    "bool": pl.Boolean,
    "int2": pl.Int16,
    "int4": pl.Int32,
    "int8": pl.Int64,
    "float4": pl.Float64,
    "float8": pl.Float64,
    "text": pl.String,
    "varchar": pl.String,
    "bytea": pl.Binary,
    "date": pl.Date,
    "time": pl.Time,
    "timestamp": pl.Datetime("us"),
    "timestamptz": pl.Datetime("us", "UTC"),
    "interval": pl.Duration("us"),
}
"""A column of any other type passes through as the server's text for it."""


def describe_query(connection: Any, query: str) -> Any:
    """What the query would give. The server refuses to prepare more than one statement."""
    import psycopg

    # SQLAlchemy begins the transaction only with the first statement that it sends.
    connection.exec_driver_sql("SELECT 1")
    driver = connection.connection.driver_connection
    result = driver.pgconn.prepare(b"", query.encode(driver.info.encoding))
    if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
        message = result.error_field(psycopg.pq.DiagnosticField.MESSAGE_PRIMARY)
        cause = (message or result.error_message).decode(errors="replace")
        if "multiple commands" in cause:
            cause = "You can only execute one statement at a time"
        raise psycopg.ProgrammingError(cause)
    description = driver.pgconn.describe_prepared(b"")
    if not description.nfields:
        raise InputError("The query gives no rows. Pass --query a SELECT statement.")
    return description


def declared_types(connection: Any, query: str) -> list[str]:
    """Each column's type as SQL spells it, such as numeric(10,2)."""
    result = describe_query(connection, query)
    places = range(result.nfields)
    types = ([result.ftype(at) for at in places], [result.fmod(at) for at in places])
    spelled = "SELECT format_type(t, m) FROM unnest(%s::oid[], %s::int[]) AS each (t, m)"
    return list(connection.exec_driver_sql(spelled, types).scalars())


def read_postgres(connection: Any, query: str, name: str, as_stored: bool) -> Cells:
    describe_query(connection, query)
    with connection.connection.driver_connection.cursor() as cursor:
        for kind in TIMES:
            cursor.adapters.register_loader(kind, _lenient(cursor.adapters, kind))
        rows = cursor.execute(query).fetchall()
        frame = frame_from_rows(rows, [column.name for column in cursor.description], name)
        stored = {
            label: _stored(cursor, place, [row[place] for row in rows])
            for place, label in enumerate(frame.columns if as_stored else ())
        }
    return Cells(frame, name, decimal_comma=False, stored=stored)


def _lenient(adapters: Any, kind: str) -> type:
    """A loader that gives moments in UTC, and None for what Python lacks, such as 'infinity'."""
    import psycopg

    usual = adapters.get_loader(adapters.types[kind].oid, psycopg.pq.Format.TEXT)

    class Lenient(psycopg.adapt.Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._load = usual(oid, context).load

        def load(self, data: Any) -> Any:
            try:
                value = self._load(data)
                return value.astimezone(UTC) if kind == "timestamptz" else value
            except (psycopg.DataError, OverflowError):
                return None

    return Lenient


def _stored(cursor: Any, place: int, values: Sequence[Any]) -> pl.Series:
    column, encoding = cursor.description[place], cursor.connection.info.encoding
    raw = [cursor.pgresult.get_value(row, place) for row in range(len(values))]
    text = pl.Series("", [None if c is None else c.decode(encoding) for c in raw], pl.String)
    info = cursor.adapters.types.get(column.type_code)
    kind, is_array = (info.name, info.array_oid == column.type_code) if info else ("", False)
    dtype = DTYPES.get(kind)
    if kind == "numeric" and column.precision and column.scale in range(column.precision + 1):
        dtype = pl.Decimal(*(min(n, MOST_DECIMAL_DIGITS) for n in (column.precision, column.scale)))
    if dtype is None:
        typed = exact_series(values) if kind == "numeric" else None
    elif kind == "interval" and text.str.contains("mon|year").any():
        # Python would make 30 days of a month.
        typed = None
    elif dtype == pl.Float64 and not is_array:
        typed = pl.Series("", values, dtype)
    elif kind in TIMES and is_array and text.str.contains("infinity|BC").any():
        typed = None
    else:
        typed = exact_series(values, pl.List(dtype) if is_array else dtype)
    return text if typed is None or typed.null_count() > text.null_count() else typed
