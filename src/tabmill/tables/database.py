"""Tables in databases, through SQLAlchemy. No password leaves this module."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

import polars as pl

from tabmill.errors import InputError, import_extra, listed, quoted, suggestion
from tabmill.tables.cells import Cells
from tabmill.tables.frames import frame_from_polars, frame_from_rows

Result = TypeVar("Result")
IfExists = Literal["fail", "replace", "append"]

CONNECT_SECONDS = 10
CELLS_PER_INSERT = 200_000
UNDOES_A_DROP = ("sqlite", "postgresql", "mssql")

_NO_DATABASE = ("http", "https", "ftp", "sftp", "s3", "gs", "az", "abfs", "hdfs", "file")
_SECRET_KEYS = ("pass", "pwd", "secret", "token", "key", "odbc_connect")


def read_database(url: str, query: str | None, table: str | None) -> Cells:
    database = _Database(url)
    if query and table:
        raise InputError("Pass either --query or --table, not both.")
    if database.file and not database.file.is_file():
        raise InputError(f"There is no database {quoted(database.file, 300)}. Check the path.")
    name = f"table {quoted(table)}" if table else "the query's result"

    def read(connection: Any) -> pl.DataFrame:
        if query:
            # Handed to the driver as it is, so that % and : are not taken for parameters.
            result = connection.execution_options(no_parameters=True).exec_driver_sql(query)
        else:
            result = connection.execute(database.select_all(connection, table))
        if not result.returns_rows:
            raise InputError("The query gives no rows. Pass --query a SELECT statement.")
        return frame_from_rows(result.fetchall(), list(result.keys()), name)

    return Cells(database.run(read, writes=False), name, decimal_comma=False)


def check_database(url: str, table: str | None, if_exists: IfExists) -> None:
    """Refuse now what `write_database` would refuse afterwards."""
    database = _Database(url)
    name = database.checked_output(table, if_exists)
    if database.file is None or database.file.exists():
        database.run(lambda connection: database.claim(connection, name, if_exists), writes=False)
    elif not database.file.parent.is_dir():
        raise InputError(f"The folder of {database.name} does not exist. Create it first.")


def write_database(
    frames: Iterator[pl.DataFrame], url: str, table: str | None, if_exists: IfExists
) -> None:
    database = _Database(url)
    name = database.checked_output(table, if_exists)
    first = frame_from_polars(next(frames))

    def write(connection: Any) -> None:
        exists = database.claim(connection, name, if_exists)
        target = database.define(connection, name, first)
        if exists and if_exists == "replace":
            target.drop(connection)
        if not exists or if_exists == "replace":
            target.create(connection)
        keys = target.columns.keys()
        for frame in chain([first], map(frame_from_polars, frames)):
            for part in frame.iter_slices(max(CELLS_PER_INSERT // frame.width, 1)):
                rows = [dict(zip(keys, row, strict=True)) for row in part.iter_rows()]
                connection.execute(target.insert(), rows)

    new_file = database.file if database.file and not database.file.exists() else None
    try:
        database.run(write, writes=True)
    except BaseException:
        if new_file:
            new_file.unlink(missing_ok=True)
        raise


class _Database:
    def __init__(self, text: str) -> None:
        if text.partition(":")[0].lower() in _NO_DATABASE:
            raise InputError("Tables are not fetched from or sent to the web. Use a local file.")
        self.sql = import_extra("sqlalchemy", "sql")
        self.url = self._parsed(text.strip())
        self.backend = self.url.get_backend_name()
        self.file = None
        if self.backend == "sqlite":
            if self.url.database in (None, "", ":memory:"):
                raise InputError("The SQLite URL names no file. Write it as sqlite:///data.db.")
            self.file = Path(self.url.database.removeprefix("file:"))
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
                "postgresql://user:password@host/name, with %40 for any @ in the user or password."
            )
        is_postgres = url.drivername in ("postgres", "postgresql")
        return url.set(drivername="postgresql+psycopg") if is_postgres else url

    def run(self, work: Callable[[Any], Result], writes: bool) -> Result:
        """Do `work` in one transaction."""
        engine = None
        try:
            engine = self._engine(writes)
            with engine.begin() as connection:
                return work(connection)
        except (self.sql.exc.NoSuchModuleError, ImportError) as error:
            problem = (
                f"No driver for {quoted(self.url.drivername)} is installed ({error}). Check the "
                'URL and install its driver; for PostgreSQL, run: pip install ".[sql]"'
            )
        except (self.sql.exc.SQLAlchemyError, OverflowError) as error:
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

    def _located(self, connection: Any, table: str) -> tuple[str, str | None]:
        """The table's own name and its schema, if what precedes a dot is one."""
        schema, dot, name = table.partition(".")
        if dot and schema in self.sql.inspect(connection).get_schema_names():
            return name, schema
        return table, None

    def select_all(self, connection: Any, table: str | None) -> Any:
        inspector = self.sql.inspect(connection)
        name, schema = self._located(connection, table or "")
        if table and inspector.has_table(name, schema):
            # Without column types, SQLAlchemy passes on whatever each cell holds.
            source = self.sql.table(name, schema=schema)
            return self.sql.select(self.sql.literal_column("*")).select_from(source)
        known = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        hint = suggestion(name, known) if known else "It has no tables."
        if table:
            raise InputError(f"There is no table {quoted(table)} in {self.name}. {hint}")
        raise InputError(f"Say what to read from {self.name}, with --query or --table. {hint}")

    def checked_output(self, table: str | None, if_exists: IfExists) -> str:
        if not table:
            raise InputError(f"Name the table to write in {self.name} with --output-table.")
        if if_exists == "replace" and self.backend not in UNDOES_A_DROP:
            raise InputError(
                f"{self.backend} could not restore {quoted(table)} if replacing it failed. "
                "Write to a new table, or pass --if-exists append."
            )
        return table

    def claim(self, connection: Any, table: str, if_exists: IfExists) -> bool:
        """Whether the table exists, which is refused unless the user allowed for it."""
        exists = self.sql.inspect(connection).has_table(*self._located(connection, table))
        if exists and if_exists == "fail":
            raise InputError(
                f"The table {quoted(table)} already exists in {self.name}. Name another with "
                "--output-table, or pass --if-exists replace or --if-exists append."
            )
        return bool(exists)

    def define(self, connection: Any, table: str, frame: pl.DataFrame) -> Any:
        name, schema = self._located(connection, table)
        limit = connection.dialect.max_identifier_length
        if long := [each for each in (name, *frame.columns) if len(each.encode()) > limit]:
            raise InputError(
                f"Names in {self.name} have at most {limit} bytes. Shorten {listed(long)}."
            )
        columns = (
            self.sql.Column(column, self._type(dtype), key=f"c{place}")
            for place, (column, dtype) in enumerate(frame.schema.items())
        )
        return self.sql.Table(name, self.sql.MetaData(), *columns, schema=schema)

    def _type(self, dtype: pl.DataType) -> Any:
        if dtype.is_numeric():
            return self.sql.BigInteger if dtype.is_integer() else self.sql.Double
        if isinstance(dtype, pl.Datetime):
            return self.sql.DateTime(timezone=dtype.time_zone is not None)
        plain = {
            pl.Boolean: self.sql.Boolean,
            pl.Date: self.sql.Date,
            pl.Time: self.sql.Time,
            pl.Duration: self.sql.Interval,
        }
        return plain.get(dtype.base_type(), self.sql.Text)
