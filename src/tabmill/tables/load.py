"""One door for every source of a table."""

import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabmill.errors import InputError
from tabmill.tables import frames
from tabmill.tables.cells import Cells


def load(
    source: Any,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    query: str | None = None,
    table: str | None = None,
    expected: Collection[str] = (),
) -> Cells:
    if isinstance(source, Cells):
        return source
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return Cells(frames.frame_from_polars(source.lazy().collect()))
    if frames.is_pandas(source):
        return Cells(frames.frame_from_pandas(source), from_pandas=True)
    if isinstance(source, np.ndarray):
        return Cells(frames.frame_from_numpy(source))
    if isinstance(source, Mapping):
        return Cells(frames.frame_from_columns(source))
    if isinstance(source, list | tuple):
        return Cells(frames.frame_from_records(source))
    name = "the data"
    if source == "-":
        source = sys.stdin.buffer
    if isinstance(source, str | Path):
        name = Path(source).name
        if not Path(source).is_file():
            raise InputError(f"There is no file {source}. Check the path.")
        if name.endswith(".parquet"):
            return Cells(frames.frame_from_polars(pl.read_parquet(source, glob=False)), name)
        source = Path(source).read_bytes()
    data = source if isinstance(source, bytes) else source.read()
    separator = max(",;\t|", key=lambda mark: data.partition(b"\n")[0].count(mark.encode()))
    frame = pl.read_csv(data, separator=separator, infer_schema=False)
    return Cells(frames.frame_from_polars(frame), name, 2, separator == ";")
