"""Tables out: to a file by its extension, to standard output or to a database."""

import codecs
import gzip
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import time
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import gettempdir
from typing import Any, get_args

import polars as pl

from tabmill.core.errors import InputError, listed, quoted
from tabmill.tables.atomic import check_writable, replacing, writing
from tabmill.tables.database.write import IfExists, check_database, write_database
from tabmill.tables.files import as_path, is_url
from tabmill.tables.frames import plain_series, series_as_text, with_each
from tabmill.tables.origin import Origin
from tabmill.tables.scratch import scratch
from tabmill.tables.uuids import copy_with_uuids, spelled

Destination = str | os.PathLike[str] | None
Frames = Iterator[pl.DataFrame]

CELLS_PER_WRITE = 2_000_000
GZIP_LEVEL = 4


def write(
    frames: pl.DataFrame | Iterable[pl.DataFrame],
    destination: Destination,
    *,
    table: str | None = None,
    if_exists: IfExists = "fail",
    origin: Origin | None = None,
) -> int:
    """Write frames with the same columns as one table, and return its number of rows.

    `table` and `if_exists` are for a database. A file is replaced, once the new one is whole.
    """
    _check_options(destination, table, if_exists)
    rows, origin = 0, origin or Origin()

    def counted() -> Frames:
        nonlocal rows
        given = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
        for frame in chain([next(given, pl.DataFrame())], given):
            rows += frame.height
            yield frame

    with_text = (_with_uuids_spelled(frame, origin) for frame in counted())
    if is_url(destination):
        write_database(with_text, str(destination), table, if_exists, origin)
    elif path := as_path(destination):
        writer = _writer(path, origin.is_text)
        with replacing(path) as temporary:
            if writer is _write_parquet and origin.uuids:
                _write_parquet_with_uuids(counted(), temporary, origin)
            else:
                writer(with_text, temporary)
    else:
        _write_standard_output(with_text)
    return rows


def check_destination(
    destination: Destination, *, table: str | None = None, if_exists: IfExists = "fail"
) -> None:
    """Refuse now, before long work, what `write` would refuse afterwards."""
    _check_options(destination, table, if_exists)
    if is_url(destination):
        check_database(str(destination), table, if_exists)
    elif path := as_path(destination):
        check_writable(path)
        _writer(path)


def _check_options(destination: Destination, table: str | None, if_exists: IfExists) -> None:
    if if_exists not in get_args(IfExists):
        choices = listed(get_args(IfExists))
        raise InputError(f"--if-exists is {quoted(if_exists)}. Choose from {choices}.")
    if not is_url(destination) and (table or if_exists == "append"):
        raise InputError(
            "--output-table and --if-exists append are for a database. "
            "Pass -o its URL, such as sqlite:///scores.db, or leave them out."
        )


def _writer(path: Path, from_text: bool = False) -> Callable[[Frames, Path], None]:
    name = path.name.lower()
    is_packed = name.endswith(".gz")
    ending = Path(name.removesuffix(".gz")).suffix
    if ending in ("", ".csv", ".txt", ".tsv"):
        return partial(
            _write_delimited, separator="\t" if ending == ".tsv" else ",", pack=is_packed
        )
    if ending in (".parquet", ".pq", ".xlsx") and not is_packed:
        return (
            partial(_write_workbook, from_text=from_text) if ending == ".xlsx" else _write_parquet
        )
    raise InputError(
        f"Cannot tell what to write from the name {quoted(path.name)}. "
        "End it in .csv, .tsv, .csv.gz, .parquet or .xlsx."
    )


