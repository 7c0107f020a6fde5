"""Where a command's results go."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from tabmill.cli.screen import notice, progress
from tabmill.core.errors import InputError, counted, quoted
from tabmill.tables.atomic import refuse_overwriting
from tabmill.tables.database.connection import Database
from tabmill.tables.database.read import DatabaseSource
from tabmill.tables.files import File, Format, is_url, parts
from tabmill.tables.origin import Origin
from tabmill.tables.uuids import uuid_columns
from tabmill.tables.write import IfExists, check_destination, write


def check_output(
    output: str | None,
    table: str | None,
    if_exists: IfExists,
    data: str | None,
    others: Iterable[object],
    reading: Mapping[str, Any],
) -> None:
    """Refuse, before any work, an output that cannot be written or would change an input."""
    refuse_overwriting([output], [data, *others])
    check_destination(output, table=table, if_exists=if_exists)
    # A query may well look into the table that it appends to, for the rows not yet scored.
    is_at_risk = if_exists == "replace" or (if_exists == "append" and not reading.get("query"))
    source = _database_source(data, reading) if is_url(output) and is_at_risk else None
    if source and table and source.reads(Database(str(output)), table):
        raise InputError(
            f"The table {quoted(table)} is also an input, and would be changed. "
            "Name another with --output-table."
        )


def origin_of(data: str | None, reading: Mapping[str, Any], output: str | None) -> Origin:
    """The source of the columns that pass from `data` to `output`, which keep their types."""
    if source := _database_source(data, reading):
        declared = source.declared() if is_url(output) else {}
        return Origin(backend=source.database.backend, declared=declared)
    if data is not None and _format(data) is Format.PARQUET:
        return Origin(uuids=uuid_columns(parts(data)[0]))
    return Origin(is_text=data is not None and _format(data) is not Format.JSON)


def _database_source(data: str | None, reading: Mapping[str, Any]) -> DatabaseSource | None:
    if data is None or not (is_url(data) or _format(data) is Format.SQLITE):
        return None
    return DatabaseSource(
        data if is_url(data) else parts(data)[0], reading.get("query"), reading.get("table")
    )


def _format(data: str) -> Format | None:
    return next((File(path.name, path).format() for path in parts(data)), None)


def write_out(
    frames: Iterable[pl.DataFrame],
    output: str | None,
    table: str | None,
    if_exists: IfExists,
    origin: Origin | None = None,
) -> None:
    if output in (None, "-"):
        write(frames, output, origin=origin)
        return
    with progress() as say:
        rows = write(
            _announced(frames, say), output, table=table, if_exists=if_exists, origin=origin
        )
    notice(f"Wrote {counted(rows, 'row')} to {f'the table {table}' if is_url(output) else output}.")


def _announced(
    frames: Iterable[pl.DataFrame], say: Callable[[str], None]
) -> Iterator[pl.DataFrame]:
    rows = 0
    for frame in frames:
        rows += frame.height
        say(f"{rows:,} rows")
        yield frame


def unused_path(stem: str, suffix: str = "") -> Path:
    """`stem`, or else `stem-2` and so on: a name that was not asked for never replaces a file."""
    names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())
