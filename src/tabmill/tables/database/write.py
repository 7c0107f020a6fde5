"""Tables written to databases: whole or not at all, and with no value changed."""

import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal

import polars as pl

from tabmill.core.errors import InputError, listed, quoted
from tabmill.tables.database.connection import Database
from tabmill.tables.database.values import (
    EXACT_DIGITS,
    Convert,
    LossyValue,
    choose_converter,
    choose_sqlite_converter,
    python_values,
    type_for,
)
from tabmill.tables.names import nameless
from tabmill.tables.origin import Origin

IfExists = Literal["fail", "replace", "append"]

CELLS_PER_INSERT = 200_000
UNDOES_A_DROP = ("sqlite", "postgresql", "mssql")


def check_database(url: str, table: str | None, if_exists: IfExists) -> None:
    """Refuse now what `write_database` would refuse afterwards."""
    target = _Target(Database(url), table, if_exists)
    database = target.database
    if database.file is None or database.file.exists():
        database.run(target.claim, writes=False)
    elif not database.file.parent.is_dir():
        raise InputError(f"The folder of {database.name} does not exist. Create it first.")


def write_database(
    frames: Iterator[pl.DataFrame], url: str, table: str | None, if_exists: IfExists, origin: Origin
) -> None:
    target = _Target(Database(url), table, if_exists)
    first, file = next(frames), target.database.file

    def write(connection: Any) -> None:
        exists = target.claim(connection)
        if not exists or if_exists == "replace":
            target.create(connection, first, origin, drop=exists)
        target.insert(connection, first.columns, chain([first], frames), origin)

    new_file = file if file and not file.exists() else None
    try:
        target.database.run(write, writes=True)
    except BaseException:
        if new_file:
            new_file.unlink(missing_ok=True)
        raise


class _Target:
    def __init__(self, database: Database, table: str | None, if_exists: IfExists) -> None:
        if not table:
            raise InputError(f"Name the table to write in {database.name} with --output-table.")
        if if_exists == "replace" and database.backend not in UNDOES_A_DROP:
            raise InputError(
                f"{database.backend} could not restore {quoted(table)} if replacing it failed. "
                "Write to a new table, or pass --if-exists append."
            )
        self.database, self.sql = database, database.sql
        self.table, self.if_exists = table, if_exists

    def claim(self, connection: Any) -> bool:
        """Whether the table exists, which is refused unless the user allowed for it."""
        located = self.database.locate(connection, self.table)
        exists = self.sql.inspect(connection).has_table(*located)
        if exists and self.if_exists == "fail":
            raise InputError(
                f"The table {quoted(self.table)} already exists in {self.database.name}. Name "
                "another with --output-table, or pass --if-exists replace or --if-exists append."
            )
        return bool(exists)

    def create(self, connection: Any, frame: pl.DataFrame, origin: Origin, drop: bool) -> None:
        name, schema = self.database.locate(connection, self.table)
        limit = connection.dialect.max_identifier_length
        if long := [each for each in (name, *frame.columns) if len(each.encode()) > limit]:
            raise InputError(
                f"Names in {self.database.name} have at most {limit} bytes. Shorten {listed(long)}."
            )
        declared = origin.declared if origin.backend == self.database.backend else {}
        columns = [
            self.sql.Column(label, self._type(connection, dtype, declared.get(label)), key=f"c{at}")
            for at, (label, dtype) in enumerate(frame.schema.items())
        ]
        table = self.sql.Table(name, self.sql.MetaData(), *columns, schema=schema)
        if drop:
            table.drop(connection)
        table.create(connection)

    def _type(self, connection: Any, dtype: pl.DataType, declared: str | None) -> Any:
        if declared and self.database.is_psycopg:
            # An enum or a domain may exist only in the source's database.
            known = connection.exec_driver_sql("SELECT to_regtype(%s)", (declared,)).scalar()
            declared = declared if known else None
        kind = type_for(dtype, self.sql, self.database.backend)
        is_decimal = isinstance(kind, self.sql.Numeric) and not isinstance(kind, self.sql.Float)
        if not declared and self.database.file and is_decimal and kind.precision > EXACT_DIGITS:
            # Only in a column without a type does SQLite leave long numbers, as text, alone.
            return self._spelled_type("")
        return self._spelled_type(declared) if declared else kind

    def _spelled_type(self, spelled: str) -> Any:
        members = {"cache_ok": True, "get_col_spec": lambda *_, **__: spelled}
        return type("Spelled", (self.sql.types.UserDefinedType,), members)()

    def insert(
        self, connection: Any, names: list[str], frames: Iterator[pl.DataFrame], origin: Origin
    ) -> None:
        kinds = self._kinds(connection)
        by_folded = {name.casefold(): name for name in kinds}
        own = [name if name in kinds else by_folded.get(name.casefold(), name) for name in names]
        if missing := [name for name in own if name not in kinds]:
            raise InputError(
                f"The table {quoted(self.table)} has no column {listed(missing)}. Nothing was "
                "changed. Add what it lacks, or write to a new table."
            )
        converters = [
            choose_sqlite_converter(kinds[name])
            if self.database.file
            else choose_converter(kinds[name], self.sql, bool(origin.is_estimate(name)))
            for name in own
        ]
        # Without types, SQLAlchemy passes each value on as it is.
        columns = [self.sql.Column(name, key=f"c{at}") for at, name in enumerate(own)]
        name, schema = self.database.locate(connection, self.table)
        table = self.sql.Table(name, self.sql.MetaData(), *columns, schema=schema)
        keys = table.columns.keys()
        for frame in frames:
            for part in frame.iter_slices(max(CELLS_PER_INSERT // frame.width, 1)):
                values = [
                    self._converted(column, convert, name, kinds[name])
                    for column, convert, name in zip(
                        nameless(part).values(), converters, own, strict=True
                    )
                ]
                rows = [dict(zip(keys, row, strict=True)) for row in zip(*values, strict=True)]
                connection.execute(table.insert(), rows)

    def _kinds(self, connection: Any) -> dict[str, Any]:
        if self.database.file:
            return self.database.sqlite_types(connection, self.table)
        located = self.database.locate(connection, self.table)
        # SQLAlchemy warns of each type that it does not know, whose text the server reads anyway.
        with warnings.catch_warnings(action="ignore", category=self.sql.exc.SAWarning):
            columns = self.sql.inspect(connection).get_columns(*located)
        return {column["name"]: column["type"] for column in columns}

    def _converted(self, column: pl.Series, convert: Convert, name: str, kind: Any) -> list[Any]:
        converted = []
        for value in python_values(column):
            try:
                converted.append(None if value is None else convert(value))
            except LossyValue:
                raise InputError(
                    f"The column {quoted(name)} of {quoted(self.table)} is {kind}, which cannot "
                    f"hold {quoted(value)} as it is. Nothing was changed. Change the column's "
                    "type, or write to a new table."
                ) from None
        return converted