def _with_uuids_spelled(frame: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    names = _uuids_among(frame.schema, origin)
    return frame.with_columns(spelled(frame.get_column(name)) for name in names) if names else frame


def _uuids_among(types: Mapping[str, pl.DataType], origin: Origin) -> list[str]:
    return [name for name in origin.uuids if types.get(name) == pl.Binary]


def _write_standard_output(frames: Frames) -> None:
    with writing("to standard output"):
        sys.stdout.flush()
        binary = getattr(sys.stdout, "buffer", None)
        for chunk in encode_delimited(frames, ","):
            if binary:
                binary.write(chunk)
            else:
                sys.stdout.write(codecs.decode(chunk))
        sys.stdout.flush()


def _write_delimited(frames: Frames, path: Path, separator: str, pack: bool) -> None:
    # Appending leaves alone what a shell's >> has put behind /dev/stdout.
    with path.open("ab") as file:
        for chunk in encode_delimited(frames, separator):
            file.write(gzip.compress(chunk, GZIP_LEVEL, mtime=0) if pack else chunk)


def encode_delimited(frames: Frames, separator: str) -> Iterator[memoryview]:
    is_first = True
    for frame in frames:
        frame = with_each(frame, _for_text)
        step = max(CELLS_PER_WRITE // max(frame.width, 1), 1)
        for start in range(0, max(frame.height, 1), step):
            buffer = io.BytesIO()
            frame.slice(start, step).write_csv(buffer, separator=separator, include_header=is_first)
            yield buffer.getbuffer()
            is_first = False


def _for_people(column: pl.Series) -> pl.Series:
    """Plain cells, and moments that all fall at midnight as dates."""
    is_local = isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone is None
    if is_local and (column.dt.time() == time()).all():
        return column.dt.date()
    return column if isinstance(column.dtype, pl.Decimal) else plain_series(column)


def _for_text(column: pl.Series) -> pl.Series:
    column = _for_people(column)
    if isinstance(column.dtype, pl.Datetime):
        offset = "%:z" if column.dtype.time_zone else ""
        return column.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{offset}")
    if column.dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
    return series_as_text(column.to_list()) if column.dtype == pl.Duration else column


def _write_workbook(frames: Frames, path: Path, from_text: bool) -> None:
    from tabmill.tables.excel.write import workbook_bytes

    path.write_bytes(workbook_bytes((with_each(frame, _for_people) for frame in frames), from_text))


def _write_parquet(frames: Frames, path: Path) -> None:
    first, second = next(frames), next(frames, None)
    if second is None:
        _through_python(first.write_parquet, path)
        return
    # Polars cannot append to a Parquet file, so batches wait on the same disk to be joined.
    with _folder_beside(path) as folder:
        scans = []
        for number, frame in enumerate(chain([first, second], frames)):
            part = folder / str(number)
            _through_python(partial(frame.write_parquet, compression="lz4"), part)
            scans.append(pl.scan_parquet(part, glob=False, hive_partitioning=False))
        whole = pl.concat(scans, how="vertical_relaxed")
        try:
            whole.collect_schema()
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"The parts hold one column in types that do not mix ({quoted(error, 120)}). "
                "Write a .csv file, or each part by itself."
            ) from error
        _through_python(whole.sink_parquet, path)


def _write_parquet_with_uuids(frames: Frames, path: Path, origin: Origin) -> None:
    with _folder_beside(path) as folder:
        _write_parquet(frames, plain := folder / "plain")
        copy_with_uuids(plain, path, _uuids_among(pl.read_parquet_schema(plain), origin))


def _folder_beside(path: Path) -> AbstractContextManager[Path]:
    beside = path.parent if path.is_file() else Path(gettempdir())
    return scratch(beside, partial(Path.mkdir, mode=0o700))


def _through_python(write_to: Callable[[Any], object], path: Path) -> None:
    """Polars reports a full disk in its own words. This keeps the system's error."""
    with path.open("wb") as file:
        sink = _Sink(file.write)
        try:
            write_to(sink)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise sink.error or error from None


class _Sink(io.RawIOBase):
    def __init__(self, write: Callable[[bytes], int]) -> None:
        self._write = write
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return self._write(data)
        except OSError as error:
            self.error = error
            raise
