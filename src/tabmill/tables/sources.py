"""Each kind of source, handed to its reader."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, listed, quoted
from tabmill.core.parallel import check_polars_threads
from tabmill.tables import frames
from tabmill.tables.cells import Cells
from tabmill.tables.csv.read import read_delimited
from tabmill.tables.database.read import DatabaseSource
from tabmill.tables.files import File, Format, as_path, file_of, is_folder, is_url, parts
from tabmill.tables.json import read_json
from tabmill.tables.limits import check_cells
from tabmill.tables.names import is_unnamed
from tabmill.tables.parquet import read_parquet
from tabmill.tables.source_types import stored_columns

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ReadOptions:
    """The options of `load`, and whether it wants the table whole or in batches."""

    sheet: str | int | None
    header: int | None
    encoding: str | None
    query: str | None
    table: str | None
    expected: Collection[str]
    as_stored: bool
    """Whether the rows pass through to an output, and so keep their own types too."""

    keep_empty: bool
    whole: bool = True

    def __post_init__(self) -> None:
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise InputError(
                f"--header is {quoted(self.header)}, but it must be the number of the row that "
                "holds the column names, counting from 1, or 0 if there is none."
            )


def batches_of(source: Any, reading: ReadOptions) -> Iterator[Cells]:
    """At least one batch, and all with the same columns."""
    check_polars_threads()
    if is_url(source):
        return _database(str(source), reading)
    source = _with_all_columns(source, reading.expected)
    if (frame := _in_memory(source)) is not None:
        stored = stored_columns(source, frame.columns) if reading.as_stored else {}
        return iter([_checked(Cells(frame, from_pandas=_came_from_pandas(source), stored=stored))])
    path = as_path(source)
    if path and is_folder(path):
        return _folder(path, reading)
    batches = _file(file_of(source), reading)
    labels = _partitions(path.parent) if path else {}
    wanted = {name: value for name, value in labels.items() if name in reading.expected}
    return (_labelled(batch, wanted) for batch in batches)


def _database(source: str | Path, reading: ReadOptions) -> Iterator[Cells]:
    database = DatabaseSource(source, reading.query, reading.table)
    return iter([_checked(database.cells(reading.as_stored))])


def _came_from_pandas(source: Any) -> bool:
    """A frame, or records with the NaN that `to_dict` leaves in them."""
    if not isinstance(source, list | tuple):
        return frames.is_pandas(source)
    return any(cell != cell for row in source for cell in row.values() if isinstance(cell, float))


def _checked(cells: Cells) -> Cells:
    check_cells(cells.frame, cells.name)
    return cells


def _with_all_columns(source: Any, expected: Collection[str]) -> Any:
    """A lazy frame collected, and a pandas frame with the levels of its index that are needed."""
    if frames.is_pandas(source):
        wanted = [name for name in source.index.names if name in expected and name not in source]
        return source.reset_index(wanted) if wanted else source
    return source.collect() if isinstance(source, pl.LazyFrame) else source


def _in_memory(source: Any) -> pl.DataFrame | None:
    if isinstance(source, pl.DataFrame):
        return frames.frame_from_polars(source)
    if frames.is_pandas(source):
        return frames.frame_from_pandas(source)
    if isinstance(source, np.ndarray):
        return frames.frame_from_numpy(source)
    if isinstance(source, Mapping):
        return frames.frame_from_columns(source)
    if isinstance(source, list | tuple):
        return frames.frame_from_records(source)
    return None


def _file(file: File, reading: ReadOptions) -> Iterator[Cells]:
    found = file.format()
    if found is Format.SQLITE and isinstance(file.content, Path):
        return _database(file.content, reading)
    if reading.query or reading.table:
        raise InputError(
            f"--query and --table choose rows of a database, but {file.name} is a file. "
            "Leave them out, or pass the database's URL."
        )
    if found is Format.PARQUET:
        return read_parquet(file, reading.whole, reading.as_stored)
    if found is Format.JSON:
        return iter([_checked(read_json(file, reading.encoding, reading.as_stored))])
    if found is Format.EXCEL:
        from tabmill.tables.excel.read import read_excel

        return read_excel(file, reading.sheet, reading.header, reading.expected, reading.keep_empty)
    return read_delimited(
        file, reading.header, reading.encoding, reading.expected, reading.keep_empty, reading.whole
    )


def _folder(folder: Path, reading: ReadOptions) -> Iterator[Cells]:
    """The parts as one table, whose rows are numbered from 1 throughout."""
    paths = parts(folder)
    if not paths:
        raise InputError(
            f"The folder {quoted(folder, 300)} holds no CSV or Parquet files. Name a file instead."
        )
    names: list[str] = []
    row, folder_name = 1, folder.resolve().name
    for path in paths:
        labels = _partitions(path.parent.relative_to(folder))
        for batch in _file(File(str(path.relative_to(folder)), path), reading):
            batch = _labelled(batch, labels)
            if not names:
                names = batch.frame.columns
                reading = replace(reading, expected=names)
            frame = _aligned(batch, names, paths[0])
            yield replace(batch, frame=frame, name=folder_name, source_rows=row)
            row += frame.height


def _aligned(batch: Cells, names: list[str], first: Path) -> pl.DataFrame:
    frame = batch.frame
    if frame.columns == names:
        return frame
    odd = {
        name for name in {*names} ^ {*frame.columns} if name not in names or not is_unnamed(name)
    }
    if odd:
        raise InputError(
            f"{batch.name} and {first.name} are in one folder but differ in the columns "
            f"{listed(sorted(odd))}. Keep only the parts of one table there."
        )
    frame = _labelled(batch, dict.fromkeys(names)).frame
    return pl.DataFrame([frame[name] for name in names])


def _partitions(folder: Path) -> dict[str, str | None]:
    """Columns that a partitioned table keeps in its folders' names, as in year=2024."""
    pairs = (step.split("=", 1) for step in folder.parts if "=" in step)
    return {unquote(name): None if cell == _NO_PARTITION else unquote(cell) for name, cell in pairs}


def _labelled(cells: Cells, labels: Mapping[str, str | None]) -> Cells:
    added = [
        pl.repeat(cell, cells.frame.height, dtype=pl.String, eager=True).alias(name)
        for name, cell in labels.items()
        if name not in cells.frame
    ]
    return replace(cells, frame=cells.frame.hstack(added)) if added else cells
