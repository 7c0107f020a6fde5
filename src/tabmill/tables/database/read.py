"""Tables read from databases. A query is one statement, and changes nothing."""

import re
from pathlib import Path
from typing import Any

from tabmill.core.errors import InputError, quoted
from tabmill.tables.cells import Cells
from tabmill.tables.database.connection import Database
from tabmill.tables.database.postgres import declared_types, describe_query, read_postgres
from tabmill.tables.frames import frame_from_rows
from tabmill.tables.names import distinct_names
from tabmill.tables.source_types import stored_columns

_COMMENT = r"--[^\n]*+|/\*(?!!).*?\*/"
_READS = re.compile(rf"(\s|\(|{_COMMENT})*+(SELECT|WITH|VALUES|TABLE)\b", re.IGNORECASE | re.DOTALL)
_QUOTED = re.compile(rf"""'[^'\\]*'|"[^"\\]*"|`[^`]*`|{_COMMENT}""", re.DOTALL)
_LOCKED_TABLES = (
    "SELECT relation::bigint FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'"
)
_THIS_DATABASE = "SELECT extract(epoch FROM pg_postmaster_start_time()), current_database()"


class DatabaseSource:
    """The rows that `--query` or `--table` chooses."""

    def __init__(self, url: str | Path, query: str | None, table: str | None) -> None:
        self.database, self._query, self._table = Database(url), query, table
        if query and table:
            raise InputError("Pass either --query or --table, not both.")
        if (file := self.database.file) and not file.is_file():
            raise InputError(f"There is no database {quoted(file, 300)}. Check the path.")
        # These two drivers refuse a second statement themselves, by the database's own grammar.
        is_guarded = self.database.is_psycopg or self.database.backend == "sqlite"
        is_several = not is_guarded and ";" in _QUOTED.sub("", query or "").rstrip("; \t\r\n")
        if query and (is_several or not _READS.match(query)):
            raise InputError(
                "A query is read-only, and is one statement. Pass --query a single SELECT."
            )

    def cells(self, as_stored: bool) -> Cells:
        name = f"table {quoted(self._table)}" if self._table else "the query's result"

        def read(connection: Any) -> Cells:
            if self.database.is_psycopg:
                return read_postgres(connection, self._statement(connection), name, as_stored)
            result = _executed(connection, self._statement(connection))
            if not result.returns_rows:
                raise InputError("The query gives no rows. Pass --query a SELECT statement.")
            rows = result.fetchall()
            frame = frame_from_rows(rows, list(result.keys()), name)
            columns = dict(enumerate(zip(*rows, strict=True))) if as_stored else {}
            stored = stored_columns(columns, frame.columns)
            return Cells(frame, name, decimal_comma=False, stored=stored)

        return self.database.run(read, writes=False)

    def declared(self) -> dict[str, str]:
        """Each column's SQL type, where the database tells it."""

        def ask(connection: Any) -> dict[str, str]:
            if self.database.is_psycopg:
                result = describe_query(connection, statement := self._statement(connection))
                names = [result.fname(at).decode(errors="replace") for at in range(result.nfields)]
                types = dict(
                    zip(distinct_names(names), declared_types(connection, statement), strict=True)
                )
                return {name: kind for name, kind in types.items() if "record" not in kind}
            if self.database.backend != "sqlite" or not self._table:
                return {}
            found = self.database.sqlite_types(connection, self._table)
            return dict(zip(distinct_names(found), found.values(), strict=True))

        return self.database.run(ask, writes=False)

    def reads(self, other: Database, table: str) -> bool:
        """Whether the rows come from that table, by whatever address, view or query."""
        ours = self.database
        if ours.file and other.file:
            is_same = other.file.exists() and ours.file.samefile(other.file)
            return is_same and other.run(
                lambda connection: other.locate(connection, table)[0].casefold(), writes=False
            ) in ours.run(self._sqlite_tables, writes=False)
        if ours.is_psycopg and other.is_psycopg:

            def locked(connection: Any, statement: str) -> set[Any]:
                describe_query(connection, statement)
                here = tuple(_executed(connection, _THIS_DATABASE).one())
                return {(here, oid) for oid in _executed(connection, _LOCKED_TABLES).scalars()}

            def target(connection: Any) -> Any:
                spelled = other.spelled(connection, table)
                oid = connection.exec_driver_sql("SELECT to_regclass(%s)::bigint", (spelled,))
                return tuple(_executed(connection, _THIS_DATABASE).one()), oid.scalar()

            read = ours.run(lambda c: locked(c, self._statement(c)), writes=False)
            return other.run(target, writes=False) in read
        return ours.url == other.url and self._table == table

    def _sqlite_tables(self, connection: Any) -> set[str]:
        import sqlite3

        statement, found = self._statement(connection), set()

        def note(action: int, table: str, *_: object) -> int:
            if action == sqlite3.SQLITE_READ:
                found.add(table.casefold())
            return sqlite3.SQLITE_OK

        connection.connection.driver_connection.set_authorizer(note)
        _executed(connection, f"EXPLAIN {statement}").fetchall()
        return found

    def _statement(self, connection: Any) -> str:
        return self._query or f"SELECT * FROM {self.database.existing(connection, self._table)}"


def _executed(connection: Any, statement: str) -> Any:
    """Handed to the driver as it is, so that % and : are not taken for parameters."""
    return connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
