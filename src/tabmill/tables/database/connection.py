"""A database behind a URL, through SQLAlchemy. No password leaves this module."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from tabmill.core.errors import InputError, import_extra, quoted, suggestion
from tabmill.tables.database.urls import sqlite_file

Result = TypeVar("Result")

CONNECT_SECONDS = 10

_NO_DATABASE = ("http", "https", "ftp", "sftp", "s3", "gs", "az", "abfs", "hdfs", "file")
_SECRET_KEYS = ("pass", "pwd", "secret", "token", "key", "odbc_connect")


class Database:
    def __init__(self, source: str | Path) -> None:
        """From a URL, or from the path of a SQLite file."""
        text = "sqlite://" if isinstance(source, Path) else source.strip()
        if text.partition(":")[0].lower() in _NO_DATABASE:
            raise InputError("Tables are not fetched from or sent to the web. Use a local file.")
        self.sql = import_extra("sqlalchemy", "sql")
        self.url = self._parsed(text)
        self.backend = self.url.get_backend_name()
        self.is_psycopg = self.url.drivername == "postgresql+psycopg"
        self.file = source if isinstance(source, Path) else sqlite_file(text)
        if self.file:
            as_uri = self.url.set(database=self.file.absolute().as_uri())
            self.url = as_uri.update_query_dict({"uri": "true"})
        elif self.backend == "sqlite":
            raise InputError("The SQLite URL names no file. Write it as sqlite:///data.db.")
        place = self.file.name if self.file else self.url.database or self.url.host or self.backend
        self.name = f"the database {quoted(place)}"

    def _parsed(self, text: str) -> Any:
        # With a second @, the end of a password could be taken for the host, and be shown.
        is_ambiguous = text.count("@") > 1 and not text.startswith("sqlite")
        try:
            url = None if is_ambiguous else self.sql.make_url(text)
        except (self.sql.exc.ArgumentError, ValueError):
            url = None
        if url is None:
            raise InputError(
                "The database URL cannot be read. Write it as sqlite:///data.db or "
                "postgresql://user@host:5432/name, with %40 for any @ in the user or password."
            )
        is_postgres = url.drivername in ("postgres", "postgresql")
        return url.set(drivername="postgresql+psycopg") if is_postgres else url

    def run(self, work: Callable[[Any], Result], writes: bool) -> Result:
        """Do `work` in one transaction, which is kept only if it `writes`."""
        engine, failures = None, [self.sql.exc.SQLAlchemyError, OverflowError]
        try:
            engine = self._engine(writes)
            failures.append(engine.dialect.loaded_dbapi.Error)
            with engine.connect() as connection:
                connection.begin()
                result = work(connection)
                if writes:
                    connection.commit()
                return result
        except (self.sql.exc.NoSuchModuleError, ImportError) as error:
            problem = (
                f"No driver for {quoted(self.url.drivername)} is installed ({error}). Check the "
                'URL and install its driver; for PostgreSQL, run: pip install ".[sql]"'
            )
        except tuple(failures) as error:
            cause = " ".join(str(getattr(error, "orig", None) or error).partition("\n")[0].split())
            problem = (
                f"Cannot {'write to' if writes else 'read'} {self.name}: "
                f"{quoted(self._hidden(cause), 300)[1:-1].rstrip('.')}. Nothing was changed. "
                "Check the URL, the names in the query or table, and that the server is running."
            )
        finally:
            if engine is not None:
                engine.dispose()
        # Raised out here, so that the driver's exception, which knows the URL, is not chained.
        raise InputError(problem)

    def _hidden(self, message: str) -> str:
        secrets = [self.url.password]
        for key, values in self.url.normalized_query.items():
            if any(word in key.lower() for word in _SECRET_KEYS):
                secrets.extend(values)
        for secret in filter(None, secrets):
            message = message.replace(secret, "***")
        return message

    def _engine(self, writes: bool) -> Any:
        options: dict[str, Any] = {"poolclass": self.sql.NullPool, "hide_parameters": True}
        if self.url.drivername.startswith("postgresql+psycopg"):
            options["execution_options"] = {"postgresql_readonly": not writes}
            if "connect_timeout" not in self.url.query:
                options["connect_args"] = {"connect_timeout": CONNECT_SECONDS}
        engine = self.sql.create_engine(self.url, **options)
        if self.backend == "sqlite":
            # Python's driver starts no transaction before DROP or CREATE.
            start = "BEGIN IMMEDIATE" if writes else "PRAGMA query_only = ON"
            self.sql.event.listen(engine, "begin", lambda opened: opened.exec_driver_sql(start))
        return engine

    def locate(self, connection: Any, table: str) -> tuple[str, str | None]:
        """The table's own name, and the schema that precedes its dot."""
        prefix, dot, name = table.partition(".")
        inspector = self.sql.inspect(connection)
        if not dot:
            return table, None
        schemas, wanted = inspector.get_schema_names(), prefix.strip('"')
        alike = [schema for schema in schemas if schema.casefold() == wanted.casefold()]
        if alike:
            return name.strip('"'), wanted if wanted in alike else alike[0]
        if self.file or inspector.has_table(table):
            return table, None
        raise InputError(
            f"There is no schema {quoted(wanted)} in {self.name}. {suggestion(wanted, schemas)}"
        )

    def spelled(self, connection: Any, table: str) -> str:
        """The table as SQL names it."""
        name, schema = self.locate(connection, table)
        quote = connection.dialect.identifier_preparer.quote_identifier
        spelled = ".".join(map(quote, filter(None, (schema, name))))
        # SQLAlchemy doubles each % for drivers that mark parameters with it.
        return spelled.replace("%%", "%") if "format" in connection.dialect.paramstyle else spelled

    def existing(self, connection: Any, table: str | None) -> str:
        """The table as SQL names it. One that does not exist is refused, with those that do."""
        inspector = self.sql.inspect(connection)
        name, schema = self.locate(connection, table or "")
        if table and inspector.has_table(name, schema):
            return self.spelled(connection, table)
        known = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        hint = suggestion(name, known) if known else "It has no tables."
        if table:
            raise InputError(f"There is no table {quoted(table)} in {self.name}. {hint}")
        raise InputError(f"Say what to read from {self.name}, with --query or --table. {hint}")

    def sqlite_types(self, connection: Any, table: str) -> dict[str, str]:
        """Each column's type as it was declared."""
        name = self.locate(connection, table)[0]
        found = connection.exec_driver_sql("SELECT name, type FROM pragma_table_info(?)", (name,))
        return dict(found.all())
